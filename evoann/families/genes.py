"""Declaring a gene. Its key in a search space, its line in a genome file, random sampling and Optuna's space all
follow from that one declaration.
"""

from abc import ABC, abstractmethod
from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate, compress
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, TypeVar

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field

if TYPE_CHECKING:
    from evoann.search.space import SearchSpace

T = TypeVar("T")

Count = Annotated[int, Field(ge=1)]
Rate = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Share = Annotated[float, Field(ge=0, lt=1)]
ONE_OR_MANY = BeforeValidator(lambda value: (value,) if isinstance(value, str | int) else value)


def pick(choices: Sequence[T], rng: np.random.Generator) -> T:
    return choices[int(rng.integers(len(choices)))]


def another(choices: Sequence[T], current: T, rng: np.random.Generator) -> T:
    return pick([choice for choice in choices if choice != current] or [current], rng)


def roulette(choices: Sequence[T], odds: Sequence[float], rng: np.random.Generator) -> T:
    return choices[bisect(list(accumulate(odds[:-1])), rng.random() * sum(odds))]


def among(choice: T, choices: tuple[T, ...]) -> T:
    return choice if choice in choices else choices[0]


class Sampler(ABC):
    """Gives the values of a genome's genes, one after another. `current` is the value that the gene has."""

    @abstractmethod
    def choice(self, name: str, choices: Sequence[T], current: T, odds: Sequence[float] = ()) -> T:
        """By default all choices are equally likely."""

    @abstractmethod
    def integer(self, name: str, low: int, high: int, current: int) -> int:
        """Up to and including `high`."""

    @abstractmethod
    def position(self, name: str, current: float) -> float:
        """From 0 to 1."""

    def value(self, space: "SearchSpace", key: str, current: float) -> Any:
        """From the range that the space has under this key."""
        return space.value(key, self.position(key, space.position(key, current)))

    def chance(self, name: str, chance: float, current: bool) -> bool:
        return self.choice(name, (True, False), current, (chance, 1 - chance))


@dataclass
class RandomSampler(Sampler):
    rng: np.random.Generator

    def choice(self, name: str, choices: Sequence[T], current: T, odds: Sequence[float] = ()) -> T:
        if not odds:
            return pick(choices, self.rng)
        possible = list(compress(choices, odds))
        return possible[0] if len(possible) == 1 else roulette(choices, odds, self.rng)

    def integer(self, name: str, low: int, high: int, current: int) -> int:
        return int(self.rng.integers(low, high + 1))

    def position(self, name: str, current: float) -> float:
        return self.rng.random()


@dataclass(frozen=True)
class Distribution(ABC):
    """How a search space offers a gene, under its `key`."""

    key: str

    @abstractmethod
    def keys(self, gene_type: Any) -> dict[str, Any]:
        """The keys that it adds to a search space, with their types."""

    @abstractmethod
    def draw(self, space: "SearchSpace", sampler: Sampler, current: Any) -> Any: ...

    @abstractmethod
    def admit(self, space: "SearchSpace", value: Any) -> Any:
        """The nearest value inside the space."""


@dataclass(frozen=True)
class Choice(Distribution):
    """One of a list. If that is `optional`, an empty one turns the whole family off."""

    optional: bool = False

    def keys(self, gene_type: Any) -> dict[str, Any]:
        return {self.key: list_of(gene_type, self.optional)}

    def draw(self, space: "SearchSpace", sampler: Sampler, current: Any) -> Any:
        return sampler.choice(self.key, getattr(space, self.key), current)

    def admit(self, space: "SearchSpace", value: Any) -> Any:
        return among(value, getattr(space, self.key))


@dataclass(frozen=True)
class Range(Distribution):
    """From [lowest, highest], on a log scale. From zero, it follows this `power`: the more decades, the higher."""

    power: float = 1

    def keys(self, gene_type: Any) -> dict[str, Any]:
        return {self.key: range_of(gene_type)}

    def draw(self, space: "SearchSpace", sampler: Sampler, current: Any) -> Any:
        return sampler.value(space, self.key, current)

    def admit(self, space: "SearchSpace", value: Any) -> Any:
        return space.clamp(self.key, value)


@dataclass(frozen=True)
class Limit(Distribution):
    """One number. A genome starts with that, and may be cut down to fit its allowance."""

    def keys(self, gene_type: Any) -> dict[str, Any]:
        return {self.key: gene_type}

    def draw(self, space: "SearchSpace", sampler: Sampler, current: Any) -> Any:
        return getattr(space, self.key)

    def admit(self, space: "SearchSpace", value: Any) -> Any:
        return getattr(space, self.key)


class Gene(NamedTuple):
    comment: str  # in a genome file
    distribution: Distribution | None
    alias: str | None  # another name that a file may give it


def gene(default: Any, comment: str, distribution: Distribution | None = None, alias: str | None = None) -> Any:
    """A field of a genome. Its annotation says which values are valid."""
    return field(default=default, metadata={"gene": Gene(comment, distribution, alias)})


def list_of(item_type: Any, may_be_empty: bool = False) -> Any:
    """The type of a space's choices. One alone needs no brackets."""

    def check(choices: tuple[Any, ...]) -> tuple[Any, ...]:
        if not (choices or may_be_empty):
            raise ValueError("the list is empty. Give at least one choice")
        return choices

    return Annotated[tuple[item_type, ...], ONE_OR_MANY, AfterValidator(check)]


def range_of(end_type: Any) -> Any:
    """The type of a space's range. One number fixes the gene."""

    def as_pair(value: Any) -> Any:
        return (value, value) if isinstance(value, int | float) else value

    def check(pair: tuple[float, float]) -> tuple[float, float]:
        if pair[0] > pair[1]:
            raise ValueError(f"the range is empty. Write the lower end first: [{pair[1]}, {pair[0]}]")
        return pair

    return Annotated[tuple[end_type, end_type], BeforeValidator(as_pair), AfterValidator(check)]
