"""Spectra, and what matters along them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.lines import Line2D

from evoann.plots import style
from evoann.plots.style import COLOURS, GREY, Figure, Margins, label, new_figure, styled

SIZE = (6.2, 1.7)  # of a panel, in inches
MAX_DRAWN_POINTS = 700  # more would not show, and would swell the page


@styled()
def spectra(
    axis: np.ndarray,
    panels: Mapping[str, np.ndarray],
    y: np.ndarray,
    *,
    name: str,
    classes: Sequence[Any] | None = None,
    is_read: np.ndarray | None = None,
    xlabel: str = "",
    title: str = "",
) -> Figure:
    """A panel for each matrix [rows, points], by its heading. Rows are coloured by their class number or target `y`.

    In the last panel, points are shaded where not `is_read`.
    """
    names = [] if classes is None else [label(each) for each in classes[: len(COLOURS)]]
    if classes is not None and len(classes) > len(COLOURS):
        names.append("others")
    margins = Margins(left=0.85, legend=style.legend_width([*names, label(name)]) if names else 0.9)
    figure, grid = new_figure(len(panels), 1, SIZE, margins)
    shades = ScalarMappable(Normalize(y.min(), y.max()), colormaps["viridis"])
    palette = np.array([*COLOURS, GREY])
    colours: Any = shades.to_rgba(y) if classes is None else palette[np.minimum(y, len(COLOURS))]
    for axes, (heading, matrix) in zip(grid, panels.items(), strict=True):
        lines = [np.column_stack([axis[kept], row[kept]]) for row in matrix for kept in [_drawn_points(row)]]
        axes.add_collection(LineCollection(lines, colors=colours, linewidths=0.6, alpha=0.8))
        axes.autoscale_view()
        _along(axes, axis)
        heading = f"{title}: {heading}" if title and axes is grid[0] else heading
        style.name_axes(axes, xlabel if axes is grid[-1] else "", "", heading)
    if is_read is not None:
        place = grid[-1].get_xaxis_transform()
        grid[-1].fill_between(axis, 0, 1, where=~is_read, transform=place, color="#E4E4E4", alpha=0.75, lw=0, zorder=3)
    if names:
        style.legend(grid[0], [Line2D([], [], color=each) for each in palette[: len(names)]], names, label(name))
    else:
        figure.colorbar(shades, grid[0].inset_axes((1.03, 0, 0.02, 1)), label=label(name))
    return figure


@styled()
def along_spectrum(
    axis: np.ndarray, sensitivity: np.ndarray, mean: np.ndarray, *, xlabel: str = "", title: str = ""
) -> Figure:
    """The sensitivity at each point, before the mean spectrum. Points that the model does not need are NaN."""
    figure, (axes,) = new_figure(size=(4.6, 2.6), margins=Margins())
    top = np.nanmax(sensitivity, initial=0) or 1
    is_used = ~np.isnan(sensitivity)
    kept = _drawn_points(mean)
    axes.plot(axis[kept], top * (mean[kept] - mean.min()) / (np.ptp(mean) or 1), color=GREY, linewidth=0.9)
    if is_used.all():
        axes.fill_between(axis, sensitivity, color=COLOURS[0], alpha=0.8, lw=0)
    else:
        axes.vlines(axis[is_used], 0, sensitivity[is_used], color=COLOURS[0], linewidth=2)
    _along(axes, axis)
    axes.set_ylim(0, 1.05 * top)
    style.name_axes(axes, xlabel, "Sensitivity", title)
    return figure


def _along(axes: Axes, axis: np.ndarray) -> None:
    """In the file's own direction, as wavenumbers and chemical shifts fall from left to right."""
    axes.set_xlim(axis[0], axis[-1])
    axes.locator_params(axis="x", nbins=8)


def _drawn_points(values: np.ndarray) -> np.ndarray:
    """Of a long spectrum, the lowest and the highest point of each short stretch, so that no peak is lost."""
    if len(values) <= MAX_DRAWN_POINTS:
        return np.arange(len(values))
    step = -(-2 * len(values) // MAX_DRAWN_POINTS)
    stretches = np.pad(values, (0, -len(values) % step), mode="edge").reshape(-1, step)
    return np.union1d(*(step * np.arange(len(stretches)) + end(stretches, axis=1) for end in (np.argmin, np.argmax)))
