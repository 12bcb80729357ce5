"""The ordinary models that heed a clock. The trees tune themselves on inner folds, then learn from all their rows."""

import time
from collections.abc import Callable
from itertools import count as counting
from typing import Any

import numpy as np
from sklearn import ensemble

from evoann.estimators.backpropagation import plain_bp
from evoann.model.components import most_alike
from evoann.scoring.tuning import Fitted, FoldData

TREES, TUNING_TREES, MAX_ROWS_PER_TREE = 300, 40, 20_000
ROUNDS, STAGE = (50, 200, 800), 5  # of boosting: the most that are tried in turn, and the step between those compared
TINY_CELLS = 10_000  # threads only slow the growth of such trees
SECONDS_PER_COLUMN, MIN_COLUMNS = 2e-4, 100  # that boosting takes before its first round
SELECTION_SHARE, TUNING_SHARE = 0.25, 0.45  # of the time that is left
TRIAL_EPOCHS = 50  # enough to time, beside the fixed cost of a fit
LAST_FIT_SHARE = 0.85  # the rest is for predicting


class Clock:
    """Shares out the time until a deadline."""

    def __init__(self, deadline: float) -> None:
        self.deadline, self.ran_out = deadline, False

    def allow(self, share: float) -> Callable[[], bool]:
        """Gives a function that says whether this share of the time left is used up."""
        end = time.monotonic() + share * (self.deadline - time.monotonic())

        def is_over() -> bool:
            over = time.monotonic() > end
            self.ran_out |= over
            return over

        return is_over


