"""What is measured, what it is divided by, and the target for the sandbox."""

from __future__ import annotations

from dataclasses import dataclass, replace

from .probes import BuildTime, Jmh, PeakMemory, Probe, Workload

CONTENDERS = {
    "sandboxed": "CHERI JNI",
    "spectre": "-fspectre",
    "fence": "-fspectre=fence",
    "copy": "JNI with a copy",
    "xcheck": "-Xcheck:jni",
    "process": "Helper process",
    "asan": "ASan",
    "wasm2c": "wasm2c",
}
SANDBOX = ("sandboxed",)
LIBRARY = ("sandboxed", "spectre", "fence", "asan", "wasm2c")
CALL = ("sandboxed", "xcheck", "asan")
JOB = ("sandboxed", "copy", "xcheck", "process", "asan")

Measurement = tuple[Probe, str]


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    section: str
    # With several, the row is the geometric mean of their ratios.
    probes: tuple[Probe, ...]
    contenders: tuple[str, ...]
    target: float | None = None
    # The target also counts as met if the sandbox adds no more than this many nanoseconds.
    allowance: float = 0
    # By default, the same probe in a plain build.
    baseline: Measurement | None = None
    quick: bool = False
    # For rows that are slow or many. `--rounds` overrides it.
    most_rounds: int | None = None

    def pairs(self, contender: str) -> list[tuple[Measurement, Measurement]]:
        """Each ratio's numerator and denominator."""
        return [((probe, contender), self.baseline or (probe, "plain")) for probe in self.probes]


LIBRARIES = "Libraries"
CALLS = "Calls"
STAGES = "Stages of a call, against a plain empty call"
SCALING = "Scaling, against the sandbox itself"
MATRIX = "Matrix product"
DEFLATE = "Compression in a Global sandbox"
INFLATE = "Decompression in a Method sandbox"
# The sections whose rows differ only in size, and what the size counts.
CURVES = {MATRIX: "side of the matrix", DEFLATE: "bytes", INFLATE: "bytes"}

CODECS = {
    "deflate": Workload("zlib", "compress", 5),
    "inflate": Workload("zlib", "decompress", 25),
    "zstd": Workload("zstd", "compress", 20),
    "unzstd": Workload("zstd", "decompress", 50),
    "lz4": Workload("lz4", "compress", 40, portable=False),
    "unlz4": Workload("lz4", "decompress", 150),
}
PLAIN_EMPTY = (Jmh("Calls.empty"), "plain")


def library(
    name: str, title: str, probe: Probe, target: float | None, among: tuple[str, ...] = LIBRARY
) -> Row:
    return Row(name, title, LIBRARIES, (probe,), among, target, quick=True)


def call(name: str, title: str, method: str, target: float, allowance: float = 0) -> Row:
    return Row(name, title, CALLS, (Jmh(f"Calls.{method}"),), CALL, target, allowance, quick=True)


def stage(name: str, title: str, probe: Probe, target: float | None = None) -> Row:
    return Row(name, title, STAGES, (probe,), SANDBOX, target, 0, PLAIN_EMPTY, bool(target))


def scaling(name: str, title: str, probe: Probe, base: Probe, target: float | None = None) -> Row:
    return Row(
        name, title, SCALING, (probe,), SANDBOX, target, 0, (base, "sandboxed"), bool(target)
    )


def curve(name: str, section: str, method: str, targets: dict[int, float | None]) -> list[Row]:
    def point(size: int, target: float | None) -> Row:
        row = Row(f"{name}-{size}", str(size), section, (Jmh(method, size),), JOB, target)
        return replace(row, quick=True) if target else replace(row, most_rounds=3)

    return [point(size, target) for size, target in targets.items()]


def churn(megabytes: int) -> Probe:
    return Workload("system", f"churn-{megabytes}", 2)


BUFFER_SIZES: dict[int, float | None] = dict.fromkeys([32, 1024, 8192, 65536])

