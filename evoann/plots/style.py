"""One look for every figure: colour-blind-safe, fit for print, and with users' text shown as typed."""

import io
import re
import threading
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib import figure, font_manager, rcsetup, ticker
from matplotlib.axes import Axes
from matplotlib.textpath import text_to_path

from evoann.errors import EvoANNError, suggest

# Okabe and Ito's palette. Markers and dashes tell the series apart in grey, too.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#333333")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")
DASHES = ("-", "--", "-.", ":")
INK, GREY = "#222222", "#8A8A8A"
GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 0.8, "linestyle": (0, (4, 3)), "zorder": 1}
FONT_SIZE = 9
DIGIT_WIDTH = 0.075  # in inches, at that size
MARKER_RADIUS = 2.5  # in points
SIDES = np.array([(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1)])
NAME_GAPS = (4.5, 14, 26)  # between a point and its name; the wider ones need a line
LONGEST_LABEL = 60
FALLBACK_FONTS = (
    ("Noto Sans CJK SC", "Noto Sans CJK JP", "Source Han Sans SC", "Microsoft YaHei", "PingFang SC", "SimHei"),
    ("Hiragino Sans GB", "Arial Unicode MS", "WenQuanYi Zen Hei", "Yu Gothic", "Droid Sans Fallback"),
    ("Malgun Gothic", "Apple SD Gothic Neo"),
)
_LOCK = threading.RLock()  # matplotlib's settings belong to the whole process


@cache
def _settings() -> dict[Any, Any]:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    fallbacks = [found[0] for group in FALLBACK_FONTS if (found := [name for name in group if name in installed])]
    return {
        "font.family": ["DejaVu Sans", *fallbacks, "sans-serif"],
        "font.sans-serif": ["DejaVu Sans"],
        "font.size": FONT_SIZE,
        "text.parse_math": False,
        "text.usetex": False,
        **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"], INK),
        **dict.fromkeys(["axes.edgecolor", "xtick.color", "ytick.color"], GREY),
        **dict.fromkeys(["axes.facecolor", "figure.facecolor", "savefig.facecolor"], "white"),
        **dict.fromkeys(["axes.spines.top", "axes.spines.right", "axes.grid", "legend.frameon"], False),
        **dict.fromkeys(["axes.formatter.use_mathtext", "axes.formatter.useoffset", "figure.autolayout"], False),
        "axes.prop_cycle": rcsetup.cycler(color=COLOURS),
        "axes.titlesize": FONT_SIZE + 1,
        "axes.titlelocation": "left",
        "axes.titley": 1.0,  # a fixed place spares a layout pass
        "lines.linewidth": 1.6,
        "lines.markersize": 4,
        "savefig.dpi": 300,
        "svg.fonttype": "none",
        "svg.hashsalt": "evoann",
        "pdf.fonttype": 42,
    }


@contextmanager
def styled() -> Iterator[None]:
    """Build figures inside `with styled():`, or under `@styled()`. matplotlib's settings are restored afterwards."""
    with _LOCK, matplotlib.rc_context(_settings()), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        yield


class _Uncrowded(ticker.Locator):
    """Another locator's ticks on a horizontal axis, thinned until their labels do not collide."""

    def __init__(self, locator: ticker.Locator) -> None:
        self.locator = locator

    def __call__(self) -> Any:
        axis: Any = self.axis
        ticks = np.asarray(self.locator())
        low, high = sorted(axis.get_view_interval())
        shown = ticks[(low <= ticks) & (ticks <= high)]
        if len(shown) < 2:
            return ticks
        longest = max(map(len, axis.get_major_formatter().format_ticks(shown)))
        places = axis.axes.get_xaxis_transform().transform(np.c_[shown, shown])[:, 0] / axis.figure.dpi
        step = int(np.ceil((longest + 1) * DIGIT_WIDTH / np.abs(np.diff(places)).min()))
        return ticks if step == 1 else shown[::step]

    def nonsingular(self, v0: float, v1: float) -> tuple[float, float]:
        return self.locator.nonsingular(v0, v1)


