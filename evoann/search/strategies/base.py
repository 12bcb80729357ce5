"""What every strategy is given, and what it must do."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from evoann.families.genome import Genome
from evoann.search.history import Evaluation, Population
from evoann.search.variation import Variation


class Proposal(NamedTuple):
    genome: Genome
    operator: str
    parents: tuple[int, ...] = ()


class Strategy(ABC):
    """Its answers depend only on its arguments and on what it was told, so a journal is enough to resume it."""

    def __init__(self, variation: Variation) -> None:
        self.variation = variation

    @abstractmethod
    def ask(self, number: int, population: Population, rng: np.random.Generator) -> Proposal | None:
        """Candidate `number`, or None when the space is used up."""

    def announce(self, genome: Genome) -> None:  # noqa: B027
        """Called for every candidate in id order, some time before its result is told."""

    def tell(self, evaluation: Evaluation) -> None:  # noqa: B027
        """Called in id order, with evaluations that have no weights. Most strategies need only the population."""
