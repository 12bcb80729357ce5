"""The steps that every number takes on its way to a network: its gaps are filled, and it is bent and scaled."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from evoann.model.activations import asinh
from evoann.model.steps import Numbers, Step, has_gaps

MIN_SKEW = 0.75  # of a column that is taken through asinh
KNEE_QUANTILE = 0.1  # of its values' sizes, above which asinh acts as a logarithm
QUARTILE_SPREAD = 1.35  # the deviations between the quartiles of a normal distribution

Spread = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]  # from rows to each column's center and spread


@dataclass(frozen=True, eq=False)
class Fill(Step):
    gap: np.ndarray
    non_detect: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray) -> "Fill":
        """A gap becomes its column's median, and a non-detect half its smallest detected value."""
        finite = np.isfinite(values)
        if finite.all():  # the usual case, in which one sort gives both
            ordered = values.T.copy()  # columns that lie together sort far sooner
            ordered.sort()
            middles = ordered[:, (len(values) - 1) // 2] + ordered[:, len(values) // 2]
            return cls(middles / 2, below_detection(ordered[:, 0]))
        lowest = np.where(finite, values, np.inf).min(axis=0)
        floor = np.where(lowest == np.inf, 0, below_detection(lowest))
        median = quantiles(np.maximum(values, floor), [0.5], (~np.isnan(values)).sum(axis=0))[0]
        return cls(np.nan_to_num(median), floor)

    def apply(self, values: np.ndarray) -> np.ndarray:
        if not has_gaps(values):
            return values
        return np.where(np.isnan(values), self.gap, np.where(values == -np.inf, self.non_detect, values))

    def numbers(self, inputs: Sequence[str], outputs: Sequence[str]) -> Iterator[Numbers]:
        yield Numbers("fill", self.gap, inputs)
        yield Numbers("non-detect", self.non_detect, inputs)


@dataclass(frozen=True, eq=False)
class Asinh(Step):
    """asinh(value / knee), for each column whose knee is above zero."""

    knee: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray) -> "Asinh":
        """For the skewed columns, such as concentrations."""
        center, gain = center_and_gain(values, mean_and_deviation)
        z = (values - center) * gain
        skewed = np.einsum("ij,ij,ij->j", z, z, z) > MIN_SKEW * len(z)
        sizes = np.abs(values[:, skewed])
        counts = np.count_nonzero(sizes, axis=0)
        knee = np.zeros(len(center))
        knee[skewed] = quantiles(np.where(sizes == 0, np.nan, sizes), [KNEE_QUANTILE], counts)[0]
        return cls(knee)

    def apply(self, values: np.ndarray) -> np.ndarray:
        bent = self.knee > 0
        if bent.any():
            values = values.copy(order="K")
            values[:, bent] = asinh(values[:, bent] / self.knee[bent])
        return values

    def numbers(self, inputs: Sequence[str], outputs: Sequence[str]) -> Iterator[Numbers]:
        yield Numbers("knee", self.knee, inputs)


@dataclass(frozen=True, eq=False)
class Scale(Step):
    center: np.ndarray
    gain: np.ndarray
    limit: float  # a hard bound on the size of the result
    soft: float  # where above zero, z / sqrt(1 + (z / soft)²) tames outliers

    def apply(self, values: np.ndarray) -> np.ndarray:
        z = values - self.center
        z *= self.gain
        z = np.clip(z, -self.limit, self.limit, out=z)
        if self.soft:
            z /= np.sqrt(1 + z * z / self.soft**2)
        return z

    def numbers(self, inputs: Sequence[str], outputs: Sequence[str]) -> Iterator[Numbers]:
        yield Numbers("center", self.center, inputs)
        yield Numbers("gain", self.gain, inputs)
        yield Numbers("limit", [self.limit])
        yield Numbers("soft", [self.soft])


def filled(values: np.ndarray) -> np.ndarray:
    """A copy with no gaps or non-detects."""
    return Fill.fit(values).apply(np.array(values, np.float64))


def below_detection(lowest: np.ndarray) -> np.ndarray:
    """Half the lowest value; or that itself, where it is negative."""
    return np.minimum(lowest / 2, lowest)


def center_and_gain(values: np.ndarray, spread_of: Spread) -> tuple[np.ndarray, np.ndarray]:
    """A constant has a gain of zero."""
    center, spread = spread_of(values)
    varies = spread > 1e-9 * np.abs(center)
    if not varies.all():  # a constant's spread is rounding error, not always zero
        varies = (spread > 0) & (values != values[0]).any(axis=0)
    return center, np.divide(1, spread, out=np.zeros_like(spread), where=varies)


def unscaled(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.zeros(values.shape[1]), np.ones(values.shape[1])


def mean_and_deviation(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mean = np.einsum("ij->j", values) / len(values)
    deviations = values - mean
    return mean, np.sqrt(np.einsum("ij,ij->j", deviations, deviations) / len(values))


def middle_and_half_range(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    low = values.min(axis=0)
    high = values.max(axis=0)
    return (low + high) / 2, (high - low) / 2


def median_and_quartiles(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    first, median, third = quantiles(values, [0.25, 0.5, 0.75])
    return median, np.where(third > first, (third - first) / QUARTILE_SPREAD, values.std(axis=0) * 2)


def quantiles(values: np.ndarray, shares: np.ndarray | list[float], counts: np.ndarray | None = None) -> np.ndarray:
    """[shares, columns], among each column's `counts` lowest values. Ten times quicker than np.nanquantile."""
    ordered = np.sort(values, axis=0)
    counts = np.full(values.shape[1], len(values)) if counts is None else counts
    position = np.outer(shares, np.maximum(counts - 1, 0))
    low, high = (np.take_along_axis(ordered, side(position).astype(int), axis=0) for side in (np.floor, np.ceil))
    return low + (high - low) * (position % 1)
