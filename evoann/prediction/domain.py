"""Whether a sample is like the training rows, and if not, which input is most to blame."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evoann.model.folds import assign_folds
from evoann.prediction.conformal import bound

INSIDE = -1  # in place of an input to blame
FOLDS = 5
DISTANCE_CONFIDENCE, EXCESS_CONFIDENCE = 0.97, 0.98
MIN_EXCESS, CONSTANT_EXCESS = 0.1, 10.0  # in widths of the training range; a constant has none
SHRINKAGE = 0.1
MAX_RANK = 250  # of the correlations, which take its cube to fit
SKEW_ROWS = 500
HUGE = 1e100  # its square is still a float
BLOCK_CELLS = 2**16


def blame(
    training: np.ndarray, units: np.ndarray, values: np.ndarray, categorical: np.ndarray, unseen: np.ndarray
) -> np.ndarray:
    """For each row of `values`, the column most to blame for its lying outside `training`, or INSIDE.

    Both are as a schema reads them, which makes a gap of an unknown category: `unseen` marks those cells.
    """
    blamed = np.full(len(values), INSIDE)
    if len(numeric := np.flatnonzero(~categorical & np.isfinite(training).any(axis=0))):
        found = _Domain.fit(training[:, numeric], units).blame(values, numeric)
        blamed = np.where(found == INSIDE, INSIDE, numeric[found])
    gaps, usual = np.isnan(values), np.isnan(training)
    if (mostly_gaps := gaps.sum(axis=1) > max(values.shape[1] / 2, usual.sum(axis=1).max())).any():
        blamed[mostly_gaps] = (gaps[mostly_gaps] * (2 - usual.mean(axis=0))).argmax(axis=1)
    novel = unseen.any(axis=1)
    blamed[novel] = unseen[novel].argmax(axis=1)
    return blamed


@dataclass(frozen=True, eq=False)
class _Scales:
    floor: np.ndarray  # for a non-detect
    knee: np.ndarray  # asinh(value / knee) is a logarithm that takes zero and negative values too

    @classmethod
    def fit(cls, training: np.ndarray) -> "_Scales":
        finite, sizes = np.isfinite(training), np.abs(training)
        low = training.min(axis=0, where=finite, initial=np.inf)
        high = training.max(axis=0, where=finite, initial=-np.inf)
        smallest = sizes.min(axis=0, where=finite & (sizes > 1 / HUGE), initial=HUGE)
        # Where zero never occurs, the logarithm goes on far below the data; elsewhere zero is one of the values.
        knee = np.where((low > 0) | (high < 0), smallest / 1000, np.maximum(smallest, -low))
        return cls(np.where(low > 0, low / 2, low), knee)

    def apply(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The values as they are, and on logs."""
        plain = np.clip(np.where(values == -np.inf, self.floor, values), -HUGE, HUGE)
        return plain, np.arcsinh(plain / self.knee)


@dataclass(frozen=True, eq=False)
class _Range:
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray) -> "_Range":
        return cls(np.fmin.reduce(values), np.fmax.reduce(values))

    def excess(self, values: np.ndarray) -> np.ndarray:
        """How far each cell lies beyond its input's range, in widths of that range."""
        beyond, width = np.fmax(np.maximum(values - self.high, self.low - values), 0), self.high - self.low
        return np.divide(beyond, width, out=CONSTANT_EXCESS * (beyond > 0), where=width > 1 / HUGE)


