"""Input codings: how a matrix of inputs becomes a network's first layer. Each is learnt from training rows only."""

import re
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, NamedTuple, Self

import numpy as np

from evoann.data.schema import Schema, coded_levels
from evoann.data.spectrum import Spectrum
from evoann.errors import EvoANNError
from evoann.model import scaling
from evoann.model.components import project
from evoann.model.derived import Derived, Operation, extended, needs_only, operands
from evoann.model.pretreatment import UNTREATED, Pretreatment, Treatment
from evoann.model.scaling import Asinh, Fill, Scale
from evoann.model.steps import BY_KIND, Numbers, Step, apply_all

QUADRATIC = "quadratic"
MAX_QUADRATIC_INPUTS = 100  # they make 5,050 products
MAX_FITTED_CELLS = 200_000  # quantiles and components have settled long before
MIN_BIN_WIDTH = 1e-6  # equal quantiles leave no room for a bin
GAP = -1  # the level of a flag that marks a missing value
MIN_ZERO_SHARE = 0.05  # a derived input that is exactly zero so often gets a flag for that: its operands are equal

# Each coded column has a key, which is equal wherever two codings mean the same thing: input × SLOTS + slot.
# A column that belongs to no one input has a negative key.
SLOTS = 2**32
_MISSING_SLOT, _BIN_SLOT, _LEVEL_SLOT, _PRODUCT_SLOT = 1, 2, 2000, 2**31


class Expansion(Step):
    """The last step for numbers, where a coding makes other columns of the scaled ones."""

    @classmethod
    @abstractmethod
    def fit(cls, z: np.ndarray, count: int, is_point: np.ndarray, targets: np.ndarray | None) -> Self | None:
        """`count` is the number in the coding's name, and `is_point` marks the columns of a spectrum."""

    @staticmethod
    @abstractmethod
    def width(numbers: int, count: int, rows: int) -> int:
        """About how many columns it will give."""

    @abstractmethod
    def keys(self, numeric: np.ndarray) -> np.ndarray:
        """Of its columns, given the input that each scaled one comes from."""

    @abstractmethod
    def labels(self, names: Sequence[str]) -> list[str]:
        """What a person would call its columns."""


@dataclass(frozen=True, eq=False)
class Components(Expansion):
    """They replace the numbers. With targets they are those of PLS, and otherwise the principal ones."""

    projection: np.ndarray  # [numbers, components]

    @classmethod
    def fit(cls, z: np.ndarray, count: int, is_point: np.ndarray, targets: np.ndarray | None) -> Self:
        return cls(project(z, is_point, count, targets))

    @staticmethod
    def width(numbers: int, count: int, rows: int) -> int:
        return min(numbers, count or rows)

    def apply(self, z: np.ndarray) -> np.ndarray:
        return z @ self.projection

    def keys(self, numeric: np.ndarray) -> np.ndarray:
        return -1 - np.arange(self.projection.shape[1])

    def labels(self, names: Sequence[str]) -> list[str]:
        return [f"component {number + 1}" for number in range(self.projection.shape[1])]

    def numbers(self, inputs: Sequence[str], outputs: Sequence[str]) -> Iterator[Numbers]:
        yield Numbers.matrix("projection", self.projection.T, inputs, outputs)


@dataclass(frozen=True, eq=False)
class Bins(Expansion):
    """Piecewise-linear quantile bins, after the numbers (Gorishniy, Rubachev and Babenko 2022)."""

    source: np.ndarray  # the column of each bin
    middle: np.ndarray
    slope: np.ndarray

    @classmethod
    def fit(cls, z: np.ndarray, count: int, is_point: np.ndarray, targets: np.ndarray | None) -> Self | None:
        edges = scaling.quantiles(z, np.linspace(0, 1, count + 1)).T
        widths = np.diff(edges, axis=1)
        useful = widths > MIN_BIN_WIDTH
        source, number = np.nonzero(useful & (useful.sum(axis=1, keepdims=True) > 1))
        if not len(source):
            return None
        return cls(source, edges[source, number] + widths[source, number] / 2, 2 / widths[source, number])

    @staticmethod
    def width(numbers: int, count: int, rows: int) -> int:
        return numbers * (count + 1)

    def apply(self, z: np.ndarray) -> np.ndarray:
        bins = z[:, self.source]
        bins -= self.middle
        bins *= self.slope
        return np.hstack([z, np.clip(bins, -1, 1, out=bins)])

    def keys(self, numeric: np.ndarray) -> np.ndarray:
        return np.r_[numeric * SLOTS, numeric[self.source] * SLOTS + _BIN_SLOT + self._places()]

    def labels(self, names: Sequence[str]) -> list[str]:
        bins = zip(self.source, self._places(), strict=True)
        return [*names, *(f"{names[source]}, bin {place + 1}" for source, place in bins)]

    def numbers(self, inputs: Sequence[str], outputs: Sequence[str]) -> Iterator[Numbers]:
        sources = [inputs[source] for source in self.source]
        yield Numbers("bin middle", self.middle, sources, outputs[len(inputs) :])
        yield Numbers("bin slope", self.slope, sources, outputs[len(inputs) :])

    def _places(self) -> np.ndarray:
        """Of each bin, among those of its column."""
        return np.arange(len(self.source)) - np.searchsorted(self.source, self.source)