class Figure(figure.Figure):
    """Keeps the style whenever it is drawn, since matplotlib makes ticks only then."""

    def draw(self, renderer: Any) -> None:
        for axis in (axes.xaxis for axes in self.axes):
            locator = axis.get_major_locator()
            if not isinstance(locator, _Uncrowded | ticker.FixedLocator | ticker.NullLocator):
                axis.set_major_locator(_Uncrowded(locator))
        with styled():
            super().draw(renderer)

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with styled():
            super().savefig(*arguments, **options)

    def _repr_svg_(self) -> str:
        return svg(self)


class Margins(NamedTuple):
    """Inches around each panel, to the right of them all for a legend, and to their left for shared labels."""

    left: float = 0.75
    bottom: float = 0.52
    right: float = 0.2
    top: float = 0.32
    legend: float = 0.0
    lead: float = 0.0


@styled()
def new_figure(
    panels: int = 1, columns: int = 3, size: tuple[float, float] = (3.2, 2.6), margins: Margins | None = None
) -> tuple[Figure, list[Axes]]:
    """A figure and its panels, each `size` inches, in rows of `columns`.

    Without `margins`, matplotlib works them out, which suits any content but draws several times slower.
    """
    columns = min(columns, panels)
    rows = -(-panels // columns)
    left, bottom, right, top, legend, lead = margins or Margins()
    across, down = left + size[0] + right, bottom + size[1] + top
    width, height = lead + columns * across + legend, rows * down
    drawing = Figure((width, height), layout=None if margins else "constrained")
    if margins is None:
        return drawing, [drawing.add_subplot(rows, columns, panel + 1) for panel in range(panels)]
    corners = [
        (lead + left + panel % columns * across, bottom + (rows - 1 - panel // columns) * down)
        for panel in range(panels)
    ]
    axes = [drawing.add_axes((x / width, y / height, size[0] / width, size[1] / height)) for x, y in corners]
    for each in axes:
        each.locator_params(nbins=5)
    return drawing, axes


def label(value: Any) -> str:
    """A user's text on one line, without the control characters that SVG cannot hold."""
    text = re.sub(r"[\x00-\x1f\x7f]+", " ", f"{value:.6g}" if isinstance(value, float) and value % 1 else str(value))
    half = LONGEST_LABEL // 2
    return text if len(text) <= LONGEST_LABEL else f"{text[:half]}…{text[-half:]}"


@styled()
def text_width(texts: Iterable[str]) -> float:
    """Of the widest, in inches."""
    font = font_manager.FontProperties()
    widths = (text_to_path.get_text_width_height_descent(text, font, ismath=False)[0] for text in set(texts))
    return max(widths, default=0) / 72


def name_axes(axes: Axes, xlabel: str, ylabel: str, title: str = "") -> None:
    """Sets the texts, each in smaller type if it would overrun its panel."""
    width, height = (pixels / axes.figure.dpi + 0.2 for pixels in axes.bbox.size)
    for put, text, room, size in (
        (axes.set_xlabel, xlabel, width, FONT_SIZE),
        (axes.set_ylabel, ylabel, height, FONT_SIZE),
        (axes.set_title, title, width, FONT_SIZE + 1),
    ):
        if text:
            put(text.strip(), fontsize=min(size, FONT_SIZE * room / max(text_width([text]), 0.1)))


def legend_width(labels: Sequence[str]) -> float:
    return text_width(labels) + 0.6 if labels else 0.0


def legend(
    axes: Axes, handles: Sequence[Any], labels: Sequence[str], title: str | None = None, inside: bool = False
) -> None:
    """To the right of the panel, where it hides nothing; or `inside`, in its lower right corner."""
    if not labels:
        return
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1.03, 1), "borderaxespad": 0, "alignment": "left"}
    box = axes.legend(handles, ["-"] * len(labels), title=title, **({"loc": "lower right"} if inside else place))
    for text, words in zip(box.get_texts(), labels, strict=True):
        text.set_text(words)  # given directly, a label that starts with an underscore would be dropped


def legend_above(axes: Axes, title: str) -> None:
    """In one row, between the panel and any title. That takes a top margin of half an inch."""
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, handlelength=1.2, borderaxespad=0, columnspacing=1)
    axes.set_title(title, pad=20)


