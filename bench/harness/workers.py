"""The processes that are measured, and what they share."""

from __future__ import annotations

import os
import select
import subprocess
import tempfile
import time
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

# No slice and no preparation should come near this many seconds.
PATIENCE = 30
# The first core often serves the interrupts.
CORE = max(os.sched_getaffinity(0))


class BenchmarkError(Exception):
    """A contender failed, or gave a wrong result."""


def run(command: list[str], stdin: Path | None = None, env: dict[str, str] | None = None) -> str:
    with (stdin or Path(os.devnull)).open("rb") as file:
        done = subprocess.run(
            command, stdin=file, env=os.environ | (env or {}), capture_output=True, text=True
        )
    if done.returncode != 0:
        raise BenchmarkError(f"`{' '.join(command)}` failed:\n{done.stdout}{done.stderr}")
    return done.stdout


class Worker:
    """A process that answers each line of input with one of output."""

    def __init__(self, command: list[str], env: dict[str, str]) -> None:
        self.errors = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.errors,
            env=os.environ | env,
        )
        assert self.process.stdin and self.process.stdout
        self.input, self.output = self.process.stdin, self.process.stdout

    def send(self, data: bytes) -> None:
        # If it has died, `read` says why.
        with suppress(BrokenPipeError):
            self.input.write(data)
            self.input.flush()

    def read(self) -> str:
        is_ready = select.select([self.output], [], [], PATIENCE)[0]
        if is_ready and (line := self.output.readline()):
            return line.decode().strip()
        self.errors.seek(0)
        why = self.errors.read().decode(errors="replace")[-3000:]
        raise BenchmarkError(f"the process {'ended' if is_ready else 'did not answer'}:\n{why}")

    def ask(self, line: str = "") -> str:
        self.send(f"{line}\n".encode())
        return self.read()

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
        for file in (self.input, self.output, self.errors):
            with suppress(BrokenPipeError):
                file.close()

    def page_tables(self) -> int:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return 1024 * int(status.split("VmPTE:")[1].split()[0])


def descendants(pid: int) -> list[int]:
    parents = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            parents[int(stat.parent.name)] = int(stat.read_text().rpartition(")")[2].split()[1])
    family = [pid]
    for member in family:
        family += [child for child, parent in parents.items() if parent == member]
    return family[1:]


def processor_time(pids: list[int]) -> int:
    """In nanoseconds, from the clocks that `clock_getcpuclockid` names."""
    return sum(time.clock_gettime_ns(~pid << 3 | 2) for pid in pids)


@dataclass
class Session:
    java: str
    corpus: Path
    scratch: Path
    workers: dict[Hashable, Worker] = field(default_factory=dict)

    def start(self, key: Hashable, command: list[str], env: dict[str, str]) -> Worker:
        shared = {"BENCH_CORPUS": str(self.corpus), "BENCH_SCRATCH": str(self.scratch)}
        self.stop(key)
        self.workers[key] = Worker(command, shared | env)
        return self.workers[key]

    def stop(self, key: Hashable) -> None:
        if worker := self.workers.pop(key, None):
            worker.stop()

    def stop_all(self) -> None:
        for key in list(self.workers):
            self.stop(key)
