"""Whether a sample is like the training rows, and if not, which input is most to blame."""

from dataclasses import dataclass

import numpy as np

from evoann.prediction.conformal import bound

INSIDE = -1  # in place of an input to blame
FOLDS = 10
DISTANCE_CONFIDENCE, EXCESS_CONFIDENCE = 0.97, 0.98
LEAST_EXCESS, CONSTANT_EXCESS = 0.1, 10.0  # in widths of the training range; a constant has none
SHRINKAGE = 0.1
MOST_RANK = 250  # of the correlations, which take its cube to fit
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
    if (hollow := gaps.sum(axis=1) > max(values.shape[1] / 2, usual.sum(axis=1).max())).any():
        blamed[hollow] = (gaps[hollow] * (2 - usual.mean(axis=0))).argmax(axis=1)
    novel = unseen.any(axis=1)
    blamed[novel] = unseen[novel].argmax(axis=1)
    return blamed


@dataclass(frozen=True, eq=False)
class _Scales:
    """Each input as it is, or on logs if that leaves it less skewed, as it does concentrations."""

    floor: np.ndarray  # for a non-detect
    knee: np.ndarray  # asinh(value / knee), a logarithm that takes zero and negative values too; 0 for none

    @classmethod
    def fit(cls, training: np.ndarray) -> "_Scales":
        finite, sizes = np.isfinite(training), np.abs(training)
        low = training.min(axis=0, where=finite, initial=np.inf)
        high = training.max(axis=0, where=finite, initial=-np.inf)
        floor = np.where(low > 0, low / 2, low)
        smallest = sizes.min(axis=0, where=finite & (sizes > 0), initial=1e150)
        # Where zero never occurs, the logarithm goes on far below the data; elsewhere zero is one of the values.
        knee = np.where((low > 0) | (high < 0), smallest / 1000, np.maximum(smallest, -low))
        plain, logged = (np.abs(_skew(cls(floor, each).apply(training))) for each in (0 * knee, knee))
        return cls(floor, np.where(logged < plain, knee, 0))

    def apply(self, values: np.ndarray) -> np.ndarray:
        scaled, bent = np.clip(np.where(values == -np.inf, self.floor, values), -1e100, 1e100), self.knee > 0
        scaled[:, bent] = np.arcsinh(scaled[:, bent] / self.knee[bent])
        return scaled


@dataclass(frozen=True, eq=False)
class _Cloud:
    """Where some rows lie: each input's range, and the inputs' shrunk correlations."""

    center: np.ndarray
    gain: np.ndarray
    low: np.ndarray
    high: np.ndarray
    axes: np.ndarray  # the inverse of the shrunk correlation matrix is (I - axes axesᵀ) / SHRINKAGE

    @classmethod
    def fit(cls, scaled: np.ndarray) -> "_Cloud":
        center, gain, z = _standardise(scaled)
        if min(z.shape) > MOST_RANK:
            z = z[np.linspace(0, len(z) - 1, MOST_RANK).astype(int)]
        z *= np.sqrt((1 - SHRINKAGE) / len(z))
        if z.shape[1] > len(z):
            variances, vectors = np.linalg.eigh(z @ z.T)
            axes = z.T @ vectors
        else:
            variances, vectors = np.linalg.eigh(z.T @ z)
            axes = vectors * np.sqrt(np.maximum(variances, 0))
        return cls(center, gain, np.fmin.reduce(scaled), np.fmax.reduce(scaled), axes / np.sqrt(variances + SHRINKAGE))

    def excess(self, scaled: np.ndarray) -> np.ndarray:
        """How far each cell lies beyond its input's range, in widths of that range."""
        beyond, width = np.fmax(np.maximum(scaled - self.high, self.low - scaled), 0), self.high - self.low
        return np.divide(beyond, width, out=CONSTANT_EXCESS * (beyond > 0), where=width > 0)

    def distance(self, scaled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's squared Mahalanobis distance, up to a factor, and what the other inputs leave unexplained."""
        z = np.clip((scaled - self.center) * self.gain, -1e100, 1e100)
        gaps = np.isnan(z)
        z[gaps] = 0
        if len(rows := np.flatnonzero(gaps.any(axis=1))):
            for _ in range(10):  # a gap moves to what the other inputs suggest, so it is no evidence either way
                z[rows] = np.where(gaps[rows], z[rows] @ self.axes @ self.axes.T, z[rows])
        residuals = z - z @ self.axes @ self.axes.T
        residuals[gaps] = 0
        return np.einsum("ij,ij->i", z, residuals), residuals


@dataclass(frozen=True, eq=False)
class _Domain:
    scales: _Scales
    cloud: _Cloud
    most_distance: float
    most_excess: float

    @classmethod
    def fit(cls, training: np.ndarray, units: np.ndarray) -> "_Domain":
        """The limits come from rows left out of the fit: its own rows lie closer than new ones, far closer if p > n."""
        scales = _Scales.fit(training)
        scaled, (distances, excesses) = scales.apply(training), np.zeros((2, len(training)))
        units = np.unique(units, return_inverse=True)[1] if np.ptp(units) else np.arange(len(units))
        folds = np.random.default_rng(0).permutation(units.max() + 1)[units] % FOLDS
        for fold in range(folds.max() + 1):
            out = folds == fold
            cloud = _Cloud.fit(scaled[~out])
            distances[out], excesses[out] = cloud.distance(scaled[out])[0], cloud.excess(scaled[out]).max(axis=1)
        most_excess = max(bound(excesses, units, EXCESS_CONFIDENCE), LEAST_EXCESS)
        return cls(scales, _Cloud.fit(scaled), bound(distances, units, DISTANCE_CONFIDENCE), most_excess)

    def blame(self, values: np.ndarray, columns: np.ndarray) -> np.ndarray:
        blamed, step = np.full(len(values), INSIDE), max(64, BLOCK_CELLS // len(columns))
        # Putting one input right would take residual² / precision off the distance.
        precision = 1 - (self.cloud.axes**2).sum(axis=1)
        for start in range(0, len(values), step):
            scaled, found = self.scales.apply(values[start : start + step, columns]), blamed[start : start + step]
            (distances, residuals), excess = self.cloud.distance(scaled), self.cloud.excess(scaled)
            far, beyond = distances > self.most_distance * (1 + 1e-9), (excess > self.most_excess).any(axis=1)
            found[far] = (residuals[far] ** 2 / precision).argmax(axis=1)
            found[beyond] = excess[beyond].argmax(axis=1)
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
    z = _standardise(values)[2]
    return (z * z * z).mean(axis=0)
