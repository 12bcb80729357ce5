"""Figures of how well a model predicts, from plain arrays."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from numpy.typing import ArrayLike

from evoann.errors import EvoANNError
from evoann.plots import style
from evoann.plots.style import COLOURS, GUIDE, Figure, Margins, label, new_figure, styled
from evoann.scoring.intervals import wilson
from evoann.scoring.metrics import r2, rmse
from evoann.wording import like

SQUARE = (2.9, 2.9)
MAX_POINTS = 2000  # past this, points are drawn as an image, so that vector files stay small
MAX_NAMED = 3  # of the worst-predicted samples; more names would hide the points
MAX_NUMBERED_CELLS = 225
MAX_TICKS = 40
MIN_BIN_ROWS = 10  # fewer say next to nothing of a share
LUMINANCE = (0.3, 0.59, 0.11)  # how bright red, green and blue look


@styled()
def heat_map(
    values: ArrayLike,
    rows: Sequence[Any],
    columns: Sequence[Any],
    *,
    xlabel: str = "",
    ylabel: str = "",
    title: str = "",
    number_format: str = ".2f",
    shades: ArrayLike | None = None,
) -> Figure:
    """A matrix with its numbers, shaded by them or by `shades` from 0 to 1; red and blue if they have both signs."""
    numbers = np.asarray(values)
    tones = np.asarray(numbers if shades is None else shades, dtype=float)
    down = [label(row) for row in rows]
    across = [label(column) for column in columns]
    numbered = numbers.size <= MAX_NUMBERED_CELLS
    texts = {at: format(value, number_format) for at, value in np.ndenumerate(numbers) if numbered and value == value}
    cell = max(0.2, style.text_width(texts.values()) + 0.14)
    size = (
        max(2.2, cell * min(len(across), MAX_TICKS)),
        max(2.2, (0.3 if numbered else 0.2) * min(len(down), MAX_TICKS)),
    )
    widest = style.text_width(across[:: 1 + len(across) // MAX_TICKS])
    upright = widest + 0.05 > size[0] / len(across[:: 1 + len(across) // MAX_TICKS])
    margins = Margins(
        left=style.text_width(down[:: 1 + len(down) // MAX_TICKS]) + 0.45,
        bottom=0.45 + (widest if upright else 0.1),
        right=max(0.2 if numbered else 0.95, 1.15 * style.text_width([title]) - size[0]),
    )
    figure, (axes,) = new_figure(size=size, margins=margins)
    low, high = (np.nanmin(tones), np.nanmax(tones)) if shades is None else (0, 1)
    signed = low < 0 < high
    if signed:
        low, high = -max(-low, high), max(-low, high)
    mesh = draw_cells(axes, tones, texts, cmap="RdBu" if signed else "Blues", vmin=low, vmax=high)
    if not numbered and shades is None:
        figure.colorbar(mesh, cax=axes.inset_axes((1 + 0.12 / size[0], 0, 0.12 / size[0], 1)))
    for axis, names, turn in ((axes.xaxis, across, 90 if upright else 0), (axes.yaxis, down, 0)):
        step = 1 + len(names) // MAX_TICKS
        axis.set_ticks(np.arange(len(names))[::step] + 0.5, names[::step], rotation=turn)
    axes.set(xlabel=xlabel, ylabel=ylabel, title=title)
    return figure


def draw_cells(
    axes: Axes, tones: np.ndarray, texts: Mapping[Any, str], text_size: float = style.FONT_SIZE, **colours: Any
) -> QuadMesh:
    """A heat map's cells, the first row on top, with each `(row, column): text` in a colour that shows on its cell."""
    mesh = axes.pcolormesh(tones, rasterized=tones.size > MAX_POINTS, **colours)
    dark = mesh.to_rgba(tones)[..., :3] @ LUMINANCE < 0.5
    for (row, column), text in texts.items():
        colour = "white" if dark[row, column] else style.INK
        axes.text(
            column + 0.5, row + 0.5, text, ha="center", va="center", color=colour, size=text_size, in_layout=False
        )
    axes.set_ylim(len(tones), 0)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return mesh