def name_points(axes: Axes, names: Mapping[int, Any], points: np.ndarray, size: float, colour: str = INK) -> None:
    """Names some of the `points`, by their places. Each name goes where it covers least, and stays in the panel."""
    axes.autoscale_view()
    to_points = 72 / axes.figure.dpi
    spots = axes.transData.transform(points) * to_points
    low, high = axes.bbox.get_points() * to_points
    centres, halves = spots, np.full_like(spots, MARKER_RADIUS)  # of the boxes already taken
    for at, name in names.items():
        half = np.array([36 * text_width([label(name)]) * size / FONT_SIZE + 0.5, size / 2])
        places = spots[at] + np.vstack([SIDES * (half + gap) for gap in NAME_GAPS])
        covered = np.maximum(halves + half - np.abs(places[:, None] - centres), 0).prod(axis=2).sum(axis=1)
        outside = np.maximum(np.maximum(low - places + half, places + half - high), 0) @ (2 * half[::-1])
        best = int(np.argmin(covered + outside))
        line = {"arrowstyle": "-", "color": colour, "lw": 0.5, "shrinkA": 0, "shrinkB": 3}
        look: dict[str, Any] = {"size": size, "color": colour, "ha": "center", "va": "center_baseline"}
        look["arrowprops"] = line if best >= len(SIDES) else None
        axes.annotate(label(name), points[at], places[best] - spots[at], textcoords="offset points", **look)
        centres = np.vstack([centres, places[best]])
        halves = np.vstack([halves, half])


def ring_points(axes: Axes, names: Mapping[int, Any], points: np.ndarray) -> None:
    """Picks out a few of the `points`, and names them."""
    axes.plot(*points[list(names)].T, "o", mfc="none", color=COLOURS[1], ms=7, mew=1)
    name_points(axes, names, points, FONT_SIZE - 1, COLOURS[1])


def line_style(index: int) -> dict[str, Any]:
    return {"color": COLOURS[index % len(COLOURS)], "linestyle": DASHES[index % len(DASHES)]}


def point_style(index: int, **changes: Any) -> dict[str, Any]:
    return {**line_style(index), "marker": MARKERS[index % len(MARKERS)], "linestyle": "none", **changes}


def log_scale(axes: Axes, which: str = "y") -> None:
    """A logarithmic axis with plain numbers; matplotlib's own labels need the mathtext that the style turns off."""
    axes.set(**{f"{which}scale": "log"})
    axis = axes.yaxis if which == "y" else axes.xaxis
    axis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
    axis.set_minor_formatter(_PlainMinorLabels())


class _PlainMinorLabels(ticker.LogFormatter):
    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{x:g}" if super().__call__(x, pos) else ""


def svg(drawing: figure.Figure) -> str:
    """An <svg> element for a web page, its text kept as text. The same figure gives the same characters."""
    buffer = io.StringIO()
    with styled():
        drawing.savefig(buffer, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
    return "<svg" + buffer.getvalue().partition("<svg")[2]


def save(drawing: figure.Figure, path: str | Path) -> Path:
    """Writes the format that the name ends in: .png at 300 dpi, .pdf, .svg and so on. Makes the folder if need be."""
    path = Path(path)
    formats = drawing.canvas.get_supported_filetypes()
    ending = path.suffix[1:].lower()
    if ending not in formats:
        raise EvoANNError(f"Cannot tell a figure format from {path.name!r}. {suggest(ending, ['png', 'pdf', 'svg'])}")
    path.parent.mkdir(parents=True, exist_ok=True)
    with styled():
        drawing.savefig(path)
    return path
