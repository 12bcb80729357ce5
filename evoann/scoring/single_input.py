"""Whether one input alone does nearly all of a model's work. That may be chemistry, or a leak that no rule knows."""

import numpy as np

from evoann.data.folds import assign_folds
from evoann.data.table import Table
from evoann.model.scaling import filled

NEARLY_ALL = 0.9  # of the squared error that the model removes
MIN_EXPLAINED = 0.4  # where the model removes less, there is little work to do
MAX_CELLS, MIN_ROWS, MAX_ROWS = 500_000, 200, 2000  # plenty to fit a curve of one input
SCREENING_BINS = 8
FOLDS = 5


def dominant_input(table: Table, held_out_y: np.ndarray, predictions: np.ndarray) -> str | None:
    """Its name, judged against the model's held-out `predictions`."""
    from sklearn.tree import DecisionTreeRegressor  # which takes a second

    (rows, inputs), classes = table.values.shape, table.outputs.count
    explained = _explained(_as_columns(held_out_y, classes), predictions, held_out_y.ndim == 1)
    if inputs == 1 or explained < MIN_EXPLAINED:
        return None
    rng = np.random.default_rng(0)
    chosen = rng.permutation(rows)[: np.clip(MAX_CELLS // inputs, MIN_ROWS, MAX_ROWS)]
    values, y = filled(table.values[chosen]), table.y[chosen]
    targets = _as_columns(y, classes)
    folds = assign_folds(table.groups[chosen], y, FOLDS, rng)
    best = _most_telling(values, targets)
    x = values[:, [best]]
    line = np.zeros_like(targets)
    steps = np.zeros_like(targets)
    with_bias = np.column_stack([(x - x.mean()) / (x.std() or 1), np.ones(len(x))])
    for test in (folds == fold for fold in range(folds.max() + 1) if folds.any()):
        line[test] = with_bias[test] @ np.linalg.lstsq(with_bias[~test], targets[~test])[0]
        tree = DecisionTreeRegressor(min_samples_leaf=max(2, round(len(x) ** 0.5 / 2)), random_state=0)
        steps[test] = tree.fit(with_bias[~test], targets[~test]).predict(with_bias[test]).reshape(-1, targets.shape[1])
    alone = max(_explained(targets, each, y.ndim == 1) for each in (line, steps))
    return table.schema.names[best] if alone >= NEARLY_ALL * explained else None


def _as_columns(y: np.ndarray, classes: int) -> np.ndarray:
    return np.eye(classes)[y] if y.ndim == 1 else y


def _explained(targets: np.ndarray, predicted: np.ndarray, pooled: bool) -> float:
    """The share of the variance: of all classes `pooled`, or the mean of the targets' own."""
    errors = np.square(targets - predicted).mean(axis=0)
    variances = targets.var(axis=0) + 1e-300
    return float(1 - (errors.sum() / variances.sum() if pooled else np.mean(errors / variances)))


def _most_telling(values: np.ndarray, targets: np.ndarray) -> int:
    """The input whose quantile bins differ most in their mean target."""
    targets = (targets - targets.mean(axis=0)) / (targets.std(axis=0) + 1e-300)
    order = np.argsort(values, axis=0, kind="stable")
    between = np.zeros(values.shape[1])
    for part in np.array_split(order, min(SCREENING_BINS, len(order))):
        between += sum(np.square(target[part].sum(axis=0)) for target in targets.T) / len(part)
    return int(between.argmax())
