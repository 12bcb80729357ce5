"""The linear baseline, which gets as fair a run as the search: its metric, class weights, folds and cap on inputs."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from evoann.data.table import Table
from evoann.model.coding import QUADRATIC
from evoann.model.components import principal_axes
from evoann.model.surface import SURFACE, has_surface, least_squares
from evoann.scoring.pls import pls, pls_name
from evoann.scoring.tuning import Fitted, FoldData

HOLD_OUT_ROWS = 2500  # a penalty is cheap to try, so it is tuned on all folds up to here
MAX_TUNING_CELLS = 250_000  # the penalty hardly matters with more rows than this holds
MIN_TUNING_ROWS = 500
RIDGE_PENALTIES = np.logspace(-5, 4, 19)
LOGISTIC_PENALTIES = np.logspace(2, -1, 4)
ROWS_PER_WEIGHT = 20  # with so many rows for each logistic weight the penalty hardly matters, and 1 is used
REWEIGHTINGS = 5  # that turn least squares into least absolute errors
MIN_RESIDUAL = 0.05  # of the mean residual, below which a row gains no more weight
# The share of the inputs kept in each round of recursive elimination. Among very many, most are noise.
MANY_INPUTS, KEPT_OF_MANY, KEPT_OF_FEW = 200, 0.5, 0.9


def linear_model(table: Table) -> str | None:
    """The name of the table's baseline, unless that is ridge or logistic regression."""
    if table.spectrum:
        return pls_name(table.outputs.task)
    return SURFACE if has_surface(table) else None


def linear_predictions(
    table: Table, train: np.ndarray, test: np.ndarray, metric: str, max_inputs: int | None
) -> np.ndarray:
    """Of the `test` matrix, by the baseline that suits the table, from its `train` rows."""
    learner = {None: penalised, SURFACE: surface}.get(linear_model(table.under_cap(max_inputs)), pls)
    data = FoldData.of(table, train, test, metric)
    if max_inputs and table.is_capped_by(max_inputs):
        data = data.only(by_elimination(data, max_inputs))
    return data.restored(learner(data)[0])


def surface(data: FoldData) -> Fitted:
    """The full quadratic, by plain least squares."""
    x, test = data.coded(QUADRATIC)
    predictions, terms = least_squares(x, data.targets, test)
    return predictions, terms * predictions.shape[1]


def penalised(data: FoldData) -> Fitted:
    """Ridge or logistic regression."""
    x, test = data.coded("standard")
    outputs = data.table.outputs
    size = (x.shape[1] + 1) * outputs.needed
    if x.shape[1] > len(x):  # the model sees only the span of the rows, which is smaller
        basis = np.linalg.qr(x.T)[0]
        x, test = x @ basis, test @ basis
    learner = _logistic if data.classify else _ridge
    return learner(_for_tuning(data, x.shape[1]), x, test), size


def by_elimination(data: FoldData, count: int) -> np.ndarray:
    """The `count` inputs left after dropping, round by round, those that ridge regression leans on least."""
    x, sources = data.standardised()
    data = _for_tuning(replace(data, metric="rmse"), x.shape[1])
    rows = np.concatenate(data.folds[0])
    kept = np.arange(data.test.shape[1])
    while len(kept) > count:
        columns = np.isin(sources, kept)
        own = x[:, columns]
        weights, _ = next(_ridge_path(own[rows], data.targets[rows], [_ridge_penalty(data, own)]))
        strengths = np.bincount(sources[columns], np.square(weights).sum(axis=1), data.test.shape[1])
        share = KEPT_OF_MANY if len(kept) > MANY_INPUTS else KEPT_OF_FEW
        kept = kept[np.argsort(-strengths[kept], kind="stable")[: max(count, int(share * len(kept)))]]
    return np.sort(kept)


def _for_tuning(data: FoldData, columns: int) -> FoldData:
    return replace(data, hold_out_rows=HOLD_OUT_ROWS, max_tuning_rows=max(MIN_TUNING_ROWS, MAX_TUNING_CELLS // columns))


def _ridge(data: FoldData, x: np.ndarray, test: np.ndarray) -> np.ndarray:
    penalty = _ridge_penalty(data, x)
    if data.metric == "mae":  # the search's networks train on absolute errors too
        return np.hstack([_least_absolute(x, target[:, None], penalty, test) for target in data.targets.T])
    weights, bias = next(_ridge_path(x, data.targets, [penalty]))
    return test @ weights + bias


def _ridge_penalty(data: FoldData, x: np.ndarray) -> float:
    def path(train: np.ndarray, held: np.ndarray) -> list[np.ndarray]:
        fits = _ridge_path(x[train], data.targets[train], RIDGE_PENALTIES)
        return [x[held] @ weights + bias for weights, bias in fits]

    return RIDGE_PENALTIES[data.best(path)]


def _logistic(data: FoldData, x: np.ndarray, test: np.ndarray) -> np.ndarray:
    from sklearn.linear_model import LogisticRegression  # which takes a second

    y, classes = data.table.y, data.table.outputs.count
    # A fold's training rows lack what its test rows have, which would pull a cautious model below chance.
    # So classes are weighted to their shares of the whole table; or, for balanced accuracy, to equal shares.
    wanted = np.ones(classes) if data.metric == "balanced_accuracy" else data.class_sizes[data.table.outputs.classes]

    def predict(rows: np.ndarray, new: np.ndarray, penalty: float) -> np.ndarray:
        counts = np.bincount(y[rows], minlength=classes)
        if np.count_nonzero(counts) == 1:
            return np.tile(counts / len(rows), (len(new), 1))
        weights = wanted[y[rows]] / counts[y[rows]]
        scale = penalty**-0.5  # scaling the inputs sets the penalty, whose parameter scikit-learn 1.10 renames
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # about convergence, and rare classes
            model = LogisticRegression().fit(x[rows] * scale, y[rows], weights / weights.mean())
        return data.predict(model, new * scale)

    penalty = 1.0
    if len(y) < ROWS_PER_WEIGHT * x.shape[1] * classes:
        best = data.best(lambda train, held: [predict(train, x[held], each) for each in LOGISTIC_PENALTIES])
        penalty = LOGISTIC_PENALTIES[best]
    return predict(np.arange(len(y)), test, penalty)


def _ridge_path(
    x: np.ndarray, y: np.ndarray, penalties: Iterable[float], row_weights: np.ndarray | None = None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The weights and the bias for each penalty, all from one decomposition."""
    center, mean = (np.average(each, axis=0, weights=row_weights) for each in (x, y))
    x, y = x - center, y - mean
    if row_weights is not None:
        x, y = (each * np.sqrt(row_weights)[:, None] for each in (x, y))
    variances, axes = principal_axes(x)
    along_axes = axes.T @ (x.T @ y)
    for penalty in penalties:
        weights = axes @ (along_axes / (len(x) * variances + penalty)[:, None])
        yield weights, mean - center @ weights


def _least_absolute(x: np.ndarray, y: np.ndarray, penalty: float, new: np.ndarray) -> np.ndarray:
    """By iteratively reweighted least squares, for one target."""
    weights, bias = next(_ridge_path(x, y, [penalty]))
    for _ in range(REWEIGHTINGS):
        residuals = np.abs(y - x @ weights - bias)[:, 0] + 1e-12
        weights, bias = next(_ridge_path(x, y, [penalty], 1 / np.maximum(residuals / residuals.mean(), MIN_RESIDUAL)))
    return new @ weights + bias