def confusion_matrix(
    actual: ArrayLike, predicted: ArrayLike, classes: Sequence[Any] | None = None, *, title: str = ""
) -> Figure:
    """Counts of rows, shaded by their share of the actual class. `classes` gives the order."""
    both = np.concatenate(_paired(actual, predicted))
    seen, codes = np.unique(both, return_inverse=True)
    names = seen.tolist() if classes is None else list(classes)
    if unlisted := [name for name in seen.tolist() if name not in names]:
        raise EvoANNError(f"The class {unlisted[0]!r} is in the rows but not in `classes`. Add it.")
    counts = np.zeros((len(names), len(names)), dtype=int)
    np.add.at(counts, tuple(np.array([names.index(name) for name in seen.tolist()])[codes].reshape(2, -1)), 1)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    return heat_map(
        counts, names, names, xlabel="Predicted", ylabel="Actual", title=title, number_format="d", shades=shares
    )


@styled()
def roc_curves(curves: Mapping[Any, tuple[ArrayLike, ArrayLike]], *, title: str = "") -> Figure:
    """One curve for each `name: (is_positive, score)`, with its area in the legend."""
    points = [_roc(*_outcomes(*pair)) for pair in curves.values()]
    areas = [np.trapezoid(hits, alarms) for alarms, hits in points]
    names = [
        f"{label(name)} ({'no AUC' if np.isnan(area) else f'AUC {area:.3f}'})"
        for name, area in zip(curves, areas, strict=True)
    ]
    figure, axes = _unit_square(names, xlabel="False positive rate", ylabel="True positive rate", title=title)
    lines = [axes.plot(*curve, **style.line_style(index))[0] for index, curve in enumerate(points)]
    style.legend(axes, lines, names, inside=_fits_inside(names))
    return figure


