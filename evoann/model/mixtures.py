"""Mixtures: inputs that are parts of a whole, and so always have the same sum."""

from typing import NamedTuple

import numpy as np

MAX_SUM_SPREAD = 0.02  # of the sum, since thirds are typed as 0.33
MAX_TIED_SPREAD = 0.05  # of a combination of standardised inputs that counts as constant
MIN_TIE = 1e-4  # between two inputs of one such combination; a minor part has little weight in it


class Mixture(NamedTuple):
    parts: np.ndarray  # positions among the inputs
    total: float


def find_mixtures(values: np.ndarray, categorical: np.ndarray) -> list[Mixture]:
    """`values` has no gaps."""
    inputs = np.flatnonzero(~categorical & (values.min(axis=0) >= 0) & (np.ptp(values, axis=0) > 0))
    if len(inputs) < 2:
        return []
    z = (values[:, inputs] - values[:, inputs].mean(axis=0)) / values[:, inputs].std(axis=0)
    variances, axes = np.linalg.eigh(z.T @ z / len(z))
    constant = axes[:, variances < MAX_TIED_SPREAD**2]
    ties = np.abs(constant @ constant.T)
    # Rounding ties a part faintly to other inputs too, so ever weaker ties are tried until the sum holds.
    found: list[Mixture] = []
    for own in ties[np.argsort(-np.diagonal(ties), kind="stable")]:
        ranked = inputs[np.argsort(-own, kind="stable")[: np.count_nonzero(own > MIN_TIE)]]
        sums = np.cumsum(values[:, ranked], axis=1)
        spreads = np.ptp(sums, axis=0)
        if len(ranked) < 2 or any(ranked[0] in each.parts for each in found):
            continue
        last = int(spreads[1:].argmin()) + 1
        if spreads[last] <= MAX_SUM_SPREAD * min(sums[:, last].mean(), 5 * np.ptp(values[:, ranked[0]])):
            found.append(Mixture(np.sort(ranked[: last + 1]), float(np.median(sums[:, last]))))
    return found
