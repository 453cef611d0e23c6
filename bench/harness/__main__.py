"""Builds what the chosen rows need, measures them round by round, and writes the report."""

from __future__ import annotations

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict, replace
from pathlib import Path

from .instructions import count_missing
from .measure import Measured, measure
from .plots import write_plots
from .probes import Workload
from .results import Result, summarise
from .rows import SECTIONS, Row, Section
from .table import fill_in, table
from .workers import BenchmarkError, Session, run

REPORT = Path("build/bench")
PAGE = Path("docs/reference/performance.md")
Report = list[tuple[Section, list[Result]]]


def parse_arguments() -> argparse.Namespace:
    names = {name: None for s in SECTIONS for name in (f"@{s.name}", *(r.name for r in s.rows))}
    parser = argparse.ArgumentParser(prog="bench.harness", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"@tables or rows, of: {' '.join(names)}")
    parser.add_argument("--quick", action="store_true", help="leave out the rivals' tables")
    parser.add_argument("--rounds", type=int, default=9, help="the most that a row gets")
    parser.add_argument("--seconds", type=float, help="the time for all rounds")
    parser.add_argument("--build-only", action="store_true", help="and count; time nothing")
    parser.add_argument("--no-build", action="store_true", help="use what is built and counted")
    parser.add_argument("--page", action="store_true", help=f"put whole tables in {PAGE}")
    parser.add_argument("--java", default="java", help="the JVM's launcher")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(names):
        parser.error(f"no such table or row: {' '.join(sorted(unknown))}")
    if arguments.rounds < 1:
        parser.error("there must be a round")
    return arguments


def choose(names: list[str], quick: bool) -> list[Section]:
    if not names:
        return [section for section in SECTIONS if section.is_quick or not quick]
    chosen = [
        section
        if f"@{section.name}" in names
        else replace(section, lines=[row for row in section.rows if row.name in names])
        for section in SECTIONS
    ]
    return [section for section in chosen if section.lines]


def build(rows: list[Row], corpus: Path) -> bool:
    """Goes on past a failure, so that only the rows which need that file are lost."""
    sides = [side for row in rows for name in row.contenders for side in row.sides(name)]
    targets = sorted({need for probe, who in sides for need in probe.needs(who)})
    made = subprocess.run(["make", "--keep-going", *targets], close_fds=False, check=False)
    workloads = [row.probe for row in rows if row.is_counted and isinstance(row.probe, Workload)]
    wanted = [(workload, who) for workload in workloads for who in ("plain", "sandboxed")]
    return count_missing(wanted, corpus) and made.returncode == 0


def describe_machine(java: str) -> str:
    model = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    jvm = subprocess.run([java, "-version"], capture_output=True, text=True, check=True).stderr
    clang = run(["clang-22", "-dumpversion"]).strip()
    linux = os.uname().release.split("-")[0]
    cores = len(os.sched_getaffinity(0))
    return f"{cores} cores of {model}, Linux {linux}, clang {clang} and JDK {jvm.split(chr(34))[1]}"


def write_report(report: Report, machine: str) -> str:
    REPORT.mkdir(parents=True, exist_ok=True)
    tables = {section.name: [asdict(result) for result in results] for section, results in report}
    (REPORT / "results.json").write_text(json.dumps({"machine": machine} | tables, indent=1))
    text = f"{machine}.\n" + "".join(
        f"\n### {section.title}\n\n{table(section, results)}" for section, results in report
    )
    (REPORT / "results.md").write_text(text, "utf-8")
    return text


def write_page(report: Report, machine: str) -> None:
    whole = [(section, results) for section, results in report if section in SECTIONS]
    page = PAGE.read_text("utf-8")
    for section, results in whole:
        page = fill_in(page, section.name, table(section, results))
        place = "machine" if section.is_quick else "rival-machine"
        page = fill_in(page, place, f"These figures come from {machine}.\n")
    PAGE.write_text(page, "utf-8")
    # The curves share one picture, which must not lose any.
    has_all_curves = sum(bool(s.axis) for s, _ in whole) == sum(bool(s.axis) for s in SECTIONS)
    write_plots(
        [each for each in whole if has_all_curves or not each[0].axis], PAGE.with_suffix("")
    )


def main() -> bool:
    start = time.monotonic()
    arguments = parse_arguments()
    sections = choose(arguments.names, arguments.quick)
    rows = [row for section in sections for row in section.rows]
    corpus = Path(run(["tools/fetch.py", "sqlite"]).strip()) / "sqlite3.c"
    is_built = arguments.no_build or build(rows, corpus)
    if arguments.build_only:
        return is_built

    machine = describe_machine(arguments.java)
    # Even with nothing to build, make and Maven have taken some of the five minutes.
    quick_seconds = max(240, 280 - (time.monotonic() - start))
    seconds = arguments.seconds or (quick_seconds if arguments.quick else 900)
    measured: Measured = {}
    with tempfile.TemporaryDirectory(prefix="bench") as scratch:
        session = Session(arguments.java, corpus, Path(scratch))
        try:
            for measured in measure(rows, session, arguments.rounds, seconds):
                report = [(section, summarise(section, measured)) for section in sections]
                text = write_report(report, machine)
        finally:
            session.stop_all()
    write_plots(report, REPORT)
    if arguments.page:
        write_page(report, machine)
    print(f"\n{text}\nThe JSON, these tables and the plots are in {REPORT}.")
    failed = [" ".join(key) for key, rounds in measured.items() if rounds.failure]
    if failed:
        print(f"These failed: {', '.join(failed)}", file=sys.stderr)
    return is_built and not failed


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    try:
        sys.exit(0 if main() else 1)
    except (BenchmarkError, subprocess.CalledProcessError, OSError) as error:
        sys.exit(f"bench: {error}")
