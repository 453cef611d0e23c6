"""Results as Markdown, one table for each section."""

from __future__ import annotations

from itertools import groupby

from .results import Ratio, Result
from .rows import CONTENDERS, CURVES

UNITS = {"ns": ["ns", "µs", "ms", "s"], "bytes": ["B", "kB", "MB", "GB"]}


def amount(value: float, unit: str) -> str:
    power = sum(value >= 999.5 * 1000**step for step in range(3))
    return f"{value / 1000**power:.3g} {UNITS[unit][power]}"


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.2f}" if value >= 0.1 else f"{value:.2g}"


def interval(ratio: Ratio | None) -> str:
    return f"{number(ratio.value)} ({number(ratio.low)}–{number(ratio.high)})" if ratio else ""


def verdict(result: Result) -> str:
    return "" if result.met is None else f"{result.target:g}, {'met' if result.met else 'MISSED'}"


def section_table(section: str, results: list[Result]) -> str:
    present = [name for name in CONTENDERS if any(name in result.ratios for result in results)]
    corner = CURVES.get(section, "work").capitalize()
    lines = [[corner, "Baseline", *(CONTENDERS[name] for name in present), "Target"]]
    for result in results:
        ratios = [interval(result.ratios.get(name)) for name in present]
        lines.append([result.title, amount(result.baseline, result.unit), *ratios, verdict(result)])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "".join(f"| {' | '.join(map(str.ljust, line, widths))} |\n" for line in lines)


def tables(results: list[Result]) -> str:
    return "\n".join(
        f"### {section}\n\n{section_table(section, list(members))}"
        for section, members in groupby(results, lambda result: result.section)
    )
