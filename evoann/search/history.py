"""What a search has done: the record of each evaluation, the search's state, and both as tables."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Annotated, Any, NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field

from evoann.families import AnyGenome
from evoann.families.genome import Genome
from evoann.model.derived import Operation
from evoann.search.masks import Rankings
from evoann.search.small.population import EvolutionRecord

PASSED_ON_GENOMES = 8  # enough to cover the population's niches, and few beside a new search's own starts


@dataclass(frozen=True)
class Evaluation:
    """What selection, the journal, resuming and the report know of one candidate."""

    id: int
    parents: tuple[int, ...]
    operator: str
    inherited: bool  # whether it began from its parents' weights
    genome: AnyGenome
    status: str = "pending"  # then "ok", "dropped" (after a poor start) or "failed"
    fitness: float | None = None  # the metric on validation rows, turned so that lower is better
    fold_losses: tuple[float, ...] = ()  # log loss, or RMSE of the standardised targets
    n_inputs: int = 0
    n_weights: int = 0
    seconds: float = field(default=0.0, compare=False)  # spent on it
    elapsed: float = field(default=0.0, compare=False)  # since its search began
    error: str = ""
    # Only a population holds these: each fold's network, if its family keeps those, and its validation predictions.
    networks: Annotated[tuple[Any, ...], Field(exclude=True)] = field(default=(), compare=False, repr=False)
    predictions: Annotated[np.ndarray | None, Field(exclude=True)] = field(default=None, compare=False, repr=False)

    @cached_property
    def rank(self) -> tuple[float, float]:
        """Sorts the best first. The smooth loss breaks the many ties of a metric such as accuracy."""
        return (np.inf, np.inf) if self.fitness is None else (self.fitness, sum(self.fold_losses))

    def without_arrays(self) -> "Evaluation":
        """With no weights or predictions, as the history keeps it."""
        return replace(self, genome=replace(self.genome, weights=()), networks=(), predictions=None)


Population = tuple[Evaluation, ...]  # the best first


@dataclass
class State:
    """All that a search has found so far: enough to carry on as if it had never stopped."""

    rows: int = 0  # how many the search uses; a very short time budget cannot use them all
    rankings: Rankings = ()  # of the inputs, where masks are capped
    screening_rounds: int = 0
    history: list[Evaluation] = field(default_factory=list)  # by id, without weights
    # The population after each of the last few evaluations, with weights. A new candidate sees the oldest of them,
    # since the evaluations after it may still be running.
    populations: list[Population] = field(default_factory=list)
    derived: tuple[Operation, ...] | None = None  # None until they have been looked for

    @property
    def population(self) -> Population:
        return self.populations[-1] if self.populations else ()

    def best_structures(self) -> tuple[Genome, ...]:
        """To start another search from: without their weights, or their choice of inputs."""
        return tuple(
            replace(each.genome, mask=None, derived=(), weights=()) for each in self.population[:PASSED_ON_GENOMES]
        )

    @property
    def began_with_fallback(self) -> bool:
        """Whether time ran out before any candidate was scored, so that a quick linear one came first."""
        return bool(self.history) and self.history[0].operator == "fallback"


def history_frame(history: Sequence[Evaluation], population: int) -> pd.DataFrame:
    """A row for each evaluation. `fitness` is a validation score; a generation is a population's worth of them.

    A gene that its family lacks is NaN.
    """
    recorded = [each.name for each in fields(Evaluation) if each.name not in ("genome", "networks", "predictions")]
    frame = pd.DataFrame([{name: getattr(each, name) for name in recorded} | each.genome.genes() for each in history])
    frame = frame.astype({"fitness": float})
    frame.insert(1, "generation", frame["id"] // population)
    frame.insert(frame.columns.get_loc("fitness") + 1, "best_fitness", frame["fitness"].cummin().ffill())
    return frame


class Checkpoint(NamedTuple):
    """What is saved of a search."""

    state: State
    inner_folds: np.ndarray
    small: EvolutionRecord | None


@dataclass(frozen=True)
class Generation:
    """A search after a population's worth of evaluations. Fitness is from validation, and lower is better."""

    number: int  # from 1
    evaluations: int  # so far
    population: Population

    @classmethod
    def latest(cls, state: State, size: int) -> "Generation":
        """It may be incomplete."""
        return cls(math.ceil(len(state.history) / size), len(state.history), state.population)

    @property
    def best_genome(self) -> Genome:
        return self.population[0].genome

    @property
    def best_fitness(self) -> float:
        return self.population[0].rank[0]

    @property
    def median_fitness(self) -> float:
        return float(np.median([each.rank[0] for each in self.population]))
