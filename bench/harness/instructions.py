"""Counts the instructions of one run of a C workload, with callgrind."""

from __future__ import annotations

import os
import re
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .probes import Workload
from .workers import BenchmarkError, run


def record_of(workload: Workload, contender: str) -> Path:
    return Path(".".join([*workload.command(contender), "instructions"]))


def counted(workload: Workload, contender: str) -> int | None:
    """The count that was taken since the program was last built."""
    record, program = record_of(workload, contender), Path(workload.command(contender)[0])
    if record.exists() and program.exists() and record.stat().st_mtime >= program.stat().st_mtime:
        return int(record.read_text())
    return None


def count(workload: Workload, contender: str, corpus: Path) -> None:
    program, row = workload.command(contender)
    with tempfile.TemporaryDirectory() as folder:
        stripped, profile = f"{folder}/program", Path(folder, "profile")
        # Valgrind cannot read clang's debug information.
        run(["llvm-strip-22", "--strip-debug", program, "-o", stripped])
        options = ["--tool=callgrind", "--toggle-collect=runOnce*", "--collect-atstart=no"]
        run(["valgrind", *options, f"--callgrind-out-file={profile}", stripped, row, "1"], corpus)
        total = re.search(r"^totals: ([1-9]\d*)", profile.read_text(), re.MULTILINE)
    if not total:
        raise BenchmarkError(f"callgrind saw no run of {program}")
    record_of(workload, contender).write_text(total[1] + "\n")


def count_missing(wanted: list[tuple[Workload, str]], corpus: Path) -> bool:
    """Says whether all are now counted."""

    def attempt(pair: tuple[Workload, str]) -> bool:
        print(f"Counting the instructions of {' '.join(pair[0].command(pair[1]))}", flush=True)
        try:
            count(*pair, corpus)
        except BenchmarkError as error:
            print(error)
            return False
        return True

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return all(list(pool.map(attempt, [pair for pair in wanted if not counted(*pair)])))
