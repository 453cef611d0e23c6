"""What is measured, and what it is divided by."""

from __future__ import annotations

from dataclasses import dataclass, replace

from .jvm_probes import IdleTime, Loop, NettyTime, PageTables, ProcessorTime, Reported
from .probes import CodeSize, LinkTime, PeakMemory, Probe, Workload

CONTENDERS = {
    "sandboxed": "CHERI JNI",
    "process": "In a process",
    "spectre": "-fspectre",
    "fence": "-fspectre=fence",
    "copy": "JNI with a copy",
    "xcheck": "-Xcheck:jni",
    "asan": "ASan",
    "wasm2c": "wasm2c",
}

Side = tuple[Probe, str]


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    probe: Probe
    contenders: tuple[str, ...] = ("sandboxed",)
    # By default, the same probe in a plain build.
    baseline: Side | None = None
    # Whether its figure is a ratio to that, or else an amount.
    is_ratio: bool = True
    # How long each round goes on sampling, after its first sample.
    seconds: float = 0.12
    # For rows that are slow, or do not vary.
    most_rounds: int | None = None
    # Whether the instructions of its C workload are counted too.
    is_counted: bool = False

    def sides(self, contender: str) -> list[Side]:
        below = [self.baseline or (self.probe, "plain")] if self.is_ratio else []
        return [(self.probe, contender), *below]


@dataclass(frozen=True)
class Mean:
    """The geometric mean of the rows above it."""

    title: str


@dataclass(frozen=True)
class Section:
    # Marks its place in the manual's page.
    name: str
    title: str
    lines: list[Row | Mean]
    # If its rows differ only in size: what the size counts.
    axis: str | None = None
    is_quick: bool = True

    @property
    def rows(self) -> list[Row]:
        return [line for line in self.lines if isinstance(line, Row)]


def library(name: str, title: str, probe: Workload, seconds: float = 0.12) -> Row:
    return Row(name, title, probe, seconds=seconds, is_counted=True)


def codec(name: str, program: str, row: str, seconds: float = 0.15) -> Row:
    probe = Workload(program, row, True, (program, row) != ("lz4", "compress"))
    return library(name, name, probe, seconds)


def stage(name: str, title: str, probe: Probe) -> Row:
    return Row(name, title, probe, baseline=(Loop("Calls.empty"), "plain"))


def scaling(name: str, title: str, probe: Probe, base: Probe, rounds: int | None = None) -> Row:
    return Row(name, title, probe, baseline=(base, "sandboxed"), most_rounds=rounds)


def amount(name: str, title: str, probe: Probe, rounds: int, seconds: float = 0.3) -> Row:
    return Row(name, title, probe, is_ratio=False, seconds=seconds, most_rounds=rounds)


def curve(name: str, title: str, axis: str, method: str, sizes: list[int]) -> Section:
    points = (Row(f"{name}-{size}", str(size), Loop(method, size)) for size in sizes)
    return Section(name, title, list(points), axis)


def among(contenders: tuple[str, ...], suffix: str, rows: list[Row]) -> list[Row]:
    return [
        replace(row, name=f"{row.name}-{suffix}", contenders=contenders, is_counted=False)
        for row in rows
    ]


def helper(name: str, title: str, method: str, size: int = 0, rounds: int | None = None) -> Row:
    # A slice is long, so that waking the helper is a small part of it.
    probe = Loop(method, size, is_pinned=False, slice_nanoseconds=8e6)
    return Row(f"process-{name}", title, probe, ("process",), most_rounds=rounds)


def churn(megabytes: int) -> Probe:
    return Workload("system", f"churn-{megabytes}", warms_up=False)


def threads(count: int) -> Probe:
    return Loop("Threads.inflate", count, is_pinned=False, slice_nanoseconds=15e6)


def many(method: str, count: int) -> Probe:
    return Loop(f"ManySandboxes.{method}", count, is_alone=True)


def sweeps(method: str) -> Probe:
    return Reported(f"Sweeps.{method}", 500, is_pinned=False, is_alone=True)


