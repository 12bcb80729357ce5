"""95% intervals of held-out scores and of differences between them. This is the one method that evoann has for either.

The sample is the unit, never the row or the seed. Leaving out one unit at a time (the jackknife) gives each unit's
influence on a score, and those give its standard error. Small samples need three more things:

- Student's t, with fewer degrees of freedom where a few units carry most of the variance (Satterthwaite 1946);
- the score's own range: Wilson's (1927) interval for a share, and logarithms for an error;
- room for one more unit, as bad as any seen, since a small sample usually lacks the worst (after Fay and Feuer 1997).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from evoann.scoring.metrics import HIGHER_IS_BETTER, SCORES, constant_predictions, task_of
from evoann.scoring.tails import confident_mistake, error_on_rare_value, has_unmeasured_tail
from evoann.wording import TOO_FEW

Interval = tuple[float, float]
Statistic = Callable[[np.ndarray], float]  # of the rows with these numbers

METHOD = "small-sample jackknife"  # as a methods paragraph names it
MIN_GROUPS = 3  # for any interval
MIN_GROUPS_TO_TELL = 6  # with fewer, one method could be ahead on every group by chance more than once in twenty
MAX_BLOCKS = 100  # more groups are left out in this many blocks, which gives the same standard error for less work
Z = 1.959964
# These three were chosen by simulation, which benchmarks/intervals.py repeats. The outer folds' models share most of
# their training rows, so their errors are not independent, and the jackknife's variance is too small.
SCORE_ALLOWANCE, DIFFERENCE_ALLOWANCE = 1.25, 1.6
UNSEEN_INFLUENCE = 1.5  # of the one more group, as a multiple of the largest seen


class Scale(NamedTuple):
    """The range of a score. An error's mean is taken at this `power`, as RMSE's is of squares."""

    best: float
    worst: float
    power: int = 1


SHARE, ERROR, ROOT_ERROR, FIT = Scale(1, 0), Scale(0, np.inf), Scale(0, np.inf, 2), Scale(1, -np.inf)
SCALES = {
    "accuracy": SHARE,
    "balanced_accuracy": SHARE,
    "auc": SHARE,
    "log_loss": ERROR,
    "mae": ERROR,
    "rmse": ROOT_ERROR,
    "r2": FIT,
}


@dataclass(frozen=True)
class Difference:
    """One method's score minus another's."""

    value: float
    interval: Interval | None
    verdict: str  # on the first: "better", "worse", "within noise" or TOO_FEW


@dataclass(frozen=True, eq=False)
class _Jackknife:
    value: float
    influences: np.ndarray  # how far each group, or block of groups, moves the value
    allowance: float

    @classmethod
    def of(cls, statistic: Statistic, groups: np.ndarray, allowance: float) -> "_Jackknife":
        numbers = np.unique(groups, return_inverse=True)[1]
        blocks = np.random.default_rng(0).permutation(numbers.max() + 1)[numbers] % MAX_BLOCKS
        count = blocks.max() + 1
        without = np.array([statistic(np.flatnonzero(blocks != block)) for block in range(count)])
        without = without[np.isfinite(without)]  # a correlation has no value where the rows left are all equal
        influences = (without.mean() - without) * np.sqrt((count - 1) / count) if len(without) else np.zeros(count)
        return cls(float(statistic(np.arange(len(groups)))), influences, allowance)

    @property
    def variance(self) -> float:
        return self.allowance * float(self.influences @ self.influences)

    @property
    def t(self) -> float:
        degrees = len(self.influences) - 1.0
        if self.variance:
            shares = self.influences**2 / (self.influences @ self.influences)
            degrees = min(degrees, 2 / max(shares @ shares - 1 / len(shares), 1e-9))
        return _student_t(degrees)


def _student_t(degrees: float, quantile: float = 0.975) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(max(degrees, 1), quantile))


def interval(
    statistic: Statistic, groups: np.ndarray, scale: Scale | None, samples: float | None = None, surprise: float = 0.0
) -> Interval | None:
    """None where there are too few groups. With no `scale`, the interval is symmetric.

    A share is never taken to rest on more than `samples` independent ones: by default, the groups. An error's one more
    group has a loss of at least `surprise`.
    """
    count = len(np.unique(groups))
    if count < MIN_GROUPS:
        return None
    if scale is None:
        return _symmetric(_Jackknife.of(statistic, groups, DIFFERENCE_ALLOWANCE), surprise / count)
    best, worst, power = scale
    direction = np.sign(worst - best)
    loss = _Jackknife.of(lambda rows: max(direction * (statistic(rows) - best), 0) ** power, groups, SCORE_ALLOWANCE)
    if np.isfinite(worst):
        span = abs(worst - best)
        low, high = span * np.array(_wilson(loss, span, samples or count))
    else:
        low, high = _logarithmic(loss, surprise / count)
    low, high = sorted(float(best + direction * each ** (1 / power)) for each in (low, high))
    return low, high


def upper_bound(statistic: Statistic, groups: np.ndarray) -> float:
    """The jackknife's plain 95% bound, on one side. It is for testing a smooth statistic, and has no room to spare."""
    found = _Jackknife.of(statistic, groups, SCORE_ALLOWANCE)
    return found.value + _student_t(len(found.influences) - 1, 0.95) * float(np.sqrt(found.variance))


def _symmetric(found: _Jackknife, least_unseen: float) -> Interval:
    unseen = max(np.abs(found.influences).max(), least_unseen)
    margin = found.t * float(np.sqrt(found.variance + unseen**2))
    return found.value - margin, found.value + margin


