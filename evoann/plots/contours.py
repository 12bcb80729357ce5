"""A response surface as contours, with the runs on them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.patches import Polygon
from matplotlib.ticker import MaxNLocator

from evoann.plots import style
from evoann.plots.style import COLOURS, INK, Figure, Margins, label, new_figure, styled

LEVELS = 10


@styled()
def contours(slices: Sequence[Any], target: int = 0, *, name: str = "", title: str = "") -> Figure:
    """A panel for each of `evoann.inspection.contours.slices`, all on one scale of colours."""
    margins = Margins(top=0.32 if title else 0.15, legend=0.8)
    figure, grid = new_figure(len(slices), 3, (3.4, 3.0) if len(slices) == 1 else (2.2, 2.2), margins)
    responses = [each.responses[:, :, target] for each in slices]
    levels = MaxNLocator(LEVELS).tick_values(np.min(responses), np.max(responses))
    for axes, each, response in zip(grid, slices, responses, strict=True):
        filled = axes.contourf(each.x, each.y, response, levels, cmap="viridis")
        filled.set_clip_path(Polygon(each.outline, transform=axes.transData))
        for shown, face in ((~each.in_plane, "none"), (each.in_plane, "white")):
            axes.plot(
                *each.runs[shown].T, "o", ms=5.5, mfc=face, mec=INK if face == "white" else COLOURS[1], clip_on=False
            )
        style.name_axes(axes, *map(label, each.names))
    figure.colorbar(filled, grid[min(len(grid), 3) - 1].inset_axes((1.08, 0, 0.05, 1)), label=label(name))
    grid[0].set_title(title)
    return figure
