"""What a search is asked to learn: rows, inner folds, and their coded inputs."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from evoann.data.folds import assign_folds
from evoann.data.schema import Schema, coded_levels
from evoann.data.spectrum import Spectrum
from evoann.data.table import Outputs, Table
from evoann.errors import EvoANNError
from evoann.families.genome import Genome
from evoann.model.coding import Coding, fit_coding, parse_coding
from evoann.model.logarithm import Logarithm
from evoann.model.surface import has_surface
from evoann.network.net import coded_rows
from evoann.scoring import metrics
from evoann.search.budget import LARGE_ROWS
from evoann.search.cache import Cache
from evoann.search.deadline import Check, never_stop
from evoann.search.options import Metric

MIN_SCORED_ROWS = 300  # a fitness from fewer predictions is too noisy, so a small table is split again
MAX_REPEATS = 3  # of the splitting: further ones mostly repeat the same errors
MAX_REPEATED_CELLS = 300_000  # a wide table is too costly to split again
ENOUGH_SCORED_GROUPS = 1200  # to rank candidates, so a large table skips its remaining folds
MAX_FOLD_ROWS = 20_000  # more validation rows would be better spent on training
BALANCING_POWERS = {"balanced_accuracy": 1, "f1": 0.5}  # F1 counts false alarms too, so it wants only half the shift


@dataclass(frozen=True)
class Fold:
    train: np.ndarray
    validation: np.ndarray


def inner_folds(
    groups: np.ndarray, y: np.ndarray, inputs: int, count: int, rng: np.random.Generator, is_design: bool = False
) -> tuple[Fold, ...]:
    """As many folds as score well: a small table is split more than once, and a large one uses only its first few."""
    folds: list[Fold] = []
    scored = 0
    repeats = min(round(MIN_SCORED_ROWS / len(y)), MAX_REPEATED_CELLS // (len(y) * inputs), MAX_REPEATS)
    if is_design:  # it needs nearly all its runs to fix a surface, so the same work goes into more and smaller folds
        count, repeats = count * max(repeats, 1), 1
    for _ in range(max(repeats, 1)):
        assigned = assign_folds(groups, y, max(count, len(y) // MAX_FOLD_ROWS), rng)
        for number in range(assigned.max() + 1):
            folds.append(Fold(np.flatnonzero(assigned != number), np.flatnonzero(assigned == number)))
            scored += len(np.unique(groups[folds[-1].validation]))
            if scored >= ENOUGH_SCORED_GROUPS and len(y) >= LARGE_ROWS:
                return tuple(folds)
    return tuple(folds)


@dataclass(eq=False)
class Problem:
    """The `rows` of `values` that one search may see. Folds, `y` and coded inputs are numbered within those rows."""

    schema: Schema
    outputs: Outputs
    values: np.ndarray
    rows: np.ndarray
    y: np.ndarray  # class numbers, or standardised targets
    groups: np.ndarray
    folds: tuple[Fold, ...]
    metric: Metric
    spectrum: Spectrum | None = None
    is_design: bool = False  # one with a response surface
    weights: np.ndarray | None = None  # the user's, for each row, with a mean of 1
    _codings: Cache = field(default_factory=Cache)
    _coded: Cache = field(default_factory=Cache)

    @classmethod
    def build(cls, table: Table, rows: np.ndarray, metric: Metric, count: int, rng: np.random.Generator) -> "Problem":
        outputs, y, groups = table.outputs, table.y[rows], table.groups[rows]
        if np.all(groups == groups[0]):
            raise EvoANNError(
                "Validation needs at least 2 groups of rows, but there is 1 sample, or all rows are in one group "
                "or are copies of each other. Add rows, or leave out the groups."
            )
        if outputs.classes is None:
            outputs, y = outputs.standardise(y)
        is_design = has_surface(table)
        folds = inner_folds(groups, y, table.values.shape[1], count, rng, is_design)
        weights = None if table.weights is None else table.weights[rows] / table.weights[rows].mean()
        return cls(
            table.schema, outputs, table.values, rows, y, groups, folds, metric, table.spectrum, is_design, weights
        )

    @property
    def classify(self) -> bool:
        return self.outputs.classes is not None

    @property
    def large(self) -> bool:
        return len(self.rows) >= LARGE_ROWS

    @property
    def training_rows(self) -> int:
        """How many rows a fold trains on."""
        return len(self.folds[0].train)

    @property
    def n_inputs(self) -> int:
        return len(self.schema.names)

    @property
    def loss(self) -> str:
        """What the kernel minimises."""
        if self.classify:
            return "softmax"
        return "absolute" if self.metric == "mae" else "squared"

    @cached_property
    def class_weights(self) -> np.ndarray:
        """For a metric that a rare class can spoil, that class counts for more, in training too."""
        power = 0 if callable(self.metric) else BALANCING_POWERS.get(self.metric, 0)
        return metrics.balancing_weights(self.y, self.outputs.count) ** power

    @cached_property
    def row_weights(self) -> np.ndarray:
        """How much each row counts, by the user's weights and by its class."""
        by_class = self.class_weights[self.y] if self.classify else np.ones(len(self.y))
        return by_class if self.weights is None else by_class * self.weights

    def weights_of(self, rows: np.ndarray) -> np.ndarray | None:
        """The user's alone."""
        return None if self.weights is None else self.weights[rows]

    @cached_property
    def logarithm(self) -> Logarithm | None:
        """The log coding of the targets, if any is skewed. Like their scaling, it is the same in every fold."""
        return None if self.classify else Logarithm.fit(self.y, self.outputs)

    def target_coding(self, genome: Genome) -> Logarithm | None:
        return self.logarithm if genome.target_coding == "log" else None

    def targets(self, logarithm: Logarithm | None = None) -> np.ndarray:
        """What a network trains towards."""

        def coded() -> np.ndarray:
            if self.classify:
                return (np.eye(self.outputs.count)[self.y] * self.row_weights[:, None]).astype(np.float32)
            return np.ascontiguousarray(logarithm.logs(self.y) if logarithm else self.y, np.float32)

        return self._codings.get(("targets", bool(logarithm)), coded)

    def kernel_targets(self, logarithm: Logarithm | None) -> np.ndarray:
        """With any weights that the `targets` do not hold."""
        if self.classify or self.weights is None:
            return self.targets(logarithm)
        return np.column_stack([self.targets(logarithm), self.weights.astype(np.float32)])

    @cached_property
    def validation_rows(self) -> np.ndarray:
        """In the order of an evaluation's predictions."""
        return np.concatenate([fold.validation for fold in self.folds])

    @cached_property
    def validation_y(self) -> np.ndarray:
        return self.y[self.validation_rows]

    def fold_of_each_row(self) -> np.ndarray:
        """The last fold that validates on each row, or -1 where none does."""
        numbers = np.full(len(self.rows), -1, np.int8)
        for number, fold in enumerate(self.folds):
            numbers[fold.validation] = number
        return numbers

    def fitness(self, predictions: np.ndarray) -> float:
        """Lower is better. One target is scored in its own units; several are standardised, to count equally."""
        y = self.validation_y
        if not self.classify and (callable(self.metric) or self.outputs.count == 1):
            y = self.outputs.restore(y)
            predictions = self.outputs.restore(predictions)
        if not callable(self.metric):
            return metrics.as_loss(self.metric, y, predictions, self.weights_of(self.validation_rows))
        return float(self.metric(y[:, 0], predictions[:, 0]) if y.shape[1:] == (1,) else self.metric(y, predictions))

    @cached_property
    def _categorical(self) -> np.ndarray:
        return self.schema.categorical

    @cached_property
    def _flags(self) -> np.ndarray:
        """For each input, how many columns its levels take: 0 for a numeric one."""
        return np.array(
            [len(coded_levels(self.values[self.rows, i])) if kind else 0 for i, kind in enumerate(self._categorical)]
        )

    def coded_width(self, genome: Genome) -> int:
        """About how many columns its coding gives, without fitting it."""
        flags = self._flags if genome.mask is None else self._flags[list(genome.mask)]
        numbers = int(np.count_nonzero(flags == 0)) + len(genome.derived)
        if self.spectrum:
            numbers = max(numbers - len(self.spectrum), 0) + len(genome.treatment.points(self.spectrum))
        recipe, count = parse_coding(genome.coding)
        if recipe.expansion:
            numbers = recipe.expansion.width(numbers, count, len(self.rows))
        return numbers + int(flags.sum())

    def coding(self, genome: Genome, fold: int | None) -> Coding:
        """The genome's coding, learnt from the fold's training rows; for None, from all the search's rows."""

        def fit() -> Coding:
            rows = slice(None) if fold is None else self.folds[fold].train
            inputs = np.array(genome.inputs(self.n_inputs))
            targets = self.targets(self.target_coding(genome))[rows]
            return fit_coding(
                genome.coding,
                self.values,
                self.rows[rows],
                inputs,
                self._categorical,
                targets,
                self.spectrum,
                genome.treatment,
                genome.derived,
            )

        return self._codings.get((genome.coding_genes, fold), fit)

    def release(self) -> None:
        """Free the coded rows now, without waiting for the garbage collector."""
        self._coded = Cache()

    def coded(self, genome: Genome, fold: int | None, check: Check = never_stop) -> tuple[Coding, np.ndarray]:
        """That coding, and every row coded by it."""
        coding, key = self.coding(genome, fold), (genome.coding_genes, fold)
        return coding, self._coded.get(key, lambda: coded_rows(coding, self.values, self.rows, check))
