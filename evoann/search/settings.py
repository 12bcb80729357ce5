"""What to search for, and for how long."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum
from numbers import Real
from typing import Any

import numpy as np

from evoann.errors import EvoANNError, suggest, whole_number
from evoann.model.genome import Genome
from evoann.scoring.metrics import metric_name
from evoann.search.space import SearchSpace, load_space

STRATEGIES = ("genetic", "optuna", "random", "grid")
OBJECTIVES = ("loss", "size")

Metric = str | Callable[[np.ndarray, np.ndarray], float]


class Stream(IntEnum):
    """Each use of randomness is seeded from (seed, search, stream). Saved runs depend on these numbers."""

    ASK = 0
    TRAIN = 1
    FOLDS = 2
    SCREENING = 3
    ENSEMBLE = 4
    REFIT = 5
    LABEL_SHUFFLES = 98


@dataclass(frozen=True)
class Settings:
    """With the table, these fix every decision of a search."""

    space: SearchSpace
    metric: Metric
    strategy: str = "genetic"
    objective: str = "loss"
    max_features: int | None = None
    seed: int = 0
    starts: tuple[Genome, ...] = ()  # tried before the space's own starting genomes

    @classmethod
    def checked(
        cls,
        task: str,
        *,
        space: Any = None,
        metric: Metric | None = None,
        strategy: str = "genetic",
        objective: str = "loss",
        max_features: int | None = None,
        seed: int = 0,
    ) -> "Settings":
        for name, value, known in (("strategy", strategy, STRATEGIES), ("objective", objective, OBJECTIVES)):
            if value not in known:
                raise EvoANNError(f"There is no {name} {value!r}. {suggest(value, known)}")
        if max_features is not None:
            max_features = whole_number("max_features", max_features)
        metric = metric if callable(metric) else metric_name(metric, task)
        return cls(load_space(space), metric, strategy, objective, max_features, whole_number("The seed", seed, 0))

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"space": self.space.model_dump(), "starts": [genome.genes() for genome in self.starts]}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Settings":
        space = load_space({"target_codings": ["standard"]} | saved["space"])  # format 1 had no other
        return replace(cls(**saved), space=space, starts=tuple(map(Genome.from_genes, saved["starts"])))


@dataclass(frozen=True)
class Budget:
    """One search ends at whichever comes first. With neither, it does a default amount of work."""

    evaluations: int | None = None
    seconds: float | None = None

    def __post_init__(self) -> None:
        if self.evaluations is not None:
            whole_number("The number of evaluations", self.evaluations)
        if self.seconds is not None and not (isinstance(self.seconds, Real) and 0 < self.seconds < math.inf):
            raise EvoANNError(f"The time budget must be a number of seconds above 0, not {self.seconds!r}.")

    def after(self, spent: float) -> "Budget":
        """What is left once these seconds are spent: always a moment, in which the fallback model is made."""
        return Budget(self.evaluations, self.seconds and max(self.seconds - spent, 1e-6))


@dataclass(frozen=True)
class SpentBudget:
    """All that the clock decided in a search. A search that is given this as its budget makes the same model."""

    rows: int
    screening_rounds: int
    evaluations: int
    refits: int
    fallback: bool  # time ran out before any candidate was scored, so a quick linear one came first
    failed_refits: int = 0  # of the `refits`; those networks stay as they were validated
