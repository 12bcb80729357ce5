"""PLS, random forest and gradient boosting. Each tunes itself on inner folds, then learns from all its rows."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn import ensemble
from sklearn.cross_decomposition import PLSRegression

from evoann.model.activations import sharpen, softmax
from evoann.model.coding import Coding, fit_coding
from evoann.model.folds import assign_folds
from evoann.model.table import Table
from evoann.scoring.metrics import as_loss, balancing_weights, log_loss

INNER_FOLDS, HOLD_OUT_ROWS, MAX_TUNING_ROWS = 4, 600, 20_000
MAX_COMPONENTS = 20
TREES, TUNING_TREES, MAX_ROWS_PER_TREE = 300, 40, 20_000
ROUNDS = (50, 200, 800)
TIE_BREAK = 1e-6

Fitted = tuple[np.ndarray, int]  # predictions of the test rows, and the model's size


@dataclass
class FoldData:
    """Training rows, and the matrix to predict. `table.y` is class numbers from 0 with none absent, or standardised."""

    table: Table
    test: np.ndarray
    metric: str
    seed: int
    jobs: int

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
        assigned = assign_folds(self.table.units, self.table.y, INNER_FOLDS, rng)
        rows = rng.permutation(len(assigned))[:MAX_TUNING_ROWS]
        numbers = range(1 if len(rows) >= HOLD_OUT_ROWS else assigned.max() + 1)
        return [(rows[assigned[rows] != number], rows[assigned[rows] == number]) for number in numbers]

    @cached_property
    def validation(self) -> np.ndarray:
        return np.concatenate([held for _, held in self.folds])

    def coding(self, name: str) -> Coding:
        rows, inputs = map(np.arange, self.table.values.shape)
        return fit_coding(name, self.table.values, rows, inputs, self.table.schema.categorical)

    def coded(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """The training and the test rows, with gaps and non-detects filled, and a flag for each category."""
        coding = self.coding(name)
        return coding.apply(self.table.values), coding.apply(self.test)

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


def pls(data: FoldData) -> Fitted:
    """The number of components is tuned, and whether to autoscale, take logarithms first, or only centre."""

    def path(x: np.ndarray, rows: np.ndarray, new: np.ndarray) -> np.ndarray:
        """The predictions with 0, 1, 2, … components, all from one fit."""
        if (weights := data.weights_of(rows)) is not None:  # PLSRegression takes no weights, so rare rows are repeated
            rows = np.repeat(rows, np.round(weights / weights.min()).astype(int))
        x, y = x[rows], data.targets[rows]
        center, steps = x.mean(axis=0), np.zeros((MAX_COMPONENTS + 1, len(new), y.shape[1]))
        gram = (x - center).T @ (x - center) if len(x) > x.shape[1] else (x - center) @ (x - center).T
        if count := min(MAX_COMPONENTS, int(np.linalg.matrix_rank(gram, hermitian=True))):
            model = PLSRegression(count, scale=False, max_iter=30).fit(x, y)
            steps[1 : count + 1] = np.einsum("rk,ok->kro", (new - center) @ model.x_rotations_, model.y_loadings_)
        return y.mean(axis=0) + steps.cumsum(axis=0)

    def tuned(coding: str) -> tuple[float, int, np.ndarray, str]:
        x = data.coded(coding)[0]
        validated = data.cross_validate(lambda train, held: path(x, train, x[held]))
        best = int((errors := data.errors(validated)).argmin())
        return errors[best], best, validated[best], coding

    _, components, validated, coding = min(map(tuned, ("standard", "asinh", "raw")), key=lambda each: each[0])
    x, test = data.coded(coding)
    predictions = path(x, np.arange(len(x)), test)[components]
    if data.classify:
        predictions = data.calibrated(softmax(2 * validated), softmax(2 * predictions))
    return predictions, (x.shape[1] + 1) * predictions.shape[1]


def grow_forest(data: FoldData, x: np.ndarray, rows: np.ndarray, trees: int, **settings: Any) -> Any:
    kind = ensemble.RandomForestClassifier if data.classify else ensemble.RandomForestRegressor
    jobs = data.jobs if len(rows) * x.shape[1] > 10_000 else 1  # threads only slow the growth of tiny trees
    model = kind(trees, max_samples=min(len(rows), MAX_ROWS_PER_TREE), n_jobs=jobs, random_state=data.seed, **settings)
    y = data.table.y[rows]
    return model.fit(x[rows], y[:, 0] if y.shape[1:] == (1,) else y, data.weights_of(rows))


def forest(data: FoldData) -> Fitted:
    """The inputs tried at each split, and the size of a leaf, are tuned."""
    x, test = data.coded("raw")
    width = x.shape[1]
    few, many = round(width**0.5), min(max(1, round(0.7 * width)), round(4 * width**0.5))
    options = [{"max_features": few}, {"max_features": many, "min_samples_leaf": 3 if data.classify else 1}]
    if data.row_weights is not None:  # a leaf of one row has its class whatever the weights are
        options.append({"max_features": few, "min_samples_leaf": round(len(x) ** 0.5)})
    validated = data.cross_validate(
        lambda train, held: (
            data.predict(grow_forest(data, x, train, TUNING_TREES, **option), x[held]) for option in options
        )
    )
    best = int(data.errors(validated).argmin())
    model = grow_forest(data, x, np.arange(len(x)), TREES if len(x) < 5000 else TREES // 3, **options[best])
    nodes = sum(tree.tree_.node_count for tree in model.estimators_)
    return data.calibrated(validated[best], data.predict(model, test)), nodes


def boosting(data: FoldData) -> Fitted:
    """The number of rounds is tuned. Each of several targets gets its own trees."""
    (x, test), y = data.coded("raw"), data.table.y
    kind = ensemble.HistGradientBoostingClassifier if data.classify else ensemble.HistGradientBoostingRegressor
    max_leaves = int(np.clip(len(x) // 60, 6, 31))
    settings: dict[str, Any] = {
        "max_leaf_nodes": max_leaves,
        "min_samples_leaf": int(np.clip(len(x) // 30, 2, 20)),
        "max_bins": int(np.clip(len(x) // 3, 16, 255)),
        "max_features": 0.5,
        "l2_regularization": 1.0,
        "early_stopping": False,  # its own split would ignore the groups
        "random_state": data.seed,
    }
    if data.metric == "mae":
        settings["loss"] = "absolute_error"

    def fit(rows: np.ndarray, rounds: int) -> list[Any]:
        return [
            kind(max_iter=rounds, **settings).fit(x[rows], each[rows], data.weights_of(rows))
            for each in np.atleast_2d(y.T)
        ]

    def stages(model: Any, new: np.ndarray) -> list[np.ndarray]:
        staged = model.staged_predict_proba(new) if data.classify else model.staged_predict(new)
        return [data.predict(model, new, each) for each in list(staged)[4::5]]

    def path(train: np.ndarray, held: np.ndarray) -> np.ndarray:
        return np.concatenate([stages(model, x[held]) for model in fit(train, rounds)], axis=2)

    for rounds in ROUNDS:  # noqa: B007
        errors = data.errors(validated := data.cross_validate(path))
        if errors[-1] > 0.98 * errors[len(errors) * 2 // 3 - 1]:  # the last third gained next to nothing
            break
    best = int(errors.argmin())
    models = fit(np.arange(len(x)), 5 * (best + 1))
    predictions = np.hstack([data.predict(model, test) for model in models])
    # scikit-learn does not say how many nodes its trees have, so this is the most that they can have.
    trees = sum(model.n_iter_ * model.n_trees_per_iteration_ for model in models)
    nodes = trees * (2 * max_leaves - 1)
    return data.calibrated(validated[best], predictions), nodes
