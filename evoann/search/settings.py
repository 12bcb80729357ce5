"""What to search for, and for how long."""

import math
from dataclasses import dataclass, replace
from enum import IntEnum
from numbers import Real
from typing import Any

from evoann.data.table import Outputs, Table
from evoann.errors import EvoANNError, whole_number
from evoann.model.genome import Genome
from evoann.model.surface import has_surface
from evoann.plain import from_plain
from evoann.scoring.metrics import metric_name
from evoann.search.blueprint import Blueprint, as_blueprint
from evoann.search.options import Metric, ModelOptions, SearchOptions
from evoann.search.space import SearchSpace, load_space

SMALL_WEIGHTS, WEIGHTS_PER_OUTPUT = 30, 5  # few enough to read, and often as good as a forest
MAX_WEIGHTS = 300  # training takes their cube


class Stream(IntEnum):
    """Each use of randomness is seeded from (seed, search, stream). Saved runs depend on these numbers."""

    ASK = 0
    TRAIN = 1
    FOLDS = 2
    SCREENING = 3
    ENSEMBLE = 4
    REFIT = 5
    SMALL = 6
    LABEL_SHUFFLES = 98


@dataclass(kw_only=True)
class Settings(ModelOptions):
    """With the table, these fix every decision of a search."""

    space: SearchSpace
    metric: Metric = ""
    seed: int = 0
    starts: tuple[Genome, ...] = ()  # tried before the space's own starting genomes
    with_small: bool = False  # whether a small network is evolved beside the ensemble
    genome: Blueprint | None = None  # the one to train, in place of a search

    @property
    def is_sparse(self) -> bool:
        """Whether the model is one small network, and the ensemble only its teacher."""
        return bool(self.max_weights) or self.objective == "size"

    @property
    def evolves_small(self) -> bool:
        return self.is_sparse or self.with_small

    def suited_to(self, table: Table) -> "Settings":
        """A design has a space of its own, in place of the default one."""
        is_default = has_surface(table.under_cap(self.max_features)) and self.space == load_space()
        return replace(self, space=load_space("design")) if is_default else self

    def weight_limit(self, outputs: Outputs) -> int:
        """For the small network."""
        limit = self.max_weights or SMALL_WEIGHTS + WEIGHTS_PER_OUTPUT * (outputs.needed - 1)
        if not outputs.needed < limit <= MAX_WEIGHTS:
            raise EvoANNError(
                f"A small network needs a bias for each output and one link, so {outputs.needed + 1} weights here, "
                f"and may have {MAX_WEIGHTS} at most. Give max_weights in that range, or search for an ensemble."
            )
        return limit

    @classmethod
    def of(cls, options: SearchOptions, task: str, seed: int = 0, for_estimator: bool = False) -> "Settings":
        values = options.checked()
        if not callable(options.metric):
            values["metric"] = metric_name(options.metric, task, for_estimator)
        elif not for_estimator:
            raise EvoANNError("Only an estimator takes a function as its metric. Name one, or use EvoANNClassifier.")
        settings = cls(space=load_space(options.search_space), seed=whole_number("The seed", seed, 0), **values)
        if settings.is_sparse and settings.strategy == "grid":
            raise EvoANNError("Small networks are too many for a grid. Use the strategy genetic, optuna or random.")
        return settings

    def to_dict(self) -> dict[str, Any]:
        genome, starts = self.genome and self.genome.model_dump(), [genome.genes() for genome in self.starts]
        return vars(self) | {"space": self.space.model_dump(), "starts": starts, "genome": genome}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Settings":
        space = load_space({"target_codings": ["standard"]} | saved["space"])  # format 1 had no other
        genome = as_blueprint(saved["genome"]) if saved.get("genome") else None
        return replace(cls(**saved), space=space, genome=genome, starts=tuple(map(Genome.from_genes, saved["starts"])))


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
class SmallWork:
    """What an evolution of a small network did, or is to do."""

    founders: int = 0
    trial: int = 0  # generations on the labels
    generations: int = 0  # after those


@dataclass(frozen=True)
class SpentBudget:
    """All that the clock decided in a search. A search that is given this as its budget makes the same model."""

    rows: int
    screening_rounds: int
    evaluations: int
    refits: int
    fallback: bool  # time ran out before any candidate was scored, so a quick linear one came first
    failed_refits: int = 0  # of the `refits`; those networks stay as they were validated
    small: SmallWork | None = None

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "SpentBudget":
        spent = cls(**record)
        return replace(spent, small=from_plain(SmallWork, record["small"])) if spent.small else spent
