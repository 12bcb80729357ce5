"""The studies' figures, in the style of `evoann.plots`."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from evoann.plots import style
from evoann.plots.grids import draw_table
from evoann.plots.style import COLOURS, GUIDE, Figure, Margins, label, new_figure, styled

SMALL = (1.9, 1.45)


@styled()
def accuracies(table: pd.DataFrame, name: str, title: str = "") -> Figure:
    """For each row, called by its column `name`: `published`, `training rows`, and `held out` from `low` to `high`."""
    names = [label(each) for each in table[name]]
    places = np.arange(len(table))
    series = ["held out, 95% interval", "training rows", "published"]
    margins = Margins(left=style.text_width(names) + 0.25, legend=style.legend_width(series))
    figure, (axes,) = new_figure(size=(3.6, max(0.9, 0.3 * len(table))), margins=margins)
    axes.hlines(places, table["low"], table["high"], color=COLOURS[0])
    marks = [
        axes.plot(table[column].to_numpy(float), places + shift, **style.point_style(index, ms=5))[0]
        for index, (column, shift) in enumerate([("held out", 0), ("training rows", -0.22), ("published", 0.22)])
    ]
    style.legend(axes, marks, series)
    axes.set_yticks(places, names)
    axes.set(xlabel="Accuracy, %", title=title, ylim=(len(table) - 0.4, -0.6))
    return figure


@styled()
def histograms(counts: pd.DataFrame) -> Figure:
    """A panel for each `input`, with bins `from` and `to`; every later column holds a class's counts."""
    classes = list(counts.columns[3:])
    panels = counts.groupby("input", sort=False)
    names = [label(name) for name in classes]
    figure, grid = new_figure(len(panels), 4, SMALL, Margins(top=0.15, legend=style.legend_width(names)))
    for axes, (name, bins) in zip(grid, panels, strict=True):
        width = (bins["to"] - bins["from"]) / (len(classes) + 0.4)
        bars = [
            axes.bar(bins["from"] + (index + 0.7) * width, bins[each], width, color=COLOURS[index])
            for index, each in enumerate(classes)
        ]
        axes.locator_params(axis="x", nbins=4)
        style.name_axes(axes, label(name), "Samples")
    style.legend(grid[:4][-1], bars, names)
    return figure


@styled()
def fitted_lines(X: pd.DataFrame, y: pd.Series, lines: pd.DataFrame) -> Figure:
    """A panel for each `input` of `lines`, with its points and the line of its `slope` and `intercept`."""
    figure, grid = new_figure(len(lines), 4, SMALL, Margins())
    for axes, (name, slope, intercept) in zip(grid, lines[["input", "slope", "intercept"]].to_numpy(), strict=True):
        x = X[name].where(np.isfinite(X[name]))
        axes.plot(x, y, "o", ms=2.5, alpha=float(np.clip(5 / len(y) ** 0.5, 0.05, 0.8)), markeredgewidth=0)
        ends = np.array([x.min(), x.max()])
        axes.plot(ends, intercept + slope * ends, color=COLOURS[1])
        axes.locator_params(axis="x", nbins=4)
        style.name_axes(axes, label(name), label(y.name), f"slope {slope:+.3g}")
    return figure


@styled()
def weights(matrices: Mapping[str, pd.DataFrame], title: str = "") -> Figure:
    """Each layer's matrix, blue above zero and red below. A row is a unit."""
    shapes = np.array([matrix.shape for matrix in matrices.values()])
    heights = np.minimum(0.22 * shapes[:, 0], 6)
    width = min(0.5 * shapes[:, 1].max(), 12)
    widest = style.text_width(label(name) for name in next(iter(matrices.values())))
    upright = widest * shapes[0, 1] > width
    figure = Figure(
        (width + 1, heights.sum() + 0.6 * len(heights) + 0.4 + (widest if upright else 0)), layout="constrained"
    )
    grid = figure.subplots(len(matrices), height_ratios=heights, squeeze=False)[:, 0]
    for axes, (name, matrix) in zip(grid, matrices.items(), strict=True):
        limit = np.abs(matrix.to_numpy()).max()
        draw_table(axes, matrix, ".2f" if matrix.shape[1] <= 26 else "", cmap="RdBu", vmin=-limit, vmax=limit)
        axes.set(title=name, ylabel="Unit")
    grid[0].tick_params(axis="x", labelrotation=90 if upright else 0)
    figure.suptitle(title)
    return figure


@styled()
def agreement(
    measured: np.ndarray, predicted: Mapping[str, np.ndarray], errors: Callable[[Any, Any], Any], name: str = ""
) -> Figure:
    """For each model, held-out predictions against measurements, with their relative `errors` below."""
    count = len(predicted)
    figure, grid = new_figure(2 * count, count, (2.5, 2.3), Margins())
    span = [measured.min(), measured.max()]
    for upper, lower, (model, values) in zip(grid, grid[count:], predicted.items(), strict=False):
        for axes, first, heights, guide, ylabel, title in (
            (upper, grid[0], values, span, "Predicted, held out", model),
            (lower, grid[count], errors(measured, values), [0, 0], "Measured − predicted, %", ""),
        ):
            if axes is not first:
                axes.sharey(first)
            axes.plot(measured, heights, "o", ms=3.5, alpha=0.6, markeredgewidth=0)
            axes.plot(span, guide, **GUIDE)
            style.name_axes(axes, f"Measured {label(name)}", ylabel, title)
    return figure


@styled()
def learning(models: Mapping[str, Any]) -> Figure:
    """For a BP network, its error in each epoch; for a search, its best fitness after each evaluation."""
    figure, grid = new_figure(len(models), size=(2.8, 2.2), margins=Margins(left=0.9))
    for axes, (name, model) in zip(grid, models.items(), strict=True):
        if hasattr(model, "history_"):
            curves = {"best so far": model.history_["best_fitness"]}
            style.name_axes(axes, "Evaluation", "Validation RMSE", f"{name}: {model.best_genome_.structure}")
        else:
            if hasattr(next(iter(models.values())), "error_curve_") and axes is not grid[0]:
                axes.sharey(grid[0])  # so that a curve that hardly falls looks flat
            curves = {"training": model.error_curve_, "validation": model.validation_curve_}
            style.name_axes(axes, "Epoch", "Mean squared error, standardised", f"{name}, stop: {model.stop_reason_}")
        for index, (kind, errors) in enumerate(curves.items()):
            if len(errors):
                marker = "o" if len(errors) <= 30 else ""
                axes.plot(np.arange(len(errors)) + 1, errors, label=kind, marker=marker, **style.line_style(index))
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))
        style.log_scale(axes)
        axes.legend(loc="best")
    return figure
