"""The population of sparse networks: the best few of each size. DEAP selects, and keeps the records."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from random import Random
from statistics import median
from typing import Any

from deap import tools

from evoann.model.sparse import SparseNetwork
from evoann.search.ranking import Ranked, minimising

SURVIVORS_OF_A_SIZE = 2
TOURNAMENT = 6  # strong selection did best; a place for every size keeps the variety
LOG_GROWTH = 1.02  # a long search logs ever fewer of the generations that bring nothing new
MARGIN = 0.99  # a child that gains less on a survivor is mostly its clone

_STATISTICS = tools.Statistics(lambda each: each.loss)
_STATISTICS.register("median", median)


@dataclass(frozen=True, eq=False)
class Individual:
    id: int  # its place among all evaluations
    parents: tuple[int, ...]
    operator: str
    network: SparseNetwork
    training_loss: float
    loss: float  # in validation
    fitness: float  # of that loss and its size; lower is better

    def to_record(self) -> dict[str, Any]:
        return vars(self) | {"network": self.network.to_record()}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Individual":
        converted: dict[str, Any] = {
            "parents": tuple(record["parents"]),
            "network": SparseNetwork.from_record(record["network"]),
        }
        return cls(**record | converted)


def _ranked(each: Individual) -> Ranked[Individual]:
    return minimising(each, each.fitness, each.id)


@lru_cache(maxsize=256)
def _structure(network: SparseNetwork) -> frozenset[object]:
    """Equal for networks that differ only in their weights, or in the order of their units."""
    return frozenset(
        (network.activations[node], max(node - network.n_units, -1), frozenset(max(each, -2) for each in links))
        for node, links in enumerate(network.links)
    )


@dataclass
class Population:
    by_size: dict[int, list[Ranked[Individual]]] = field(default_factory=dict)
    ancestry: dict[int, Individual] = field(default_factory=dict)  # of the survivors, themselves included
    logbook: tools.Logbook = field(default_factory=tools.Logbook)
    _ranked: list[Ranked[Individual]] = field(default_factory=list)  # the smallest first

    @property
    def survivors(self) -> list[Individual]:
        return [each.item for each in self._ranked]

    @property
    def best(self) -> Individual:
        return tools.selBest([ranked[0] for ranked in self.by_size.values()], 1)[0].item

    def to_beat(self, size: int, handicap: float = 0) -> float:
        """The validation loss that a child of this size must be under to survive, less a `handicap`."""
        rivals = self.by_size.get(size, [])
        return rivals[-1].item.loss * MARGIN - handicap if len(rivals) == SURVIVORS_OF_A_SIZE else math.inf

    def choose(self, random: Random) -> Individual:
        """By a tournament. DEAP's own would draw from the global generator."""
        return tools.selBest(random.choices(self._ranked, k=TOURNAMENT), 1)[0].item

    def admit(self, children: Iterable[Individual]) -> None:
        arrivals = defaultdict(list)
        for child in children:
            arrivals[child.network.size].append(_ranked(child))
        for size, new in arrivals.items():
            distinct: dict[object, Ranked[Individual]] = {}
            for each in tools.selBest(rivals := self.by_size.get(size, []) + new, len(rivals)):
                distinct.setdefault(_structure(each.item.network), each)
                if len(distinct) == SURVIVORS_OF_A_SIZE:
                    break
            self.by_size[size] = list(distinct.values())
            self.ancestry |= {each.item.id: each.item for each in distinct.values()}
        self._ranked = [each for size in sorted(self.by_size) for each in self.by_size[size]]

    def log(self, evaluations: int) -> None:
        """The validation loss of the fittest, and of the survivors, after so many evaluations."""
        best, last = self.best, self.logbook[-1] if self.logbook else None
        if last and last["best"] == best.loss and evaluations < LOG_GROWTH * last["evaluations"]:
            return
        losses = _STATISTICS.compile(self.survivors)
        self.logbook.record(evaluations=evaluations, best=best.loss, weights=best.network.size, **losses)

    def to_record(self) -> dict[str, Any]:
        self.forget_the_extinct()
        ancestry = [each.to_record() for each in self.ancestry.values()]
        return {"survivors": [each.id for each in self.survivors], "ancestry": ancestry, "logbook": list(self.logbook)}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Population":
        population = cls(ancestry={each["id"]: Individual.from_record(each) for each in record["ancestry"]})
        population.admit([population.ancestry[id] for id in record["survivors"]])
        population.logbook.extend(record["logbook"])
        return population

    def forget_the_extinct(self) -> None:
        needed = {each.id for each in self.survivors}
        for id in sorted(self.ancestry, reverse=True):
            if id in needed:
                needed.update(self.ancestry[id].parents)
        self.ancestry = {id: self.ancestry[id] for id in sorted(needed)}
