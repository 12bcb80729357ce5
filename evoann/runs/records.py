"""What a run folder records, as types. docs/runs.md describes the files."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from pydantic import BaseModel, PlainSerializer, PlainValidator

from evoann.model.table import Outputs
from evoann.reading.conventions import Conventions
from evoann.scoring.metrics import fitness_name
from evoann.search.history import Evaluation
from evoann.search.settings import Settings, SpentBudget

FORMAT = 1

Scores = dict[str, float]  # by metric


class DataRecord(BaseModel):
    name: str
    task: str
    rows: int
    features: int
    names: list[str]  # of the inputs
    targets: list[str]
    units: int
    grouped: bool
    designed: bool
    simulated: bool
    credit: str | None
    notes: list[str]
    source: dict[str, Any]  # as `Source.to_dict` gives it
    reading: Conventions
    test: str | None  # the test file's path
    fingerprints: list[str]  # of the table, and of any test file's


class BudgetRecord(BaseModel):
    evaluations: int | None  # for each search
    seconds: float | None  # for the present round
    planned_seconds: float | None  # for the first round
    round: int = 0  # how often the run has been extended
    work: dict[str, SpentBudget] | None = None  # for a replay: what each search must do again


def _settings(value: Any) -> Settings:
    return value if isinstance(value, Settings) else Settings.from_dict(value)


class RunRecord(BaseModel):
    """run.json: what was asked for."""

    format: int
    evoann: str
    created: str
    status: Literal["unfinished", "finished"]
    data: DataRecord
    settings: Annotated[Settings, PlainValidator(_settings), PlainSerializer(Settings.to_dict)]
    budget: BudgetRecord
    space_name: str | None
    start_from: str | None

    @property
    def metric(self) -> str:
        """The name of the fitness. Unlike an estimator, a run never has a function for it."""
        return str(self.settings.metric)

    @property
    def fitness_words(self) -> str:
        """What the fitness of the genomes is, such as 'validation 1 − AUC'."""
        words = f"validation {fitness_name(self.metric)}"
        return f"{words} (standardised)" if len(self.data.targets) > 1 else words

    @property
    def headline_metric(self) -> str:
        """The one held-out score that stands for the run. Several targets have their own units, so theirs is R²."""
        if len(self.data.targets) > 1:
            return "r2"
        return "accuracy" if self.metric == "log_loss" else self.metric


class ScoredOn(BaseModel):
    method: str
    rows: int
    units: int


class SizeScore(BaseModel):
    inputs: int  # at most
    genome: int
    names: list[str]
    test: Scores


class BestGenome(NamedTuple):
    metric: str
    evaluation: Evaluation

    def to_record(self) -> dict[str, Any]:
        return {"metric": self.metric, **self.evaluation.to_record()}


def _best_genome(value: Any) -> BestGenome:
    if isinstance(value, BestGenome):
        return value
    record = dict(value)
    return BestGenome(record.pop("metric"), Evaluation.from_record(record))


class Summary(BaseModel):
    """result.json: what was found."""

    task: str
    rows: int
    features: int
    targets: list[str]
    simulated: bool
    data: str
    evaluations: int
    test: Scores
    intervals: dict[str, tuple[float, float]]
    baselines: dict[str, Scores]
    scored_on: ScoredOn
    best: Annotated[BestGenome, PlainValidator(_best_genome), PlainSerializer(BestGenome.to_record)]
    inputs: list[str]
    networks: int
    weights: int
    chosen_by_outer_folds: dict[str, int]
    work: dict[str, SpentBudget]  # by search
    notes: list[str]
    by_target: dict[str, Scores] | None = None
    sizes: list[SizeScore] | None = None


class PermutationTest(BaseModel):
    """validation.json."""

    metric: str
    observed: float
    permuted: list[float]
    permutations: int
    p: float
    evaluations: int
    round: int


@dataclass(frozen=True, eq=False)
class SearchOutcome:
    """What a finished search leaves for the summary."""

    spent: SpentBudget
    seconds: float
    support: np.ndarray  # for each input, whether its model needs it
    predictions: np.ndarray | None  # of its test rows, if it has any
    predictions_by_size: dict[int, np.ndarray]  # those of its best genome within each number of inputs


class TrainingSample(NamedTuple):
    """Training rows as the model's schema reads them: all of a small table, a random part of a large one."""

    values: np.ndarray
    y: np.ndarray
    units: np.ndarray


@dataclass(frozen=True, eq=False)
class HeldOutPredictions:
    """Predictions of rows by models that never saw them."""

    rows: np.ndarray  # each one's row number in its file
    ids: np.ndarray  # its id as text; empty where the table has none
    folds: np.ndarray
    units: np.ndarray  # equal for rows of one group, and for copies
    y: np.ndarray  # class numbers, or [rows, targets]
    predictions: np.ndarray  # probabilities, or [rows, targets]

    def readable(self, outputs: Outputs) -> pd.DataFrame:
        """As heldout.csv holds them."""
        columns: dict[str, Any] = {"row": self.rows}
        if len(self.ids):
            columns["id"] = self.ids
        columns["fold"] = self.folds + 1
        if outputs.classes is not None:
            columns["measured"] = outputs.classes[self.y]
            columns["prediction"] = outputs.classes[self.predictions.argmax(axis=1)]
            columns |= {f"probability_{label}": self.predictions[:, i] for i, label in enumerate(outputs.classes)}
        else:
            for i, name in enumerate(outputs.names):
                columns[outputs.column("measured", name)] = self.y[:, i]
                columns[outputs.column("prediction", name)] = self.predictions[:, i]
        return pd.DataFrame(columns)
