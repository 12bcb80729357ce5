"""What the small network learns from: the labels, or the predictions of the ensemble, its teacher."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from evoann.families.sparse.training import Examples
from evoann.model.coding import SLOTS, Coding, fit_coding
from evoann.model.components import most_alike
from evoann.model.ensemble import Model
from evoann.model.logarithm import Logarithm
from evoann.model.pretreatment import UNTREATED, WRITTEN_SCATTERS, Treatment
from evoann.search.problem import Problem
from evoann.search.small.blending import blended, nearest_rows

TAUGHT_ROWS = 800  # real rows, and blends of them up to this number: plenty for a few dozen weights
MAX_REAL_ROWS = 1000  # of a larger table
MAX_BLENDED_CELLS = 1_000_000  # a very wide table gets fewer blends, since the teacher reads all of each
MAX_COLUMNS = 600  # of a wider table, those most like the targets
LIMIT = 6.0  # in deviations: an input is held within it, so that a square cannot run away
# Penalties on squared weights. The first is a share of the teacher's loss, since clean data can afford large weights.
TAUGHT_RIDGE, LABEL_RIDGE = 0.3, 0.005
SWAP_TOLERANCE = 1.0  # in the teacher's own losses: how far a blend's swapped cells may move its prediction
LABEL_PRICE = 3  # of a weight, in the deviance of all groups together; validation has charged 2 already
PLACES = 100  # about how many ways a column can enter a network, each with its own chance to fit noise
TAUGHT_PRICE = 0.001  # a further weight or input must lower the loss by this share


@dataclass(frozen=True, eq=False)
class Objective:
    """Examples, and the fitness of a network that is trained on them."""

    examples: Examples
    weight_price: float
    input_price: float
    noise: float  # the teacher's own loss, which a network that copies it has too
    classify: bool

    def fitness(self, loss: float, size: int = 0, inputs: int = 0) -> float:
        """On the scale of a log likelihood, where every weight has the same price."""
        misfit = loss + self.noise if self.classify else math.log(loss + self.noise + 1e-9)
        return misfit + self.weight_price * size + self.input_price * inputs


@dataclass(frozen=True, eq=False)
class Teacher:
    """A search's ensemble, the columns that the small network may read, and the examples made from its rows."""

    problem: Problem
    ensemble: Model
    validation: np.ndarray  # the ensemble's predictions of the problem's validation rows
    seed: tuple[int, ...]
    inputs: np.ndarray  # that the small network may read
    may_pretreat: bool  # not where the user wants few inputs, since a pretreatment reads the whole spectrum

    @cached_property
    def logarithm(self) -> Logarithm | None:
        """A network learns logs if most of its teacher did."""
        share = sum(each.share for each in self.ensemble.members if each.logarithm)
        return self.problem.logarithm if share > 0.5 else None

    @cached_property
    def treatment(self) -> Treatment:
        """That of most of its teacher. SNV stands in for a scatter correction that has no formula."""
        usual = next(iter(self.ensemble.treatments))._replace(scaled=True) if self.may_pretreat else UNTREATED
        return usual._replace(scatter="snv") if usual.scatter not in WRITTEN_SCATTERS else usual

    @cached_property
    def full_coding(self) -> Coding:
        """Each number is standardised, a skewed one on logs."""
        problem, inputs = self.problem, self.inputs
        categorical, spectrum = problem.schema.categorical, problem.spectrum
        reading = spectrum, self.treatment, self.ensemble.expressions
        coding = fit_coding("asinh", problem.values, problem.rows, inputs, categorical, None, *reading)
        return replace(coding, scale=replace(coding.scale, soft=0.0, limit=LIMIT))

    @cached_property
    def coding(self) -> Coding:
        coding = self.full_coding
        if len(coding.columns) <= MAX_COLUMNS:
            return coding
        x = coding.apply(self.values())
        y = self._predict(self.values())
        return coding.only(np.sort(most_alike(x, y)[:MAX_COLUMNS]))

    @cached_property
    def input_of_column(self) -> list[int]:
        return (self.coding.columns // SLOTS).tolist()

    @cached_property
    def loss(self) -> float:
        """Against the labels in validation, on the scale of a network's loss."""
        problem, predicted, y = self.problem, self.validation, self.problem.validation_y
        if problem.classify:
            losses = -2 * np.log(np.maximum(predicted[np.arange(len(y)), y], 1e-9))
        else:
            losses = np.mean((self._bent(predicted) - self._bent(y)) ** 2, axis=1)
        return float(np.average(losses, weights=problem.row_weights[problem.validation_rows]))

    def values(self, most: int = MAX_REAL_ROWS) -> np.ndarray:
        return self.problem.values[self.problem.rows[self._rows(most)]]

    def labelled(self, most: int = MAX_REAL_ROWS) -> Objective:
        """Labels are noisy, so an input must gain more than the best of so many columns would by chance."""
        rows, classify = self._rows(most), self.problem.classify
        ridge = LABEL_RIDGE * (1 if classify else min(self.loss, 1) + 1e-3)
        examples = self._examples(self.values(len(rows)), self._labels(rows), rows, ridge)
        evidence = float(examples.groups[-1] + 1) * (1 if classify else examples.outputs)
        input_price = 2 * math.log(PLACES * len(examples.x))
        return Objective(examples, LABEL_PRICE / evidence, input_price / evidence, 0.0, classify)

    def taught(self) -> Objective:
        """A blend belongs to the group of the row that it starts from."""
        rows = self._rows(MAX_REAL_ROWS)
        values = self.values()
        classify = self.problem.classify
        real_rows = len(rows)
        targets = self._predict(values)
        blend_count = min(TAUGHT_ROWS - real_rows, MAX_BLENDED_CELLS // values.shape[1])
        if blend_count > 0:
            rng = np.random.default_rng((*self.seed, 1))
            starts = rng.permutation(real_rows)[np.arange(blend_count) % real_rows]
            neighbours = nearest_rows(self.coding.apply(values))
            tolerance = SWAP_TOLERANCE * self.loss * targets.shape[1]
            categorical = self.problem.schema.categorical
            blends, answers = blended(values, neighbours, starts, categorical, self._predict, tolerance, rng)
            values = np.vstack([values, blends])
            targets = np.vstack([targets, answers])
            rows = np.r_[rows, rows[starts]]
        ridge = TAUGHT_RIDGE * max(self.loss, 1e-4) * len(rows) / max(real_rows, TAUGHT_ROWS)
        price = TAUGHT_PRICE * (self.loss if classify else 1)
        return Objective(self._examples(values, targets, rows, ridge), price, price, self.loss, classify)

    def _rows(self, most: int) -> np.ndarray:
        return np.sort(np.random.default_rng(self.seed).permutation(len(self.problem.rows))[:most])

    def _labels(self, rows: np.ndarray) -> np.ndarray:
        y = self.problem.y[rows]
        return np.eye(self.problem.outputs.count)[y] if self.problem.classify else self._bent(y)

    def _bent(self, standardised: np.ndarray) -> np.ndarray:
        return self.logarithm.logs(standardised) if self.logarithm else standardised

    def _predict(self, values: np.ndarray) -> np.ndarray:
        predicted, outputs = self.ensemble.evaluate(values), self.problem.outputs
        if self.problem.classify:
            return predicted
        return self._bent((predicted - outputs.center) / np.where(outputs.scale, outputs.scale, 1))

    def _examples(self, values: np.ndarray, y: np.ndarray, rows: np.ndarray, ridge: float) -> Examples:
        problem, weights = self.problem, self.problem.row_weights[rows]
        return Examples.of(
            self.coding.apply(values), y, weights, problem.groups[rows], problem.classify, ridge, self.input_of_column
        )
