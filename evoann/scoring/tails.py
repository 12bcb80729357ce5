"""The loss that one more sample might bring, where those in hand cannot show it."""

import numpy as np

RARITY = 500  # the value that one in this many tables of the same size would hold; chosen by simulation
POWERS = np.linspace(0.001, 1, 11)  # of Box and Cox, from all but the logarithm to no transformation
POWER_ERROR = 1.5  # over √rows: a small table usually looks less skewed than its source
ORIGIN_MARGIN = 0.1  # the origin lies this far below the lowest value, as a share of the way to the median
MIN_UNITS_IF_SKEWED, MAX_SKEWNESS = 20, 1.0  # 15 values without a tail look more skewed once in twenty
MAX_ROWS = 5000  # plenty to learn a target's shape


def confident_mistake(probabilities: np.ndarray) -> float:
    """The log loss of a usual prediction, had its second choice been true."""
    return float(np.median(-np.log(np.maximum(np.sort(probabilities, axis=1)[:, -2], 1e-12))))


def has_unmeasured_tail(y: np.ndarray, units: int) -> bool:
    """Whether a target is so skewed that this few units cannot bound the error on it."""
    return units < MIN_UNITS_IF_SKEWED and any(abs(_skewness(target)) > MAX_SKEWNESS for target in y.T)


def error_on_rare_value(y: np.ndarray, predicted: np.ndarray) -> float:
    """For one target: the error of its highest values, scaled up to a value that is rarer still.

    The squared error of a skewed target, such as a concentration, comes mostly from values that a table is too small
    to hold. For a target without a long tail, this is about twice the usual error.
    """
    from scipy.special import ndtri

    if _skewness(y) < 0:  # the tail may be the lower one, as for a purity
        y, predicted = -y, -predicted
    if (spread := np.median(y) - y.min() or y.mean() - y.min()) <= 0:
        return 0.0
    heights = (y - y.min()) / spread + ORIGIN_MARGIN
    sample = heights[:: 1 + len(y) // MAX_ROWS]
    power = min(POWERS, key=lambda each: abs(_skewness(sample**each)))
    power = max(power - POWER_ERROR / np.sqrt(len(y)), POWERS[0])
    even = sample**power
    rare = (even.mean() + even.std() * ndtri(1 - 1 / (RARITY * len(y)))) ** (1 / power)
    highest = np.argsort(y)[-max(2, round(np.sqrt(len(y)))) :]
    return float(np.sqrt(np.mean((y - predicted)[highest] ** 2)) * rare / heights[highest].mean())


def _skewness(values: np.ndarray) -> float:
    deviations = values - values.mean()
    return float(np.mean(deviations**3) / max(np.mean(deviations**2) ** 1.5, 1e-300))
