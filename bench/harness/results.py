"""Medians with intervals, from the figures of the rounds."""

from __future__ import annotations

from dataclasses import dataclass
from statistics import geometric_mean, median

from scipy.stats import binom

from .instructions import counted
from .measure import Measured, Rounds
from .probes import Workload
from .rows import Mean, Row, Section

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Figure:
    value: float
    low: float
    high: float
    rounds: list[float]


@dataclass(frozen=True)
class Result:
    title: str
    unit: str
    # None where the figures are amounts, and not ratios.
    baseline: float | None
    # None for a contender that failed.
    figures: dict[str, Figure | None]
    # The ratio of the sandbox's count to the plain build's.
    instructions: float | None = None


def estimate(rounds: list[float]) -> Figure:
    """The median, with the sign test's interval. Under nine rounds, that is their whole range."""
    ordered = sorted(rounds)
    outside = max(0, int(binom.ppf((1 - CONFIDENCE) / 2, len(rounds), 0.5)) - 1)
    return Figure(median(rounds), ordered[outside], ordered[-1 - outside], rounds)


def instruction_ratio(row: Row) -> float | None:
    if not row.is_counted or not isinstance(row.probe, Workload):
        return None
    sandboxed, plain = counted(row.probe, "sandboxed"), counted(row.probe, "plain")
    return sandboxed / plain if sandboxed and plain else None


def summarise_row(row: Row, measured: Measured) -> Result:
    each = {name: measured.get((row.name, name), Rounds()) for name in row.contenders}
    baselines = [baseline for rounds in each.values() for baseline in rounds.baselines]
    figures = {
        name: estimate(rounds.figures) if rounds.figures and not rounds.failure else None
        for name, rounds in each.items()
    }
    baseline = median(baselines) if baselines else None
    return Result(row.title, row.probe.unit, baseline, figures, instruction_ratio(row))


def mean_of(title: str, results: list[Result]) -> Result:
    def combine(name: str) -> Figure | None:
        parts = [figure.rounds for result in results if (figure := result.figures[name])]
        if len(parts) < len(results):
            return None
        return estimate([geometric_mean(in_round) for in_round in zip(*parts, strict=False)])

    def mean(values: list[float | None]) -> float | None:
        known = [value for value in values if value]
        return geometric_mean(known) if len(known) == len(values) else None

    figures = {name: combine(name) for name in results[0].figures}
    baseline = mean([result.baseline for result in results])
    return Result(title, "ns", baseline, figures, mean([result.instructions for result in results]))


def summarise(section: Section, measured: Measured) -> list[Result]:
    results: list[Result] = []
    for line in section.lines:
        if isinstance(line, Mean):
            results.append(mean_of(line.title, results))
        else:
            results.append(summarise_row(line, measured))
    return results
