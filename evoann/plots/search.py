"""Figures of a search, from the tables of `evoann.inspection.Genomes`. `fitness` says what that is, in words."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes

from evoann.plots import style
from evoann.plots.explain import bars
from evoann.plots.scores import MAX_POINTS
from evoann.plots.style import COLOURS, GREY, Figure, Margins, new_figure, styled

if TYPE_CHECKING:
    import pandas as pd


@styled()
def progress(generations: "pd.DataFrame", *, fitness: str = "fitness", title: str = "") -> Figure:
    """Each generation's median fitness, and the best so far. A triangle stands for a median among dropped genomes."""
    lines = {"median": {"color": GREY, "lw": 1, "ms": 3}, "best_so_far": {"color": COLOURS[0]}}
    figure, axes = _by_generation(generations, lines, _sentence(fitness), title)
    unknown = generations["generation"][generations["median"].isna()]
    if len(unknown):
        top: dict[str, Any] = {"transform": axes.get_xaxis_transform(), "clip_on": False}
        axes.plot(unknown, np.full(len(unknown), 0.97), "^", color=GREY, mfc="none", label="most dropped", **top)
        low, high = axes.get_ylim()
        axes.set_ylim(low, high + 0.12 * (high - low))
    style.legend_above(axes, title)
    return figure


@styled()
def diversity(generations: "pd.DataFrame", *, title: str = "") -> Figure:
    """Each generation's diversity, from 0 for clones to 1."""
    figure, axes = _by_generation(generations, {"diversity": {"color": COLOURS[2]}}, "Diversity", title)
    axes.set_ylim(0, 1)
    return figure


def _by_generation(table: "pd.DataFrame", lines: dict[str, Any], ylabel: str, title: str) -> tuple[Figure, Axes]:
    figure, (axes,) = new_figure(size=(3.9, 2.2), margins=Margins(left=0.85, top=0.5 if title else 0.32))
    for column, look in lines.items():
        x = table["generation"].to_numpy()
        y = table[column].to_numpy()
        axes.plot(x, y, marker="o" if len(x) <= 30 else "", label=column.replace("_", " "), **look)
    style.name_axes(axes, "Generation", ylabel, title)
    axes.set_xlim(0.5, len(table) + 0.5)
    axes.xaxis.set_major_locator(ticker.MaxNLocator(7, integer=True, min_n_ticks=1))
    return figure, axes


def operator_gains(operators: "pd.DataFrame", *, fitness: str = "fitness", title: str = "") -> Figure:
    """How far each operator's children lowered the best fitness so far."""
    figure = bars(operators["made_by"], operators["gain"], xlabel=f"Fall in the best {fitness}", title=title)
    figure.axes[0].set_xlim(0, 1.05 * operators["gain"].max() or 1)
    return figure


@styled()
def front(genomes: "pd.DataFrame", *, size: str = "weights", fitness: str = "fitness", title: str = "") -> Figure:
    """Fitness against the column `size`, with a line through the genomes that no smaller one beats."""
    x = genomes[size].to_numpy()
    y = genomes["fitness"].to_numpy()
    order = np.lexsort((y, x))
    edge = order[np.diff(np.minimum.accumulate(y[order]), prepend=np.inf) < 0]
    # A few hopeless genomes would flatten all the rest.
    shown = y <= max(y[edge].max(), np.median(y) + 4 * (np.median(y) - y.min()))
    chosen = genomes["share"].to_numpy() > 0
    many = len(x) > MAX_POINTS
    figure, (axes,) = new_figure(size=(3.9, 2.9), margins=Margins(left=0.85, top=0.5 if title else 0.32))
    cloud: dict[str, Any] = {"color": GREY, "alpha": 0.45, "ms": 2 if many else 4, "mew": 0, "rasterized": many}
    axes.plot(x[shown], y[shown], "o", label="genome", **cloud)
    axes.plot(x[edge], y[edge], "o-", drawstyle="steps-post", color=COLOURS[0], label="front")
    axes.plot(x[chosen], y[chosen], "o", ms=8, mfc="none", color=COLOURS[1], label="in the model")
    style.legend_above(axes, title)
    axes.set_xscale("log")
    axes.set_xlim(x.min() / 1.6, x.max() * 1.6)
    axes.xaxis.set_major_locator(ticker.LogLocator(subs=(1,) if x.max() > 50 * x.min() else (1, 2, 5)))
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.minorticks_off()
    style.name_axes(axes, _sentence(size), _sentence(fitness))
    return figure


def _sentence(words: str) -> str:
    return words[:1].upper() + words[1:]
