"""DEAP's selection, hall of fame and Pareto front, for anything that has values to minimise."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from deap import base, tools

T = TypeVar("T")


class _Fitness(base.Fitness):
    """Compared value by value in a selection, and all at once on a front. DEAP's `creator` would not pickle."""

    weights = (-1.0,) * 8

    def __init__(self, values: tuple[float, ...]) -> None:
        self.wvalues = tuple([-value for value in values])


@dataclass(eq=False, slots=True)
class Ranked(Generic[T]):
    """What DEAP calls an individual."""

    item: T
    fitness: _Fitness

    def __deepcopy__(self, memo: Any) -> "Ranked[T]":
        """A hall of fame copies its members, but ours never change."""
        return self


def minimising(item: T, *values: float) -> Ranked[T]:
    return Ranked(item, _Fitness(values))


def pareto_front(candidates: Iterable[Ranked[T]]) -> list[T]:
    """Those that no other beats or matches in every value, in the order of the first. Of equals, the earliest."""
    front = tools.ParetoFront(similar=lambda *_: True)
    front.update(list(candidates))
    return [each.item for each in front]


def spread_front(candidates: Iterable[Ranked[T]], count: int) -> list[T]:
    """NSGA-II's survivors: front after front, and from the last one the least crowded."""
    return [each.item for each in tools.selNSGA2(list(candidates), count)]
