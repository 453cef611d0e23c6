"""Results as pictures: one for the libraries, and one after the paper's Figures 2 to 4."""

from __future__ import annotations

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from .results import Figure as Ratio
from .results import Result
from .rows import CONTENDERS, Section

COLOURS = {
    "sandboxed": "#0072b2",
    "spectre": "#56b4e9",
    "fence": "#332288",
    "copy": "#999999",
    "xcheck": "#cc79a7",
    "process": "#d55e00",
    "asan": "#e69f00",
    "wasm2c": "#009e73",
}


def series(results: list[Result], contender: str) -> dict[int, Ratio]:
    """The contender's ratios, by their place among the results."""
    return {i: ratio for i, row in enumerate(results) if (ratio := row.figures.get(contender))}


def error_bars(ratios: dict[int, Ratio]) -> list[list[float]]:
    return [[r.value - r.low for r in ratios.values()], [r.high - r.value for r in ratios.values()]]


def draw_bars(axes: Axes, results: list[Result]) -> None:
    present = [name for name in CONTENDERS if series(results, name)]
    height = 0.8 / max(1, len(present))
    for slot, name in enumerate(present):
        ratios = series(results, name)
        places = [place - 0.4 + (slot + 0.5) * height for place in ratios]
        values = [ratio.value for ratio in ratios.values()]
        axes.barh(
            places,
            values,
            height,
            xerr=error_bars(ratios),
            color=COLOURS[name],
            label=CONTENDERS[name],
        )
    axes.set_yticks(range(len(results)), [result.title for result in results])
    axes.invert_yaxis()
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xlabel("against plain clang -O2 -flto; lower is better")
    axes.legend()


def draw_curves(axes: Axes, section: Section, results: list[Result]) -> None:
    sizes = [int(result.title) for result in results]
    for name, label in CONTENDERS.items():
        if ratios := series(results, name):
            values = [ratio.value for ratio in ratios.values()]
            places = [sizes[place] for place in ratios]
            axes.errorbar(
                places, values, error_bars(ratios), fmt="o-", c=COLOURS[name], label=label
            )
    axes.set(title=section.title, xlabel=section.axis, xscale="log", yscale="log")
    axes.set_xticks(sizes, map(str, sizes))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.axhline(1, color="black", linewidth=0.8)


def write_plots(report: list[tuple[Section, list[Result]]], folder: Path) -> None:
    for section, results in report:
        if section.name == "rival-libraries":
            figure = Figure((8, 1.2 + 0.6 * len(results)), layout="constrained")
            draw_bars(figure.subplots(), results)
            figure.savefig(folder / "libraries.png")
    if curves := [(section, results) for section, results in report if section.axis]:
        figure = Figure((4.2 * len(curves), 4), layout="constrained")
        panels = figure.subplots(1, len(curves), squeeze=False)[0]
        for axes, (section, results) in zip(panels, curves, strict=True):
            draw_curves(axes, section, results)
        panels[0].set_ylabel("time against plain JNI; lower is better")
        figure.savefig(folder / "sizes.png")
