"""Scores. For classes, y holds class numbers and predictions are probabilities; otherwise both are [rows, targets]."""

from collections.abc import Callable

import numpy as np

from evoann.errors import EvoANNError, suggest

ScoreFunction = Callable[[np.ndarray, np.ndarray], float]


def accuracy(y: np.ndarray, probabilities: np.ndarray) -> float:
    return float(np.mean(probabilities.argmax(axis=1) == y))


def balanced_accuracy(y: np.ndarray, probabilities: np.ndarray) -> float:
    counts = np.bincount(y)
    return float(np.mean(np.bincount(y, probabilities.argmax(axis=1) == y)[counts > 0] / counts[counts > 0]))


def log_loss(y: np.ndarray, probabilities: np.ndarray) -> float:
    return float(-np.log(np.maximum(probabilities[np.arange(len(y)), y], 1e-12)).mean())


def auc(y: np.ndarray, probabilities: np.ndarray) -> float:
    """The area under the ROC curve; with more than two classes, the mean of each against the rest."""
    areas = []
    for label in [1] if probabilities.shape[1] == 2 else range(probabilities.shape[1]):
        inside, outside = probabilities[y == label, label], np.sort(probabilities[y != label, label])
        if len(inside) and len(outside):
            inside.sort()
            beaten = np.searchsorted(outside, inside, "left") + np.searchsorted(outside, inside, "right")
            areas.append(beaten.mean() / (2 * len(outside)))
    return float(np.mean(areas)) if areas else 0.5


def rmse(y: np.ndarray, predicted: np.ndarray) -> float:
    return float(np.sqrt(np.mean((y - predicted) ** 2)))


def mae(y: np.ndarray, predicted: np.ndarray) -> float:
    return float(np.mean(np.abs(y - predicted)))


def r2(y: np.ndarray, predicted: np.ndarray) -> float:
    """With several targets, the mean of theirs."""
    variance, error = y.var(axis=0), ((y - predicted) ** 2).mean(axis=0)
    return float(np.mean(1 - np.divide(error, variance, out=np.ones_like(error), where=variance > 0)))


SCORES: dict[str, dict[str, ScoreFunction]] = {
    "classification": {"accuracy": accuracy, "balanced_accuracy": balanced_accuracy, "log_loss": log_loss, "auc": auc},
    "regression": {"rmse": rmse, "mae": mae, "r2": r2},
}
HIGHER_IS_BETTER = {"accuracy", "balanced_accuracy", "auc", "r2"}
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


def metric_name(name: str | None, task: str) -> str:
    """The metric's own spelling: 'Log loss' is 'log_loss'."""
    spelt = DEFAULT_METRIC[task] if name is None else str(name).strip().lower().replace("-", "_").replace(" ", "_")
    if spelt not in SCORES[task]:
        raise EvoANNError(f"{name!r} is no metric for {task}. {suggest(spelt, SCORES[task])}")
    return spelt


def as_loss(name: str, y: np.ndarray, predicted: np.ndarray) -> float:
    """The score turned so that lower is better: one minus it, where higher was."""
    value = SCORES[task_of(y)][name](y, predicted)
    return 1 - value if name in HIGHER_IS_BETTER else value


def metric_words(metric: str) -> str:
    return {"auc": "AUC", "rmse": "RMSE", "mae": "MAE", "r2": "R²"}.get(metric, metric.replace("_", " "))


def fitness_name(metric: str, targets: int = 1) -> str:
    """The words for a search's fitness. Several targets are standardised for it, so that they count equally."""
    if targets > 1 and metric in ("rmse", "mae"):
        return f"{metric_words(metric)} (standardised)"
    return f"1 − {metric_words(metric)}" if metric in HIGHER_IS_BETTER else metric_words(metric)
