"""The population of sparse networks: the best few of each size."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from random import Random
from statistics import median

from evoann.families.sparse.network import SparseNetwork
from evoann.search.budget import SmallWork, SpentBudget

SURVIVORS_OF_A_SIZE = 2
TOURNAMENT = 6  # strong selection did best; a place for every size keeps the variety
LOG_GROWTH = 1.02  # a long search logs ever fewer of the generations that bring nothing new
MARGIN = 0.99  # a child that gains less on a survivor is mostly its clone


@dataclass(frozen=True, eq=False)
class Individual:
    id: int  # its place among all evaluations
    parents: tuple[int, ...]
    operator: str
    network: SparseNetwork
    training_loss: float
    loss: float  # in validation
    fitness: float  # of that loss and its size; lower is better


def rank(individual: Individual) -> tuple[float, int]:
    """Sorts the fittest first."""
    return individual.fitness, individual.id


@lru_cache(maxsize=256)
def _structure(network: SparseNetwork) -> frozenset[object]:
    """Equal for networks that differ only in their weights, or in the order of their units."""
    return frozenset(
        (network.activations[node], max(node - network.n_units, -1), frozenset(max(each, -2) for each in links))
        for node, links in enumerate(network.links)
    )


@dataclass(frozen=True)
class SavedPopulation:
    members: list[int]
    ancestry: dict[int, Individual]
    logbook: list[dict[str, int | float]]


class Population:
    """The best few networks of each size, no two of one structure."""

    def __init__(self) -> None:
        self.members: list[Individual] = []  # the smallest first, and the fitter of one size
        self.ancestry: dict[int, Individual] = {}  # of the members, themselves included
        self.logbook: list[dict[str, float]] = []
        self._by_size: dict[int, list[Individual]] = {}

    def __bool__(self) -> bool:
        return bool(self.members)

    @property
    def best_of_each_size(self) -> list[Individual]:
        return [self._by_size[size][0] for size in sorted(self._by_size)]

    @property
    def best(self) -> Individual:
        return min(self.members, key=rank)

    def to_beat(self, size: int, handicap: float = 0) -> float:
        """The validation loss that a child of this size must be under to survive, less a `handicap`."""
        rivals = self._by_size.get(size, [])
        return rivals[-1].loss * MARGIN - handicap if len(rivals) == SURVIVORS_OF_A_SIZE else math.inf

    def tournament(self, random: Random) -> Individual:
        return min(random.choices(self.members, k=TOURNAMENT), key=rank)

    def admit(self, children: Iterable[Individual]) -> None:
        for child in children:
            size, distinct = child.network.size, dict[object, Individual]()
            for each in sorted([*self._by_size.get(size, []), child], key=rank):
                distinct.setdefault(_structure(each.network), each)
            self._by_size[size] = list(distinct.values())[:SURVIVORS_OF_A_SIZE]
            if child in self._by_size[size]:
                self.ancestry[child.id] = child
        self.members = [each for size in sorted(self._by_size) for each in self._by_size[size]]

    def log(self, evaluations: int) -> None:
        """The validation loss of the fittest, and the members' median, after so many evaluations."""
        best, last = self.best, self.logbook[-1] if self.logbook else None
        if not last or last["best"] != best.loss or evaluations >= LOG_GROWTH * last["evaluations"]:
            losses = {"best": best.loss, "median": median(each.loss for each in self.members)}
            self.logbook.append({"evaluations": evaluations, "weights": best.network.size} | losses)

    def saved(self) -> SavedPopulation:
        needed = {each.id for each in self.members}
        for id in sorted(self.ancestry, reverse=True):
            if id in needed:
                needed.update(self.ancestry[id].parents)
        ancestry = {id: self.ancestry[id] for id in sorted(needed)}
        return SavedPopulation([each.id for each in self.members], ancestry, list(self.logbook))

    @classmethod
    def restored(cls, saved: SavedPopulation) -> "Population":
        population = cls()
        population.ancestry = dict(saved.ancestry)
        population.logbook = list(saved.logbook)
        population.admit(saved.ancestry[id] for id in saved.members)
        return population


@dataclass(frozen=True)
class EvolutionRecord:
    """small.json: enough to carry an evolution on, and to show it."""

    teacher: SpentBudget  # with the table and the seed, this fixes the teacher
    work: SmallWork
    evaluations: int
    taught: bool
    finished: bool
    columns: list[str]  # the name of each coded column
    population: SavedPopulation
