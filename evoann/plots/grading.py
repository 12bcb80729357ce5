"""Figures of what `evoann.grade` returns."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from evoann.errors import EvoANNError
from evoann.plots import style
from evoann.plots.scores import MAX_POINTS, heat_map
from evoann.plots.style import GREY, GUIDE, Figure, Margins, label, new_figure, styled

if TYPE_CHECKING:
    from evoann.grading import Grading

MAX_NAMED = 60
NAME_SIZE = 7


@styled()
def components(grading: "Grading", *, title: str = "") -> Figure:
    """The samples on the first two principal components, by grade. With one component, its score by rank."""
    samples, names = grading.samples, _grade_names(grading)
    titles = [f"{name} ({share:.0%} of variance)" for name, share in grading.explained.items()]
    if len(titles) > 1:
        x = samples["PC1"].to_numpy()
        y = samples["PC2"].to_numpy()
    else:
        x = samples["score"].rank(ascending=False, method="first").to_numpy()
        y = samples["score"].to_numpy()
        titles = ["Rank", label(grading.score_name)]
    figure, (axes,) = new_figure(size=(4.2, 3.4), margins=Margins(legend=style.legend_width(names)))
    many = len(samples) > MAX_POINTS
    handles = []
    for index in range(len(names)):
        members = samples["grade"].to_numpy() == index + 1
        look = style.point_style(index, ms=5 if members.sum() < 300 else 2, rasterized=many)
        handles += axes.plot(x[members], y[members], zorder=3 - members.mean(), **look)  # small grades on top
    axes.margins(0.08)
    if len(samples) <= MAX_NAMED:
        style.name_points(axes, dict(enumerate(samples["id"])), np.column_stack([x, y]), NAME_SIZE)
    axes.set(xlabel=titles[0], ylabel=titles[1], title=title)
    style.legend(axes, handles, names)
    return figure


def loadings(grading: "Grading", *, top: int = 30, title: str = "") -> Figure:
    """Each indicator's weight in each component; of many indicators, the `top` that weigh most."""
    table = grading.loadings
    shown = table.iloc[np.sort(np.argsort(-np.abs(table.to_numpy()).max(axis=1))[:top])]
    names = [f"{name} ({share:.0%})" for name, share in grading.explained.items()]
    xlabel = "Loading" + (f" (top {top} of {len(table):,})" if len(table) > top else "")
    return heat_map(shown, shown.index, names, xlabel=xlabel, title=title)


@styled()
def dendrogram(grading: "Grading", *, title: str = "") -> Figure:
    """The average-linkage tree, its branches coloured by grade, and the cut. A big tree shows its last merges."""
    tree = grading.linkage
    if tree is None:
        raise EvoANNError('K-means builds no tree. Grade with method="linkage" to draw a dendrogram.')
    count = len(tree) + 1
    names = _grade_names(grading)
    children = tree[:, :2].astype(int)
    grades = grading.samples["grade"].tolist()  # of every node; 0 where it joins several
    for first, second in children:
        grades.append(grades[first] if grades[first] == grades[second] else 0)
    leaves = _leaves(children, grading.samples["score"].tolist(), max(MAX_NAMED, len(names)))
    ids = grading.samples["id"].tolist()
    ticks = [label(ids[node]) if node < count else f"({tree[node - count, 3]:.0f} samples)" for node in leaves]

    places = {node: (0.0, float(row)) for row, node in enumerate(leaves)}
    segments, colours = [], []
    for merge in range(count - len(leaves), count - 1):
        height = tree[merge, 2]
        ends = [places[child] for child in children[merge]]
        places[count + merge] = (height, (ends[0][1] + ends[1][1]) / 2)
        segments += [[end, (height, end[1])] for end in ends] + [[(height, end[1]) for end in ends]]
        colours += [grades[node] for node in (*children[merge], count + merge)]

    margins = Margins(left=style.text_width(ticks) + 0.3, legend=style.legend_width(names))
    figure, (axes,) = new_figure(size=(4.0, max(2.0, 0.16 * len(leaves))), margins=margins)
    palette = [GREY, *(style.point_style(index)["color"] for index in range(len(names)))]
    axes.add_collection(LineCollection(segments, colors=[palette[grade] for grade in colours], capstyle="projecting"))
    handles: list[Line2D] = []
    for index in range(len(names)):
        rows = [row for row, node in enumerate(leaves) if grades[node] == index + 1]
        handles += axes.plot([0] * len(rows), rows, clip_on=False, **style.point_style(index))
    axes.axvline(np.append(0, tree[:, 2])[count - len(names) :][:2].mean(), **GUIDE)
    axes.set_yticks(range(len(leaves)), ticks)
    axes.tick_params(axis="y", length=0, pad=7)
    axes.spines["left"].set_visible(False)
    axes.set(xlabel="Average distance", title=title, xlim=(0, 1.03 * tree[-1, 2]), ylim=(len(leaves) - 0.3, -0.7))
    style.legend(axes, handles, names)
    return figure


def _leaves(children: np.ndarray, scores: list[float], most: int) -> list[int]:
    """The nodes left by undoing the last merges, each branch with the higher mean score above its sibling."""
    count = len(scores)
    sums = list(np.nan_to_num(scores))
    sizes = list(np.isfinite(scores).astype(int))
    for first, second in children:
        sums.append(sums[first] + sums[second])
        sizes.append(sizes[first] + sizes[second])
    leaves = [2 * count - 2]
    while len(leaves) < min(count, most):
        node = max(leaves)
        at = leaves.index(node)
        leaves[at : at + 1] = sorted(children[node - count], key=lambda child: -sums[child] / max(sizes[child], 1))
    return leaves


def _grade_names(grading: "Grading") -> list[str]:
    return [
        f"Grade {grade} (n = {size:,})"
        for grade, size in zip(*(grading.summary[key] for key in ("grade", "samples")), strict=True)
    ]
