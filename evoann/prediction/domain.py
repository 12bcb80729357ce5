"""Whether a sample is like the training rows, and if not, which input is most to blame."""

from dataclasses import dataclass

import numpy as np

from evoann.data.folds import assign_folds
from evoann.model.activations import asinh
from evoann.model.ensemble import Model
from evoann.prediction.cloud import HUGE, INSIDE, Cloud, limit, standardise, thinned
from evoann.prediction.residuals import Residuals
from evoann.runs.records import TrainingSample

FOLDS = 5
DISTANCE_CONFIDENCE, EXCESS_CONFIDENCE = 0.97, 0.98
MIN_EXCESS, CONSTANT_EXCESS = 0.1, 10.0  # in widths of the training range; a constant has none
ROUNDING = 1e-14  # the last digits of a constant's logarithm differ between CPUs and releases
SKEW_ROWS = 500
SPARE_DISTANCE_CONFIDENCE = 0.995  # where the residuals do the distance's work, and take its share of false alarms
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
        return cls.fit(sample.values[:, model.support_], sample.groups, model.schema.categorical[model.support_])

    @classmethod
    def fit(cls, training: np.ndarray, groups: np.ndarray, categorical: np.ndarray) -> "Domain":
        numeric = np.flatnonzero(~categorical & np.isfinite(training).any(axis=0))
        gaps = np.isnan(training)
        numbers = _Limits.fit(training[:, numeric], groups) if len(numeric) else None
        return cls(numeric, numbers, gaps.mean(axis=0), most_gaps(training))

    def blame(self, values: np.ndarray, unseen: np.ndarray) -> np.ndarray:
        """For each row, the column most to blame for its lying outside, or INSIDE.

        A schema makes a gap of an unknown category: `unseen` marks those cells.
        """
        blamed = np.full(len(values), INSIDE)
        if self.numbers:
            found = self.numbers.blame(values, self.numeric)
            blamed = np.where(found == INSIDE, INSIDE, self.numeric[found])
        gaps = np.isnan(values)
        mostly_gaps = gaps.sum(axis=1) > self.max_gaps
        if mostly_gaps.any():
            blamed[mostly_gaps] = (gaps[mostly_gaps] * (2 - self.gap_shares)).argmax(axis=1)
        novel = unseen.any(axis=1)
        blamed[novel] = unseen[novel].argmax(axis=1)
        return blamed


def most_gaps(training: np.ndarray) -> float:
    """That a row may have: half its cells, or as many as a training row had."""
    return float(max(training.shape[1] / 2, np.isnan(training).sum(axis=1).max()))


@dataclass(frozen=True, eq=False)
class _Scales:
    floor: np.ndarray  # for a non-detect
    knee: np.ndarray  # asinh(value / knee) is a logarithm that takes zero and negative values too

    @classmethod
    def fit(cls, training: np.ndarray) -> "_Scales":
        finite = np.isfinite(training)
        sizes = np.abs(training)
        low = training.min(axis=0, where=finite, initial=np.inf)
        high = training.max(axis=0, where=finite, initial=-np.inf)
        smallest = sizes.min(axis=0, where=finite & (sizes > 1 / HUGE), initial=HUGE)
        # Where zero never occurs, the logarithm goes on far below the data; elsewhere zero is one of the values.
        knee = np.where((low > 0) | (high < 0), smallest / 1000, np.maximum(smallest, -low))
        return cls(np.where(low > 0, low / 2, low), knee)

    def apply(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The values as they are, and on logs."""
        plain = np.clip(np.where(values == -np.inf, self.floor, values), -HUGE, HUGE)
        return plain, asinh(plain / self.knee)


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
        differs = beyond > ROUNDING * np.abs(self.high)
        return np.divide(beyond, width, out=CONSTANT_EXCESS * differs, where=width > 1 / HUGE)


@dataclass(frozen=True, eq=False)
class _Shape:
    """Where some rows lie. Each input is taken on its even scale: logs, if they leave it less skewed."""

    skewed: np.ndarray
    even_range: _Range
    log_range: _Range  # here a wrong unit shows, even if the other range reaches almost to zero
    cloud: Cloud

    @classmethod
    def fit(cls, plain: np.ndarray, logs: np.ndarray) -> "_Shape":
        skewed = _skew(logs) < _skew(plain)
        even = np.where(skewed, logs, plain)
        return cls(skewed, _Range.fit(even), _Range.fit(logs), Cloud.fit(even))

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
    residuals: Residuals | None

    @classmethod
    def fit(cls, training: np.ndarray, groups: np.ndarray) -> "_Limits":
        """The limits come from rows left out of the fit: its own rows lie closer than new ones, far closer if p > n."""
        scales = _Scales.fit(training)
        plain, logs = scales.apply(training)
        excesses, distances = np.zeros((2, len(training)))
        groups = groups if np.ptp(groups) else np.arange(len(groups))
        folds = assign_folds(groups, np.zeros(len(groups), int), FOLDS, np.random.default_rng(0))
        for fold in range(folds.max() + 1):
            out = folds == fold
            excess, distances[out], _ = _Shape.fit(plain[~out], logs[~out]).measure(plain[out], logs[out])
            excesses[out] = excess.max(axis=1)
        max_excess = max(limit(excesses, groups, EXCESS_CONFIDENCE), MIN_EXCESS)
        residuals = Residuals.fit(plain, groups, folds)
        max_distance = limit(distances, groups, SPARE_DISTANCE_CONFIDENCE if residuals else DISTANCE_CONFIDENCE)
        return cls(scales, _Shape.fit(plain, logs), max_excess, max_distance, residuals)

    def blame(self, values: np.ndarray, columns: np.ndarray) -> np.ndarray:
        blamed = np.full(len(values), INSIDE)
        step = max(16, BLOCK_CELLS // len(columns))
        for start in range(0, len(values), step):
            block = slice(start, start + step)
            plain, logs = self.scales.apply(np.ascontiguousarray(values[block]).take(columns, axis=1))
            excess, distances, parts = self.shape.measure(plain, logs)
            blamed[block] = self.residuals.blame(plain) if self.residuals else INSIDE
            far, beyond = distances > self.max_distance, (excess > self.max_excess).any(axis=1)
            blamed[block][far] = parts[far].argmax(axis=1)
            blamed[block][beyond] = excess[beyond].argmax(axis=1)
        return blamed


def _skew(values: np.ndarray) -> np.ndarray:
    z = standardise(thinned(values, SKEW_ROWS))[2]
    return np.abs(np.einsum("ij,ij,ij->j", z, z, z))
