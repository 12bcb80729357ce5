"""What a run folder records, as types. docs/files.md describes the files."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator

from evoann.data.replicates.partitions import row_hashes
from evoann.data.spectrum import Spectrum
from evoann.data.table import Outputs, Table
from evoann.model.surface import SURFACE
from evoann.plain import from_plain, to_plain
from evoann.reading.source import BUILT_IN, Conventions
from evoann.scoring.chance import better_than_chance
from evoann.scoring.metrics import fitness_name, metric_words, score_form, shared_metric, with_interval
from evoann.search.budget import SpentBudget
from evoann.search.history import Evaluation
from evoann.search.settings import Settings
from evoann.search.space import load_space
from evoann.wording import counted, data_name, in_prose

FORMAT = 3
SMALL = "small"  # names the small network; small-8 is the best of at most 8 weights
# The training rows that are kept: enough for the domain check and the report, in a folder of modest size.
MIN_SAMPLE_ROWS, MAX_SAMPLE_ROWS, MAX_SAMPLE_CELLS = 200, 5000, 1_000_000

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
    has_surface: bool = False  # whether its searches treat it as a design with a response surface
    drifts: bool = False  # whether its groups are blocks of time
    replicates: str = ""  # those that were found, in words
    spectrum: Spectrum | None = None
    simulated: bool
    credit: str | None
    notes: list[str]
    omissions: list[str] = []  # those of the notes that name rows or cells that were left out
    source: dict[str, Any]  # as `Source.to_dict` gives it
    reading: Conventions
    test: str | None  # the test file's path
    test_sheet: str | None = None
    test_where: str | None = None
    fingerprints: list[str]  # of the table, and of any test rows
    file_fingerprints: dict[str, str] = {}  # of the bytes of each of `files`

    @property
    def files(self) -> dict[str, Path]:
        """Where the table (`path`), its `labels` and the `test` file were. A built-in data set is no file."""
        paths = {"path": self.source["path"], "labels": self.source.get("labels"), "test": self.test}
        return {role: Path(path) for role, path in paths.items() if path and path not in BUILT_IN}

    def with_files(self, files: dict[str, Path]) -> "DataRecord":
        paths = {role: str(path) for role, path in files.items()}
        return self.model_copy(update={"test": paths.pop("test", self.test), "source": self.source | paths})

    @property
    def has_test_rows(self) -> bool:
        """Whether the user chose the rows that score the run, in place of outer folds."""
        return bool(self.test or self.test_sheet or self.test_where)

    @property
    def group_noun(self) -> str:
        """What one group is, to a reader."""
        return "time block" if self.drifts else "group" if self.grouped else "sample"


class BudgetRecord(BaseModel):
    evaluations: int | None  # for each search
    seconds: float | None  # for the present round
    planned_seconds: float | None  # for the first round
    stops_early: bool = False  # as by default: a search ends once it has stalled
    round: int = 0  # how often the run has been extended
    work: dict[str, SpentBudget] | None = None  # for a replay: what each search must do again


class RunRecord(BaseModel):
    """run.json: what was asked for."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    format: int
    evoann: str
    created: str
    status: Literal["unfinished", "finished"]
    data: DataRecord
    settings: Settings
    budget: BudgetRecord
    space_name: str | None = None
    start_from: str | None = None
    metric_function: str | None = None  # the name of one that was the fitness, in place of the settings' metric
    held_out: bool = True  # not if it trained a genome that may have been chosen on the rows that score it

    @property
    def score_kind(self) -> str:
        """What its scores may be called."""
        return "held-out" if self.held_out else "validation"

    def verdict_on(self, held: "HeldOutPredictions") -> bool | None:
        """Whether its predictions are better than chance. Rows that chose a genome can only show that they are not."""
        is_better = better_than_chance(held.y, held.predictions, held.groups)
        return None if is_better and not self.held_out else is_better

    def score_sentence(self, of: str, value: float, interval: tuple[float, float] | None) -> str:
        """Of the headline score."""
        name = f"{self.score_kind.capitalize()} {metric_words(self.headline_metric)}"
        return f"{name} of {of}: {with_interval(self.headline_metric, value, interval)}. {self.caution}".strip()

    @property
    def predictions_file(self) -> str:
        return "heldout.csv" if self.held_out else "validation.csv"

    @property
    def caution(self) -> str:
        """Why the scores are not held out, if they are not."""
        origin = self.settings.genome and self.settings.genome.chosen_on
        if self.held_out or not origin:
            return ""
        return (
            "The genome may have been chosen on these same rows, so these scores flatter it. "
            f"Quote those of {origin.run}, whose search chose it. If none of these rows took part, add --new-samples."
        )

    @property
    def metric(self) -> str:
        """The name of the fitness."""
        return f"{self.metric_function}()" if self.metric_function else str(self.settings.metric)

    @property
    def fitness_words(self) -> str:
        """What the fitness of the genomes is, such as 'validation 1 − AUC'."""
        return f"validation {fitness_name(self.metric, len(self.data.targets))}"

    @property
    def strategy_words(self) -> str:
        return f"{self.settings.genome.kind} genome, no search" if self.settings.genome else self.settings.strategy

    @property
    def space_words(self) -> str:
        """The name of its search space, and any limits on the model."""
        settings = self.settings
        if settings.genome:
            return ""
        usual = "design" if settings.space == load_space("design") else "default"
        name = self.space_name or (usual if self.format == 1 or settings.space == load_space(usual) else "own")
        limits = {"input": settings.max_features, "weight": settings.max_weights}
        capped = [f"≤ {counted(most, noun)}" for noun, most in limits.items() if most]
        return ", ".join([name, *capped, *(["by size"] if settings.objective == "size" else [])])

    @property
    def budget_words(self) -> str:
        budget = self.budget
        limits = [counted(budget.evaluations, "evaluation")] if budget.evaluations and not self.settings.genome else []
        if budget.stops_early:
            limits = [f"up to {each}" for each in limits]
        if seconds := budget.planned_seconds:
            limits.append(f"{seconds:g} s, extended" if budget.round else f"{seconds:g} s")
        elif budget.seconds:
            limits.append(f"extended by {budget.seconds:g} s")
        return ", ".join(limits)

    def facts(self, summary: "Summary | None") -> dict[str, str]:
        """A run at a glance."""
        data, metric = self.data, self.headline_metric
        facts = {
            "data": f"{data_name(data.name, data.simulated)}, {counted(data.rows, 'row')}",
            "target": in_prose(data.targets),
            "search": "; ".join(filter(None, [self.strategy_words, self.space_words, self.budget_words])),
        }
        if not summary:
            return facts | {"status": self.status}
        score = with_interval(metric, summary.test[metric], summary.intervals[metric])
        return facts | {
            "model": f"{counted(summary.networks, 'network')}, {counted(summary.weights, 'weight')}",
            "inputs": f"{len(summary.inputs):,} of {data.features:,}: {in_prose(summary.inputs, 8)}",
            f"{self.score_kind} {metric_words(metric)}": score,
        }

    @property
    def headline_metric(self) -> str:
        """The one held-out score that stands for the run."""
        metric = shared_metric(str(self.settings.metric), len(self.data.targets))
        return "accuracy" if metric == "log_loss" else metric