# fmt: off
ROWS = [
    *(library(name, name, probe, 1.15 if "flate" in name else None)
      for name, probe in CODECS.items()),
    Row("codecs", "Geometric mean of those six", LIBRARIES, tuple(CODECS.values()), LIBRARY, 1.25,
        quick=True),
    library("sqlite-insert", "SQLite inserts", Workload("sqlite", "insert", 3), 1.8),
    library("sqlite-query", "SQLite queries", Workload("sqlite", "query", 3), 1.8),
    library("sqlite-memory", "SQLite, peak memory", PeakMemory("sqlite", "query", 1), 1.6,
            ("sandboxed", "asan", "wasm2c")),
    Row("sqlite-build", "SQLite, building", LIBRARIES, (BuildTime("sqlite"),), SANDBOX, 2.5,
        most_rounds=2),
    # wasm2c has no setjmp.
    library("lua", "Lua", Workload("lua", "run", 5), None, ("sandboxed", "asan")),
    library("getpid", "100,000 getpid calls, which the gate answers",
            Workload("system", "getpid", 10), 1.2, SANDBOX),
    library("getuid", "100,000 getuid calls, which Linux answers",
            Workload("system", "getuid", 10), 1.2, SANDBOX),
    library("read", "100,000 reads of 4 KiB", Workload("system", "read", 5), 1.2, SANDBOX),

    call("empty", "Empty call", "empty", 2.5),
    call("two-arrays", "Two small arrays", "twoArrays", 1.5, 10),
    call("field", "A field read", "readField", 1.5, 10),
    call("upcall", "A call into Java", "callJava", 1.5, 10),
    call("elements", "Get and release the elements of 1 MiB", "elements", 0.05),
    Row("few-elements", "... of 16 bytes", CALLS, (Jmh("Calls.fewElements"),), SANDBOX),
    Row("jni-getpid", "getpid", CALLS, (Jmh("Calls.getpid"),), CALL),
    Row("round-trip", "Round trip to a process", CALLS, (Jmh("Calls.emptyJob"),), ("process",),
        baseline=PLAIN_EMPTY),

    stage("crossing", "Cross into a Global sandbox and back", Jmh("Calls.empty")),
    stage("arguments", "... with seven arguments, two to seal", Jmh("Calls.arguments")),
    stage("object", "... finding an object's sandbox first", Jmh("ManySandboxes.callOne", 1)),
    stage("fresh", "... resetting a Method sandbox after", Jmh("Calls.emptyInFreshSandbox")),
    stage("fresh-malloc", "... with a small malloc", Jmh("Calls.allocateInFreshSandbox"), 200),
    stage("create", "Create an Object sandbox, call it, drop it", Jmh("Calls.createSandbox")),

    scaling("method-inflate", "Method-scoped inflate of 64 KiB, against Global",
            Jmh("Compression.inflateInFreshSandbox", 65536), Jmh("Compression.inflate", 65536),
            1.03),
    # 1.8 times the throughput is 2 / 1.8 times the time per call.
    scaling("threads", "Time per call with two threads, against one",
            Jmh("Compression.inflate", 8192, threads=2), Jmh("Compression.inflate", 8192), 1.11),
    scaling("sandboxes", "A call with 10,000 sandboxes alive, against one",
            Jmh("ManySandboxes.callOne", 10000), Jmh("ManySandboxes.callOne", 1)),
    scaling("sandboxes-in-turn", "... calling each in turn",
            Jmh("ManySandboxes.callEach", 10000), Jmh("ManySandboxes.callEach", 1)),
    scaling("sweep-100", "malloc and free beside a 100 MB heap, against 10 MB",
            churn(100), churn(10)),
    scaling("sweep-1000", "... beside a 1 GB heap", churn(1000), churn(10)),

    *curve("matrix", MATRIX, "Matrices.multiply", {2: None, 10: None, 25: None, 50: 1.05}),
    *curve("deflate", DEFLATE, "Compression.deflate", BUFFER_SIZES),
    *curve("inflate", INFLATE, "Compression.inflateInFreshSandbox", BUFFER_SIZES),
]
# fmt: on
