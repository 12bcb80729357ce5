"""Figures of the tables that `evoann.sensitivity` and `evoann.response_curves` return."""

from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from evoann.plots import style
from evoann.plots.style import COLOURS, Figure, Margins, label, new_figure, styled

if TYPE_CHECKING:
    import pandas as pd


@styled()
def bars(names: Any, values: Any, *, xlabel: str = "", title: str = "") -> Figure:
    """A horizontal bar for each name, the first on top."""
    names = [label(name) for name in names]
    margins = Margins(left=style.text_width(names) + 0.25, right=0.3)
    figure, (axes,) = new_figure(size=(3.6, max(0.8, 0.21 * len(names))), margins=margins)
    axes.barh(range(len(names)), values, height=0.7, color=COLOURS[0])
    axes.set_yticks(range(len(names)), names)
    axes.tick_params(axis="y", length=0)
    axes.set(xlabel=xlabel, title=title, ylim=(len(names) - 0.4, -0.6))
    return figure


def sensitivity_bars(ranking: "pd.DataFrame", *, top: int = 20, title: str = "") -> Figure:
    """The `top` most sensitive inputs."""
    shown = ranking.nlargest(top, "sensitivity")
    xlabel = "Sensitivity" + (f" (top {top} of {len(ranking):,} inputs)" if len(ranking) > top else "")
    return bars(shown["input"], shown["sensitivity"], xlabel=xlabel, title=title)


@styled()
def response_curves(curves: "pd.DataFrame", *, columns: int = 3, title: str = "") -> Figure:
    """A panel for each input, and a line for each class or held value. Of two classes, the second is drawn."""
    held = list(curves.columns[2:-2])
    outputs = curves["output"].unique()
    probabilities = curves.attrs.get("probabilities", False)
    if probabilities and len(outputs) == 2:
        curves, outputs = curves[curves["output"] == outputs[1]], outputs[1:]
    # Classes share a panel; targets have their own units, and held values need the lines.
    together = probabilities and len(outputs) > 1 and not held
    panels = curves.groupby(["input"] if together else ["output", "input"], sort=False)
    series = ["output"] if together else held
    names = [", ".join(map(label, key)) for key in curves[series].drop_duplicates().itertuples(index=False)]
    heading = ", ".join(map(label, held))
    margins = Margins(legend=style.legend_width([*names, heading]) if series else 0, top=0.32 if title else 0.15)
    figure, grid = new_figure(len(panels), columns, (3.8, 2.8) if len(panels) == 1 else (1.9, 1.45), margins)
    # A common scale for each output, so that a flat curve looks flat.
    limits = curves.groupby("output")["response"].agg(["min", "max"])
    for axes, (key, panel) in zip(grid, panels, strict=True):
        lines = [line for _, line in panel.groupby(series, sort=False, dropna=False)] if series else [panel]
        handles = [_line(axes, line, index, len(lines) if held else 0) for index, line in enumerate(lines)]
        span = limits.to_numpy().ravel() if together else limits.loc[key[0]]
        axes.update_datalim([(0, value) for value in span], updatex=False)
        ylabel = "Probability" if together else f"P({label(key[0])})" if probabilities else label(key[0])
        style.name_axes(axes, label(key[-1]), ylabel)
        if series and axes is grid[min(columns, len(grid)) - 1]:
            style.legend(axes, handles, names, heading or None)
    grid[0].set_title(title)
    return figure


def _line(axes: Axes, line: "pd.DataFrame", index: int, ordered: int) -> Any:
    """`ordered` is the number of held values, which take their colours from a ramp."""
    values = line["value"].tolist()
    look = style.line_style(index)
    if ordered > 1:
        look["color"] = colormaps["viridis"](0.85 * index / (ordered - 1))
    if all(isinstance(value, Real) and not isinstance(value, bool) for value in values):
        return axes.plot(values, line["response"].to_numpy(), marker="o" if len(values) < 3 else "", **look)[0]
    names = [label(value) for value in values]
    room = 72 * axes.bbox.width / axes.figure.dpi / len(names)  # points for each category
    size = np.clip(style.FONT_SIZE * room / (72 * style.text_width(names) + 4), 5, style.FONT_SIZE)
    crowded = size == 5
    axes.set_xticks(range(len(names)), [""] * len(names) if crowded else names, fontsize=size)
    for place, name in enumerate(names if crowded and index == 0 else []):
        inside = axes.get_xaxis_transform()
        axes.text(place, 0.02, name, transform=inside, rotation=90, ha="right", size=7, alpha=0.75, clip_on=True)
    axes.set_xlim(-0.6, len(names) - 0.5)
    return axes.plot(line["response"].to_numpy(), **style.point_style(index, color=look["color"], ms=5))[0]
