"""Figures of one genome, from the tables of `evoann.inspection.Genomes`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D
from matplotlib.transforms import Affine2D

from evoann.plots import style
from evoann.plots.style import COLOURS, GREY, INK, Figure, label, styled

if TYPE_CHECKING:
    import pandas as pd

MAX_UNITS, MAX_LINKS, MAX_ANCESTORS = 14, 70, 14  # drawn: in a layer, between two layers, in a tree
ROW = 0.23  # inches
FAINT = "#666666"


class Canvas:
    """A figure without axes, which cost more than all the rest. Places are in inches from the top left."""

    def __init__(self, width: float, height: float, title: str) -> None:
        top = 0.3 if title else 0
        self.figure = Figure((width, height + top))
        shares = Affine2D().scale(1 / width, -1 / (height + top)).translate(0, height / (height + top))
        self.inches = shares + self.figure.transFigure
        if title:
            self.text(0.1, -0.12, title, size=style.FONT_SIZE + 1)

    def text(self, x: float, y: float, words: str, **look: Any) -> None:
        self.figure.text(x, y, words, transform=self.inches, va="center_baseline", **look)

    def dots(self, x: Any, y: Any, **look: Any) -> None:
        self.figure.add_artist(Line2D(x, y, transform=self.inches, marker="o", linestyle="none", zorder=3, **look))

    def lines(self, segments: Any, **look: Any) -> None:
        self.figure.add_artist(LineCollection(segments, transform=self.inches, **look))


@styled()
def network(layers: Sequence["pd.DataFrame"], activations: Sequence[str] = (), *, title: str = "") -> Figure:
    """Units and their weights: blue is positive, orange negative. A large network shows its strongest."""
    matrices = [layer.to_numpy()[:, :-1] for layer in layers]
    into, out_of = ([np.linalg.norm(matrix, axis=axis) for matrix in matrices] for axis in (1, 0))
    strengths = [np.multiply(a, b) for a, b in zip([1, *into], [*out_of, 1], strict=True)]
    shown = [np.sort(np.argsort(-each, kind="stable")[:MAX_UNITS]) for each in strengths]
    inputs = [label(n) for n in layers[0].columns[shown[0]]]
    outputs = [label(n) for n in layers[-1].index[shown[-1]]]
    left, right = (max(0.7, style.text_width(names) + 0.25) for names in (inputs, outputs))
    span = max(3.2, 1.1 * len(layers))
    height = ROW * max(6, *map(len, shown))
    canvas = Canvas(left + span + right, height + 0.65, title)
    xs = np.linspace(left, left + span, len(shown))
    ys = [0.1 + height / 2 + (np.arange(n) - (n - 1) / 2) * min(0.55, height / n) for n in map(len, shown)]
    for i, matrix in enumerate(matrices):
        weights = matrix[np.ix_(shown[i + 1], shown[i])]
        drawn = np.unravel_index(np.argsort(np.abs(weights), axis=None)[-MAX_LINKS:], weights.shape)
        sizes = np.abs(weights[drawn]) / (np.abs(weights).max() or 1)
        colours = to_rgba_array([COLOURS[int(weight < 0)] for weight in weights[drawn]], 0.15 + 0.75 * sizes)
        links = [[(xs[i], ys[i][source]), (xs[i + 1], ys[i + 1][unit])] for unit, source in zip(*drawn, strict=True)]
        canvas.lines(links, colors=colours, linewidths=0.2 + 2.2 * sizes**1.5)
    kinds = [
        "coded inputs",
        *(activations or ["hidden"] * (len(layers) - 1)),
        "outputs" if len(layers[-1]) > 1 else "output",
    ]
    for x, y, kind, units in zip(xs, ys, kinds, strengths, strict=True):
        canvas.dots([x] * len(y), y, ms=8, mfc="white", mec=INK)
        count = f"{len(y)} of {len(units):,}" if len(y) < len(units) else str(len(y))
        canvas.text(x, height + 0.3, count, ha="center", color=FAINT)
        canvas.text(x, height + 0.47, kind, ha="center", color=FAINT)
    for names, x, places, side in ((inputs, xs[0] - 0.13, ys[0], "right"), (outputs, xs[-1] + 0.13, ys[-1], "left")):
        for name, y in zip(names, places, strict=True):
            canvas.text(x, y, name, ha=side)
    return canvas.figure


@styled()
def family_tree(ancestry: "pd.DataFrame", *, fitness: str = "fitness", title: str = "") -> Figure:
    """A genome above its latest ancestors. A solid line passed on weights; a dashed one, only genes."""
    family = list(ancestry.head(MAX_ANCESTORS).itertuples())
    rows = {each.id: 0.45 + ROW * row for row, each in enumerate(family)}
    lanes, links = _lanes(family)
    columns = {
        "genome": [str(each.id) for each in family],
        "made by": [each.made_by for each in family],
        "network": [label(f"{each.coding}, {each.layers}") for each in family],
        fitness.removeprefix("validation "): [
            f"{each.fitness:#.4g}" if each.status == "ok" else each.status for each in family
        ],
    }
    widths = [style.text_width([heading, *cells]) + 0.18 for heading, cells in columns.items()]
    edges = np.cumsum([0.42 + 0.16 * max(lane for *_, lane in [(0,), *links]), *widths])
    earlier = len(ancestry) - len(family)
    bottom = 0.45 + ROW * len(family)
    canvas = Canvas(edges[-1], bottom + 0.2 if earlier else bottom, title)
    for x, (heading, cells) in zip(edges, columns.items(), strict=False):
        canvas.text(x, 0.18, heading, color=FAINT)
        for y, cell in zip(rows.values(), cells, strict=True):
            canvas.text(x, y, cell)
    if earlier:
        canvas.text(edges[0], bottom, f"and {earlier:,} earlier", color=FAINT)
    x = 0.2 + 0.16 * np.arange(2 * len(family) + 1)
    paths = []
    for child, parent, lane in links:
        start, end = rows[child.id], rows.get(parent, bottom)
        bends = [(x[lane], start + ROW / 2), (x[lane], end - ROW / 2)]
        paths.append([(x[lanes[child.id]], start), *bends, (x[lanes.get(parent, lane)], end)])
    dashes = ["-" if child.inherited else (0, (2, 1.5)) for child, _, _ in links]
    if paths:
        canvas.lines(paths, colors=GREY, linewidths=1.2, linestyles=dashes)
    canvas.dots(x[list(lanes.values())], list(rows.values()), ms=6, color=COLOURS[0])
    canvas.dots(x[:1], [0.45], ms=8, color=COLOURS[1])
    return canvas.figure


def _lanes(family: Sequence[Any]) -> tuple[dict[int, int], list[tuple[Any, int, int]]]:
    """As in a commit graph: each genome's lane, and each (child, parent's id, lane of the line between them)."""
    awaited: dict[int, int] = {}  # the parent that each busy lane leads to
    lanes, links = {}, []
    for each in family:
        lanes[each.id] = own = min((lane for lane, id in awaited.items() if id == each.id), default=0)
        awaited = {lane: id for lane, id in awaited.items() if id != each.id}
        for parent in each.parents:
            lane = next(lane for lane in (own, *range(len(awaited) + 1)) if lane not in awaited)
            awaited[lane] = parent
            links.append((each, parent, lane))
    return lanes, links
