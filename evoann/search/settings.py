"""What to search for."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Annotated

from pydantic import PlainSerializer, PlainValidator

from evoann.data.table import Outputs
from evoann.errors import EvoANNError, whole_number
from evoann.families import AnyGenome
from evoann.scoring.metrics import metric_name
from evoann.search.genome_file import GenomeFile, from_keys
from evoann.search.options import Metric, ModelOptions, SearchOptions
from evoann.search.space import SearchSpace, load_space

SMALL_WEIGHTS, WEIGHTS_PER_OUTPUT = 30, 5  # few enough to read, and often as good as a forest
MAX_WEIGHTS = 300  # training takes their cube

_AS_KEYS = PlainValidator(lambda keys: keys and from_keys(keys)), PlainSerializer(lambda file: file and file.keys())


class Stream(IntEnum):
    """Each use of randomness is seeded from (seed, search, stream). Saved runs depend on these numbers."""

    ASK = 0
    TRAIN = 1
    FOLDS = 2
    SCREENING = 3
    ENSEMBLE = 4
    REFIT = 5
    SMALL = 6
    DERIVING = 7
    LABEL_SHUFFLES = 98


@dataclass(kw_only=True)
class Settings(ModelOptions):
    """With the table, these fix every decision of a search."""

    space: Annotated[SearchSpace, PlainValidator(load_space), PlainSerializer(SearchSpace.model_dump)]
    metric: Metric = ""
    seed: int = 0
    starts: tuple[AnyGenome, ...] = ()  # tried before the space's own starting genomes
    with_small: bool = False  # whether a small network is evolved beside the ensemble
    genome: Annotated[GenomeFile | None, *_AS_KEYS] = None  # the one to train, in place of a search

    @property
    def only_small(self) -> bool:
        """Whether the model is one small network, and the ensemble only its teacher."""
        return bool(self.max_weights) or self.objective == "size"

    @property
    def evolves_small(self) -> bool:
        return self.only_small or self.with_small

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
            raise EvoANNError("Only run_search and the estimators take a function as the metric. Name one.")
        settings = cls(space=load_space(options.search_space), seed=whole_number("The seed", seed, 0), **values)
        if settings.only_small and settings.strategy == "grid":
            raise EvoANNError("Small networks are too many for a grid. Use the strategy genetic, optuna or random.")
        return settings