class ScoredOn(BaseModel):
    method: str
    rows: int
    units: int


class SizeScore(BaseModel):
    weights: int | None = None  # at most. Format 1 limited the inputs instead
    inputs: int
    genome: int | str
    names: list[str]  # of the inputs of the final search's genome
    test: Scores  # of the searches that predicted the held-out rows, each with its own genome
    same_inputs: int | None = None  # how many of those genomes had these very inputs


class SmallScore(BaseModel):
    weights: int
    inputs: list[str]
    test: Scores  # of the outer searches' own small networks
    intervals: dict[str, tuple[float, float] | None]
    structure: str
    evaluations: int


class BestGenome(NamedTuple):
    metric: str
    evaluation: Evaluation

    def to_record(self) -> dict[str, Any]:
        return {"metric": self.metric, **to_plain(self.evaluation)}


def _best_genome(value: Any) -> BestGenome:
    if isinstance(value, BestGenome):
        return value
    return BestGenome(value["metric"], from_plain(Evaluation, value))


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
    intervals: dict[str, tuple[float, float] | None]  # None where there are too few samples to tell
    baselines: dict[str, Scores]
    better_than_chance: bool | None  # None where it cannot be told: from too few samples, or rows that chose a genome
    scored_on: ScoredOn
    best: Annotated[BestGenome, PlainValidator(_best_genome), PlainSerializer(BestGenome.to_record)]
    inputs: list[str]
    derived: list[str]  # the model's derived inputs, in the inputs' own names
    networks: int
    weights: int
    chosen_by_outer_folds: dict[str, int]
    work: dict[str, SpentBudget]  # by search
    notes: list[str]
    held_out: bool = True  # as in the run's record
    interval_method: str = "bootstrap"  # as in format 1, which did not record it
    linear_model: str | None = None  # its name, where it is neither ridge nor logistic regression
    linear_inputs: int | None = None  # how many the linear baseline had, where that was fewer than all
    by_group: dict[str, dict[str, int | float]] | None = None  # each one's `rows`, and its scores
    by_target: dict[str, Scores] | None = None
    small: SmallScore | None = None
    sizes: list[SizeScore] | None = None

    def written(self, name: str, value: float) -> str:
        """A score, with the decimals of the model's own; or a group's count of rows."""
        if name == "rows":
            return f"{value:,}"
        return score_form(name, self.test.get(name, value))(value)

    def scores_table(self) -> pd.DataFrame:
        """A row for each metric: the model's score, its 95% interval, and each baseline's score."""
        intervals = {metric: each or (np.nan, np.nan) for metric, each in self.intervals.items()}
        return pd.DataFrame({"evoann": self.test, **pd.DataFrame(intervals, index=["low", "high"]).T, **self.baselines})

    @property
    def found_nothing(self) -> bool:
        """Then its inputs are no markers."""
        return self.better_than_chance is False

    @property
    def linear_name(self) -> str:
        if self.linear_model == SURFACE:
            return "a quadratic response surface"
        if self.linear_model:
            return f"{self.linear_model} with tuned pretreatment"
        return "ridge regression" if self.task == "regression" else "logistic regression"

    @property
    def linear_words(self) -> str:
        """The inputs that the linear baseline had; empty where both it and the model have all."""
        if self.linear_inputs:
            return f"the same cap of {counted(self.linear_inputs, 'input')}"
        return f"all {counted(self.features, 'input')}" if len(self.inputs) < self.features else ""

    @property
    def error_name(self) -> str:
        """What chemometrics calls the RMSE of these held-out rows: cross-validated, or of prediction."""
        return "RMSECV" if len(self.work) > 2 else "RMSEP"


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
    predictions: np.ndarray | None = None  # of its test rows, if it has any
    linear: np.ndarray | None = None  # the linear baseline's, from the same training rows
    round: int = 0  # of the run's budget
    # For each of its small networks, by name: the predictions, and which inputs it needs.
    small_predictions: dict[str, np.ndarray] = field(default_factory=dict)
    small_supports: dict[str, np.ndarray] = field(default_factory=dict)


