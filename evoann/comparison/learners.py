"""Random forest and gradient boosting. Each tunes itself on inner folds, then learns from all its rows."""

from typing import Any

import numpy as np
from sklearn import ensemble

from evoann.scoring.tuning import Fitted, FoldData

TREES, TUNING_TREES, MAX_ROWS_PER_TREE = 300, 40, 20_000
ROUNDS = (50, 200, 800)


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