@dataclass(frozen=True, eq=False)
class Products(Expansion):
    """The squares and the products of all pairs, after the numbers."""

    first: np.ndarray  # the columns of each product's two factors
    second: np.ndarray

    @classmethod
    def fit(cls, z: np.ndarray, count: int, is_point: np.ndarray, targets: np.ndarray | None) -> Self:
        if z.shape[1] > MAX_QUADRATIC_INPUTS:
            raise EvoANNError(
                f"The quadratic coding takes {MAX_QUADRATIC_INPUTS} numeric inputs at most. Choose another."
            )
        return cls(*np.triu_indices(z.shape[1]))

    @staticmethod
    def width(numbers: int, count: int, rows: int) -> int:
        return numbers + numbers * (numbers + 1) // 2

    def apply(self, z: np.ndarray) -> np.ndarray:
        return np.hstack([z, z[:, self.first] * z[:, self.second]])

    def keys(self, numeric: np.ndarray) -> np.ndarray:
        return np.r_[numeric * SLOTS, numeric[self.first] * SLOTS + _PRODUCT_SLOT + numeric[self.second]]

    def labels(self, names: Sequence[str]) -> list[str]:
        pairs = zip(self.first, self.second, strict=True)
        return [*names, *(f"{names[i]}²" if i == j else f"{names[i]} × {names[j]}" for i, j in pairs)]

    def numbers(self, inputs: Sequence[str], outputs: Sequence[str]) -> Iterator[Numbers]:
        for factors in (self.first, self.second):
            yield Numbers("factor", np.ones(len(factors)), [inputs[i] for i in factors], outputs[len(inputs) :])


class Recipe(NamedTuple):
    """How one kind of coding is learnt."""

    spread: scaling.Spread = scaling.mean_and_deviation
    limit: float = 30.0
    soft: float = 0.0
    asinh: bool = False
    expansion: type[Expansion] | None = None
    numbered: bool = False  # whether its name ends in a count, as bins8 does
    supervised: bool = False  # whether its expansion learns from the targets


CODINGS = {
    "raw": Recipe(scaling.unscaled, limit=1e30),
    "minmax": Recipe(scaling.middle_and_half_range),
    "standard": Recipe(),
    "robust": Recipe(scaling.median_and_quartiles, soft=3.0),
    "asinh": Recipe(soft=5.0, asinh=True),
    "whiten": Recipe(expansion=Components),
    QUADRATIC: Recipe(scaling.middle_and_half_range, expansion=Products),
    "bins": Recipe(scaling.median_and_quartiles, soft=3.0, expansion=Bins, numbered=True),
    "pca": Recipe(expansion=Components, numbered=True),
    "pls": Recipe(expansion=Components, numbered=True, supervised=True),
}
CODING_WORDS = ", ".join(f"{kind}N" if recipe.numbered else kind for kind, recipe in CODINGS.items())


def parse_coding(name: str) -> tuple[Recipe, int]:
    """With the count in its name, or 0."""
    match = re.fullmatch(r"([a-z]+)([1-9]\d{0,2})?", name)
    if not match or match[1] not in CODINGS or CODINGS[match[1]].numbered != bool(match[2]):
        raise ValueError(f"choose from {CODING_WORDS}, where N is a count, as in bins8")
    return CODINGS[match[1]], int(match[2] or 0)


