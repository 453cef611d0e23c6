"""The ways to measure one thing once, for one contender."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Protocol


class BenchmarkError(Exception):
    """A contender failed, or gave a wrong result."""


@dataclass(frozen=True)
class Setting:
    java: str
    corpus: Path


@dataclass(frozen=True)
class Sample:
    value: float
    # Must be the same for every contender that has one. The others check their own.
    result: str | None = None


class Probe(Protocol):
    unit: ClassVar[str]

    def needs(self, contender: str) -> list[str]:
        """The make targets to build first."""

    def measure(self, contender: str, setting: Setting) -> Sample: ...


def run(command: list[str], stdin: Path | None = None, env: dict[str, str] | None = None) -> str:
    with (stdin or Path(os.devnull)).open("rb") as file:
        done = subprocess.run(
            command, stdin=file, env=os.environ | (env or {}), capture_output=True, text=True
        )
    if done.returncode != 0:
        raise BenchmarkError(f"`{' '.join(command)}` failed:\n{done.stdout}{done.stderr}")
    return done.stdout


@dataclass(frozen=True)
class Workload:
    """The fastest of a few runs of a row of a C program in bench/workloads."""

    program: str
    row: str
    runs: int
    # Whether the result is the same with the 32-bit pointers of WebAssembly.
    portable: bool = field(default=True, repr=False)
    unit: ClassVar[str] = "ns"

    def needs(self, contender: str) -> list[str]:
        return [f"build/{contender}/bench-{self.program}"]

    def command(self, contender: str) -> list[str]:
        return [*self.needs(contender), self.row, str(self.runs)]

    def measure(self, contender: str, setting: Setting) -> Sample:
        output = run(self.command(contender), setting.corpus, {"ASAN_OPTIONS": "detect_leaks=0"})
        result, nanoseconds = output.split()
        return Sample(
            float(nanoseconds), result if self.portable or contender != "wasm2c" else None
        )


@dataclass(frozen=True)
class PeakMemory(Workload):
    """The workload's peak resident set."""

    unit: ClassVar[str] = "bytes"

    def measure(self, contender: str, setting: Setting) -> Sample:
        # A child of this interpreter would start from the interpreter's own peak.
        timed = ["time", "--format=%M", "--output=/dev/stdout", *self.command(contender)]
        result, _, kibibytes = run(timed, stdin=setting.corpus).split()
        return Sample(1024 * float(kibibytes), result)


@dataclass(frozen=True)
class BuildTime:
    """Compiling a library and linking its workload, from nothing."""

    program: str
    unit: ClassVar[str] = "ns"

    def needs(self, contender: str) -> list[str]:
        return [f"build/{contender}/compiler.stamp"]

    def measure(self, contender: str, setting: Setting) -> Sample:
        # Make does not miss an archive while the program that was linked from it is there.
        workload = Path(f"build/{contender}/bench-{self.program}")
        archive = workload.with_name(f"{self.program}.a")
        for built in (workload, archive):
            built.unlink(missing_ok=True)
        start = time.monotonic_ns()
        run(["make", "NINJA=true", str(workload)], env={"MAKEFLAGS": ""})
        if not archive.exists():
            raise BenchmarkError(f"make did not compile {archive}")
        return Sample(time.monotonic_ns() - start)


@dataclass(frozen=True)
class Jmh:
    """The time of a call in the fastest iteration of a JMH benchmark, in a JVM of its own."""

    name: str
    size: int | None = None
    threads: int = 1
    unit: ClassVar[str] = "ns"

    @staticmethod
    def folder(contender: str) -> str:
        return "build/" + ("plain" if contender == "xcheck" else contender)

    def needs(self, contender: str) -> list[str]:
        return ["bench-jar", f"{self.folder(contender)}/libbench.so"]

    def measure(self, contender: str, setting: Setting) -> Sample:
        options = [f"-Djava.library.path={self.folder(contender)}", "-Xms256m"]
        options += {"sandboxed": ["-Dbench.sandboxed=true"], "xcheck": ["-Xcheck:jni"]}.get(
            contender, []
        )
        # The first JVM only starts the one that is measured, so it should start quickly.
        command = [setting.java, "-XX:TieredStopAtLevel=1", "-Djmh.blackhole.autoDetect=false"]
        command += ["-cp", "bench/target/classes:bench/target/dependency/*", "org.openjdk.jmh.Main"]
        command += [f"{self.name}$", "-t", str(self.threads), "-jvmArgs", " ".join(options)]
        command += ["-bm", "avgt", "-tu", "ns", "-f", "1", "-foe", "true"]
        command += ["-wi", "3", "-w", "100ms", "-i", "6", "-r", "50ms"]
        command += ["-p", f"size={self.size}"] if self.size else []
        environment = {"BENCH_CORPUS": str(setting.corpus), **self.environment(contender)}
        with tempfile.NamedTemporaryFile("r") as report:
            run([*command, "-rf", "json", "-rff", report.name], env=environment)
            (benchmark,) = json.load(report)
        return Sample(min(benchmark["primaryMetric"]["rawData"][0]))

    @staticmethod
    def environment(contender: str) -> dict[str, str]:
        if contender != "asan":
            return {}
        runtime = run(["clang-22", "-print-file-name=libclang_rt.asan-x86_64.so"]).strip()
        # The JVM handles SIGSEGV itself.
        return {"LD_PRELOAD": runtime, "ASAN_OPTIONS": "detect_leaks=0:handle_segv=0"}
