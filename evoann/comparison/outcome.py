"""A finished comparison: its tables, its figures and its folder."""

import math
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from evoann.comparison.standings import REFERENCE, STRATEGIES, Standings
from evoann.errors import EvoANNError
from evoann.plain import to_json
from evoann.plots import style
from evoann.scoring.metrics import HIGHER_IS_BETTER, fitness_name
from evoann.storage.files import write_json
from evoann.storage.tables import write_table
from evoann.wording import TOO_FEW, data_name


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    standings: Standings
    curves: pd.DataFrame  # each strategy's best validation fitness, by seconds into a search
    folder: Path | None = None  # where it was saved

    @property
    def result(self) -> dict[str, Any]:
        """What `evoann compare --json` prints."""
        return to_json(self.standings)

    @property
    def table(self) -> pd.DataFrame:
        """A row for each method: held-out scores and their intervals, the paired difference, time and size."""
        rows = {}
        for name, method in self.standings.methods.items():
            row: dict[str, Any] = {}
            for metric, value in method.test.items():
                row |= _bounded(metric, value, method.intervals[metric])
            if gap := method.difference:
                row |= _bounded("difference", gap.value, gap.interval) | {"verdict": gap.verdict}
            rows[name] = row | {key: getattr(method, key) for key in ("seconds", "evaluations", "inputs", "size")}
        return pd.DataFrame.from_dict(rows, orient="index").reindex(list(rows)).rename_axis("method")

    def __repr__(self) -> str:
        shown = self.table[[self.standings.metric, "difference", "verdict", "seconds", "size"]]
        return "\n".join([shown.to_string(na_rep=""), *self.standings.verdicts])

    @style.styled()
    def plot_scores(self) -> style.Figure:
        """Held-out scores, and each one's paired difference from the genetic search."""
        table, metric = self.table, self.standings.metric
        drawing, (left, right) = style.new_figure(2, size=(2.7, 2.3), margins=style.Margins(1.3, right=0.3))
        for axes, column in ((left, metric), (right, "difference")):
            for place, (name, row) in enumerate(table.iterrows()):
                colour = style.COLOURS[STRATEGIES.index(name)] if name in STRATEGIES else style.INK
                axes.plot([row[f"{column}_low"], row[f"{column}_high"]], [place, place], color=colour)
                hollow = axes is right and row["verdict"] in ("within noise", TOO_FEW)
                axes.plot(row[column], place, "o", color=colour, markersize=6, mfc="white" if hollow else colour)
            axes.set_yticks(range(len(table)), list(table.index))
            axes.set_ylim(len(table) - 0.5, -0.5)
        right.axvline(0, **style.GUIDE)
        words = metric.replace("_", " ")
        better = "higher" if metric in HIGHER_IS_BETTER else "lower"
        style.name_axes(left, f"held-out {words} ({better} is better)", "", self._title("95% intervals"))
        style.name_axes(right, f"{words} minus {REFERENCE}'s", "", "Paired differences (hollow: within noise)")
        return drawing

    @style.styled()
    def plot_curves(self) -> style.Figure:
        """The best validation fitness so far, against time."""
        margins = style.Margins(0.85, legend=style.legend_width(STRATEGIES))
        drawing, (axes,) = style.new_figure(size=(4.2, 2.8), margins=margins)
        lines = [
            axes.plot(self.curves["seconds"], self.curves[name], drawstyle="steps-post", **style.line_style(index))[0]
            for index, name in enumerate(STRATEGIES)
        ]
        axes.set_xlim(left=0)
        style.legend(axes, lines, STRATEGIES)
        fitness = f"best validation {fitness_name(self.standings.fitness, len(self.standings.targets))}"
        fitness = "best validation loss of the small network" if self.standings.max_weights else fitness
        style.name_axes(axes, "seconds into a search", fitness, self._title("mean over outer folds and seeds"))
        return drawing

    def save(self, folder: str | PathLike[str]) -> Path:
        """Into a new or empty folder."""
        return self.write(claim_folder(folder))

    def write(self, path: Path) -> Path:
        write_json(path / "comparison.json", self.result)
        write_table(self.table.reset_index(), path / "scores.csv")
        write_table(self.curves, path / "curves.csv")
        for name, drawing in (("scores", self.plot_scores()), ("curves", self.plot_curves())):
            for ending in ("png", "svg"):
                style.save(drawing, path / f"{name}.{ending}")
        return path

    def _title(self, rest: str) -> str:
        return f"{data_name(style.label(self.standings.data), self.standings.simulated)}: {rest}"


def claim_folder(folder: str | PathLike[str]) -> Path:
    path = Path(folder)
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise EvoANNError(f"{path} exists and is not empty. Choose another --out.")
    path.mkdir(parents=True, exist_ok=True)
    return path


def _bounded(name: str, value: float, interval: tuple[float, float] | None) -> dict[str, float]:
    low, high = interval or (math.nan, math.nan)
    return {name: value, f"{name}_low": low, f"{name}_high": high}