@dataclass(frozen=True, eq=False)
class Flags(Step):
    """From all inputs, columns of false and true. Each marks a level of a category, a zero, or a GAP."""

    input: np.ndarray
    level: np.ndarray

    def apply(self, values: np.ndarray) -> np.ndarray:
        flagged = values[:, self.input]
        is_for_gaps = self.level == GAP
        return (flagged == np.where(is_for_gaps, np.nan, self.level)) | (np.isnan(flagged) & is_for_gaps)

    def keys(self) -> np.ndarray:
        return self.input * SLOTS + np.where(self.level == GAP, _MISSING_SLOT, _LEVEL_SLOT + self.level)

    def labels(self, schema: Schema) -> list[str]:
        return [flag_label(schema, *flag) for flag in zip(self.input, self.level, strict=True)]

    def numbers(self, inputs: Sequence[str], outputs: Sequence[str]) -> Iterator[Numbers]:
        yield Numbers("flag", np.ones(len(self.input)), [inputs[i] for i in self.input], outputs)


def flag_label(schema: Schema, input: int, level: int) -> str:
    name, levels = schema.names[input], schema.levels[input]
    if level == GAP:
        return f"{name} is missing"
    return f"{name} = {levels[level] if levels else level}"


@dataclass(frozen=True, eq=False)
class Coding(Step):
    """From all inputs to a network's first layer: the numbers after their `steps`, and then the flags."""

    name: str
    numeric: np.ndarray  # the inputs that it reads as numbers. Derived ones are numbered after the table's
    pretreatment: Pretreatment | None
    fill: Fill
    asinh: Asinh
    scale: Scale
    expansion: Annotated[Expansion, *BY_KIND] | None
    flags: Flags
    derived: Derived | None = None

    @property
    def steps(self) -> list[Step]:
        return [step for step in (self.fill, self.asinh, self.scale, self.expansion) if step]

    def apply(self, values: np.ndarray) -> np.ndarray:
        if self.derived:
            values = self.derived.apply(values)
        if not len(self.numeric):
            return self.flags.apply(values).astype(np.float64)
        coded = apply_all(self.steps, _numbers(values, self.numeric, self.pretreatment))
        return np.hstack([coded, self.flags.apply(values)]) if len(self.flags.input) else coded

    def numbers(self, inputs: Sequence[str], outputs: Sequence[str]) -> Iterator[Numbers]:
        first_flag = len(outputs) - len(self.flags.input)
        if self.derived:
            yield from self.derived.numbers(inputs, outputs)
            inputs = self.derived.names(inputs)
        if self.pretreatment:
            yield from self.pretreatment.numbers(inputs)
        for step in self.steps:
            yield from step.numbers([inputs[i] for i in self.numeric], outputs[:first_flag])
        yield from self.flags.numbers(inputs, outputs[first_flag:])

    @cached_property
    def inputs(self) -> np.ndarray:
        """The positions of the table's inputs that it needs. A pretreatment reads the whole spectrum."""
        points = np.r_[self.pretreatment.spectrum.columns if self.pretreatment else slice(0)]
        read = np.union1d(np.r_[self.numeric, self.flags.input], points)
        if not self.derived:
            return read
        needed = [input for each in self.expressions.values() for input in operands(each)]
        return np.union1d(read[read < self.derived.first], np.array(needed, int))

    @property
    def expressions(self) -> dict[int, Operation]:
        """The derived inputs that it reads, by their positions."""
        every = enumerate(self.derived.expressions, self.derived.first) if self.derived else ()
        return {input: each for input, each in every if input in self.numeric or input in self.flags.input}

    @cached_property
    def columns(self) -> np.ndarray:
        """The key of each coded column."""
        numbers = self.expansion.keys(self.numeric) if self.expansion else self.numeric * SLOTS
        return np.concatenate([numbers, self.flags.keys()]).astype(np.int64)

    def labels(self, schema: Schema) -> list[str]:
        """What a person would call each coded column."""
        schema = extended(schema, self.derived.expressions) if self.derived else schema
        names = [schema.names[i] for i in self.numeric]
        return (self.expansion.labels(names) if self.expansion else names) + self.flags.labels(schema)

    def only(self, columns: np.ndarray) -> "Coding":
        """The coding that gives just these of its columns, which ascend. It must have no expansion."""
        kept = columns[columns < len(self.numeric)]
        flags = columns[columns >= len(self.numeric)] - len(self.numeric)
        is_treated = self.pretreatment and self.pretreatment.spectrum.holds(self.numeric[kept]).any()
        coding = replace(
            self,
            numeric=self.numeric[kept],
            pretreatment=self.pretreatment if is_treated else None,
            fill=Fill(self.fill.gap[kept], self.fill.non_detect[kept]),
            asinh=Asinh(self.asinh.knee[kept]),
            scale=replace(self.scale, center=self.scale.center[kept], gain=self.scale.gain[kept]),
            flags=Flags(self.flags.input[flags], self.flags.level[flags]),
        )
        return coding if coding.expressions else replace(coding, derived=None)


