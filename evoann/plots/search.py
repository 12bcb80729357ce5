"""Figures of a search, from the tables of `evoann.inspection.Genomes`. `fitness` says what that is, in words."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import ticker

from evoann.plots import style
from evoann.plots.explain import bars
from evoann.plots.scores import MAX_POINTS
from evoann.plots.style import COLOURS, GREY, Figure, Margins, new_figure, styled

if TYPE_CHECKING:
    import pandas as pd


@styled()
def progress(genomes: "pd.DataFrame", *, fitness: str = "fitness", title: str = "") -> Figure:
    """Each scored candidate's fitness in the order that they were tried, and the best so far."""
    genomes = genomes.sort_values("id")
    x = genomes["id"].to_numpy()
    y = genomes["fitness"].to_numpy()
    best = np.minimum.accumulate(y)
    shown = y <= max(best[0], _hopeless(y))
    is_start = genomes["operator"].to_numpy() == "start"
    figure, (axes,) = new_figure(size=(3.9, 2.2), margins=Margins(left=0.85, top=0.5 if title else 0.32))
    for name, own, colour in (("starting", is_start, GREY), ("searched", ~is_start, COLOURS[1])):
        if (shown & own).any():
            axes.plot(x[shown & own], y[shown & own], "o", color=colour, label=name, **_cloud(len(x)))
    axes.plot(x, best, drawstyle="steps-post", color=COLOURS[0], label="best so far")
    axes.xaxis.set_major_locator(ticker.MaxNLocator(7, integer=True))
    style.name_axes(axes, "Candidate", _sentence(fitness))
    style.legend_above(axes, title)
    return figure


@styled()
def diversity(generations: "pd.DataFrame", *, title: str = "") -> Figure:
    """Each generation's diversity, from 0 for clones to 1."""
    figure, (axes,) = new_figure(size=(3.9, 2.2), margins=Margins(left=0.85))
    axes.plot(generations["generation"], generations["diversity"], color=COLOURS[2])
    axes.set_ylim(0, 1)
    axes.xaxis.set_major_locator(ticker.MaxNLocator(7, integer=True))
    style.name_axes(axes, "Generation", "Diversity", title)
    return figure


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
    shown = y <= max(y[edge].max(), _hopeless(y))
    chosen = genomes["share"].to_numpy() > 0
    figure, (axes,) = new_figure(size=(3.9, 2.9), margins=Margins(left=0.85, top=0.5 if title else 0.32))
    axes.plot(x[shown], y[shown], "o", color=GREY, label="genome", **_cloud(len(x)))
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


def _hopeless(fitness: np.ndarray) -> float:
    """A few genomes above this fitness would flatten all the rest."""
    median = float(np.median(fitness))
    return median + 4 * (median - fitness.min())


def _cloud(points: int) -> dict[str, Any]:
    many = points > MAX_POINTS
    return {"alpha": 0.55, "ms": 2 if many else 4, "mew": 0, "rasterized": many}


def _sentence(words: str) -> str:
    return words[:1].upper() + words[1:]
