"""Scores. For classes, y holds class numbers and predictions are probabilities; otherwise both are [rows, targets]."""

from collections.abc import Callable, Sequence

import numpy as np

from evoann.errors import EvoANNError, suggest
from evoann.wording import interval_words, like

ScoreFunction = Callable[..., float]  # of y, the predictions, and perhaps the rows' weights
RowWeights = np.ndarray | None
MIN_PROBABILITY = 1e-12  # so that one sure mistake leaves the log loss finite


def _mean(values: np.ndarray, weights: RowWeights) -> np.ndarray:
    return values.mean(axis=0) if weights is None else weights @ values / weights.sum()


def accuracy(y: np.ndarray, probabilities: np.ndarray, weights: RowWeights = None) -> float:
    return float(_mean(probabilities.argmax(axis=1) == y, weights))


def balanced_accuracy(y: np.ndarray, probabilities: np.ndarray, weights: RowWeights = None) -> float:
    counts = np.bincount(y, weights)
    hits = (probabilities.argmax(axis=1) == y) * (1 if weights is None else weights)
    return float(np.mean(np.bincount(y, hits)[counts > 0] / counts[counts > 0]))


def row_log_losses(y: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    return -np.log(np.maximum(probabilities[np.arange(len(y)), y], MIN_PROBABILITY))


def log_loss(y: np.ndarray, probabilities: np.ndarray, weights: RowWeights = None) -> float:
    return float(_mean(row_log_losses(y, probabilities), weights))


def _positive_classes(y: np.ndarray, probabilities: np.ndarray) -> list[int]:
    """The second of two; or else each against the rest. Those that no row has, or every row, cannot be scored."""
    counts = np.bincount(y, minlength=probabilities.shape[1])
    return [label for label in range(len(counts) == 2, len(counts)) if 0 < counts[label] < len(y)]


def auc(y: np.ndarray, probabilities: np.ndarray, weights: RowWeights = None) -> float:
    """The area under the ROC curve."""
    areas, weights = [], np.ones(len(y)) if weights is None else weights
    for label in _positive_classes(y, probabilities):
        level, inside = np.unique(probabilities[:, label], return_inverse=True)[1], y == label
        hits = np.bincount(level, weights * inside)
        alarms = np.bincount(level, weights * ~inside)
        areas.append(hits @ (alarms.cumsum() - alarms / 2) / (hits.sum() * alarms.sum()))
    return float(np.mean(areas)) if areas else 0.5


def f1(y: np.ndarray, probabilities: np.ndarray, weights: RowWeights = None) -> float:
    from sklearn.metrics import f1_score

    labels = _positive_classes(y, probabilities)
    called = probabilities.argmax(axis=1)
    return float(f1_score(y, called, labels=labels, average="macro", sample_weight=weights, zero_division=0))


def average_precision(y: np.ndarray, probabilities: np.ndarray, weights: RowWeights = None) -> float:
    from sklearn.metrics import average_precision_score as score

    labels = _positive_classes(y, probabilities)
    return float(np.mean([score(y == label, probabilities[:, label], sample_weight=weights) for label in labels]))


def rmse(y: np.ndarray, predicted: np.ndarray, weights: RowWeights = None) -> float:
    return float(np.sqrt(_mean((y - predicted) ** 2, weights).mean()))


def mae(y: np.ndarray, predicted: np.ndarray, weights: RowWeights = None) -> float:
    return float(_mean(np.abs(y - predicted), weights).mean())


def r2(y: np.ndarray, predicted: np.ndarray, weights: RowWeights = None) -> float:
    """With several targets, the mean of theirs."""
    variance, error = (_mean((y - each) ** 2, weights) for each in (_mean(y, weights), predicted))
    return float(np.mean(1 - np.divide(error, variance, out=np.ones_like(error), where=variance > 0)))


SCORES: dict[str, dict[str, ScoreFunction]] = {
    "classification": {"accuracy": accuracy, "balanced_accuracy": balanced_accuracy, "log_loss": log_loss, "auc": auc},
    "regression": {"rmse": rmse, "mae": mae, "r2": r2},
}
# An estimator may search by these too. A run may not, since it has no intervals or baselines for them.
ESTIMATOR_SCORES: dict[str, ScoreFunction] = {"f1": f1, "average_precision": average_precision}
HIGHER_IS_BETTER = {"accuracy", "balanced_accuracy", "auc", "r2", *ESTIMATOR_SCORES}
DEFAULT_METRIC = {"classification": "log_loss", "regression": "rmse"}


def task_of(y: np.ndarray) -> str:
    return "classification" if y.ndim == 1 else "regression"


def balancing_weights(y: np.ndarray, classes: int) -> np.ndarray:
    """For each class, the weight of its rows that makes all classes count equally."""
    counts = np.bincount(y, minlength=classes)
    return counts.mean() / np.maximum(counts, 1)


def constant_predictions(y: np.ndarray, outputs: int) -> np.ndarray:
    """Chance: the class shares of these rows, or their mean, for every row.

    Those of each fold's training rows would lean away from its test rows, and so score below chance.
    """
    return np.tile(np.bincount(y, minlength=outputs) / len(y) if y.ndim == 1 else y.mean(axis=0), (len(y), 1))


def metric_name(name: str | None, task: str, for_estimator: bool = False) -> str:
    """The metric's own spelling: 'Log loss' is 'log_loss'."""
    spelt = DEFAULT_METRIC[task] if name is None else str(name).strip().lower().replace("-", "_").replace(" ", "_")
    known = SCORES[task] | (ESTIMATOR_SCORES if task == "classification" else {})
    if spelt not in known:
        raise EvoANNError(
            f"{name!r} is no metric for {task}. {suggest(spelt, known if for_estimator else SCORES[task])}"
        )
    if spelt in ESTIMATOR_SCORES and not for_estimator:
        raise EvoANNError(f"Only EvoANNClassifier takes the metric {spelt}. For a rare class, use balanced_accuracy.")
    return spelt


def as_loss(name: str, y: np.ndarray, predicted: np.ndarray, weights: RowWeights = None) -> float:
    """The score turned so that lower is better: one minus it, where higher was."""
    value = (SCORES[task_of(y)] | ESTIMATOR_SCORES)[name](y, predicted, weights)
    return 1 - value if name in HIGHER_IS_BETTER else value


def shared_metric(metric: str, targets: int) -> str:
    """That scores all the targets. RMSE and MAE over several would heed only the one with the largest numbers."""
    return "r2" if targets > 1 else metric


def metric_words(metric: str) -> str:
    if metric.endswith("()"):  # a user's function
        return metric
    return {"auc": "AUC", "rmse": "RMSE", "mae": "MAE", "r2": "R²", "f1": "F1"}.get(metric, metric.replace("_", " "))


def score_form(metric: str, reference: float) -> Callable[[float], str]:
    """Writes a share with three decimals, and an error with those of the `reference` score."""
    return "{:z.3f}".format if metric in HIGHER_IS_BETTER else like(reference)


def with_interval(metric: str, value: float, interval: Sequence[float] | None) -> str:
    written = score_form(metric, value)
    words = f"95% interval {interval_words(interval, written)}" if interval else "too few samples for a 95% interval"
    return f"{written(value)} ({words})"


def fitness_name(metric: str, targets: int = 1) -> str:
    """The words for a search's fitness. Several targets are standardised for it, so that they count equally."""
    if targets > 1 and metric in ("rmse", "mae"):
        return f"{metric_words(metric)} (standardised)"
    return f"1 − {metric_words(metric)}" if metric in HIGHER_IS_BETTER else metric_words(metric)
