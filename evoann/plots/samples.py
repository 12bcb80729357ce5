"""Figures of the samples themselves, coloured by their class or target."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from evoann.plots import style
from evoann.plots.scores import MAX_NAMED, MAX_POINTS
from evoann.plots.style import COLOURS, GREY, GUIDE, INK, Figure, Margins, label, new_figure, styled

LOG_RANGE = 100  # a marker whose values span such a factor is drawn on logs


@styled()
def markers(inputs: Mapping[str, np.ndarray], y: np.ndarray, classes: Sequence[Any], *, title: str = "") -> Figure:
    """A panel for each input: its values as points, by the class numbers `y`, with each class's median and quartiles.

    A non-detect is a cross, at the left edge.
    """
    names = [label(each) for each in classes]
    many = len(y) > MAX_POINTS / len(inputs)
    margins = Margins(left=0.12, right=0.12, top=0.32 if title else 0.12)
    size = (2.1, max(1.1, 0.3 * len(names)))
    figure, grid = new_figure(len(inputs), 3, size, margins._replace(lead=style.text_width(names) + 0.15))
    heights = y + np.random.default_rng(0).uniform(-0.27, 0.27, len(y))
    look = {
        "ms": 2 if many else 3.2,
        "mew": 0,
        "alpha": float(np.clip(9 / len(y) ** 0.5, 0.15, 0.7)),
        "rasterized": many,
    }
    for number, (axes, (name, values)) in enumerate(zip(grid, inputs.items(), strict=True)):
        known, boxes = np.isfinite(values), []
        for index in np.unique(y[known]).tolist():
            own = known & (y == index)
            axes.plot(values[own], heights[own], **style.point_style(index, marker="o", **look))
            low, median, high = np.quantile(values[own], [0.25, 0.5, 0.75])
            boxes += [
                (low, index),
                (high, index),
                (np.nan, np.nan),
                (median, index - 0.3),
                (median, index + 0.3),
                (np.nan, np.nan),
            ]
        axes.plot(*np.reshape(boxes, (-1, 2)).T, color=INK, linewidth=1.1)
        low = values == -np.inf
        if low.any():
            edge: dict[str, Any] = {"transform": axes.get_yaxis_transform(), "clip_on": False, "rasterized": many}
            axes.plot(np.zeros(low.sum()), heights[low], "x", color=GREY, ms=3.5, mew=0.7, **edge)
        axes.locator_params(axis="x", nbins=4)
        if known.any() and 0 < LOG_RANGE * values[known].min() < values[known].max():
            axes.set_xscale("log")
            axes.xaxis.set(
                major_locator=LogLocator(numticks=4),
                minor_locator=NullLocator(),
                major_formatter=FuncFormatter(lambda x, _: f"{x:g}"),
            )
        axes.set_yticks(*((range(len(names)), names) if number % 3 == 0 else ([], [])))
        axes.tick_params(axis="y", length=0)
        axes.set_ylim(len(names) - 0.45, -0.55)
        style.name_axes(axes, label(name), "", "" if number else title)
    return figure


@styled()
def own_probabilities(
    probabilities: np.ndarray, y: np.ndarray, classes: Sequence[Any], ids: Sequence[Any], *, title: str = ""
) -> Figure:
    """What each sample's own class was given, by the class numbers `y`. The worst that got under half are named."""
    names = [label(each) for each in classes]
    margins = Margins(left=style.text_width(names) + 0.25, top=0.32 if title else 0.2)
    figure, (axes,) = new_figure(size=(3.2, max(2.2, 0.35 * len(names))), margins=margins)
    heights = y + np.random.default_rng(0).uniform(-0.3, 0.3, len(y))
    look: dict[str, Any] = {"ms": 3.5, "mew": 0, "alpha": float(np.clip(9 / len(y) ** 0.5, 0.15, 0.7))}
    axes.plot(probabilities, heights, "o", color=COLOURS[0], rasterized=len(y) > MAX_POINTS, **look)
    axes.axvline(0.5, **GUIDE)
    axes.set(xlim=(-0.04, 1.04), ylim=(len(names) - 0.45, -0.55))
    axes.set_yticks(range(len(names)), names)
    axes.tick_params(axis="y", length=0)
    style.name_axes(axes, "Probability given to the actual class", "", title)
    worst = np.argsort(probabilities, kind="stable")[:MAX_NAMED]
    wrong = {at: ids[at] for at in worst.tolist() if probabilities[at] < 0.5}
    style.ring_points(axes, wrong, np.column_stack([probabilities, heights]))
    return figure


@styled()
def score_plot(
    scores: np.ndarray,
    explained: Sequence[float],
    y: np.ndarray,
    *,
    name: str,
    classes: Sequence[Any] | None = None,
    title: str = "",
) -> Figure:
    """Two principal components, with their shares of the variance. `y` holds class numbers, or the target `name`."""
    names = [label(each) for each in classes or ()]
    legend = style.legend_width([*names, label(name)]) if names else 0.9
    figure, (axes,) = new_figure(size=(3.4, 2.9), margins=Margins(legend=legend))
    size = 4.5 if len(y) < 300 else 2.5
    many = len(y) > MAX_POINTS
    if names:
        look = {"ms": size, "mew": 0, "alpha": 0.8, "rasterized": many}
        handles = [
            axes.plot(*scores[y == index].T, **style.point_style(index, **look))[0] for index in range(len(names))
        ]
        style.legend(axes, handles, names, label(name))
    else:
        points = axes.scatter(scores[:, 0], scores[:, 1], c=y, s=size**2, linewidths=0, rasterized=many)
        figure.colorbar(points, axes.inset_axes((1.04, 0, 0.04, 1)), label=label(name))
    xlabel, ylabel = (f"PC{number} ({share:.0%} of variance)" for number, share in enumerate(explained, 1))
    style.name_axes(axes, xlabel, ylabel, title)
    return figure
