"""Repeated train/test splits. The row is the sample: more repeats steady a score, but add no rows to its interval."""

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from evoann.data.replicates import find_groups
from evoann.data.schema import Schema
from evoann.errors import EvoANNError, whole_number
from evoann.scoring import intervals, metrics

Metric = Callable[[np.ndarray, np.ndarray], float]


class Score(NamedTuple):
    """A held-out score and its 95% interval, which is NaN where there are too few samples to tell."""

    value: float
    low: float
    high: float


class Split(NamedTuple):
    repeat: int
    train: np.ndarray
    test: np.ndarray


class Splits:
    """Splits with `test_size` test rows, as many in each repeat as it takes to test every row.

    Classes are spread evenly; a target of floats has none. Copies, replicates and groups stay on one side, which
    can enlarge a test set. A repeat's last split is filled up with rows that were tested already, and count once.
    """

    def __init__(self, X: Any, y: Any, test_size: int, repeats: int = 1, groups: Any = None, seed: int = 0) -> None:
        self.X = pd.DataFrame(X)
        self.y = np.asarray(y)
        if self.y.shape != (len(self.X),):
            raise EvoANNError(f"y must hold one value for each of {len(self.X)} rows; its shape is {self.y.shape}.")
        self.test_size = whole_number("test_size", test_size)
        self.repeats = whole_number("repeats", repeats)
        self.group_names = None if groups is None else np.asarray(groups)
        schema = Schema.infer(self.X)
        targets = self.y[:, None] if self.y.dtype.kind == "f" else pd.factorize(self.y)[0]
        self.groups = pd.factorize(find_groups(schema.matrix(self.X), targets, schema.categorical, groups).numbers)[0]
        # A stream of its own: a table simulated from the same seed would otherwise be split by its first column.
        rng = np.random.default_rng([whole_number("seed", seed, 0), *b"splits"])
        self._splits = [split for repeat in range(repeats) for split in self._deal(repeat, rng)]

    def __iter__(self) -> Iterator[Split]:
        return iter(self._splits)

    def __len__(self) -> int:
        return len(self._splits)

    def __str__(self) -> str:
        return f"{len(self)} splits of {len(self.y) - self.test_size} / {self.test_size} rows"

    def _deal(self, repeat: int, rng: np.random.Generator) -> Iterator[Split]:
        labels = self.y[np.unique(self.groups, return_index=True)[1]]
        by_class = pd.Series(rng.random(len(labels))).groupby(labels if labels.dtype.kind != "f" else labels * 0)
        places = (by_class.rank() - by_class.transform("first")) / by_class.transform("size")
        order, dealt = np.argsort(places.to_numpy()[self.groups], kind="stable"), 0
        while dealt < len(order):
            tested = np.isin(self.groups, self.groups[np.roll(order, -dealt)[: self.test_size]])
            if tested.all():
                raise EvoANNError(
                    f"Testing {self.test_size} of {len(order)} rows, with their copies and groups, leaves none to "
                    "train on. Add samples."
                )
            yield Split(repeat, np.flatnonzero(~tested), np.flatnonzero(tested))
            dealt += int(tested.sum())

    def with_inputs(self, X: Any) -> "Splits":
        """The same splits of the same rows, described by other inputs."""
        other = copy(self)
        other.X = pd.DataFrame(X)
        return other

    def fit(self, model: Any, rows: Any = slice(None)) -> Any:
        """A copy of a scikit-learn model, fitted on these rows; by default on all."""
        grouped = self.group_names is not None and has_fit_parameter(model, "groups")
        options = {"groups": np.asarray(self.group_names)[rows]} if grouped else {}
        return clone(model).fit(self.X.iloc[rows], self.y[rows], **options)

    def held_out(self, model: Any) -> "HeldOut":
        """Fits a copy of the model on each split's training rows, and predicts its test rows."""
        models = [self.fit(model, split.train) for split in self]
        return HeldOut(self, models)


@dataclass(frozen=True, eq=False)
class HeldOut:
    """A fitted model for each split, and what they make of the rows that they never saw."""

    splits: Splits
    models: list[Any]

    def outputs(self, ask: Callable[[Any, pd.DataFrame], Any]) -> np.ndarray:
        """`ask(model, test rows)` for every row, as [repeats, rows]."""
        splits, pairs = self.splits, zip(self.splits, self.models, strict=True)
        answers = [np.asarray(ask(model, splits.X.iloc[split.test])) for split, model in pairs]
        cells = np.concatenate([split.repeat * len(splits.y) + split.test for split in splits])
        return np.concatenate(answers)[np.unique(cells, return_index=True)[1]].reshape(splits.repeats, -1)

    @cached_property
    def predicted(self) -> np.ndarray:
        return self.outputs(lambda model, rows: model.predict(rows))

    def score(self, metric: Metric, outputs: np.ndarray | None = None, scale: intervals.Scale | None = None) -> Score:
        """`metric(y, predicted)`, averaged over the repeats. Without its `scale`, the interval is symmetric."""
        y, outputs = self.splits.y, self.predicted if outputs is None else outputs
        if metric in (metrics.rmse, metrics.mae, metrics.r2):
            return self._evoann_score(metric.__name__, y[:, None].astype(float), list(outputs[:, :, None]))

        def statistic(rows: np.ndarray) -> float:
            return float(np.mean([metric(y[rows], repeat[rows]) for repeat in outputs]))

        return _score(statistic(np.arange(len(y))), intervals.interval(statistic, self.splits.groups, scale))

    def accuracy(self) -> Score:
        return self.score(lambda y, predicted: float(np.mean(y == predicted)), scale=intervals.SHARE)

    def training_accuracy(self) -> list[float]:
        """Of each split's model, on its own training rows."""
        X, y, pairs = self.splits.X, self.splits.y, zip(self.splits, self.models, strict=True)
        return [float(np.mean(model.predict(X.iloc[split.train]) == y[split.train])) for split, model in pairs]

    def auc(self) -> Score:
        """Of two classes, from the splits' scores taken together."""
        y = self.splits.y
        repeats = [np.column_stack([-each, each]) for each in self.outputs(positive_score)]
        return self._evoann_score("auc", (y == np.unique(y)[-1]).astype(int), repeats)

    def _evoann_score(self, metric: str, y: np.ndarray, repeats: list[np.ndarray]) -> Score:
        """Exactly as a run gives it."""
        value = intervals.mean_score(metric, y, repeats)(np.arange(len(y)))
        return _score(value, intervals.score_interval(metric, y, repeats, self.splits.groups))


def _score(value: float, interval: intervals.Interval | None) -> Score:
    return Score(value, *(interval or (np.nan, np.nan)))


def positive_score(model: Any, X: Any) -> np.ndarray:
    """What a two-class model's ROC curve is drawn from: higher for its second class."""
    return model.decision_function(X) if hasattr(model, "decision_function") else model.predict_proba(X)[:, 1]


def auc(y: np.ndarray, scores: np.ndarray) -> float:
    return metrics.auc((y == np.unique(y)[-1]).astype(int), np.column_stack([-scores, scores]))
