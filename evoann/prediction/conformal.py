"""Conformal intervals and class sets, calibrated on held-out predictions."""

import math

import numpy as np

from evoann.errors import EvoANNError


def check_confidence(confidence: float) -> None:
    if not 0 < confidence < 1:
        raise EvoANNError(f"The confidence is {confidence:g}. Give a share between 0 and 1, such as 0.9 for 90%.")


def highest_confidence(units: np.ndarray) -> float:
    """What these rows can vouch for: a new unit may be worse than all K of theirs, with a chance of 1 in K + 1."""
    count = len(np.unique(units))
    return count / (count + 1)


def rounded_down(confidence: float) -> float:
    """To as few digits as tell it from 1, so that it can be typed back."""
    scale = 10 ** (2 - math.ceil(math.log10(1 - confidence) + 1e-9))
    return math.floor(confidence * scale + 1e-9) / scale


def bound(scores: np.ndarray, units: np.ndarray, confidence: float) -> float:
    """What the score of a row from a new unit stays within; past `highest_confidence`, the largest score.

    Each unit has one vote, shared among its rows (hierarchical conformal prediction: Lee, Barber and Willett).
    """
    _, unit, sizes = np.unique(units, return_inverse=True, return_counts=True)
    order = np.argsort(scores)
    votes = np.cumsum(1 / sizes[unit[order]])
    place = int(np.searchsorted(votes, confidence * (len(sizes) + 1) - 1e-7))
    return float(scores[order[min(place, len(order) - 1)]])


def half_widths(y: np.ndarray, predicted: np.ndarray, units: np.ndarray, confidence: float) -> np.ndarray:
    """Of each target's interval."""
    return np.array([bound(errors, units, confidence) for errors in np.abs(y - predicted).T])


def least_probability(y: np.ndarray, probabilities: np.ndarray, units: np.ndarray, confidence: float) -> float:
    """What a class needs to enter a set."""
    return -bound(-probabilities[np.arange(len(y)), y], units, confidence)


def class_sets(probabilities: np.ndarray, least: float) -> np.ndarray:
    """Whether each class is in each row's set. The predicted class always is."""
    return probabilities >= np.minimum(least, probabilities.max(axis=1, keepdims=True))