def grow_forest(
    data: FoldData, x: np.ndarray, rows: np.ndarray, trees: int, is_over: Callable[[], bool], **settings: Any
) -> Any:
    """In ever larger batches, until it has all its trees or its time is over."""
    kind = ensemble.RandomForestClassifier if data.classify else ensemble.RandomForestRegressor
    is_tiny = len(rows) * x.shape[1] <= TINY_CELLS
    jobs, count = (1, trees // 2) if is_tiny else (data.jobs, data.jobs)
    model = kind(
        max_samples=min(len(rows), MAX_ROWS_PER_TREE), n_jobs=jobs, random_state=data.seed, warm_start=True, **settings
    )
    x, y = x[rows].astype(np.float32), data.table.y[rows]
    while True:
        model.set_params(n_estimators=min(count, trees)).fit(
            x, y[:, 0] if y.shape[1:] == (1,) else y, data.weights_of(rows)
        )
        if count >= trees or is_over():
            return model
        count += max(count // 3, jobs)


def forest(data: FoldData, clock: Clock) -> Fitted:
    """The inputs tried at each split, and the size of a leaf, are tuned."""
    x, test = data.coded("raw")
    width = x.shape[1]
    few = round(width**0.5)
    many = min(max(1, round(0.7 * width)), round(4 * width**0.5))
    options = [{"max_features": few}, {"max_features": many, "min_samples_leaf": 3 if data.classify else 1}]
    if data.row_weights is not None:  # a leaf of one row has its class whatever the weights are
        options.append({"max_features": few, "min_samples_leaf": round(len(x) ** 0.5)})
    share = TUNING_SHARE / (len(options) * len(data.folds))
    validated = data.cross_validate(
        lambda train, held: (
            data.predict(grow_forest(data, x, train, TUNING_TREES, clock.allow(share), **option), x[held])
            for option in options
        )
    )
    best = int(data.errors(validated).argmin())
    model = grow_forest(
        data, x, np.arange(len(x)), TREES if len(x) < 5000 else TREES // 3, clock.allow(LAST_FIT_SHARE), **options[best]
    )
    nodes = sum(tree.tree_.node_count for tree in model.estimators_)
    return data.calibrated(validated[best], data.predict(model, test)), nodes


def boosting(data: FoldData, clock: Clock) -> Fitted:
    """The number of rounds is tuned. Each of several targets gets its own trees."""
    (x, test), y = _affordable_columns(data, clock), data.table.y
    kind = ensemble.HistGradientBoostingClassifier if data.classify else ensemble.HistGradientBoostingRegressor
    max_leaves = int(np.clip(len(x) // 60, 6, 31))
    settings: dict[str, Any] = {
        "max_leaf_nodes": max_leaves,
        "min_samples_leaf": int(np.clip(len(x) // 30, 2, 20)),
        "max_bins": int(np.clip(len(x) // 3, 16, 255)),
        "max_features": 0.5,
        "l2_regularization": 1.0,
        # Its own split would ignore the groups, so it has none. It is stopped early only by the clock.
        **{"early_stopping": True, "validation_fraction": None, "n_iter_no_change": 1},
        "random_state": data.seed,
    }
    if data.metric == "mae":
        settings["loss"] = "absolute_error"

    def fit(rows: np.ndarray, rounds: int, share: float) -> list[Any]:
        models = []
        targets = np.atleast_2d(y.T)
        for each in targets:
            score = _rising_until(clock.allow(share / len(targets)))
            models.append(
                kind(max_iter=rounds, scoring=score, **settings).fit(x[rows], each[rows], data.weights_of(rows))
            )
        return models

    def stages(model: Any, new: np.ndarray) -> list[np.ndarray]:
        staged = model.staged_predict_proba(new) if data.classify else model.staged_predict(new)
        found = list(staged)
        return [
            data.predict(model, new, found[min(at, len(found) - 1)]) for at in range(STAGE - 1, model.max_iter, STAGE)
        ]

    def path(train: np.ndarray, held: np.ndarray) -> np.ndarray:
        return np.concatenate(
            [stages(model, x[held]) for model in fit(train, rounds, TUNING_SHARE / len(data.folds))], axis=2
        )

    for rounds in ROUNDS:  # noqa: B007
        validated = data.cross_validate(path)
        errors = data.errors(validated)
        if clock.ran_out or errors[-1] > 0.98 * errors[len(errors) * 2 // 3 - 1]:  # or its last third gained little
            break
    best = int(errors.argmin())
    models = fit(np.arange(len(x)), STAGE * (best + 1), LAST_FIT_SHARE)
    predictions = np.hstack([data.predict(model, test) for model in models])
    # scikit-learn does not say how many nodes its trees have, so this is the most that they can have.
    trees = sum(model.n_iter_ * model.n_trees_per_iteration_ for model in models)
    nodes = trees * (2 * max_leaves - 1)
    return data.calibrated(validated[best], predictions), nodes


def _affordable_columns(data: FoldData, clock: Clock) -> tuple[np.ndarray, np.ndarray]:
    """Boosting cannot be stopped while it bins its columns. Short of time, it gets those most like the target."""
    x, test = data.coded("raw")
    fits = (len(data.folds) + 1) * (1 if data.classify else data.targets.shape[1])
    most = max((clock.deadline - time.monotonic()) / 2 / (fits * SECONDS_PER_COLUMN), MIN_COLUMNS)
    if x.shape[1] <= most:
        return x, test
    clock.ran_out = True
    kept = np.sort(most_alike(x, data.targets)[: int(most)])
    return x[:, kept], test[:, kept]


def _rising_until(is_over: Callable[[], bool]) -> Callable[..., float]:
    """A score that stops boosting by failing to rise. scikit-learn has no other way to stop it part-way."""
    rounds = counting()
    return lambda *_, **__: -1 if (done := next(rounds)) > 1 and is_over() else done


def backpropagation(data: FoldData, clock: Clock) -> Fitted:
    """Nothing is tuned. A trial of a few epochs tells how many the time allows."""
    (x, test), table = data.coded("raw"), data.table
    y = table.y[:, 0] if table.y.shape[1:] == (1,) else table.y
    if data.classify and table.outputs.count == 1:
        return np.ones((len(test), 1)), 0
    network = plain_bp(table.outputs.task, x.shape[1], table.outputs.count, data.seed)
    epochs, began = network.epochs, time.monotonic()
    network.set_params(epochs=TRIAL_EPOCHS).fit(x, y)
    now = time.monotonic()
    affordable = TRIAL_EPOCHS * LAST_FIT_SHARE * (clock.deadline - now) / max(now - began, 1e-9)
    clock.ran_out |= affordable < epochs
    if affordable > TRIAL_EPOCHS:
        network.set_params(epochs=int(min(epochs, affordable))).fit(x, y)
    return network.model_.evaluate(test), network.model_.n_weights
