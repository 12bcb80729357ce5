"""Conformal intervals and class sets, calibrated on held-out predictions."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from evoann.errors import EvoANNError
from evoann.runs.records import HeldOutPredictions

CLOSE_RIVAL = 2 / 3  # a class with this share of the likeliest one's probability is never ruled out
# The scales that are tried for a target's errors. Flares are for one deviation of the predictions.
KNEE_QUANTILES, FLARES = (0.02, 0.1, 0.25, 0.5, 0.75), (0, 0.5, 1)
EVIDENCE = 1  # what each must gain in log likelihood (Akaike), or intervals stay equally wide
MAX_SCALE_ROWS = 2000  # plenty to choose among them


def check_confidence(confidence: float) -> None:
    if not 0 < confidence < 1:
        raise EvoANNError(f"The confidence is {confidence:g}. Give a share between 0 and 1, such as 0.9 for 90%.")


def highest_confidence(groups: np.ndarray) -> float:
    """What these rows can vouch for: a new group may be worse than all K of theirs, with a chance of 1 in K + 1."""
    count = len(np.unique(groups))
    return count / (count + 1)


def rounded_down(confidence: float) -> float:
    """To as few digits as tell it from 1, so that it can be typed back."""
    scale = 10 ** (2 - math.ceil(math.log10(1 - confidence) + 1e-9))
    return math.floor(confidence * scale + 1e-9) / scale


def bound(scores: np.ndarray, groups: np.ndarray, confidence: float) -> float:
    """What the score of a row from a new group stays within; past `highest_confidence`, the largest score.

    Each group has one vote, shared among its rows (hierarchical conformal prediction: Lee, Barber and Willett).
    """
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    order = np.argsort(scores)
    votes = np.cumsum(1 / sizes[group[order]])
    place = int(np.searchsorted(votes, confidence * (len(sizes) + 1) - 1e-7))
    return float(scores[order[min(place, len(order) - 1)]])


def class_thresholds(held: HeldOutPredictions, confidence: float) -> np.ndarray:
    """The least probability for each class's place in a set. Each has its own, so that a rare one is not lost."""
    least = np.zeros(held.predictions.shape[1])  # a class with too few rows to calibrate is never ruled out
    for label in range(len(least)):
        groups = held.groups[held.y == label]
        if confidence <= highest_confidence(groups):
            least[label] = -bound(-held.predictions[held.y == label, label], groups, confidence)
    return least


def class_sets(probabilities: np.ndarray, least: np.ndarray, confidence: float) -> np.ndarray:
    """Whether each class is in each row's set, given the thresholds."""
    # A sample that reaches no class's threshold is unlike the held-out rows, so only a long lead rules a class out.
    rival = np.where((probabilities >= least).any(axis=1), CLOSE_RIVAL, min(CLOSE_RIVAL, 1 - confidence))
    return probabilities >= np.minimum(least, (rival * probabilities.max(axis=1))[:, None])


class _ErrorScale(NamedTuple):
    """How a target's errors vary with its predicted value."""

    knee: float  # they are measured on asinh(value / knee), which is a logarithm above it; for 0, on the values
    middle: float  # of the predictions, on that scale
    flare: float  # how quickly they grow towards both ends, as a calibration line's do

    def bent(self, values: np.ndarray) -> np.ndarray:
        return np.arcsinh(values / self.knee) if self.knee else values

    def width(self, predicted: np.ndarray) -> np.ndarray:
        return np.hypot(1, self.flare * (self.bent(predicted) - self.middle))

    def errors(self, y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        return np.abs(self.bent(y) - self.bent(predicted)) / self.width(predicted)

    def misfit(self, y: np.ndarray, predicted: np.ndarray) -> float:
        """Minus the log likelihood, were these errors from one Laplace distribution. So Box and Cox chose a power."""
        stretch = self.width(predicted) * (np.hypot(self.knee, y) if self.knee else 1)
        likelihood = -len(y) * np.log(self.errors(y, predicted).mean() + 1e-300) - np.log(stretch).sum()
        return float(EVIDENCE * (bool(self.knee) + bool(self.flare)) - likelihood)

    @classmethod
    def evenest(cls, y: np.ndarray, predicted: np.ndarray, never_negative: bool) -> "_ErrorScale":
        y, predicted = (each[:: 1 + len(each) // MAX_SCALE_ROWS] for each in (y, predicted))
        knees = np.quantile(y[y > 0], KNEE_QUANTILES).tolist() if never_negative and y.max() > 0 else []
        scales = []
        for knee in (0.0, *knees):
            bent = cls(knee, 0, 0).bent(predicted)
            scales += [cls(knee, bent.mean(), flare / (bent.std() or np.inf)) for flare in FLARES]
        return min(scales, key=lambda scale: scale.misfit(y, predicted))


@dataclass(frozen=True)
class Intervals:
    """Of one target: the prediction ± `half_width`, on the scale where the held-out errors are most even."""

    scale: _ErrorScale
    half_width: float
    floor: float
    confidence: float

    @classmethod
    def fit(
        cls, y: np.ndarray, predicted: np.ndarray, groups: np.ndarray, floor: float, confidence: float
    ) -> "Intervals":
        scale = _ErrorScale.evenest(y, predicted, floor == 0)
        return cls(scale, bound(scale.errors(y, predicted), groups, confidence), floor, confidence)

    def around(self, predicted: np.ndarray, rows: np.ndarray, guesses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The lower and upper bounds. For these `rows`, the spread of [rows, guesses] adds to the usual error."""
        scale, knee = self.scale, self.scale.knee
        middle = scale.bent(predicted)
        half = self.half_width * scale.width(predicted)
        spread = np.sqrt(np.mean((scale.bent(guesses) - middle[rows, None]) ** 2, axis=1))
        half[rows] = np.hypot(half[rows], NormalDist().inv_cdf((1 + self.confidence) / 2) * spread)
        lower, upper = (knee * np.sinh(end) if knee else end for end in (middle - half, middle + half))
        return np.maximum(lower, self.floor), upper
