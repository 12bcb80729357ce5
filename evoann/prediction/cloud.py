"""The cloud of training rows, and a sample's Mahalanobis distance from it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evoann.model.components import principal_axes
from evoann.prediction.conformal import bound

SHRINKAGE = 0.1  # of the correlations, so that the distance exists with more inputs than rows
MAX_RANK = 250  # of the correlations, which take its cube to fit
HUGE = 1e100  # its square is still a float
INSIDE = -1  # in place of an input to blame
FEW_GROUPS = 5  # the limits from K groups are this / K wider, since the largest of few scores is often passed


@dataclass(frozen=True, eq=False)
class Cloud:
    center: np.ndarray
    gain: np.ndarray
    axes: np.ndarray  # the inverse of the shrunk correlation matrix is (I - axes axesᵀ) / SHRINKAGE

    @classmethod
    def fit(cls, values: np.ndarray) -> "Cloud":
        center, gain, z = standardise(values)
        if min(z.shape) > MAX_RANK:
            z = thinned(z, MAX_RANK)
        variances, axes = principal_axes(z)
        variances *= 1 - SHRINKAGE
        return cls(center, gain, axes * np.sqrt(variances / (variances + SHRINKAGE)))

    def distance(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's squared Mahalanobis distance, up to a factor, and how far changing each cell could lower it."""
        z = np.clip((values - self.center) * self.gain, -HUGE, HUGE)
        gaps = np.isnan(z)
        z[gaps] = 0
        rows = np.flatnonzero(gaps.any(axis=1))
        if len(rows):
            for _ in range(10):  # a gap moves to what the other inputs suggest, so it is no evidence either way
                z[rows] = np.where(gaps[rows], z[rows] @ self.axes @ self.axes.T, z[rows])
        residuals = z - z @ self.axes @ self.axes.T
        residuals[gaps] = 0
        return np.einsum("ij,ij->i", z, residuals), residuals**2 / self._precision

    @cached_property
    def _precision(self) -> np.ndarray:
        return 1 - np.einsum("ij,ij->i", self.axes, self.axes)


def limit(scores: np.ndarray, groups: np.ndarray, confidence: float) -> float:
    """In a small table the bound is the largest score, and one wild training row would hide all others."""
    return min(bound(scores, groups, confidence), 3 * bound(scores, groups, 0.9)) * (
        1 + FEW_GROUPS / len(np.unique(groups))
    )


def standardise(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each column's center and gain, and the values after them. Gaps and constants become 0."""
    known = ~np.isnan(values)
    counts = np.maximum(known.sum(axis=0), 1)
    center = np.where(known, values, 0).sum(axis=0) / counts
    z = np.where(known, values - center, 0)
    spread = np.sqrt(np.einsum("ij,ij->j", z, z) / counts)
    gain = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-14 * np.abs(center))
    return center, gain, z * gain


def thinned(values: np.ndarray, most: int) -> np.ndarray:
    return values[np.linspace(0, len(values) - 1, most).astype(int)] if len(values) > most else values