# fmt: off
CODECS = [
    codec("deflate", "zlib", "compress", 0.5), codec("inflate", "zlib", "decompress"),
    codec("zstd", "zstd", "compress"), codec("unzstd", "zstd", "decompress"),
    codec("lz4", "lz4", "compress"), codec("unlz4", "lz4", "decompress"),
]
SQLITE = [
    library("sqlite-insert", "SQLite inserts", Workload("sqlite", "insert", warms_up=False)),
    library("sqlite-query", "SQLite queries", Workload("sqlite", "query", warms_up=False)),
]
LUA = library("lua", "Lua", Workload("lua", "run"), 0.5)
NETTY = Row("netty", "Netty: echoing 1 KiB on each of 1,000 connections",
            NettyTime("Netty.echo", 1024, is_alone=True), seconds=1, most_rounds=3)
MEMORY = Row("sqlite-memory", "SQLite's peak memory", PeakMemory("sqlite", "query"), most_rounds=1)
CALLS = [
    Row("empty", "An empty call", Loop("Calls.empty")),
    Row("field", "A field read", Loop("Calls.readField")),
    Row("two-arrays", "Two small critical arrays", Loop("Calls.twoArrays")),
    Row("few-elements", "Get and release elements of 16 bytes", Loop("Calls.elements", 16)),
    Row("elements", "Get and release elements of 1 MiB", Loop("Calls.elements", 1 << 20)),
    Row("upcall", "A call into Java", Loop("Calls.callJava")),
    Row("jni-getpid", "`getpid`", Loop("Calls.getpid")),
]
JOBS = [
    Row("matrix", "A matrix product of side 50", Loop("Matrices.multiply", 50)),
    Row("deflate-8192", "deflate of 8 KiB", Loop("Compression.deflate", 8192)),
]
BUFFER_SIZES = [32, 1024, 8192, 65536]

