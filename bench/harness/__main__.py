"""Builds what the chosen rows need, measures them round by round, and writes the report."""

from __future__ import annotations

import argparse
import json
import os
import random
import re
import subprocess
import sys
from collections import defaultdict
from dataclasses import asdict, replace
from pathlib import Path

from .plots import write_plots
from .probes import BenchmarkError, Probe, Setting, run
from .results import Samples, summarise
from .rows import CONTENDERS, ROWS, Measurement, Row
from .table import tables

REPORT = Path("build/bench")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench.harness", description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"any of: {' '.join(row.name for row in ROWS)}")
    parser.add_argument("--quick", action="store_true", help="the sandbox only; the main rows")
    parser.add_argument("--only", choices=CONTENDERS, help="compare just this contender")
    parser.add_argument("--rounds", type=int, help="by default up to 5, or 3 with --quick")
    parser.add_argument("--build-only", action="store_true", help="build, and measure nothing")
    parser.add_argument("--java", default="java", help="the JVM's launcher")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - {row.name for row in ROWS}:
        parser.error(f"no such row: {' '.join(sorted(unknown))}")
    if arguments.rounds is not None and arguments.rounds < 2:
        parser.error("a confidence interval needs at least 2 rounds")
    return arguments


def choose_rows(names: list[str], quick: bool, only: str | None) -> list[Row]:
    rows = [row for row in ROWS if (row.name in names if names else row.quick or not quick)]
    if only := only or ("sandboxed" if quick else None):
        return [replace(row, contenders=(only,)) for row in rows if only in row.contenders]
    return rows


def schedule(rows: list[Row], quick: bool, rounds: int | None) -> list[list[Row]]:
    """The rows of each round."""
    if rounds:
        return [rows] * rounds
    every = [
        [row for row in rows if n <= (row.most_rounds or n)] for n in range(1, 4 if quick else 6)
    ]
    return [in_round for in_round in every if in_round]


def plan(rows: list[Row]) -> list[list[Measurement]]:
    """Groups the measurements, each listed once, so that those which are compared run together."""
    groups: list[list[Measurement]] = []
    for row in rows:
        pairs = [pair for contender in row.contenders for pair in row.pairs(contender)]
        wanted = dict.fromkeys(measurement for pair in pairs for measurement in pair)
        groups.append([new for new in wanted if not any(new in group for group in groups)])
    return [group for group in groups if group]


def collect(rounds: list[list[Row]], setting: Setting) -> Samples:
    samples: Samples = defaultdict(list)
    results: dict[Probe, str] = {}
    order = random.Random(0)
    for number, rows in enumerate(rounds, 1):
        groups = plan(rows)
        for place, group in enumerate(groups, 1):
            progress = f"Round {number} of {len(rounds)}, {place} of {len(groups)}"
            print(f"{progress}: {group[0][0]}", flush=True)
            for probe, contender in order.sample(group, len(group)):
                sample = probe.measure(contender, setting)
                if sample.result and results.setdefault(probe, sample.result) != sample.result:
                    raise BenchmarkError(f"{probe}: {contender} disagrees with an earlier result")
                samples[probe, contender].append(sample.value)
    return samples


def describe_machine(java: str) -> dict[str, str]:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    version = subprocess.run([java, "-version"], capture_output=True, text=True, check=True)
    return {
        "processor": f"{models[0]}, {len(os.sched_getaffinity(0))} cores",
        "kernel": f"Linux {os.uname().release}",
        "compiler": run(["clang-22", "--version"]).splitlines()[0],
        "jvm": version.stderr.splitlines()[-1],
    }


def main() -> None:
    arguments = parse_arguments()
    rows = choose_rows(arguments.rows, arguments.quick, arguments.only)
    if not rows:
        raise BenchmarkError("that contender takes part in none of those rows")
    targets = {need for group in plan(rows) for probe, who in group for need in probe.needs(who)}
    subprocess.run(["make", *sorted(targets)], close_fds=False, check=True)
    if arguments.build_only:
        return

    machine = describe_machine(arguments.java)
    corpus = Path(run(["tools/fetch.py", "sqlite"]).strip()) / "sqlite3.c"
    rounds = schedule(rows, arguments.quick, arguments.rounds)
    samples = collect(rounds, Setting(arguments.java, corpus))
    results = [summarise(row, samples) for row in rows]

    REPORT.mkdir(parents=True, exist_ok=True)
    for old in REPORT.glob("*.png"):
        old.unlink()
    report = {"machine": machine, "rows": [asdict(result) for result in results]}
    (REPORT / "results.json").write_text(json.dumps(report, indent=1) + "\n", "utf-8")
    text = f"{'; '.join(machine.values())}; up to {len(rounds)} rounds.\n\n{tables(results)}"
    (REPORT / "results.md").write_text(text, "utf-8")
    write_plots(results, REPORT)
    print(f"\n{text}\nThe JSON, these tables and the plots are in {REPORT}.")


if __name__ == "__main__":
    try:
        main()
    except (BenchmarkError, subprocess.CalledProcessError, OSError) as error:
        sys.exit(f"bench: {error}")