def _roc(positive: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """False and true positive rates at each distinct score, so that ties make a diagonal."""
    _, level = np.unique(-scores, return_inverse=True)
    alarms, hits = (np.append(0, np.bincount(level, weights=rows).cumsum()) for rows in (~positive, positive))
    return alarms / (alarms[-1] or np.nan), hits / (hits[-1] or np.nan)


@styled()
def calibration(curves: Mapping[Any, tuple[ArrayLike, ArrayLike]], *, bins: int = 10, title: str = "") -> Figure:
    """For each `name: (happened, probability)`, the observed share in bins of like probability, with 95% intervals."""
    names = [label(name) for name in curves]
    figure, axes = _unit_square(names, xlabel="Predicted probability", ylabel="Observed share", title=title)
    lines = []
    for index, pair in enumerate(curves.values()):
        sizes, chances, shares = _reliability(*_outcomes(*pair), bins)
        axes.vlines(chances, *wilson(shares, sizes), color=style.line_style(index)["color"], linewidth=1, alpha=0.45)
        lines += axes.plot(chances, shares, **style.point_style(index) | style.line_style(index))
    style.legend(axes, lines, names, inside=_fits_inside(names))
    return figure


def _reliability(happened: np.ndarray, chances: np.ndarray, bins: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each bin's rows, mean probability and observed share.

    Bins of equal width are pooled until each has enough rows and the shares rise, as in isotonic regression.
    """
    place = np.minimum((chances * bins).astype(int), bins - 1)
    pools: list[np.ndarray] = []
    for sums in np.column_stack([np.bincount(place, each) for each in (None, chances, happened)])[np.unique(place)]:
        while pools and (pools[-1][0] < MIN_BIN_ROWS or pools[-1][2] / pools[-1][0] > sums[2] / sums[0]):
            sums = sums + pools.pop()
        pools.append(sums)
    if len(pools) > 1 and pools[-1][0] < MIN_BIN_ROWS:
        pools[-2:] = [pools[-2] + pools[-1]]
    sizes, chance_sums, hits = np.transpose(pools)
    return sizes, chance_sums / sizes, hits / sizes


def _fits_inside(names: list[str]) -> bool:
    """Whether a legend fits the corner below the diagonal, which these curves leave empty."""
    return style.legend_width(names) + 0.2 * len(names) < SQUARE[0] - 0.2


def _unit_square(names: list[str], **texts: str) -> tuple[Figure, Any]:
    margins = Margins(legend=0 if _fits_inside(names) else style.legend_width(names))
    figure, (axes,) = new_figure(size=SQUARE, margins=margins)
    axes.plot([0, 1], [0, 1], **GUIDE)
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    style.name_axes(axes, **texts)
    axes.locator_params(nbins=6)
    return figure, axes


@styled()
def predicted_against_measured(
    measured: ArrayLike,
    predicted: ArrayLike,
    *,
    name: str = "",
    error: str = "RMSE",
    ids: Sequence[Any] = (),
    title: str = "",
) -> Figure:
    """With the line of perfect agreement, and statistics. `name` is the target's, and `error` names the RMSE.

    Given the samples' `ids`, it names the worst-predicted.
    """
    x, y = _paired(measured, predicted, float)
    figure, axes = _scatter(x, y, xlabel=f"Measured {label(name)}", ylabel=f"Predicted {label(name)}", title=title)
    limits = (*axes.get_xlim(), *axes.get_ylim())
    span = (min(limits), max(limits))
    axes.plot(span, span, **GUIDE)
    axes.set(xlim=span, ylim=span)
    if len(ids):
        worst = np.argsort(-np.abs(y - x), kind="stable")[:MAX_NAMED]
        style.ring_points(axes, {at: ids[at] for at in worst.tolist()}, np.column_stack([x, y]))
    written = like(rmse(x, y))
    figures = {"R²": f"{r2(x, y):.3f}", error: written(rmse(x, y)), "bias": written(np.mean(y - x)), "n": f"{len(x):,}"}
    words = "\n".join(f"{each} = {value}".replace("-", "−") for each, value in figures.items())
    axes.text(0.04, 0.98, words, transform=axes.transAxes, va="top", size=style.FONT_SIZE - 1, linespacing=1.4)
    return figure


@styled()
def residuals(
    measured: ArrayLike, predicted: ArrayLike, *, name: str = "", relative: bool = False, title: str = ""
) -> Figure:
    """Predicted minus measured, against predicted; with `relative`, as a percentage of the measured value."""
    x, y = _paired(measured, predicted, float)
    errors = 100 * (y - x) / np.where(x == 0, np.nan, np.abs(x)) if relative else y - x
    ylabel = "Predicted − measured" + (", % of measured" if relative else "")
    figure, axes = _scatter(y, errors, xlabel=f"Predicted {label(name)}", ylabel=ylabel, title=title)
    axes.axhline(0, **GUIDE)
    return figure


def _scatter(x: np.ndarray, y: np.ndarray, **texts: str) -> tuple[Figure, Any]:
    figure, (axes,) = new_figure(size=SQUARE, margins=Margins(left=0.9, right=0.3))
    many = len(x) > MAX_POINTS
    opacity = float(np.clip(12 / len(x) ** 0.5, 0.1, 0.85))
    axes.plot(x, y, "o", color=COLOURS[0], alpha=opacity, markeredgewidth=0, ms=2.5 if many else 4.5, rasterized=many)
    style.name_axes(axes, **texts)
    return figure, axes


@styled()
def error_curves(curves: Mapping[Any, ArrayLike], *, goal: float | None = None, title: str = "") -> Figure:
    """Each `name: error by epoch` on a logarithmic axis, with the error goal if there is one."""
    names = [label(name) for name in curves] + (["goal"] if goal else [])
    figure, (axes,) = new_figure(size=(3.8, 2.6), margins=Margins(left=0.9, legend=style.legend_width(names)))
    lines = [
        axes.plot(np.arange(np.size(errors)) + 1, errors, **style.line_style(index))[0]
        for index, errors in enumerate(curves.values())
    ]
    style.legend(axes, lines + ([axes.axhline(goal, **GUIDE)] if goal else []), names)
    style.log_scale(axes)
    axes.set(xlabel="Epoch", ylabel="Error", title=title)
    return figure


def _paired(first: ArrayLike, second: ArrayLike, dtype: Any = None) -> tuple[np.ndarray, np.ndarray]:
    x = np.asarray(first, dtype)
    y = np.asarray(second, dtype)
    if not len(x) or not len(x) == x.size == len(y) == y.size:
        raise EvoANNError(f"Expected two columns with one value for each row, but got shapes {x.shape} and {y.shape}.")
    return x.ravel(), y.ravel()


def _outcomes(positive: ArrayLike, scores: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    positive, scores = _paired(positive, scores)
    if not np.isin(positive, [0, 1]).all():
        raise EvoANNError('Outcomes must be true or false. Compare the labels with one class, as in y == "good".')
    return positive.astype(bool), scores.astype(float)
