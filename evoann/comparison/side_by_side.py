"""Finished runs side by side: their settings and, on the held-out rows that they share, their paired difference."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from evoann.data.replicates.partitions import joined
from evoann.errors import EvoANNError
from evoann.plain import to_json
from evoann.runs import Run, RunOrFolder, open_run
from evoann.runs.records import HeldOutPredictions
from evoann.scoring.intervals import Difference, difference
from evoann.scoring.metrics import metric_name, metric_words, with_interval
from evoann.wording import counted, data_name, in_prose, interval_words

SETTINGS = (
    "data",
    "target",
    "rows",
    "strategy",
    "space",
    "budget",
    "fitness",
    "seed",
    "networks",
    "weights",
    "scored_on",
)


@dataclass
class RunScore:
    run: str
    data: str
    target: str
    rows: int
    strategy: str
    space: str
    budget: str
    fitness: str
    seed: int
    inputs: int
    inputs_used: int
    networks: int
    weights: int
    scored_on: str
    held_out: bool
    metric: str
    score: float
    interval: tuple[float, float] | None
    shared_rows: int = 0
    difference: Difference | None = None  # its score minus the first run's, on the rows that they share


@dataclass(frozen=True, eq=False, repr=False)
class SideBySide:
    metric: str
    runs: list[RunScore]
    verdicts: list[str]

    @property
    def result(self) -> dict[str, Any]:
        """What `evoann compare RUN RUN --json` prints."""
        return to_json(self)

    @property
    def table(self) -> pd.DataFrame:
        """A row for each run. `difference` is its score minus the first's, on the `shared_rows`."""
        rows, unknown = [], (np.nan, np.nan)
        for each in self.runs:
            row, gap = vars(each).copy(), each.difference
            del row["difference"]
            row["low"], row["high"] = row.pop("interval") or unknown
            row["difference"] = gap and gap.value
            row["difference_low"], row["difference_high"] = (gap and gap.interval) or unknown
            row["verdict"] = gap and gap.verdict
            rows.append(row)
        return pd.DataFrame(rows).set_index("run")

    @property
    def words(self) -> pd.DataFrame:
        """A column for each run, for a reader."""
        table = pd.DataFrame({each.run: _words(each) for each in self.runs}).fillna("")
        return table[(table != "").any(axis=1)]

    def __repr__(self) -> str:
        return "\n".join([self.words.to_string(), *self.verdicts])

    def _repr_html_(self) -> str:
        return self.words.to_html()


def side_by_side(folders: Sequence[RunOrFolder], metric: str | None = None) -> SideBySide:
    runs = [open_run(each) for each in folders]
    if len({each.folder.resolve() for each in runs}) < max(len(runs), 2):
        raise EvoANNError("Give two or more different runs to set side by side, or one table to compare methods on.")
    first = runs[0]
    metric = metric_name(metric, first.record.data.task) if metric else first.record.headline_metric
    rows = [_describe(run, metric if metric in run.summary.test else run.record.headline_metric) for run in runs]
    verdicts = [_pair(row, run, first, metric) for row, run in zip(rows[1:], runs[1:], strict=True)]
    return SideBySide(metric, rows, verdicts)


def _describe(run: Run, metric: str) -> RunScore:
    record, summary = run.record, run.summary
    return RunScore(
        run=str(run.folder),
        data=data_name(summary.data, summary.simulated),
        target=in_prose(summary.targets),
        rows=summary.rows,
        strategy=record.strategy_words,
        space=record.space_words,
        budget=record.budget_words,
        fitness=metric_words(record.metric),
        seed=record.settings.seed,
        inputs=summary.features,
        inputs_used=len(summary.inputs),
        networks=summary.networks,
        weights=summary.weights,
        scored_on=summary.scored_on.method,
        held_out=record.held_out,
        metric=metric,
        score=summary.test[metric],
        interval=summary.intervals[metric],
    )


def _words(row: RunScore) -> dict[str, str]:
    words = {name.replace("_", " "): str(getattr(row, name)) for name in SETTINGS}
    words |= {name: f"{getattr(row, name):,}" for name in ("rows", "networks", "weights")}
    words["inputs used"] = f"{row.inputs_used:,} of {row.inputs:,}"
    score = f"{'held-out' if row.held_out else 'validation'} {metric_words(row.metric)}"
    words[score] = with_interval(row.metric, row.score, row.interval)
    if gap := row.difference:
        words["minus the first"] = f"{gap.value:+.3g} ({interval_words(gap.interval, '{:+.3g}'.format)})"
    return words


def _pair(row: RunScore, run: Run, first: Run, metric: str) -> str:
    """Adds the paired difference to the row, and says what it shows; or why there is none."""
    if flattered := [each.folder for each in (run, first) if not each.record.held_out]:
        return f"The score of {flattered[0]} is not held out, so a difference would flatter it."
    mine = run.held_out()
    theirs = first.held_out()
    shared = _shared_rows(run, first)
    if shared is None:
        return f"{run.folder} and {first.folder} share no held-out rows, so their scores cannot be paired."
    own, other = shared
    groups = joined(*(np.unique(each, return_inverse=True)[1] for each in (mine.groups[own], theirs.groups[other])))
    gap = difference(metric, mine.y[own], [mine.predictions[own]], [theirs.predictions[other]], groups)
    row.shared_rows, row.difference = len(own), gap
    claims = {"better": "is better than", "worse": "is worse than", "within noise": "is within noise of"}
    claim = claims.get(gap.verdict, "has too few samples to be told from")
    return (
        f"On {counted(len(own), 'shared held-out row')}, {run.folder} {claim} {first.folder} in {metric_words(metric)}."
    )


def _shared_rows(one: Run, other: Run) -> tuple[np.ndarray, np.ndarray] | None:
    """Their places in each run's predictions. They are found by id or else by row, and must have the same targets."""
    outputs = [run.model().outputs for run in (one, other)]
    held = [run.held_out() for run in (one, other)]
    if outputs[0].labels != outputs[1].labels or outputs[0].task != outputs[1].task:
        return None
    by_id = all(len(each.ids) for each in held)
    if not (by_id or held[0].y.ndim == 2 or _score_one_table(one, other)):  # a few classes may agree by their order
        return None
    pairs = _keys(held[0], by_id).merge(_keys(held[1], by_id), on=["key", "repeat"])
    own = pairs["place_x"].to_numpy()
    theirs = pairs["place_y"].to_numpy()
    return (own, theirs) if len(own) and np.allclose(held[0].y[own], held[1].y[theirs], 1e-6, 0) else None


def _keys(held: HeldOutPredictions, by_id: bool) -> pd.DataFrame:
    """Replicates may share an id, and are then told apart by their order."""
    keys = pd.DataFrame({"key": held.ids if by_id else held.rows, "place": np.arange(len(held.y))})
    return keys.assign(repeat=keys.groupby("key").cumcount())


def _score_one_table(one: Run, other: Run) -> bool:
    """Whether the scored rows are from one file; or from two that have an input in common, row for row."""
    records = [run.record.data for run in (one, other)]
    files = [
        (
            each.file_fingerprints.get("test" if each.test else "path") or each.test or each.source["path"],
            each.test_sheet or each.reading.sheet,
        )
        for each in records
    ]
    if files[0] == files[1]:
        return True
    if any(each.has_test_rows for each in records):
        return False
    mine, theirs = (pd.DataFrame(run.sample().values, columns=run.record.data.names) for run in (one, other))
    return any(mine[name].equals(theirs[name]) for name in mine.columns.intersection(theirs.columns))
