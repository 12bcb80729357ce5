"""Ways to choose the next candidate. A strategy neither trains nor reads or writes anything."""

from importlib import import_module
from typing import NamedTuple, Protocol

import numpy as np

from evoann.genome import Evaluation, Genome
from evoann.search.population import Population
from evoann.search.variation import Variation

_HOMES = {"genetic": "genetic.Genetic", "optuna": "tpe.TPE", "random": "plain.Random", "grid": "plain.Grid"}


class Proposal(NamedTuple):
    genome: Genome
    operator: str
    parents: tuple[int, ...] = ()


class Strategy(Protocol):
    """Its answers depend only on its arguments and on what it was told, so a journal is enough to resume it."""

    def ask(self, number: int, population: Population, rng: np.random.Generator) -> Proposal | None:
        """Candidate `number`, or None when the space is used up."""

    def tell(self, evaluation: Evaluation) -> None:
        """Called in id order, with evaluations that have no weights."""


def make_strategy(name: str, variation: Variation) -> Strategy:
    module, kind = _HOMES[name].split(".")
    return getattr(import_module(f"{__name__}.{module}"), kind)(variation)
