"""Results as Markdown, and their places in the manual's page."""

from __future__ import annotations

import re

from .results import Figure, Result
from .rows import CONTENDERS, Section
from .workers import BenchmarkError

UNITS = {"ns": ["ns", "µs", "ms", "s"], "bytes": ["B", "kB", "MB", "GB"]}


def amount(value: float, unit: str) -> str:
    power = sum(value >= 999.5 * 1000**step for step in range(3))
    return f"{value / 1000**power:.3g} {UNITS[unit][power]}"


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.2f}" if value >= 0.1 else f"{value:.2g}"


def cell(result: Result, figure: Figure | None) -> str:
    if figure is None:
        return "failed"
    value, low, high = (
        number(each) if result.baseline else amount(each, result.unit)
        for each in (figure.value, figure.low, figure.high)
    )
    return f"{value} ({low}–{high})" if len(figure.rounds) > 1 else value


def table(section: Section, results: list[Result]) -> str:
    columns = {section.axis or "Work": [result.title for result in results]}
    columns["Baseline"] = [amount(r.baseline, r.unit) if r.baseline else "" for r in results]
    for name, label in CONTENDERS.items():
        columns[label] = [cell(r, r.figures[name]) if name in r.figures else "" for r in results]
    columns["Instructions"] = [number(r.instructions) if r.instructions else "" for r in results]
    kept = {head: cells for head, cells in columns.items() if any(cells)}
    head, *lines = (" | ".join(line) for line in [kept, *zip(*kept.values(), strict=True)])
    return f"| {head} |\n{'|---' * len(kept)}|\n" + "".join(f"| {line} |\n" for line in lines)


def fill_in(page: str, name: str, text: str) -> str:
    """Replaces what lies between `<!-- name -->` and `<!-- end -->`."""
    place = re.search(rf"<!-- {name} -->\n(.*?)<!-- end -->", page, re.DOTALL)
    if not place:
        raise BenchmarkError(f"the page has no place for {name}")
    return f"{page[: place.start(1)]}\n{text}\n{page[place.end(1) :]}"
