"""What an ordinary model is given: training rows, inner folds to tune itself on, and a matrix to predict."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from evoann.data.folds import assign_folds
from evoann.data.schema import Schema
from evoann.data.table import Table
from evoann.model.activations import sharpen
from evoann.model.coding import SLOTS, Coding, fit_coding
from evoann.model.pretreatment import UNTREATED, Treatment
from evoann.scoring.metrics import as_loss, balancing_weights, log_loss

INNER_FOLDS = 4
TIE_BREAK = 1e-6  # of the squared error, beside a metric such as accuracy

Fitted = tuple[np.ndarray, int]  # predictions of the test rows, and the model's size


@dataclass
class FoldData:
    """Training rows, and the matrix to predict. `table.y` is class numbers from 0 with none absent, or standardised."""

    table: Table
    test: np.ndarray
    metric: str
    seed: int
    jobs: int
    class_sizes: np.ndarray  # in the whole table, whose training rows may lack a class
    hold_out_rows: int = 600  # from so many rows on, tuning takes only the first fold
    max_tuning_rows: int = 20_000

    @classmethod
    def of(
        cls, table: Table, train: np.ndarray, test: np.ndarray, metric: str, seed: int = 0, jobs: int = 1
    ) -> "FoldData":
        outputs, y, class_sizes = table.outputs, table.y[train], np.zeros(0, int)
        if outputs.classes is None:
            outputs, y = outputs.standardise(y)
        else:
            class_sizes = np.bincount(table.y, minlength=outputs.count)
            seen, y = np.unique(y, return_inverse=True)
            outputs = replace(outputs, classes=seen)
        training = replace(table, outputs=outputs, values=table.values[train], y=y, groups=table.groups[train])
        return cls(training, test, metric, seed % 2**32, jobs, class_sizes)

    def only(self, inputs: np.ndarray) -> "FoldData":
        table = self.table
        schema = Schema(tuple(table.schema.names[i] for i in inputs), tuple(table.schema.levels[i] for i in inputs))
        narrow = replace(table, schema=schema, values=table.values[:, inputs], spectrum=None)
        return replace(self, table=narrow, test=self.test[:, inputs])

    def restored(self, predictions: np.ndarray) -> np.ndarray:
        """In the whole table's classes, or the targets' own units."""
        if not self.classify:
            return self.table.outputs.restore(predictions)
        # One imaginary row, shared by all classes: log loss would punish a probability of zero without bound.
        classes, rows = len(self.class_sizes), len(self.table.y)
        probabilities = np.full((len(self.test), classes), 1 / classes)
        probabilities[:, self.table.outputs.classes] += rows * predictions
        return probabilities / (rows + 1)

    @property
    def classify(self) -> bool:
        return self.table.y.ndim == 1

    @cached_property
    def targets(self) -> np.ndarray:
        y = self.table.y
        return np.eye(y.max() + 1)[y] if self.classify else y

    @cached_property
    def folds(self) -> list[tuple[np.ndarray, np.ndarray]]:
        rng = np.random.default_rng(self.seed)
        assigned = assign_folds(self.table.groups, self.table.y, INNER_FOLDS, rng)
        rows = rng.permutation(len(assigned))[: self.max_tuning_rows]
        numbers = range(1 if len(rows) >= self.hold_out_rows else assigned.max() + 1)
        return [(rows[assigned[rows] != number], rows[assigned[rows] == number]) for number in numbers]

    @cached_property
    def validation(self) -> np.ndarray:
        return np.concatenate([held for _, held in self.folds])

    def coding(self, name: str, treatment: Treatment = UNTREATED) -> Coding:
        rows, inputs = map(np.arange, self.table.values.shape)
        table = self.table
        return fit_coding(name, table.values, rows, inputs, table.schema.categorical, None, table.spectrum, treatment)

    def coded(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """The training and the test rows, with gaps and non-detects filled, and a flag for each category."""
        coding = self.coding(name)
        return coding.apply(self.table.values), coding.apply(self.test)

    def standardised(self) -> tuple[np.ndarray, np.ndarray]:
        """The coded training rows, and the input that each column comes from."""
        coding = self.coding("standard")
        return coding.apply(self.table.values), coding.columns // SLOTS

    def cross_validate(self, path: Callable[[np.ndarray, np.ndarray], Iterable[np.ndarray]]) -> np.ndarray:
        """From path(training rows, held rows), which predicts for several settings, to [settings, rows, outputs]."""
        return np.concatenate([list(path(train, held)) for train, held in self.folds], axis=1)

    @cached_property
    def row_weights(self) -> np.ndarray | None:
        """For balanced accuracy each class counts equally in training, as it does in the search."""
        if self.metric != "balanced_accuracy":
            return None
        return balancing_weights(self.table.y, self.table.outputs.count)[self.table.y]

    def weights_of(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.row_weights is None else self.row_weights[rows]

    def errors(self, predictions: np.ndarray) -> np.ndarray:
        """Of each setting that `cross_validate` tried: the metric, with the squared error to break its ties.

        That error also stands in for log loss, since probabilities are calibrated only once a setting is chosen.
        """
        errors = ((predictions - self.targets[self.validation]) ** 2).mean(axis=(1, 2))
        if self.metric in ("accuracy", "balanced_accuracy", "auc", "mae"):
            y = self.table.y[self.validation]
            errors = TIE_BREAK * errors + [as_loss(self.metric, y, each) for each in predictions]
        return np.nan_to_num(errors, nan=np.inf)

    def best(self, path: Callable[[np.ndarray, np.ndarray], Iterable[np.ndarray]]) -> int:
        """Which of the settings that `path` tries does best. With one sample there is nothing to tell by."""
        if self.table.n_groups < 2:
            return 0
        return int(self.errors(self.cross_validate(path)).argmin())

    def calibrated(self, validated: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        """Probabilities raised to the power that suits the inner folds. The most likely class stays the same."""
        if not self.classify:
            return predictions
        y, floor = self.table.y[self.validation], 1 / (len(self.targets) + 100)
        powers = np.geomspace(0.25, 16, 25)
        power = min(powers, key=lambda each: log_loss(y, sharpen(validated + floor, each) * (1 - floor) + floor / 2))
        return sharpen(predictions + floor, power)

    def predict(self, model: Any, x: np.ndarray, predictions: np.ndarray | None = None) -> np.ndarray:
        """[rows, outputs], also where the model's rows lacked a class."""
        if not self.classify:
            return (model.predict(x) if predictions is None else predictions).reshape(len(x), -1)
        known = model.predict_proba(x) if predictions is None else predictions
        probabilities = np.zeros((len(x), self.targets.shape[1]))
        probabilities[:, model.classes_] = known[:, : len(model.classes_)]
        return probabilities
