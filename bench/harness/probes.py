"""The ways to measure a C program, and what every way of measuring provides."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import ClassVar, Protocol

from .workers import CORE, BenchmarkError, Session, run


@dataclass
class Meter:
    # Does one slice. Gives its amount, and whether that completes a sample.
    slice: Callable[[], tuple[float, bool]]
    # Set at the end, if every contender must give the same.
    result: str | None = None


class Probe(Protocol):
    unit: ClassVar[str]
    # Whether it is sampled for as long as its row has time, or only once in a round.
    repeats: ClassVar[bool]

    def needs(self, contender: str) -> list[str]:
        """The make targets to build first."""

    def open(self, contender: str, session: Session, side: int) -> AbstractContextManager[Meter]:
        """Two meters are open at once, and `side` tells them apart."""


@dataclass(frozen=True)
class Workload:
    """One run of a row of a C program in bench/workloads."""

    program: str
    row: str
    # Whether it takes the first 2 MiB of the corpus from its input.
    reads_corpus: bool = False
    # Whether the result is the same with the 32-bit pointers of WebAssembly.
    portable: bool = True
    # Whether a first run is left out. A long run that starts from nothing gains little by it.
    warms_up: bool = True
    unit: ClassVar[str] = "ns"
    repeats: ClassVar[bool] = True

    def needs(self, contender: str) -> list[str]:
        return [f"build/{contender}/bench-{self.program}"]

    def command(self, contender: str) -> list[str]:
        return [*self.needs(contender), self.row]

    @contextmanager
    def open(self, contender: str, session: Session, side: int) -> Iterator[Meter]:
        command = ["taskset", "-c", str(CORE), *self.command(contender)]
        worker = session.start(side, command, {"ASAN_OPTIONS": "detect_leaks=0"})
        if self.reads_corpus:
            with session.corpus.open("rb") as corpus:
                worker.send(corpus.read(2 << 20))

        def one_slice() -> tuple[float, bool]:
            nanoseconds, ends_run = worker.ask().split()
            return float(nanoseconds), ends_run == "1"

        while self.warms_up and not one_slice()[1]:
            pass
        meter = Meter(one_slice)
        yield meter
        worker.input.close()
        result = worker.read()
        meter.result = result if self.portable or contender != "wasm2c" else None
        session.stop(side)


@dataclass(frozen=True)
class Once:
    """A figure of a C program that takes one measurement."""

    program: str
    unit: ClassVar[str] = "bytes"
    repeats: ClassVar[bool] = False

    def needs(self, contender: str) -> list[str]:
        return [f"build/{contender}/bench-{self.program}"]

    def measure(self, contender: str, session: Session) -> float:
        raise NotImplementedError

    @contextmanager
    def open(self, contender: str, session: Session, side: int) -> Iterator[Meter]:
        yield Meter(lambda: (self.measure(contender, session), True))


@dataclass(frozen=True)
class PeakMemory(Once):
    row: str

    def measure(self, contender: str, session: Session) -> float:
        # A child of this interpreter would start from the interpreter's own peak.
        timed = ["time", "--format=%M", "--output=/dev/stdout", *self.needs(contender)]
        output = run([*timed, self.row, "1"], env={"ASAN_OPTIONS": "detect_leaks=0"})
        return 1024 * float(output.split()[-1])


class CodeSize(Once):
    """Its machine code, less that of a small program, which has the same runtime in it."""

    def needs(self, contender: str) -> list[str]:
        return [*super().needs(contender), f"build/{contender}/bench-system"]

    def measure(self, contender: str, session: Session) -> float:
        def code_in(program: str) -> int:
            sections = run(["llvm-objdump-22", "--section-headers", program]).splitlines()
            return sum(int(line.split()[2], 16) for line in sections if line.endswith("TEXT"))

        whole, small = map(code_in, self.needs(contender))
        if whole <= small:
            raise BenchmarkError(f"found no code in {self.program}")
        return whole - small


class LinkTime(Once):
    """With every core, from an archive. That is when both compilers generate the code."""

    unit: ClassVar[str] = "ns"

    def needs(self, contender: str) -> list[str]:
        return [f"build/{contender}/link-{self.program}.sh"]

    def measure(self, contender: str, session: Session) -> float:
        start = time.monotonic_ns()
        run(["sh", *self.needs(contender), str(session.scratch / self.program)])
        return time.monotonic_ns() - start
