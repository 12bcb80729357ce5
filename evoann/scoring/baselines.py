"""The linear baseline, which gets as fair a run as the search."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import LogisticRegression

from evoann.data.folds import assign_folds
from evoann.data.table import Table
from evoann.model.coding import QUADRATIC, SLOTS, fit_coding
from evoann.model.surface import SURFACE, has_surface, least_squares
from evoann.scoring.metrics import as_loss, log_loss, rmse
from evoann.scoring.pls import pls, pls_name
from evoann.scoring.tuning import Fitted, FoldData

INNER_FOLDS = 5  # as many as the search has
ONE_FOLD_ROWS = 2500  # from here on one fold is enough to choose a penalty
MAX_TUNING_CELLS = 250_000  # the penalty hardly matters with more rows than this holds
MIN_TUNING_ROWS = 500
RIDGE_PENALTIES = np.logspace(-5, 4, 19)
LOGISTIC_PENALTIES = np.logspace(2, -1, 4)
ROWS_PER_WEIGHT = 20  # with so many rows for each logistic weight the penalty hardly matters, and 1 is used
REWEIGHTINGS = 5  # that turn least squares into least absolute errors
MIN_RESIDUAL = 0.05  # of the mean residual, below which a row gains no more weight
# The share of the inputs kept in each round of recursive elimination. Among very many, most are noise.
MANY_INPUTS, KEPT_OF_MANY, KEPT_OF_FEW = 200, 0.5, 0.9


def linear_model(table: Table, max_inputs: int | None) -> str | None:
    """The name of the table's baseline, unless that is ridge or logistic regression.

    Under a cap on inputs it always is, since a pretreatment reads them all, and so does a surface.
    """
    if table.spectrum and (max_inputs or math.inf) >= table.values.shape[1]:
        return pls_name(table.outputs.task)
    return SURFACE if has_surface(table, max_inputs) else None


def linear_predictions(
    table: Table, train: np.ndarray, test: np.ndarray, metric: str, max_inputs: int | None
) -> np.ndarray:
    """Of the `test` matrix, by the baseline that suits the table, from its `train` rows."""
    if not (name := linear_model(table, max_inputs)):
        return penalised_predictions(table, train, test, metric, max_inputs)
    data = FoldData.of(table, train, test, metric)
    return data.restored((surface if name == SURFACE else pls)(data)[0])


def surface(data: FoldData) -> Fitted:
    """The full quadratic, by plain least squares."""
    x, test = data.coded(QUADRATIC)
    predictions, terms = least_squares(x, data.targets, test)
    return predictions, terms * predictions.shape[1]


def penalised_predictions(
    table: Table, train: np.ndarray, test: np.ndarray, metric: str, max_inputs: int | None
) -> np.ndarray:
    """Of the `test` matrix, by ridge or logistic regression on the table's `train` rows.

    It has the search's metric, class weights, units and cap on inputs.
    """
    inputs = np.arange(table.values.shape[1])
    if max_inputs and max_inputs < len(inputs):
        inputs = by_elimination(table, train, max_inputs)
    coding = fit_coding("standard", table.values, train, inputs, table.schema.categorical)
    x, x_test = coding.apply(table.values[train]), coding.apply(test)
    if x.shape[1] > len(x):  # the model sees only the span of the rows, which is smaller
        basis = np.linalg.qr(x.T)[0]
        x, x_test = x @ basis, x_test @ basis
    outputs, y = table.outputs, table.y[train]
    if outputs.classes is not None:
        return _Logistic(metric, np.bincount(table.y, minlength=outputs.count)).tuned(x, y, table.units[train], x_test)
    outputs, y = outputs.standardise(y)
    return outputs.restore(_Ridge(metric).tuned(x, y, table.units[train], x_test))


def by_elimination(table: Table, train: np.ndarray, count: int) -> np.ndarray:
    """The `count` inputs left after dropping, round by round, those that ridge regression leans on least."""
    inputs = table.values.shape[1]
    train = train[_tuning_rows(table.units[train], inputs)]
    coding = fit_coding("standard", table.values, train, np.arange(inputs), table.schema.categorical)
    x, sources, y = coding.apply(table.values[train]), coding.columns // SLOTS, table.y[train]
    y = table.outputs.standardise(y)[1] if y.ndim == 2 else np.eye(table.outputs.count)[y]
    ridge, kept = _Ridge("rmse"), np.arange(inputs)
    while len(kept) > count:
        columns = np.isin(sources, kept)
        penalty = RIDGE_PENALTIES[ridge.best_penalty(x[:, columns], y, table.units[train])]
        weights = next(_ridge_path(x[:, columns], y, np.array([penalty])))[0]
        strengths = np.bincount(sources[columns], np.square(weights).sum(axis=1), inputs)
        share = KEPT_OF_MANY if len(kept) > MANY_INPUTS else KEPT_OF_FEW
        kept = kept[np.argsort(-strengths[kept], kind="stable")[: max(count, int(share * len(kept)))]]
    return np.sort(kept)


@dataclass
class _Linear:
    metric: str

    def path(self, x: np.ndarray, y: np.ndarray, new: np.ndarray, only: int | None = None) -> list[np.ndarray]:
        """The predictions of `new` under each penalty, or `only` under one."""
        raise NotImplementedError

    def tuned(self, x: np.ndarray, y: np.ndarray, units: np.ndarray, new: np.ndarray) -> np.ndarray:
        return self.path(x, y, new, self.best_penalty(x, y, units))[0]

    def best_penalty(self, x: np.ndarray, y: np.ndarray, units: np.ndarray) -> int:
        """By the metric, on folds that keep units whole. As in the search, the smooth loss breaks ties."""
        rows = _tuning_rows(units, x.shape[1])
        x, y, folds = x[rows], y[rows], assign_folds(units[rows], y[rows], INNER_FOLDS, np.random.default_rng(0))
        if not folds.any():
            return 0
        held = [np.flatnonzero(folds == fold) for fold in range(1 if len(y) >= ONE_FOLD_ROWS else folds.max() + 1)]
        paths = [self.path(np.delete(x, each, axis=0), np.delete(y, each, axis=0), x[each]) for each in held]
        truth, smooth_loss = y[np.concatenate(held)], log_loss if y.ndim == 1 else rmse
        losses = [
            (as_loss(self.metric, truth, each), smooth_loss(truth, each)) for each in np.concatenate(paths, axis=1)
        ]
        return losses.index(min(losses))


class _Ridge(_Linear):
    def path(self, x: np.ndarray, y: np.ndarray, new: np.ndarray, only: int | None = None) -> list[np.ndarray]:
        penalties = RIDGE_PENALTIES if only is None else RIDGE_PENALTIES[[only]]
        if self.metric == "mae" and only is not None:  # the search's networks train on absolute errors too
            return [np.hstack([_least_absolute(x, target[:, None], penalties, new) for target in y.T])]
        return [new @ weights + bias for weights, bias in _ridge_path(x, y, penalties)]


@dataclass
class _Logistic(_Linear):
    class_sizes: np.ndarray  # in the whole table

    def best_penalty(self, x: np.ndarray, y: np.ndarray, units: np.ndarray) -> int:
        if len(y) >= ROWS_PER_WEIGHT * x.shape[1] * len(self.class_sizes):
            return int(np.abs(np.log(LOGISTIC_PENALTIES)).argmin())
        return super().best_penalty(x, y, units)

    def path(self, x: np.ndarray, y: np.ndarray, new: np.ndarray, only: int | None = None) -> list[np.ndarray]:
        (seen, counts), found = np.unique(y, return_counts=True), []
        # A fold's training rows lack what its test rows have, which would pull a cautious model below chance.
        # So classes are weighted to their shares of the whole table; or, for balanced accuracy, to equal shares.
        wanted = np.ones(len(seen)) if self.metric == "balanced_accuracy" else self.class_sizes[seen]
        weights = wanted / wanted.sum() * len(y) / counts
        model = LogisticRegression(class_weight=dict(zip(seen.tolist(), weights.tolist(), strict=True)))
        for penalty in LOGISTIC_PENALTIES if only is None else LOGISTIC_PENALTIES[[only]]:
            probabilities = np.zeros((len(new), len(self.class_sizes)))
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", UserWarning)  # about convergence, and rare classes
                # Scaling the inputs sets the penalty, whose parameter scikit-learn 1.10 renames.
                scale = penalty**-0.5
                probabilities[:, seen] = model.fit(x * scale, y).predict_proba(new * scale) if len(seen) > 1 else 1
            found.append(probabilities)
        return found


def _ridge_path(
    x: np.ndarray, y: np.ndarray, penalties: np.ndarray, row_weights: np.ndarray | None = None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The weights and the bias for each penalty, all from one decomposition."""
    center, mean = (np.average(each, axis=0, weights=row_weights) for each in (x, y))
    x, y = x - center, y - mean
    if row_weights is not None:
        x, y = (each * np.sqrt(row_weights)[:, None] for each in (x, y))
    is_wide = x.shape[1] > len(x)
    variances, axes = np.linalg.eigh(x @ x.T if is_wide else x.T @ x)
    along_axes, directions = (axes.T @ y, x.T @ axes) if is_wide else (axes.T @ (x.T @ y), axes)
    for penalty in penalties:
        weights = directions @ (along_axes / (np.maximum(variances, 0) + penalty)[:, None])
        yield weights, mean - center @ weights


def _least_absolute(x: np.ndarray, y: np.ndarray, penalty: np.ndarray, new: np.ndarray) -> np.ndarray:
    """By iteratively reweighted least squares, for one target."""
    weights, bias = next(_ridge_path(x, y, penalty))
    for _ in range(REWEIGHTINGS):
        residuals = np.abs(y - x @ weights - bias)[:, 0] + 1e-12
        weights, bias = next(_ridge_path(x, y, penalty, 1 / np.maximum(residuals / residuals.mean(), MIN_RESIDUAL)))
    return new @ weights + bias


def _tuning_rows(units: np.ndarray, columns: int) -> np.ndarray:
    count = max(MIN_TUNING_ROWS, MAX_TUNING_CELLS // columns)
    return np.arange(len(units)) if len(units) <= count else np.random.default_rng(0).choice(len(units), count, False)
