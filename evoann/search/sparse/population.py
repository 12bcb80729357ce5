"""The population of sparse networks: the best few of each size. DEAP selects, and keeps the records."""

import math
import sys
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from random import Random
from statistics import median
from typing import Any

from deap import tools

from evoann.families.sparse.network import SparseNetwork
from evoann.plain import from_plain, to_plain
from evoann.search.ranking import Ranked, minimising

SURVIVORS_OF_A_SIZE = 2
TOURNAMENT = 6  # strong selection did best; a place for every size keeps the variety
PATIENCE, MIN_PATIENT_SIZE = 20, 10  # evaluations with no gain before a restart, for each weight of the best
KEPT_SIZES = (0.1, 0.6)  # at a restart, as shares of the best's size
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
        return vars(self) | {"network": to_plain(self.network)}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Individual":
        converted: dict[str, Any] = {
            "parents": tuple(record["parents"]),
            "network": from_plain(SparseNetwork, record["network"]),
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


class Niches:
    """The best few networks of each size, no two of one structure."""

    def __init__(self) -> None:
        self._by_size: dict[int, list[Ranked[Individual]]] = {}
        self._ranked: list[Ranked[Individual]] = []

    @property
    def members(self) -> list[Individual]:
        """The smallest first, and the fitter of one size."""
        return [each.item for each in self._ranked]

    @property
    def best_of_each_size(self) -> list[Individual]:
        return [self._by_size[size][0].item for size in sorted(self._by_size)]

    @property
    def best(self) -> Individual:
        return tools.selBest([ranked[0] for ranked in self._by_size.values()], 1)[0].item

    def to_beat(self, size: int, handicap: float = 0) -> float:
        """The validation loss that a child of this size must be under to survive, less a `handicap`."""
        rivals = self._by_size.get(size, [])
        return rivals[-1].item.loss * MARGIN - handicap if len(rivals) == SURVIVORS_OF_A_SIZE else math.inf

    def choose(self, random: Random) -> Individual:
        """By a tournament. DEAP's own would draw from the global generator."""
        return tools.selBest(random.choices(self._ranked, k=TOURNAMENT), 1)[0].item

    def admit(self, children: Iterable[Individual]) -> list[Individual]:
        """Gives those that survive."""
        arrivals, admitted = defaultdict(list), []
        for child in children:
            arrivals[child.network.size].append(_ranked(child))
        for size, new in arrivals.items():
            distinct: dict[object, Ranked[Individual]] = {}
            for each in tools.selBest(rivals := self._by_size.get(size, []) + new, len(rivals)):
                distinct.setdefault(_structure(each.item.network), each)
                if len(distinct) == SURVIVORS_OF_A_SIZE:
                    break
            self._by_size[size] = list(distinct.values())
            admitted += [each.item for each in distinct.values() if each in new]
        self._ranked = [each for size in sorted(self._by_size) for each in self._by_size[size]]
        return admitted


@dataclass
class Population:
    """The `breeding` networks begin again when they stall, from the small ones. The `champions` are the best ever."""

    breeding: Niches = field(default_factory=Niches)
    champions: Niches = field(default_factory=Niches)
    ancestry: dict[int, Individual] = field(default_factory=dict)  # of both, themselves included
    logbook: tools.Logbook = field(default_factory=tools.Logbook)
    last_gain: tuple[int, float] = (0, math.inf)  # the evaluations and the fitness at the breeding networks' last one

    def __bool__(self) -> bool:
        return bool(self.ancestry)

    def admit(self, children: Iterable[Individual]) -> None:
        survivors = self.breeding.admit(children)
        self.champions.admit(survivors)
        self.ancestry |= {each.id: each for each in survivors}

    def restart_if_stalled(self, evaluations: int, least_gain: float, random: Random) -> None:
        best, (when, fitness) = self.breeding.best, self.last_gain
        if best.fitness < fitness - least_gain:
            self.last_gain = evaluations, best.fitness
        elif evaluations - when > PATIENCE * max(best.network.size, MIN_PATIENT_SIZE):
            members, self.breeding = self.champions.members, Niches()
            kept = max(random.uniform(*KEPT_SIZES) * best.network.size, members[0].network.size)
            self.breeding.admit(each for each in members if each.network.size <= kept)
            self.last_gain = evaluations, self.breeding.best.fitness
            self.forget_the_extinct()

    def log(self, evaluations: int) -> None:
        """The validation loss of the fittest ever, and of the breeding networks, after so many evaluations."""
        best, last = self.champions.best, self.logbook[-1] if self.logbook else None
        if not last or last["best"] != best.loss or evaluations >= LOG_GROWTH * last["evaluations"]:
            losses = _STATISTICS.compile(self.breeding.members)
            self.logbook.record(evaluations=evaluations, best=best.loss, weights=best.network.size, **losses)

    def to_record(self) -> dict[str, Any]:
        self.forget_the_extinct()
        return {
            "breeding": [each.id for each in self.breeding.members],
            "champions": [each.id for each in self.champions.members],
            "ancestry": [each.to_record() for each in self.ancestry.values()],
            "logbook": list(self.logbook),
            "last_gain": [self.last_gain[0], min(self.last_gain[1], sys.float_info.max)],
        }

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Population":
        ancestry = {each["id"]: Individual.from_record(each) for each in record["ancestry"]}
        population = cls(ancestry=ancestry, last_gain=tuple(record["last_gain"]))
        population.breeding.admit(ancestry[id] for id in record["breeding"])
        population.champions.admit(ancestry[id] for id in record["champions"])
        population.logbook.extend(record["logbook"])
        return population

    def forget_the_extinct(self) -> None:
        needed = {each.id for each in self.breeding.members + self.champions.members}
        for id in sorted(self.ancestry, reverse=True):
            if id in needed:
                needed.update(self.ancestry[id].parents)
        self.ancestry = {id: self.ancestry[id] for id in sorted(needed)}
