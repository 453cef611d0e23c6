"""The ways to measure the Java in bench/src, through `cherijni.bench.Worker`."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import ClassVar

from .probes import Meter
from .workers import CORE, BenchmarkError, Session, Worker, descendants, processor_time, run

JAR = "build/stage/share/java/cheri-jni.jar"
CLASS_PATH = f"{JAR}:bench/target/classes:bench/target/dependency/*"
PROCESS_POLICY = """
bench.isolation = process
zstd-jni.isolation = process
zstd-jni.library = libzstd-jni*.so
rocksdbjni.isolation = process
rocksdbjni.read = {scratch}
rocksdbjni.write = {scratch}
"""
# Enough turns of a row's loop to have it compiled, not counting the waits for that.
WARM_UP_NANOSECONDS = 40e6


def folder_of(contender: str) -> str:
    return "build/" + ("plain" if contender in ("xcheck", "process") else contender)


def start_jvm(key: object, contender: str, session: Session, loop: Loop) -> Worker:
    command = [session.java, f"-Djava.library.path={folder_of(contender)}", "-XX:+UseG1GC"]
    command += ["-Xms256m", f"-Djava.io.tmpdir={session.scratch}", "-XX:-UsePerfData"]
    # A loop waits to be compiled, and standard output is for the answers.
    command += ["-Xbatch", "-XX:+DisplayVMOutputToStderr"]
    # From JDK 22, plain zstd-jni would use the foreign function API instead of the JNI.
    command += ["-Djdk.util.jar.version=21"]
    env = {}
    if contender in ("sandboxed", "process"):
        command += ["-Dbench.sandboxed=true"]
    if contender == "process":
        policy = session.scratch / "process.policy"
        policy.write_text(PROCESS_POLICY.format(scratch=session.scratch))
        command += [f"-javaagent:{JAR}", f"-Dcherijni.policy={policy}"]
    if contender == "xcheck":
        command += ["-Xcheck:jni"]
    if contender == "asan":
        runtime = run(["clang-22", "-print-file-name=libclang_rt.asan-x86_64.so"]).strip()
        # The JVM handles SIGSEGV itself.
        env = {"LD_PRELOAD": runtime, "ASAN_OPTIONS": "detect_leaks=0:handle_segv=0"}
    command += loop.options(contender)
    worker = session.start(key, [*command, "cherijni.bench.Worker"], env)
    thread = int(worker.read())
    if loop.is_pinned:
        os.sched_setaffinity(thread, {CORE})
    return worker


@dataclass(frozen=True)
class Loop:
    """The time of one turn of a loop, such as `Calls.empty`."""

    name: str
    size: int = 0
    # Whether its thread keeps to one core. Any threads and processes that it starts would too.
    is_pinned: bool = True
    # Whether it needs a JVM of its own. Otherwise the rows of a round share one for each side.
    is_alone: bool = False
    slice_nanoseconds: float = 2e6
    unit: ClassVar[str] = "ns"
    repeats: ClassVar[bool] = True

    def needs(self, contender: str) -> list[str]:
        return ["bench-jar", f"{folder_of(contender)}/libbench.so"]

    def options(self, contender: str) -> list[str]:
        return ["-cp", CLASS_PATH]

    @contextmanager
    def open(self, contender: str, session: Session, side: int) -> Iterator[Meter]:
        key = side if self.is_alone else (side, contender, self.is_pinned)
        worker = session.workers.get(key) or start_jvm(key, contender, session, self)
        yield self.meter(worker)
        worker.ask("finish")
        session.stop(side)

    def prepare(self, worker: Worker, size: int) -> None:
        worker.ask(f"prepare {self.name.replace('.', ' ')} {size}")

    def time(self, worker: Worker, count: int) -> float:
        """A thread that works alone is timed without the turns that other processes take."""
        return float(worker.ask(f"{'work' if self.is_pinned else 'run'} {count}"))

    def warm_up(self, worker: Worker) -> int:
        """Gives the count of turns that fill a slice."""
        self.prepare(worker, self.size)
        # The first turn may load a library and start a sandbox.
        self.time(worker, 1)
        count, spent, fastest = 1, 0.0, float("inf")
        while spent < WARM_UP_NANOSECONDS:
            elapsed = self.time(worker, count)
            fastest = min(fastest, elapsed / count)
            spent += count * fastest
            count = max(1, min(4 * count, round(self.slice_nanoseconds / fastest)))
        return max(1, round(self.slice_nanoseconds / fastest))

    def meter(self, worker: Worker) -> Meter:
        count = self.warm_up(worker)
        return Meter(lambda: (self.time(worker, count) / count, True))


class Reported(Loop):
    """The time that the method itself returns."""

    def meter(self, worker: Worker) -> Meter:
        self.prepare(worker, self.size)
        return Meter(lambda: (float(worker.ask("run 1")), True))


class ProcessorTime(Loop):
    """What a turn costs the JVM and its helpers together."""

    def meter(self, worker: Worker) -> Meter:
        count = self.warm_up(worker)
        family = [worker.process.pid, *descendants(worker.process.pid)]

        def one_slice() -> tuple[float, bool]:
            before = processor_time(family)
            worker.ask(f"run {count}")
            return (processor_time(family) - before) / count, True

        return Meter(one_slice)


class NettyTime(ProcessorTime):
    """The same for Netty, which the agent gives its ready-made jar."""

    jar: ClassVar[str] = "build/sandboxed/cheri-jni-netty-epoll.jar"

    def needs(self, contender: str) -> list[str]:
        return ["bench-jar", self.jar]

    def options(self, contender: str) -> list[str]:
        agent = [f"-javaagent:{JAR}", "-Dcherijni.policy=bench/netty.policy"]
        return ["-cp", f"{CLASS_PATH}:{self.jar}", *(agent if contender == "sandboxed" else [])]

    def time(self, worker: Worker, count: int) -> float:
        """The work is done by an event loop, which shares the core of the thread that asks."""
        return float(worker.ask(f"run {count}"))


class IdleTime(Loop):
    """The processor time that the JVM's helpers take in a second, soon after their last call."""

    repeats: ClassVar[bool] = False

    def meter(self, worker: Worker) -> Meter:
        self.warm_up(worker)
        if not (helpers := descendants(worker.process.pid)):
            raise BenchmarkError("the JVM has no helper")

        def one_second() -> tuple[float, bool]:
            time.sleep(0.05)
            before = processor_time(helpers)
            time.sleep(1)
            return processor_time(helpers) - before, True

        return Meter(one_second)


class PageTables(Loop):
    """What preparing the row adds to the JVM's page tables."""

    unit: ClassVar[str] = "bytes"
    repeats: ClassVar[bool] = False

    def meter(self, worker: Worker) -> Meter:
        self.prepare(worker, 1)
        before = worker.page_tables()
        self.prepare(worker, self.size)
        return Meter(lambda: (worker.page_tables() - before, True))