def _wilson(loss: _Jackknife, span: float, samples: float) -> Interval:
    """At the number of independent samples that would give the jackknife's interval (Korn and Graubard 1998).

    A few errors carry all the variance of a high share. Wilson's interval allows for that, so Student's t need not.
    """
    share = loss.value / span
    if loss.variance and 0 < share < 1:
        t = _student_t(len(loss.influences) - 1)
        samples = min(samples, share * (1 - share) * span**2 / loss.variance * (Z / t) ** 2)
    return wilson(share, samples)


def wilson(share: Any, samples: Any) -> tuple[Any, Any]:
    """Of numbers or of arrays."""
    z2 = Z**2 / samples
    middle, half = share + z2 / 2, (z2 * share * (1 - share) + z2**2 / 4) ** 0.5
    return np.minimum(np.maximum(0, (middle - half) / (1 + z2)), share), np.maximum(
        np.minimum(1, (middle + half) / (1 + z2)), share
    )


def _logarithmic(loss: _Jackknife, least_unseen: float) -> Interval:
    unseen = max(UNSEEN_INFLUENCE * loss.influences.max(), least_unseen)
    if not loss.value:
        return 0.0, float(unseen)
    error, larger = np.sqrt(loss.variance), loss.value + unseen
    low = loss.value * np.exp(-loss.t * error / loss.value)
    return float(low), float(larger * np.exp(loss.t * error / larger))


def _metrics(y: np.ndarray) -> list[str]:
    """Several targets have their own units, so an error over all of them would mean nothing."""
    return ["r2"] if y.ndim > 1 and y.shape[1] > 1 else list(SCORES[task_of(y)])


def scores(y: np.ndarray, predictions: np.ndarray) -> dict[str, float]:
    """Every metric of the task. For classes, y holds class numbers; otherwise both are [rows, targets]."""
    return {name: SCORES[task_of(y)][name](y, predictions) for name in _metrics(y)}


def mean_score(metric: str, y: np.ndarray, repeats: Sequence[np.ndarray]) -> Statistic:
    score = SCORES[task_of(y)][metric]
    return lambda rows: float(np.mean([score(y[rows], each.take(rows, axis=0)) for each in repeats]))


def score_interval(metric: str, y: np.ndarray, repeats: Sequence[np.ndarray], groups: np.ndarray) -> Interval | None:
    """Of the mean score of some `repeats`, each a prediction of every row."""
    if y.ndim == 2 and has_unmeasured_tail(y, len(np.unique(groups))):
        return None
    statistic = mean_score(metric, y, repeats)
    samples = _samples(metric, y, groups)
    return interval(statistic, groups, SCALES[metric], samples, _unseen_loss(metric, y, repeats[0]))


def _samples(metric: str, y: np.ndarray, groups: np.ndarray) -> float:
    """How many independent samples a share can rest on. Where classes count equally, the smallest ones limit it."""
    if metric not in ("balanced_accuracy", "auc"):
        return len(np.unique(groups))
    sizes = np.array([len(np.unique(groups[y == label])) for label in np.unique(y)])
    return min(len(sizes) ** 2 / (1 / sizes).sum(), len(np.unique(groups)))


def _unseen_loss(metric: str, y: np.ndarray, predictions: np.ndarray) -> float:
    """On the scale on which the metric takes its mean."""
    if y.ndim == 1:
        return confident_mistake(predictions) if metric == "log_loss" else 0.0
    errors = np.array([error_on_rare_value(*each) for each in zip(y.T, predictions.T, strict=True)])
    if metric == "r2":
        return float(np.mean(errors**2 / np.where(y.var(axis=0) > 0, y.var(axis=0), np.inf)))
    return float(np.mean(errors ** SCALES[metric].power))


def intervals(y: np.ndarray, repeats: Sequence[np.ndarray], groups: np.ndarray) -> dict[str, Interval | None]:
    return {metric: score_interval(metric, y, repeats, groups) for metric in _metrics(y)}


def difference(
    metric: str, y: np.ndarray, first: Sequence[np.ndarray], second: Sequence[np.ndarray], groups: np.ndarray
) -> Difference:
    """Paired: both methods, each with its repeats, are scored on the same rows.

    Folds can pull a method that has learnt nothing below chance, and a lead over that is no lead. So where the method
    behind is below chance, the interval also takes in the difference that chance in its place would give.
    """
    sign = 1 if metric in HIGHER_IS_BETTER else -1
    mine, theirs, chance = (
        mean_score(metric, y, each) for each in (first, second, [constant_predictions(y, first[0].shape[1])])
    )
    # Two classifiers that have agreed on every row so far may still differ on the next.
    surprise = len(np.unique(groups)) / _samples(metric, y, groups) if SCALES[metric] is SHARE else 0.0

    def gap_interval(one: Statistic, other: Statistic) -> Interval | None:
        return interval(lambda rows: one(rows) - other(rows), groups, None, surprise=surprise)

    my_score, their_score, chance_score = (each(np.arange(len(y))) for each in (mine, theirs, chance))
    value, found = my_score - their_score, gap_interval(mine, theirs)
    if found is None or len(np.unique(groups)) < MIN_GROUPS_TO_TELL:
        return Difference(value, None, TOO_FEW)
    am_ahead = sign * value > 0
    if sign * (their_score if am_ahead else my_score) < sign * chance_score:
        against_chance = gap_interval(mine, chance) if am_ahead else gap_interval(chance, theirs)
        ends = (*found, *(against_chance or ()))
        found = min(ends), max(ends)
    rounding = 1e-9 * abs(my_score)
    if found[0] - rounding <= 0 <= found[1] + rounding:
        return Difference(value, found, "within noise")
    return Difference(value, found, "better" if am_ahead else "worse")
