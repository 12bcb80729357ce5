"""What every strategy is given, and what it must do."""

from typing import NamedTuple, Protocol

import numpy as np

from evoann.model.genome import Genome
from evoann.search.history import Evaluation, Population
from evoann.search.operators.variation import Variation


class Proposal(NamedTuple):
    genome: Genome
    operator: str
    parents: tuple[int, ...] = ()


class Strategy(Protocol):
    """Its answers depend only on its arguments and on what it was told, so a journal is enough to resume it."""

    def __init__(self, variation: Variation) -> None: ...

    def ask(self, number: int, population: Population, rng: np.random.Generator) -> Proposal | None:
        """Candidate `number`, or None when the space is used up."""

    def tell(self, evaluation: Evaluation) -> None:
        """Called in id order, with evaluations that have no weights."""
