"""Feature masks: which inputs a genome may be given."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evoann.families.genes import Sampler
from evoann.model.coding import SLOTS
from evoann.model.weights import Weights

Mask = tuple[int, ...] | None  # the positions of the inputs used; None is all of them
Rankings = tuple[tuple[int, ...], ...]  # of the inputs, each with the best first

ADD_CHANCE = 0.6  # that a mutation adds an input, and does not only drop one
ADD_BEST_CHANCE = 0.4  # of taking the best-ranked unused input, and else the next
# A mask has cap ** exponent inputs. The exponent starts here, and reaches 1 at the position below.
MIN_SIZE_EXPONENT, FULL_SIZE_POSITION = 0.5, 0.25


def input_strengths(networks: Sequence[Weights], count: int) -> np.ndarray:
    """For each input, the size of its first-layer weights, averaged over the networks."""
    strengths = np.zeros(count)
    for network in networks:
        own, first = network.columns >= 0, network.layers[0][:, :-1]
        squares = np.einsum("ij,ij->j", first, first)
        strengths += np.sqrt(np.bincount(network.columns[own] // SLOTS, squares[own], count)[:count])
    return strengths / max(len(networks), 1)


@dataclass(frozen=True)
class Masks:
    """Draws and varies masks of at most `cap` of `count` inputs, guided by screening's rankings (the best first)."""

    count: int
    cap: int
    rankings: Rankings = ()

    def of(self, inputs: Sequence[int] | set[int]) -> Mask:
        return None if len(inputs) == self.count else tuple(sorted(map(int, inputs)))

    def top(self, ranking: int = 0, size: int | None = None) -> Mask:
        """The first inputs of a ranking. By default that is the consensus mask: all that the cap allows."""
        return self.of(self.rankings[ranking % len(self.rankings)][: size or self.cap]) if self.rankings else None

    def sample(self, sampler: Sampler, current: Mask) -> Mask:
        """The first inputs of a ranking. Most masks have all that the cap allows."""
        if not self.rankings:
            return None
        size = len(current) if current else self.cap
        numbers = range(len(self.rankings))
        ranking = next((number for number in numbers if self.top(number, size) == current), 0)
        ranking = sampler.choice("ranking", numbers, ranking)
        slope = (1 - MIN_SIZE_EXPONENT) / FULL_SIZE_POSITION
        position = (math.log(size, max(self.cap, 2)) - MIN_SIZE_EXPONENT) / slope
        position = sampler.position("inputs", max(position, 0))
        return self.top(ranking, round(self.cap ** min(1, MIN_SIZE_EXPONENT + slope * position)))

    def mutate(self, mask: Mask, rng: np.random.Generator) -> Mask:
        """Drop an input, add a promising one, or both."""
        used = list(range(self.count) if mask is None else mask)
        order = self.rankings[rng.integers(len(self.rankings))] if self.rankings else rng.permutation(self.count)
        taken = set(used)
        unused = [i for i in order if i not in taken]
        adds = bool(unused) and rng.random() < ADD_CHANCE
        if (not adds and len(used) > 1) or (adds and len(used) >= self.cap):
            del used[rng.integers(len(used))]
        if adds:
            used.append(unused[min(rng.geometric(ADD_BEST_CHANCE), len(unused)) - 1])
        return self.of(used)

    def cross(self, first: Mask, second: Mask, rng: np.random.Generator) -> Mask:
        """The inputs that both parents use, and as many of their others as the first has."""
        if first == second:
            return first
        mine, theirs = (set(range(self.count) if mask is None else mask) for mask in (first, second))
        others = rng.permutation(sorted(mine ^ theirs))[: len(mine - theirs)]
        return self.of((mine & theirs) | set(others.tolist()))
