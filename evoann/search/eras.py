"""A long search of a small table begins again now and then, and its model is the mean of its eras.

Evolution soon learns the noise of a few validation rows, and then a longer search gets worse. Each era learns other
noise, which the mean cancels.
"""

from dataclasses import dataclass

from evoann.search.history import Evaluation, Population
from evoann.search.selection import best_first, survivors

MIN_EVALUATIONS = 75  # in an era: the starting genomes, and two generations
SAMPLES_OF_ONE_EACH = 100  # so many samples bear an evaluation each, and twice as many bear four times as many
MIN_MEMBERS = 2  # that a past era keeps, or it is forgotten
ENDLESS = 2**62


@dataclass(frozen=True)
class Eras:
    length: int = ENDLESS  # in evaluations

    @classmethod
    def for_samples(cls, samples: int) -> "Eras":
        return cls(max(MIN_EVALUATIONS, samples**2 // SAMPLES_OF_ONE_EACH))

    def contemporaries(self, population: Population, id: int) -> Population:
        return tuple(each for each in population if each.id // self.length == id // self.length)

    def populations(self, population: Population) -> dict[int, Population]:
        """By each era's first id, the newest first."""
        firsts = sorted({each.id // self.length * self.length for each in population}, reverse=True)
        return {first: self.contemporaries(population, first) for first in firsts}

    def survivors(self, population: Population, child: Evaluation, size: int, elite: int) -> Population:
        """The child's era has `size` places, and all the past ones share as many again."""
        present, *past = self.populations(best_first((*population, child))).values()
        past = past[: size // MIN_MEMBERS]
        kept = list(survivors(present, size, elite))
        for members in past:
            places = size // len(past)
            kept += members if len(members) <= places + 1 else survivors(members, places, places)
        return best_first(kept)