@dataclass(frozen=True, eq=False)
class _Cloud:
    center: np.ndarray
    gain: np.ndarray
    axes: np.ndarray  # the inverse of the shrunk correlation matrix is (I - axes axesᵀ) / SHRINKAGE

    @classmethod
    def fit(cls, values: np.ndarray) -> "_Cloud":
        center, gain, z = _standardise(values)
        if min(z.shape) > MAX_RANK:
            z = _thinned(z, MAX_RANK)
        z *= np.sqrt((1 - SHRINKAGE) / len(z))
        if z.shape[1] > len(z):
            variances, vectors = np.linalg.eigh(z @ z.T)
            axes = z.T @ vectors
        else:
            variances, vectors = np.linalg.eigh(z.T @ z)
            axes = vectors * np.sqrt(np.maximum(variances, 0))
        return cls(center, gain, axes / np.sqrt(variances + SHRINKAGE))

    def distance(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's squared Mahalanobis distance, up to a factor, and how far changing each cell could lower it."""
        z = np.clip((values - self.center) * self.gain, -HUGE, HUGE)
        gaps = np.isnan(z)
        z[gaps] = 0
        if len(rows := np.flatnonzero(gaps.any(axis=1))):
            for _ in range(10):  # a gap moves to what the other inputs suggest, so it is no evidence either way
                z[rows] = np.where(gaps[rows], z[rows] @ self.axes @ self.axes.T, z[rows])
        residuals = z - z @ self.axes @ self.axes.T
        residuals[gaps] = 0
        return np.einsum("ij,ij->i", z, residuals), residuals**2 / self._precision

    @cached_property
    def _precision(self) -> np.ndarray:
        return 1 - np.einsum("ij,ij->i", self.axes, self.axes)


@dataclass(frozen=True, eq=False)
class _Shape:
    """Where some rows lie. Each input is taken on its even scale: logs, if they leave it less skewed."""

    skewed: np.ndarray
    even_range: _Range
    log_range: _Range  # here a wrong unit shows, even if the other range reaches almost to zero
    cloud: _Cloud

    @classmethod
    def fit(cls, plain: np.ndarray, logs: np.ndarray) -> "_Shape":
        skewed = _skew(logs) < _skew(plain)
        even = np.where(skewed, logs, plain)
        return cls(skewed, _Range.fit(even), _Range.fit(logs), _Cloud.fit(even))

    def measure(self, plain: np.ndarray, logs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each cell's excess, each row's distance, and each cell's part in that distance."""
        even = np.where(self.skewed, logs, plain)
        return np.maximum(self.even_range.excess(even), self.log_range.excess(logs)), *self.cloud.distance(even)


@dataclass(frozen=True, eq=False)
class _Domain:
    """A row is outside if one input is far beyond its range, or if the inputs together are far from the cloud."""

    scales: _Scales
    shape: _Shape
    max_excess: float
    max_distance: float

    @classmethod
    def fit(cls, training: np.ndarray, units: np.ndarray) -> "_Domain":
        """The limits come from rows left out of the fit: its own rows lie closer than new ones, far closer if p > n."""
        scales = _Scales.fit(training)
        (plain, logs), (excesses, distances) = scales.apply(training), np.zeros((2, len(training)))
        units = units if np.ptp(units) else np.arange(len(units))
        folds = assign_folds(units, np.zeros(len(units), int), FOLDS, np.random.default_rng(0))
        for fold in range(folds.max() + 1):
            out = folds == fold
            excess, distances[out], _ = _Shape.fit(plain[~out], logs[~out]).measure(plain[out], logs[out])
            excesses[out] = excess.max(axis=1)
        # In a small table the first bound is the largest excess, and one wild training value would hide all others.
        max_excess = max(min(bound(excesses, units, EXCESS_CONFIDENCE), 3 * bound(excesses, units, 0.9)), MIN_EXCESS)
        return cls(scales, _Shape.fit(plain, logs), max_excess, bound(distances, units, DISTANCE_CONFIDENCE))

    def blame(self, values: np.ndarray, columns: np.ndarray) -> np.ndarray:
        blamed, step = np.full(len(values), INSIDE), max(16, BLOCK_CELLS // len(columns))
        for start in range(0, len(values), step):
            block = slice(start, start + step)
            excess, distances, parts = self.shape.measure(*self.scales.apply(values[block, columns]))
            far, beyond = distances > self.max_distance, (excess > self.max_excess).any(axis=1)
            blamed[block][far], blamed[block][beyond] = parts[far].argmax(axis=1), excess[beyond].argmax(axis=1)
        return blamed


def _standardise(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each column's center and gain, and the values after them. Gaps and constants become 0."""
    known = ~np.isnan(values)
    counts = np.maximum(known.sum(axis=0), 1)
    center = np.where(known, values, 0).sum(axis=0) / counts
    z = np.where(known, values - center, 0)
    spread = np.sqrt(np.einsum("ij,ij->j", z, z) / counts)
    gain = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-14 * np.abs(center))
    return center, gain, z * gain


def _skew(values: np.ndarray) -> np.ndarray:
    z = _standardise(_thinned(values, SKEW_ROWS))[2]
    return np.abs(np.einsum("ij,ij,ij->j", z, z, z))


def _thinned(values: np.ndarray, most: int) -> np.ndarray:
    return values[np.linspace(0, len(values) - 1, most).astype(int)] if len(values) > most else values
