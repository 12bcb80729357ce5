"""Tables of scores as coloured grids."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh

from evoann.plots import style
from evoann.plots.scores import draw_cells
from evoann.plots.style import Figure, Margins, label, new_figure, styled

if TYPE_CHECKING:
    import pandas as pd


@styled()
def score_grids(panels: Mapping[str, "pd.DataFrame"], number_format: str = ".1f", low_is_good: bool = False) -> Figure:
    """Tables side by side on one colour scale, the better cells brighter. Empty cells stay white."""
    cells = np.concatenate([table.to_numpy(float).ravel() for table in panels.values()])
    rows, columns = next(iter(panels.values())).shape
    size = (max(3, 0.45 * columns), max(1.5, 0.3 * rows))
    figure, grid = new_figure(len(panels), size=size, margins=Margins(legend=0.8))
    low, high = np.nanquantile(cells, [0.02, 0.98])  # one failed cell must not take the whole scale
    colours = {"cmap": "viridis_r" if low_is_good else "viridis", "vmin": low, "vmax": high}
    for axes, (title, table) in zip(grid, panels.items(), strict=True):
        mesh = draw_table(axes, table, number_format, **colours)
        style.name_axes(axes, label(table.columns.name), label(table.index.name), title)
    figure.colorbar(
        mesh, grid[-1].inset_axes((1 + 0.15 / size[0], 0, 0.12 / size[0], 1)), extend="both", label="brighter is better"
    )
    return figure


def draw_table(axes: Axes, table: "pd.DataFrame", number_format: str, **colours: Any) -> QuadMesh:
    values = table.to_numpy(float)
    known = ((at, value) for at, value in np.ndenumerate(values) if number_format and not np.isnan(value))
    mesh = draw_cells(axes, values, {at: format(value, number_format) for at, value in known}, 7.5, **colours)
    for axis, names in ((axes.xaxis, table.columns), (axes.yaxis, table.index)):
        step = 1 + len(names) // 60
        axis.set_ticks(np.arange(0, len(names), step) + 0.5, [label(name) for name in names[::step]])
    return mesh