class StoredGroups(NamedTuple):
    """Which rows belong together. A run keeps them, so that a later rule for finding replicates cannot change it."""

    training: np.ndarray
    test_rows: np.ndarray = np.zeros(0, int)  # the row numbers of the user's test rows that are scored
    test: np.ndarray = np.zeros(0, int)  # and their groups


class TrainingSample(NamedTuple):
    """Training rows as the model's schema reads them: all of a small table, a random part of a large one."""

    values: np.ndarray
    y: np.ndarray
    groups: np.ndarray
    hashes: np.ndarray = np.zeros(0, np.uint64)  # of all rows, where these are only a part

    @classmethod
    def of(cls, table: Table, rows: np.ndarray | None = None) -> "TrainingSample":
        rows = np.arange(len(table.y)) if rows is None else rows
        size = min(len(rows), MAX_SAMPLE_ROWS, max(MIN_SAMPLE_ROWS, MAX_SAMPLE_CELLS // table.values.shape[1]))
        kept = np.sort(np.random.default_rng(0).choice(rows, size, replace=False))
        sample = cls(table.values[kept], table.y[kept], table.groups[kept])
        return sample._replace(hashes=cls.hash(table.values, table.y)[rows]) if size < len(rows) else sample

    @staticmethod
    def hash(values: np.ndarray, y: np.ndarray) -> np.ndarray:
        # Nested, so that a large table is not copied.
        inputs = row_hashes(values) >> np.uint64(11)  # as many bits as a float holds
        return row_hashes(np.column_stack([inputs.astype(float), y]))


@dataclass(frozen=True, eq=False)
class HeldOutPredictions:
    """Predictions of rows by models that never saw them."""

    rows: np.ndarray  # each one's row number in its file
    ids: np.ndarray  # its id as text; empty where the table has none
    folds: np.ndarray
    groups: np.ndarray  # equal for copies, replicates and the rows of one --group
    y: np.ndarray  # class numbers, or [rows, targets]
    predictions: np.ndarray  # probabilities, or [rows, targets]
    group_names: np.ndarray = field(default_factory=lambda: np.zeros(0, str))  # as text; empty without --group

    def readable(self, outputs: Outputs) -> pd.DataFrame:
        """As heldout.csv holds them."""
        columns: dict[str, Any] = {"row": self.rows}
        if len(self.ids):
            columns["id"] = self.ids
        if len(self.group_names):
            columns["group"] = self.group_names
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
