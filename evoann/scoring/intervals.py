"""Scores of held-out predictions, with 95% intervals. The sample is the unit: a row, or a group of them."""

from collections.abc import Iterator

import numpy as np

from evoann.scoring.metrics import SCORES, task_of

Interval = tuple[float, float]


def scores(y: np.ndarray, predictions: np.ndarray) -> dict[str, float]:
    """Every metric of the task. For classes, y holds class numbers; otherwise both are [rows, targets]."""
    return {name: score(y, predictions) for name, score in SCORES[task_of(y)].items()}


def resamples(units: np.ndarray, count: int | None = None) -> Iterator[np.ndarray]:
    """Row numbers for each bootstrap sample, drawing whole units. The same units always give the same samples."""
    rng, units = np.random.default_rng(0), np.unique(units, return_inverse=True)[1]
    rows, size = np.arange(len(units)), units.max() + 1
    for _ in range(count or int(np.clip(500_000 // len(units), 200, 500))):
        yield np.repeat(rows, np.bincount(rng.integers(size, size=size), minlength=size)[units])


def intervals(
    y: np.ndarray, predictions: np.ndarray, units: np.ndarray, count: int | None = None
) -> dict[str, Interval]:
    """Percentile bootstrap over units. It collapses near a perfect score, so shares are widened to Wilson's."""
    point = scores(y, predictions)
    drawn = [list(scores(y[rows], predictions[rows]).values()) for rows in resamples(units, count)]
    found = dict(zip(point, map(tuple, np.quantile(drawn, [0.025, 0.975], axis=0).T.tolist()), strict=True))
    if y.ndim == 1:
        sizes = np.array([len(np.unique(units[y == label])) for label in np.unique(y)])
        samples = {"accuracy": len(np.unique(units)), "balanced_accuracy": len(sizes) ** 2 / (1 / sizes).sum()}
        if found["auc"][0] == 1:
            samples["auc"] = 2 * sizes.min()
        for name, size in samples.items():
            low, high = wilson(point[name], min(size, samples["accuracy"]))
            found[name] = (min(found[name][0], low), max(found[name][1], high))
    return found  # type: ignore[return-value]


def wilson(share: float, samples: float) -> Interval:
    """The 95% interval of a share seen in so many independent samples (Wilson 1927)."""
    z2 = 1.959964**2 / samples
    middle, half = share + z2 / 2, (z2 * share * (1 - share) + z2**2 / 4) ** 0.5
    return float(max(0, (middle - half) / (1 + z2))), float(min(1, (middle + half) / (1 + z2)))
