"""Whether a sample is like the training rows, and if not, which input is most to blame."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evoann.model.ensemble import Model
from evoann.model.folds import assign_folds
from evoann.prediction.conformal import bound
from evoann.runs.records import TrainingSample

INSIDE = -1  # in place of an input to blame
FOLDS = 5
DISTANCE_CONFIDENCE, EXCESS_CONFIDENCE = 0.97, 0.98
MIN_EXCESS, CONSTANT_EXCESS = 0.1, 10.0  # in widths of the training range; a constant has none
SHRINKAGE = 0.1
MAX_RANK = 250  # of the correlations, which take its cube to fit
SKEW_ROWS = 500
MIN_SPECTRUM_INPUTS = 16  # with fewer, components leave too little to judge
MAX_COMPONENTS, ROWS_PER_COMPONENT, INPUTS_PER_COMPONENT = 20, 4, 5  # more would take up a fault as well
MAX_USEFUL_RESIDUAL = 0.3  # in deviations, of the best-explained quarter of the inputs
BAND_SHARES = (0.02, 0.06)  # half the widths of a narrow and a broad band, as shares of the inputs
RESIDUAL_CONFIDENCE = 0.975
SPARE_DISTANCE_CONFIDENCE = 0.995  # where the residuals do the distance's work, and take its share of false alarms
FEW_UNITS = 5  # the limits from K units are this / K wider, since the largest of few scores is often passed
HUGE = 1e100  # its square is still a float
BLOCK_CELLS = 2**16


@dataclass(frozen=True, eq=False)
class Domain:
    """Where the training rows lie. Its columns are a model's inputs, as its schema reads them."""

    numeric: np.ndarray  # the columns that have numbers
    numbers: "_Limits | None"
    gap_shares: np.ndarray  # of each column, in training
    max_gaps: float  # in a row

    @classmethod
    def of(cls, model: Model, sample: TrainingSample) -> "Domain":
        return cls.fit(sample.values[:, model.support_], sample.units, model.schema.categorical[model.support_])

    @classmethod
    def fit(cls, training: np.ndarray, units: np.ndarray, categorical: np.ndarray) -> "Domain":
        numeric, gaps = np.flatnonzero(~categorical & np.isfinite(training).any(axis=0)), np.isnan(training)
        numbers = _Limits.fit(training[:, numeric], units) if len(numeric) else None
        return cls(numeric, numbers, gaps.mean(axis=0), max(training.shape[1] / 2, gaps.sum(axis=1).max()))

    def blame(self, values: np.ndarray, unseen: np.ndarray) -> np.ndarray:
        """For each row, the column most to blame for its lying outside, or INSIDE.

        A schema makes a gap of an unknown category: `unseen` marks those cells.
        """
        blamed = np.full(len(values), INSIDE)
        if self.numbers:
            found = self.numbers.blame(values, self.numeric)
            blamed = np.where(found == INSIDE, INSIDE, self.numeric[found])
        gaps = np.isnan(values)
        if (mostly_gaps := gaps.sum(axis=1) > self.max_gaps).any():
            blamed[mostly_gaps] = (gaps[mostly_gaps] * (2 - self.gap_shares)).argmax(axis=1)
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
        variances, axes = _principal_axes(z * np.sqrt((1 - SHRINKAGE) / len(z)))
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
class _Components:
    """The main ways in which many inputs vary together. What they leave of a spectrum is little more than noise."""

    center: np.ndarray
    gain: np.ndarray
    axes: np.ndarray  # [inputs, components], orthonormal
    trust: np.ndarray  # the share of each one's variance that is not noise (probabilistic PCA: Tipping and Bishop 1999)

    @classmethod
    def fit(cls, values: np.ndarray) -> "_Components":
        center, gain, z = _standardise(values)
        z = _thinned(z, MAX_RANK) if min(z.shape) > MAX_RANK else z
        count = max(1, min(MAX_COMPONENTS, len(z) // ROWS_PER_COMPONENT, z.shape[1] // INPUTS_PER_COMPONENT))
        variances, axes = _principal_axes(z)
        noise = max(variances[:-count].sum() / (z.shape[1] - count), 1e-12)
        return cls(
            center,
            gain,
            np.linalg.qr(axes[:, : -count - 1 : -1])[0],
            1 - noise / np.maximum(variances[: -count - 1 : -1], noise),
        )

    def residuals(self, values: np.ndarray) -> np.ndarray:
        """Zero at a gap: the other inputs alone place a row among the components."""
        z = np.clip((values - self.center) * self.gain, -HUGE, HUGE)
        z[gaps := np.isnan(z)] = 0
        scores, identity = z @ self.axes * self.trust, np.eye(len(self.trust))
        for row in np.flatnonzero(gaps.any(axis=1)):
            lost = self.axes[gaps[row]]
            scores[row] = np.linalg.solve((1 + 1e-12) * identity - self.trust[:, None] * (lost.T @ lost), scores[row])
        # A row far along the components has larger residuals, and is no less ordinary for that.
        leverage = (scores**2).sum(axis=1, keepdims=True) / z.shape[1]
        return np.where(gaps, 0, z - scores @ self.axes.T) / np.sqrt(1 + leverage)


@dataclass(frozen=True, eq=False)
class _Residuals:
    """A row is outside if its residuals are too large together, as with noise; or in one input or band of them."""

    components: _Components
    usual: np.ndarray  # [band widths, inputs]: the residuals of rows left out of the fit
    max_size: float
    max_peak: float

    @classmethod
    def fit(cls, values: np.ndarray, units: np.ndarray, folds: np.ndarray) -> "_Residuals | None":
        """None where the components leave so much that the distance sees all that they could."""
        if values.shape[1] < MIN_SPECTRUM_INPUTS:
            return None
        residuals = np.zeros_like(values)
        for fold in range(folds.max() + 1):
            residuals[folds == fold] = _Components.fit(values[folds != fold]).residuals(values[folds == fold])
        sizes = _band_sizes(residuals)
        usual = np.maximum(sizes.mean(axis=0), 1e-9)
        if np.quantile(usual[0], 0.25) > MAX_USEFUL_RESIDUAL:
            return None
        limits = (_limit(each, units, RESIDUAL_CONFIDENCE) for each in _size_and_peak(sizes / usual))
        return cls(_Components.fit(values), usual, *limits)

    def blame(self, values: np.ndarray) -> np.ndarray:
        sizes = _band_sizes(self.components.residuals(values)) / self.usual
        size, peak = _size_and_peak(sizes)
        return np.where((size > self.max_size) | (peak > self.max_peak), sizes.max(axis=1).argmax(axis=1), INSIDE)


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
class _Limits:
    """A row is outside if one input is far beyond its range, if it is far from the cloud, or by its residuals."""

    scales: _Scales
    shape: _Shape
    max_excess: float
    max_distance: float
    residuals: _Residuals | None

    @classmethod
    def fit(cls, training: np.ndarray, units: np.ndarray) -> "_Limits":
        """The limits come from rows left out of the fit: its own rows lie closer than new ones, far closer if p > n."""
        scales = _Scales.fit(training)
        (plain, logs), (excesses, distances) = scales.apply(training), np.zeros((2, len(training)))
        units = units if np.ptp(units) else np.arange(len(units))
        folds = assign_folds(units, np.zeros(len(units), int), FOLDS, np.random.default_rng(0))
        for fold in range(folds.max() + 1):
            out = folds == fold
            excess, distances[out], _ = _Shape.fit(plain[~out], logs[~out]).measure(plain[out], logs[out])
            excesses[out] = excess.max(axis=1)
        max_excess = max(_limit(excesses, units, EXCESS_CONFIDENCE), MIN_EXCESS)
        residuals = _Residuals.fit(plain, units, folds)
        max_distance = _limit(distances, units, SPARE_DISTANCE_CONFIDENCE if residuals else DISTANCE_CONFIDENCE)
        return cls(scales, _Shape.fit(plain, logs), max_excess, max_distance, residuals)

    def blame(self, values: np.ndarray, columns: np.ndarray) -> np.ndarray:
        blamed, step = np.full(len(values), INSIDE), max(16, BLOCK_CELLS // len(columns))
        for start in range(0, len(values), step):
            block = slice(start, start + step)
            plain, logs = self.scales.apply(values[block, columns])
            excess, distances, parts = self.shape.measure(plain, logs)
            blamed[block] = self.residuals.blame(plain) if self.residuals else INSIDE
            far, beyond = distances > self.max_distance, (excess > self.max_excess).any(axis=1)
            blamed[block][far], blamed[block][beyond] = parts[far].argmax(axis=1), excess[beyond].argmax(axis=1)
        return blamed


def _limit(scores: np.ndarray, units: np.ndarray, confidence: float) -> float:
    """In a small table the bound is the largest score, and one wild training row would hide all others."""
    return min(bound(scores, units, confidence), 3 * bound(scores, units, 0.9)) * (
        1 + FEW_UNITS / len(np.unique(units))
    )


def _band_sizes(residuals: np.ndarray) -> np.ndarray:
    """[rows, band widths, inputs]: each residual alone, and summed over a band around it, in which noise cancels."""
    inputs, bands = residuals.shape[1], [residuals]
    for share in BAND_SHARES:
        reach, band = max(1, round(share * inputs)), residuals
        for _ in range(3):  # three running sums make a bell
            sums = np.pad(band, ((0, 0), (reach + 1, reach))).cumsum(axis=1)
            band = sums[:, 2 * reach + 1 :] - sums[:, :inputs]
        bands.append(band)
    return np.abs(np.stack(bands, axis=1))


def _size_and_peak(sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.sqrt(np.mean(sizes[:, 0] ** 2, axis=1)), sizes.max(axis=(1, 2))


def _principal_axes(z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sums of squares along them, the least first; and the axes, each as long as the root of its sum."""
    if z.shape[1] > len(z):
        variances, vectors = np.linalg.eigh(z @ z.T)
        return variances, z.T @ vectors
    variances, vectors = np.linalg.eigh(z.T @ z)
    return variances, vectors * np.sqrt(np.maximum(variances, 0))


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
