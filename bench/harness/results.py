"""Ratios with confidence intervals, from samples that were taken side by side."""

from __future__ import annotations

import math
from dataclasses import dataclass
from statistics import fmean, geometric_mean, stdev

from scipy.stats import t as student

from .rows import Measurement, Row

Samples = dict[Measurement, list[float]]
CONFIDENCE = 0.95


@dataclass(frozen=True)
class Ratio:
    value: float
    low: float
    high: float
    # One for each round.
    rounds: list[float]


@dataclass(frozen=True)
class Result:
    name: str
    title: str
    section: str
    baseline: float
    unit: str
    ratios: dict[str, Ratio]
    target: float | None
    met: bool | None


def estimate(rounds: list[float]) -> Ratio:
    """The geometric mean of the ratios, with Student's interval on their logarithms."""
    logs = [math.log(ratio) for ratio in rounds]
    quantile = student.ppf((1 + CONFIDENCE) / 2, len(logs) - 1)
    mean, margin = fmean(logs), quantile * stdev(logs) / math.sqrt(len(logs))
    return Ratio(math.exp(mean), math.exp(mean - margin), math.exp(mean + margin), rounds)


def ratios_by_round(row: Row, contender: str, samples: Samples) -> list[float]:
    # A measurement that another row shares may have gone on for more rounds.
    by_probe = [
        [a / b for a, b in zip(samples[above], samples[below], strict=False)]
        for above, below in row.pairs(contender)
    ]
    return [geometric_mean(in_round) for in_round in zip(*by_probe, strict=True)]


def summarise(row: Row, samples: Samples) -> Result:
    ratios = {name: estimate(ratios_by_round(row, name, samples)) for name in row.contenders}
    baseline = geometric_mean(x for _, below in row.pairs("plain") for x in samples[below])
    met = None
    if row.target and "sandboxed" in ratios:
        ratio = ratios["sandboxed"].value
        met = ratio <= row.target or 0 < (ratio - 1) * baseline <= row.allowance
    unit = row.probes[0].unit
    return Result(row.name, row.title, row.section, baseline, unit, ratios, row.target, met)
