"""Input codings: how a matrix of inputs becomes a network's first layer. Each is learnt from training rows only."""

import re
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from evoann.data.schema import coded_levels
from evoann.data.spectrum import Spectrum
from evoann.errors import EvoANNError
from evoann.model.components import project
from evoann.model.pretreatment import UNTREATED, Pretreatment, Treatment

CODING_NAME = re.compile(r"raw|minmax|standard|robust|asinh|whiten|quadratic|(bins|pca|pls)([1-9]\d{0,2})")
QUADRATIC = "quadratic"
PROJECTIONS = ("pca", "pls", "whiten")  # the kinds of coding that give components
MAX_FITTED_CELLS = 200_000  # quantiles and components have settled long before
SLOTS = 2**32  # a coded column's key is input × SLOTS + slot
NUMERIC_STEPS = ("numeric", "fill", "floor", "knee", "center", "gain")  # the fields with a value for each number
MAX_QUADRATIC_INPUTS = 100  # they make 5,050 products
_MISSING_SLOT, _BIN_SLOT, _LEVEL_SLOT, _PRODUCT_SLOT = 1, 2, 2000, 2**31


@dataclass(frozen=True, eq=False)
class Coding:
    """The steps from inputs to a network's first layer, in the order of the fields below.

    A spectrum is pretreated before all that. Numeric inputs have their gaps filled, are taken through asinh where
    skewed, are scaled, and have their outliers clipped. They may then be projected on components, binned, or
    multiplied in pairs. Each level of a category adds a column of 0 and 1.
    """

    name: str
    numeric: np.ndarray  # which inputs; the next five arrays have one value for each
    fill: np.ndarray  # for a gap
    floor: np.ndarray  # for a non-detect
    knee: np.ndarray  # asinh(value / knee) where it is above zero
    center: np.ndarray
    gain: np.ndarray
    soft: float  # where above zero, z / sqrt(1 + (z / soft)²) tames outliers
    limit: float  # hard bound on |z|
    projection: np.ndarray  # [numeric, components], or empty
    bin_source: np.ndarray  # position in `numeric` of each bin, which is clip((z - middle) · slope, -1, 1)
    bin_middle: np.ndarray
    bin_slope: np.ndarray
    flag_input: np.ndarray  # each flag is 1 where this input equals its level,
    flag_level: np.ndarray  # or is missing, for level -1
    pretreatment: Pretreatment | None = None

    def apply(self, values: np.ndarray) -> np.ndarray:
        """[rows, inputs] to [rows, coded columns]."""
        z = self.pretreatment.apply(values, self.numeric) if self.pretreatment else _columns(values, self.numeric)
        z = _asinh(_fill(z, self.fill, self.floor), self.knee)
        z = _scale(z, self.center, self.gain, self.soft, self.limit)
        parts = [z @ self.projection if self.projection.size else z]
        if len(self.bin_source):
            bins = z[:, self.bin_source]
            bins -= self.bin_middle
            bins *= self.bin_slope
            parts.append(np.clip(bins, -1, 1, out=bins))
        if len(self.pairs[0]):
            parts.append(z[:, self.pairs[0]] * z[:, self.pairs[1]])
        if len(self.flag_input):
            flagged = values[:, self.flag_input]
            parts.append(np.where(self.flag_level < 0, np.isnan(flagged), flagged == self.flag_level))
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)

    @cached_property
    def pairs(self) -> tuple[np.ndarray, ...]:
        """The positions in `numeric` of each product's two factors."""
        return np.triu_indices(len(self.numeric)) if self.name == QUADRATIC else (self.numeric[:0],) * 2

    def only(self, columns: np.ndarray) -> "Coding":
        """With no components, bins or products: the coding that gives just these of its columns, which ascend."""
        numbers, flags = columns[columns < len(self.numeric)], columns[columns >= len(self.numeric)] - len(self.numeric)
        steps = {name: getattr(self, name)[numbers] for name in NUMERIC_STEPS}
        steps |= {"flag_input": self.flag_input[flags], "flag_level": self.flag_level[flags]}
        is_treated = self.pretreatment and self.pretreatment.spectrum.holds(steps["numeric"]).any()
        return replace(self, **steps, pretreatment=self.pretreatment if is_treated else None)

    @cached_property
    def inputs(self) -> np.ndarray:
        """The positions of those that it reads. A pretreatment reads the whole spectrum."""
        spectrum = self.pretreatment and self.pretreatment.spectrum
        return np.union1d(np.r_[self.numeric, self.flag_input], np.r_[spectrum.columns if spectrum else slice(0)])

    def to_arrays(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        facts = {"name": self.name, "soft": self.soft, "limit": self.limit}
        arrays = {name: each for name, each in vars(self).items() if name in _ARRAYS}
        if not self.pretreatment:
            return facts, arrays
        its_facts, its_arrays = self.pretreatment.to_arrays()
        return facts | {"pretreatment": its_facts}, arrays | its_arrays

    @classmethod
    def from_arrays(cls, facts: dict[str, Any], arrays: dict[str, np.ndarray]) -> "Coding":
        pretreatment = Pretreatment.from_arrays(facts["pretreatment"], arrays) if "pretreatment" in facts else None
        steps: dict[str, Any] = {name: arrays[name] for name in _ARRAYS}
        return cls(facts["name"], **steps, soft=facts["soft"], limit=facts["limit"], pretreatment=pretreatment)

    @cached_property
    def columns(self) -> np.ndarray:
        """A key for each coded column, equal wherever two codings mean the same thing. Components are negative."""
        main = -1 - np.arange(self.projection.shape[1]) if self.projection.size else self.numeric * SLOTS
        bin_number = np.arange(len(self.bin_source)) - np.searchsorted(self.bin_source, self.bin_source)
        flag_slot = np.where(self.flag_level < 0, _MISSING_SLOT, _LEVEL_SLOT + self.flag_level)
        bins = self.numeric[self.bin_source] * SLOTS + _BIN_SLOT + bin_number
        products = self.numeric[self.pairs[0]] * SLOTS + _PRODUCT_SLOT + self.numeric[self.pairs[1]]
        return np.concatenate([main, bins, products, self.flag_input * SLOTS + flag_slot]).astype(np.int64)

    def labels(self, names: tuple[str, ...], levels: tuple[tuple[str, ...] | None, ...]) -> list[str]:
        """What a person would call each coded column."""

        def label(key: int) -> str:
            if key < 0:
                return f"component {-key}"
            i, slot = divmod(key, SLOTS)
            if slot >= _PRODUCT_SLOT:
                return f"{names[i]}²" if slot - _PRODUCT_SLOT == i else f"{names[i]} × {names[slot - _PRODUCT_SLOT]}"
            if slot >= _LEVEL_SLOT:
                return f"{names[i]} = {(levels[i] or ())[slot - _LEVEL_SLOT]}"
            if slot >= _BIN_SLOT:
                return f"{names[i]}, bin {slot - _BIN_SLOT + 1}"
            return f"{names[i]} is missing" if slot else names[i]

        return [label(key) for key in self.columns.tolist()]


_ARRAYS = [each.name for each in fields(Coding) if each.type is np.ndarray]


def is_product(columns: np.ndarray) -> np.ndarray:
    """Of coded columns, by their keys."""
    return (columns >= 0) & (columns % SLOTS >= _PRODUCT_SLOT)


def parse_coding(name: str) -> tuple[str, int]:
    """'bins8' is ('bins', 8); a coding without a number has 0."""
    kind = name.rstrip("0123456789")
    return kind, int(name[len(kind) :] or 0)


def fit_coding(
    name: str,
    values: np.ndarray,
    rows: np.ndarray,
    inputs: np.ndarray,
    categorical: np.ndarray,
    targets: np.ndarray | None = None,
    spectrum: Spectrum | None = None,
    treatment: Treatment = UNTREATED,
) -> Coding:
    """Learn a coding of these `inputs` from these `rows` of `values`. PLS needs those rows' `targets`."""
    kind, count = parse_coding(name)
    inputs = treatment.inputs_read(spectrum, inputs)
    numeric = inputs[~categorical[inputs]]
    if kind == QUADRATIC and len(numeric) > MAX_QUADRATIC_INPUTS:
        raise EvoANNError(f"The quadratic coding takes {MAX_QUADRATIC_INPUTS} numeric inputs at most. Choose another.")
    levels = [(i, level) for i in inputs[categorical[inputs]] for level in coded_levels(values[rows, i])]
    step = max(1, min(len(rows) // 1000, len(rows) * len(inputs) // MAX_FITTED_CELLS), len(rows) // 20_000)
    seen = values.take(rows[::step], axis=0) if values.flags.c_contiguous else values[rows[::step]]
    is_point, pretreatment = spectrum.holds(numeric) if spectrum else np.zeros(len(numeric), bool), None
    if spectrum and treatment != UNTREATED:
        pretreatment = Pretreatment.fit(spectrum, treatment, seen[:, spectrum.columns])
    seen = pretreatment.apply(seen, numeric) if pretreatment else _columns(seen, numeric)
    gaps = np.isnan(seen)
    flags = [(i, -1) for i in numeric[gaps.any(axis=0)]] if gaps.any() else []
    fill, floor = _fills(seen)
    seen = _fill(seen, fill, floor)
    knee = _knees(seen) if kind == "asinh" else np.zeros(len(numeric))
    seen = _asinh(seen, knee)
    center, gain = _center_and_gain(kind, seen)
    soft, limit = {"robust": 3.0, "bins": 3.0, "asinh": 5.0}.get(kind, 0.0), 1e30 if kind == "raw" else 30.0
    if not treatment.scaled and gain[is_point].any():
        spreads = np.divide(1, gain[is_point], out=np.zeros(is_point.sum()), where=gain[is_point] > 0)
        gain[is_point] = 1 / np.sqrt(np.mean(spreads**2))
        soft, limit = 0.0, limit * float(np.max(spreads * gain[is_point]))  # a tall peak is no outlier
    z = _scale(seen, center, gain, soft, limit) if kind in (*PROJECTIONS, "bins") else seen
    projection = np.zeros((0, 0))
    if kind in PROJECTIONS and len(numeric):
        assert targets is not None or kind != "pls"
        projection = project(z, is_point, count, targets[::step] if targets is not None and kind == "pls" else None)
    source, middle, slope = _bins(z, count) if kind == "bins" else (np.zeros(0, int), np.zeros(0), np.zeros(0))
    flag_input, flag_level = np.array(flags + levels, np.int64).reshape(-1, 2).T
    return Coding(
        name,
        numeric,
        fill,
        floor,
        knee,
        center,
        gain,
        soft,
        limit,
        projection,
        source,
        middle,
        slope,
        flag_input,
        flag_level,
        pretreatment,
    )


def filled(values: np.ndarray) -> np.ndarray:
    """A copy with each gap at its column's median, and each non-detect at half its smallest detected value."""
    return _fill(np.array(values, np.float64), *_fills(values))


def _quantiles(values: np.ndarray, shares: np.ndarray | list[float], counts: np.ndarray | None = None) -> np.ndarray:
    """[shares, columns], among each column's `counts` lowest values. Ten times quicker than np.nanquantile."""
    ordered = np.sort(values, axis=0)
    counts = np.full(values.shape[1], len(values)) if counts is None else counts
    position = np.outer(shares, np.maximum(counts - 1, 0))
    low, high = (np.take_along_axis(ordered, side(position).astype(int), axis=0) for side in (np.floor, np.ceil))
    return low + (high - low) * (position % 1)


def _columns(values: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    return values if len(chosen) == values.shape[1] else values[:, chosen]


def _fills(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    finite = np.isfinite(values)
    if finite.all():  # the usual case, in which one sort gives both
        ordered = values.T.copy()  # columns that lie together sort far sooner
        ordered.sort()
        lowest, middles = ordered[:, 0], ordered[:, (len(values) - 1) // 2] + ordered[:, len(values) // 2]
        return middles / 2, np.minimum(lowest / 2, lowest)
    lowest = np.where(finite, values, np.inf).min(axis=0)
    floor = np.where(lowest == np.inf, 0, np.minimum(lowest / 2, lowest))
    median = _quantiles(np.maximum(values, floor), [0.5], (~np.isnan(values)).sum(axis=0))[0]
    return np.nan_to_num(median), floor


def _fill(values: np.ndarray, fill: np.ndarray, floor: np.ndarray) -> np.ndarray:
    if np.isfinite(values).all():
        return values
    return np.where(np.isnan(values), fill, np.where(values == -np.inf, floor, values))


def _knees(values: np.ndarray) -> np.ndarray:
    """For skewed columns, such as concentrations: a low value, above which asinh acts as a logarithm."""
    center, gain = _center_and_gain("standard", values)
    z = (values - center) * gain
    knees, skewed = np.zeros(len(center)), np.einsum("ij,ij,ij->j", z, z, z) > 0.75 * len(z)
    sizes = np.abs(values[:, skewed])
    knees[skewed] = _quantiles(np.where(sizes == 0, np.nan, sizes), [0.1], np.count_nonzero(sizes, axis=0))[0]
    return knees


def _asinh(values: np.ndarray, knee: np.ndarray) -> np.ndarray:
    if (bent := knee > 0).any():
        values = values.copy(order="K")
        values[:, bent] = np.arcsinh(values[:, bent] / knee[bent])
    return values


def _center_and_gain(kind: str, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if kind == "raw":
        return np.zeros(values.shape[1]), np.ones(values.shape[1])
    if kind in ("minmax", QUADRATIC):
        low, high = values.min(axis=0), values.max(axis=0)
        center, spread = (low + high) / 2, (high - low) / 2
    elif kind in ("robust", "bins"):
        first, center, third = _quantiles(values, [0.25, 0.5, 0.75])
        spread = np.where(third > first, (third - first) / 1.35, values.std(axis=0) * 2)
    else:
        center = np.einsum("ij->j", values) / len(values)
        deviations = values - center
        spread = np.sqrt(np.einsum("ij,ij->j", deviations, deviations) / len(values))
    varies = spread > 1e-9 * np.abs(center)
    if not varies.all():  # a constant's spread is rounding error, not always zero
        varies = (spread > 0) & (values != values[0]).any(axis=0)
    return center, np.divide(1, spread, out=np.zeros_like(spread), where=varies)


def _scale(values: np.ndarray, center: np.ndarray, gain: np.ndarray, soft: float, limit: float) -> np.ndarray:
    z = values - center
    z *= gain
    z.clip(-limit, limit, out=z)
    if soft:
        z /= np.sqrt(1 + z * z / soft**2)
    return z


def _bins(z: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Piecewise-linear quantile bins (Gorishniy, Rubachev and Babenko 2022)."""
    edges = _quantiles(z, np.linspace(0, 1, count + 1)).T
    widths = np.diff(edges, axis=1)
    useful = widths > 1e-6
    source, number = np.nonzero(useful & (useful.sum(axis=1, keepdims=True) > 1))
    return source, edges[source, number] + widths[source, number] / 2, 2 / widths[source, number]