def is_product(columns: np.ndarray) -> np.ndarray:
    """Of coded columns, by their keys."""
    return (columns >= 0) & (columns % SLOTS >= _PRODUCT_SLOT)


def fit_coding(
    name: str,
    values: np.ndarray,
    rows: np.ndarray,
    inputs: np.ndarray,
    categorical: np.ndarray,
    targets: np.ndarray | None = None,
    spectrum: Spectrum | None = None,
    treatment: Treatment = UNTREATED,
    expressions: tuple[Operation, ...] = (),
) -> Coding:
    """Learn a coding of these `inputs` from these `rows` of `values`. PLS needs those rows' `targets`.

    It also reads each of the `expressions` whose operands are all among the inputs.
    """
    recipe, count = parse_coding(name)
    inputs = treatment.inputs_read(spectrum, inputs)
    numeric = inputs[~categorical[inputs]]
    stride = max(1, min(len(rows) // 1000, len(rows) * len(inputs) // MAX_FITTED_CELLS), len(rows) // 20_000)
    seen = values.take(rows[::stride], axis=0) if values.flags.c_contiguous else values[rows[::stride]]

    derived, flags = None, []
    readable = [values.shape[1] + at for at, each in enumerate(expressions) if needs_only(each, inputs)]
    if readable:
        derived = Derived.fit(expressions, seen)
        seen = derived.apply(seen)
        numeric = np.r_[numeric, readable]
        flags = [(i, 0) for i in readable if np.mean(seen[:, i] == 0) >= MIN_ZERO_SHARE]

    is_point = spectrum.holds(numeric) if spectrum else np.zeros(len(numeric), bool)
    pretreatment = None
    if spectrum and treatment != UNTREATED:
        pretreatment = Pretreatment.fit(spectrum, treatment, seen[:, spectrum.columns])
    seen = _numbers(seen, numeric, pretreatment)

    flags += [(i, GAP) for i in numeric[np.isnan(seen).any(axis=0)]]
    flags += [(i, level) for i in inputs[categorical[inputs]] for level in coded_levels(values[rows, i])]
    fill = Fill.fit(seen)
    seen = fill.apply(seen)
    asinh = Asinh.fit(seen) if recipe.asinh else Asinh(np.zeros(len(numeric)))
    seen = asinh.apply(seen)
    scale = Scale(*scaling.center_and_gain(seen, recipe.spread), recipe.limit, recipe.soft)
    if not treatment.scaled and scale.gain[is_point].any():
        scale = _with_one_gain(scale, is_point)

    expansion = None
    if recipe.expansion and len(numeric):
        own_targets = np.asarray(targets)[::stride] if recipe.supervised else None
        expansion = recipe.expansion.fit(scale.apply(seen), count, is_point, own_targets)
    flag_inputs, flag_levels = np.array(flags, np.int64).reshape(-1, 2).T
    return Coding(name, numeric, pretreatment, fill, asinh, scale, expansion, Flags(flag_inputs, flag_levels), derived)


def _numbers(values: np.ndarray, numeric: np.ndarray, pretreatment: Pretreatment | None) -> np.ndarray:
    if pretreatment:
        return pretreatment.apply(values, numeric)
    return values if len(numeric) == values.shape[1] else values[:, numeric]


def _with_one_gain(scale: Scale, is_point: np.ndarray) -> Scale:
    """A spectrum's points then keep their relative sizes. The limit grows, since a tall peak is no outlier."""
    gain = scale.gain.copy()
    spreads = np.divide(1, gain[is_point], out=np.zeros(is_point.sum()), where=gain[is_point] > 0)
    gain[is_point] = 1 / np.sqrt(np.mean(spreads**2))
    return Scale(scale.center, gain, scale.limit * float(np.max(spreads * gain[is_point])), soft=0.0)
