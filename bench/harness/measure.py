"""Measures rows round by round, with each contender and its baseline taking turns."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from statistics import median

from .probes import Meter
from .rows import Row
from .workers import BenchmarkError, Session


@dataclass
class Rounds:
    """Of one contender in one row: the median of each round."""

    figures: list[float] = field(default_factory=list)
    baselines: list[float] = field(default_factory=list)
    failure: str | None = None
    # How long the last round took.
    seconds: float = 0


# By the names of the row and the contender.
Measured = dict[tuple[str, str], Rounds]


def sample(meters: list[Meter], first: int) -> list[float]:
    """One sample from each. They alternate slice by slice, and take turns to go first."""
    totals = [0.0] * len(meters)
    unfinished = list(range(len(meters)))[:: -1 if first % 2 else 1]
    while unfinished:
        for side in list(unfinished):
            amount, is_complete = meters[side].slice()
            totals[side] += amount
            if is_complete:
                unfinished.remove(side)
        unfinished.reverse()
    return totals


def measure_round(row: Row, contender: str, session: Session, into: Rounds) -> None:
    with ExitStack() as stack:
        sides = row.sides(contender)
        meters = [
            stack.enter_context(probe.open(who, session, side))
            for side, (probe, who) in enumerate(sides)
        ]
        end = time.monotonic() + row.seconds
        samples = [sample(meters, len(into.figures))]
        while row.probe.repeats and time.monotonic() < end:
            samples.append(sample(meters, len(into.figures) + len(samples)))
    if row.baseline is None and len({meter.result for meter in meters} - {None}) > 1:
        raise BenchmarkError("its result differs from that of the plain build")
    if row.is_ratio:
        into.figures.append(median(above / below for above, below in samples))
        into.baselines.append(median(below for _, below in samples))
    else:
        into.figures.append(median(amount for (amount,) in samples))


def measure(rows: list[Row], session: Session, rounds: int, seconds: float) -> Iterator[Measured]:
    """Gives all that it has after each round. It starts no round that would overrun."""
    measured: Measured = defaultdict(Rounds)
    deadline = time.monotonic() + seconds
    for number in range(1, rounds + 1):
        due = [
            (row, contender, measured[row.name, contender])
            for row in rows
            for contender in row.contenders
            if number <= (row.most_rounds or number) and not measured[row.name, contender].failure
        ]
        if not due or time.monotonic() + sum(into.seconds for _, _, into in due) > deadline:
            return
        for row, contender, into in due:
            start = time.monotonic()
            try:
                measure_round(row, contender, session, into)
                outcome = f"{into.figures[-1]:.4g}"
            except (BenchmarkError, OSError, ValueError) as error:
                # What is left of its processes cannot be trusted with another row.
                session.stop_all()
                into.failure = str(error)
                outcome = f"FAILED: {error}"
            into.seconds = time.monotonic() - start
            print(f"Round {number}, {row.name}, {contender} ({into.seconds:.1f} s): {outcome}")
        session.stop_all()
        yield measured
