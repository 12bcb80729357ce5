"""The loss that one more sample might bring, where those in hand cannot show it."""

import numpy as np

RARITY = 500  # the value that one in this many tables of the same size would hold; chosen by simulation
POWERS = np.linspace(0.001, 1, 11)  # of Box and Cox, from all but the logarithm to no transformation
POWER_ERROR = 1.5  # over √rows: a small table usually looks less skewed than its source
GROWTH_ERRORS = 2  # standard errors added to how much larger the errors of the highest values are
ORIGIN_MARGIN = 0.1  # the origin lies this far below the lowest value, as a share of the way to the median
MIN_GROUPS_IF_SKEWED, MAX_SKEWNESS = 20, 1.0  # 15 values without a tail look more skewed once in twenty
MAX_VARIATION = 0.45  # a positive target that varies more than this share of its mean usually has a tail, seen or not
MAX_ROWS = 5000  # plenty to learn a target's shape


def confident_mistake(probabilities: np.ndarray) -> float:
    """The log loss of a usual prediction, had its second choice been true."""
    return float(np.median(-np.log(np.maximum(np.sort(probabilities, axis=1)[:, -2], 1e-12))))


def has_unmeasured_tail(y: np.ndarray, groups: int) -> bool:
    """Whether a target is so skewed that this few groups cannot bound the error on it."""
    return groups < MIN_GROUPS_IF_SKEWED and any(map(_looks_skewed, y.T))


def _looks_skewed(target: np.ndarray) -> bool:
    skewness = _skewness(target)
    is_spread_like_a_concentration = target.min() >= 0 and skewness > 0 and target.std() > MAX_VARIATION * target.mean()
    return abs(skewness) > MAX_SKEWNESS or bool(is_spread_like_a_concentration)


def error_on_rare_value(y: np.ndarray, predicted: np.ndarray) -> float:
    """For one target: the error of its highest values, scaled up to a value that is rarer still.

    The squared error of a skewed target, such as a concentration, comes mostly from values that a table is too small
    to hold. For a target without a long tail, this is about twice the usual error.
    """
    from scipy.special import ndtri

    if _skewness(y) < 0:  # the tail may be the lower one, as for a purity
        y, predicted = -y, -predicted
    spread = np.median(y) - y.min() or y.mean() - y.min()
    if spread <= 0:
        return 0.0
    heights = (y - y.min()) / spread + ORIGIN_MARGIN
    sample = heights[:: 1 + len(y) // MAX_ROWS]
    power = min(POWERS, key=lambda each: abs(_skewness(sample**each)))
    power = max(power - POWER_ERROR / np.sqrt(len(y)), POWERS[0])
    even = sample**power
    rare = (even.mean() + even.std() * ndtri(1 - 1 / (RARITY * len(y)))) ** (1 / power)
    highest = np.argsort(y)[-max(2, round(np.sqrt(len(y)))) :]
    top_error, usual_error = (np.sqrt(np.mean((y - predicted)[rows] ** 2)) for rows in (highest, slice(None)))
    if not top_error:
        return 0.0
    # The power by which errors grow with the value, at its upper bound. With a constant noise it is near 0.
    rise = np.log(top_error / usual_error) + GROWTH_ERRORS / np.sqrt(2 * len(highest))
    growth = np.clip(rise / max(np.log(heights[highest].mean() / heights.mean()), 1e-9), 0, 1)
    return float(top_error * (rare / heights[highest].mean()) ** growth)


def _skewness(values: np.ndarray) -> float:
    deviations = values - values.mean()
    return float(np.mean(deviations**3) / max(np.mean(deviations**2) ** 1.5, 1e-300))
