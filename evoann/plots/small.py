"""Figures of a small network and its evolution, from the tables of `evoann.inspection.SmallNetwork`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from evoann.plots import style
from evoann.plots.genome import FAINT, ROW, Canvas
from evoann.plots.style import COLOURS, GREY, INK, Figure, Margins, label, new_figure, styled

if TYPE_CHECKING:
    import pandas as pd

MIN_HEIGHT, UNIT_ROOM, LAYER_WIDTH, CLEARANCE = 1.6, 0.5, 1.15, 0.16  # inches
BOWS = (0, -0.7, 0.7, -1.4, 1.4, -2.2, 2.2)  # in clearances
Place = tuple[float, float]


class _Layout:
    """Inputs on the left, each unit one step beyond the furthest that feeds it, and outputs on the right."""

    def __init__(self, links: "pd.DataFrame") -> None:
        self.links = links.dropna(subset="source")
        self.inputs = list(dict.fromkeys(self.links["source"][~self.links["from_unit"]]))
        nodes = list(dict.fromkeys(zip(links["node"], links["activation"], strict=True)))
        self.outputs = [name for name, activation in nodes if activation == "linear"]
        self.units = {name: activation for name, activation in nodes if activation != "linear"}
        self.depths: dict[str, int] = {}
        for name in self.units:
            feeding = self.links["source"][
                self.links["from_unit"] & (self.links["node"] == name) & (self.links["activation"] != "linear")
            ]
            self.depths[name] = 1 + max((self.depths[each] for each in feeding), default=0)
        self.steps = 1 + max(self.depths.values(), default=0)
        self.height = max(MIN_HEIGHT, ROW * len(self.inputs), ROW * len(self.outputs), UNIT_ROOM * len(self.units))

    def draw(self, canvas: Canvas, left: float, top: float, width: float, height: float, named: bool) -> None:
        def spread(names: Any, xs: Any) -> dict[str, Place]:
            return {
                name: (x, top + height * (at + 0.5) / len(names))
                for at, (name, x) in enumerate(zip(names, xs, strict=False))
            }

        inputs = spread(self.inputs, [left] * len(self.inputs))
        outputs = spread(self.outputs, [left + width] * len(self.outputs))
        units = spread(self.units, [left + width * depth / self.steps for depth in self.depths.values()])
        largest, segments, colours, widths = self.links["weight"].abs().quantile(0.8) or 1, [], [], []
        for link in self.links.to_dict("records"):
            start = (units if link["from_unit"] else inputs)[link["source"]]
            end = (outputs if link["activation"] == "linear" else units)[link["node"]]
            segments.append(_route(start, end, list(units.values()), CLEARANCE * (1 if named else 0.55)))
            is_factor = link["activation"] == "product"
            colours.append(GREY if is_factor else COLOURS[int(link["weight"] < 0)])
            widths.append(
                (1 if is_factor else 0.5 + 1.7 * min(abs(link["weight"]) / largest, 1)) * (1 if named else 0.7)
            )
        canvas.lines(segments, colors=colours, linewidths=widths, alpha=0.8)
        for places, size, fill in ((inputs, 6, INK), (units, 16, "white"), (outputs, 9, INK)):
            x, y = np.reshape(list(places.values()), (-1, 2)).T
            canvas.dots(x, y, ms=size * (1 if named else 0.55), mfc=fill, mec=INK)
        if not named:
            return
        for places, shift, side in ((inputs, -0.1, "right"), (outputs, 0.13, "left")):
            for name, (x, y) in places.items():
                canvas.text(x + shift, y, label(name), ha=side)
        backing = {"facecolor": "white", "edgecolor": "none", "pad": 0.6, "alpha": 0.85}
        for name, (x, y) in units.items():
            canvas.text(x, y, name, ha="center", size=7, zorder=4)
            canvas.text(x, y + 0.19, self.units[name], ha="center", size=7.5, color=FAINT, bbox=backing, zorder=4)


def _route(start: Place, end: Place, units: list[Place], clearance: float) -> np.ndarray:
    """A straight line; or the flattest bow that passes through no other unit, which it would seem to feed."""
    along = np.linspace(0, 1, 40)[:, None]
    others = np.reshape([place for place in units if place not in (start, end)], (-1, 1, 2))
    routes = [(1 - along) * start + along * end + 4 * along * (1 - along) * (0, bow * clearance) for bow in BOWS]
    return max(routes, key=lambda route: np.linalg.norm(route - others, axis=2).min(initial=clearance))


@styled()
def sparse_network(links: "pd.DataFrame", *, title: str = "") -> Figure:
    """Every link: blue is positive, orange negative, and grey a factor of a product."""
    layout = _Layout(links)
    left, right = (style.text_width(map(label, names)) + 0.3 for names in (layout.inputs, layout.outputs))
    width = max(2.6, LAYER_WIDTH * layout.steps)
    canvas = Canvas(left + width + right, layout.height + 0.3, title)
    layout.draw(canvas, left, 0.1, width, layout.height, named=True)
    return canvas.figure


@styled()
def ancestors(networks: Mapping[str, "pd.DataFrame"], *, title: str = "") -> Figure:
    """Networks side by side, each above its caption, which may have several lines."""
    width, height, gap = 1.55, 1.5, 0.4
    canvas = Canvas(len(networks) * (width + gap), height + 0.95, title)
    for at, (caption, links) in enumerate(networks.items()):
        left = gap / 2 + at * (width + gap)
        _Layout(links).draw(canvas, left, 0.1, width, height, named=False)
        for number, line in enumerate(caption.splitlines()):
            words = line if len(line) < 30 else f"{line[:28]}…"
            canvas.text(
                left + width / 2,
                height + 0.26 + 0.17 * number,
                label(words),
                ha="center",
                size=8,
                color=FAINT if number else INK,
            )
    return canvas.figure


@styled()
def evolution(progress: "pd.DataFrame", lineage: "pd.DataFrame", *, loss: str = "loss", title: str = "") -> Figure:
    """The fittest network's loss at each evaluation, the parents' median, and the final network's ancestors."""
    figure, (axes,) = new_figure(size=(4.2, 2.5), margins=Margins(left=0.85, top=0.5 if title else 0.32))
    x, born = progress["evaluations"].to_numpy(), lineage[lineage["id"] >= progress["evaluations"].iloc[0]]
    axes.plot(x, progress["median"].to_numpy(), drawstyle="steps-post", color=GREY, lw=1, label="median parent")
    axes.plot(
        x,
        progress["best"].to_numpy(),
        drawstyle="steps-post",
        color=COLOURS[0],
        marker="o" if len(x) == 1 else "",
        label="fittest",
    )
    axes.plot(born["id"].to_numpy(), born["loss"].to_numpy(), "o", color=COLOURS[1], ms=3.5, label="ancestor")
    # A few poor ancestors would flatten all the rest.
    low, high = progress["best"].min(), max(progress["best"].max(), progress["median"].median())
    axes.set_ylim(low - 0.08 * (high - low) - 1e-9, high + 0.15 * (high - low) + 1e-9)
    style.legend_above(axes, title)
    style.name_axes(axes, "Evaluations", loss[:1].upper() + loss[1:])
    return figure