SECTIONS = [
    Section("libraries", "Libraries",
            [*CODECS, Mean("Geometric mean of those six"), *SQLITE, LUA, NETTY]),
    Section("libc", "The C library and system calls", [
        library("snprintf", "10,000 `snprintf` calls, of integers", Workload("libc", "snprintf")),
        library("snprintf-real", "10,000 `snprintf` calls, of reals",
                Workload("libc", "snprintf-real")),
        library("strtod", "10,000 `strtod` calls", Workload("libc", "strtod")),
        library("strstr", "`strstr` through 2 MiB, for four needles",
                Workload("libc", "strstr", reads_corpus=True)),
        Row("getpid", "100,000 `getpid` calls, which the gate answers",
            Workload("system", "getpid", warms_up=False)),
        Row("getuid", "100,000 `getuid` calls, which Linux answers",
            Workload("system", "getuid", warms_up=False)),
        Row("read", "100,000 reads of 4 KiB", Workload("system", "read", warms_up=False)),
    ]),
    Section("size", "Memory, code and linking", [
        MEMORY,
        Row("code-size", "SQLite's machine code", CodeSize("sqlite"), most_rounds=1),
        Row("link", "Linking Lua", LinkTime("lua"), baseline=(LinkTime("lua"), "debuggable"),
            most_rounds=2),
    ]),
    Section("calls", "Calls", [*CALLS]),
    Section("stages", "Stages of a call, against a plain empty call", [
        stage("arguments", "A Global call with seven arguments, two to seal",
              Loop("Calls.arguments")),
        stage("object", "An empty call to an Object sandbox", Loop("ManySandboxes.callOne", 1)),
        stage("fresh", "An empty call to a fresh Method sandbox",
              Loop("Calls.emptyInFreshSandbox")),
        stage("fresh-malloc", "The same with a small `malloc`",
              Loop("Calls.allocateInFreshSandbox")),
        replace(stage("create", "Create an Object sandbox, call it and drop it",
                      Loop("Calls.createSandbox", is_alone=True)), most_rounds=3),
    ]),
    curve("matrix", "Matrix product", "Side", "Matrices.multiply", [2, 10, 25, 50]),
    curve("deflate", "Compression in a Global sandbox", "Bytes", "Compression.deflate",
          BUFFER_SIZES),
    curve("inflate", "Decompression in a Method sandbox", "Bytes",
          "Compression.inflateInFreshSandbox", BUFFER_SIZES),
    Section("scaling", "Scaling, against the sandbox itself", [
        scaling("method-inflate", "Method-scoped inflate of 64 KiB, against Global",
                Loop("Compression.inflateInFreshSandbox", 65536),
                Loop("Compression.inflate", 65536), 3),
        scaling("threads", "Time per call with two threads, against one", threads(2), threads(1),
                3),
        scaling("sandboxes", "A call with 10,000 sandboxes alive, against one",
                many("callOne", 10000), many("callOne", 1), 2),
        scaling("sandboxes-in-turn", "Calling each of 10,000 in turn, against one",
                many("callEach", 10000), many("callEach", 1), 2),
        scaling("sweep-100", "`malloc` and `free` beside a 100 MB heap, against 10 MB",
                churn(100), churn(10), 3),
        scaling("sweep-1000", "The same beside a 1 GB heap", churn(1000), churn(10), 2),
    ]),
    Section("limits", "Pauses and page tables", [
        amount("pause-none", "The longest call with no sweep", sweeps("undisturbed"), 1, 0.9),
        amount("pause-revoker", "The longest call beside the revoker's sweep",
               sweeps("besideRevoker"), 2, 1),
        amount("pause-free", "The longest call when `free` has made a sweep due",
               sweeps("whileFreeing"), 2, 1),
        amount("page-tables", "Page tables of 10,000 sandboxes",
               PageTables("ManySandboxes.callOne", 10000, is_alone=True), 1),
    ]),
    Section("process", "A prebuilt library in a process", [
        helper("empty", "An empty call, with a core free", "Calls.empty"),
        helper("slices", "Summing 4 KiB of a 64 MiB array", "Slices.sum", 64 << 20, 6),
        helper("zstd-slices", "zstd-jni: compress 4 KiB of a 64 MiB array", "ZstdSlices.compress",
               64 << 20, 6),
        helper("zstd-64k", "zstd-jni: compress 64 KiB", "ZstdJni.compress", 1 << 16, 6),
        helper("unzstd-64k", "zstd-jni: decompress 64 KiB", "ZstdJni.decompress", 1 << 16, 6),
        helper("zstd-1m", "zstd-jni: compress 1 MiB", "ZstdJni.compress", 1 << 20, 6),
        helper("unzstd-1m", "zstd-jni: decompress 1 MiB", "ZstdJni.decompress", 1 << 20, 6),
        helper("get", "RocksDB: get", "Rocks.get", 20000, 3),
        helper("put", "RocksDB: put", "Rocks.put", 20000, 3),
    ]),
    Section("helper", "What a helper costs", [*among(("process",), "helper", [
        amount("crowded", "Processor time of an empty call, with 8 threads",
               ProcessorTime("Threads.empty", 8, is_pinned=False, slice_nanoseconds=30e6), 3),
        amount("start", "Starting a helper for an Object sandbox, and calling it",
               Loop("Calls.createSandbox", is_pinned=False, is_alone=True), 3, 0.1),
        amount("restart", "Restarting a helper, and calling it",
               Loop("Calls.restart", is_pinned=False), 3),
        amount("idle", "Processor time of an idle helper, in each second",
               IdleTime("Calls.empty", is_pinned=False, is_alone=True), 1),
    ])]),
    Section("rival-libraries", "Other ways to contain a library", [
        *among(("sandboxed", "spectre", "fence", "asan", "wasm2c"), "rivals", CODECS),
        Mean("Geometric mean of those six"),
        *among(("sandboxed", "spectre", "fence", "asan", "wasm2c"), "rivals", SQLITE),
        *among(("sandboxed", "asan", "wasm2c"), "rivals", [MEMORY]),
        # wasm2c has no setjmp.
        *among(("sandboxed", "asan"), "rivals", [LUA]),
    ], is_quick=False),
    Section("rival-calls", "Other ways to check a call", [
        *among(("sandboxed", "xcheck", "asan"), "rivals", CALLS),
        *among(("sandboxed", "copy", "xcheck", "asan"), "rivals", JOBS),
    ], is_quick=False),
]
# fmt: on
