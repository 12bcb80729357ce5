"""The genes of a radial network. A child inherits its parents' input scales and width, and learns on from them."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from evoann.families.genes import Choice, Limit, Range, Rate, another, gene, pick
from evoann.families.genome import SECONDS_PER_PRODUCT, Genome, Mutation, Trained, Training
from evoann.model.coding import QUADRATIC, Bins, parse_coding
from evoann.model.steps import Network
from evoann.model.weights import Weights
from evoann.wording import counted

if TYPE_CHECKING:
    from evoann.search.problem import Problem
    from evoann.search.space import SearchSpace
    from evoann.search.variation import Variation

MAX_CENTRES = 2000  # the solve takes their cube
STEPS, INHERITED_STEPS = 10, 5  # in which it learns its scales: afresh, and from a parent's
MAX_STANDALONE_STEPS = 50  # the scales have settled by then
ROWS = 500  # on which it learns them, at most
REFIT_CENTRE_FACTOR = 1.7  # the last solve is done once, and not for each fold, so it affords more

SPREAD_STEP = 0.3  # the deviation of a move, as a share of the gene's range
CONTRASTS = (0.5, 1, 1.5)  # powers of the scales: towards equal ones, or further from them
WIDTH_STEP = 0.6  # the deviation of the logs of the sharpness, the linear term and the noise, in a mutation

# Its cost, in products. It works in float64, on whole matrices.
ANSWER_PRODUCTS = 150  # one unit's answer to one row
EVIDENCE_CELL_PRODUCTS = 100  # the passes over one cell of the covariance, apart from its units' answers
EVIDENCE_CALL_PRODUCTS, SOLVE_CALL_PRODUCTS = 4e6, 2e7  # the NumPy and SciPy around one step, and around the solve

# It may cost several allowances: it is no use half trained, and a few such networks are enough.
SMALL_TABLE_ALLOWANCES, LARGE_TABLE_ALLOWANCES = 8, 1.5
SHARE, SHARE_ON_SPECTRA = 0.2, 0.6  # of a search's arithmetic; on spectra they also find the pretreatment
SOLVE_SHARE = 0.7  # of one network's, at most; the rest is for learning its scales
NARROWING = 0.8  # of its centres or rows at a time: small enough steps to land near the allowance
MIN_ROWS, MIN_CENTRES = 60, 30

Shape = Literal["linear", "gauss", "matern", "laplace"]


def _change_spread(genome: "RadialGenome", variation: "Variation", rng: np.random.Generator) -> "RadialGenome":
    position = variation.space.position("scale_spread", genome.scale_spread) + SPREAD_STEP * rng.normal()
    return replace(genome, scale_spread=variation.space.value("scale_spread", position))


def _has_free_spread(_: "RadialGenome", variation: "Variation") -> bool:
    return variation.space.varies("scale_spread")


def _change_shape(genome: "RadialGenome", variation: "Variation", rng: np.random.Generator) -> "RadialGenome":
    return replace(genome, shape=another(variation.space.radial, genome.shape, rng))


def _nudge_scales(genome: "RadialGenome", variation: "Variation", rng: np.random.Generator) -> "RadialGenome":
    """The same change in every fold, with no learning after it, so that validation alone judges it."""
    contrast = pick(CONTRASTS, rng)
    moves = WIDTH_STEP * rng.normal(size=3)

    def nudged(weights: Weights) -> Weights:
        logs = np.log(weights.flat())
        return _from_logs(weights.columns, np.r_[logs[:-3] * contrast, logs[-3:] + moves])

    return replace(genome, steps=0, weights=tuple(map(nudged, genome.weights)))


def _from_logs(columns: np.ndarray, logs: np.ndarray) -> Weights:
    """The scales and the sharpness are one layer, and the linear term and the noise another."""
    return Weights.from_flat(columns, (1, 1), np.exp(logs, dtype=np.float32))


@dataclass(frozen=True)
class RadialGenome(Genome):
    kind = "radial"
    noun = "radial basis network"
    mutations: ClassVar[Mapping[str, Mutation]] = {
        "training": Mutation(_change_spread, "spread of scales changed", _has_free_spread),
        "activation": Mutation(_change_shape, "unit type changed", lambda _, variation: variation.space.radial[1:]),
        "weights": Mutation(_nudge_scales, "scales nudged"),
    }

    shape: Shape = gene(
        "matern",
        "Of the units: gauss, matern or laplace. linear has none, and is ridge regression.",
        Choice("radial", optional=True),
        alias="radial",
    )
    centres: Annotated[int, Field(ge=1, le=MAX_CENTRES)] = gene(1000, "The most units.", Limit("centres"))
    scale_spread: Rate = gene(
        0.5, "How far the scales of the inputs may differ, as a deviation of their logs.", Range("scale_spread")
    )
    steps: Annotated[int, Field(ge=0, le=1000)] = gene(STEPS, "In which those scales are learnt.")
    rows: int = ROWS

    @property
    def layers(self) -> tuple[int, ...]:
        return () if self.shape == "linear" else (self.centres,)

    @property
    def is_surface(self) -> bool:
        reads_the_table = self.mask is None and not self.derived
        return reads_the_table and (self.coding, self.shape, self.target_coding) == (QUADRATIC, "linear", "standard")

    @classmethod
    def codings(cls, space: "SearchSpace") -> tuple[str, ...]:
        """Units that go by distance gain nothing from bins."""
        return tuple(name for name in space.codings if parse_coding(name)[0].expansion is not Bins) or space.codings

    @classmethod
    def odds(cls, allowance: float, problem: "Problem", space: "SearchSpace") -> float:
        if problem.is_design:  # its runs lie on a shell, inside which a radial unit can only guess
            return 0
        share = SHARE_ON_SPECTRA if problem.spectrum else SHARE
        usual = cls().admitted(space).cut_to_fit(allowance, problem, space)
        return share / (1 - share) * allowance / usual.cost(problem, space)

    @classmethod
    def narrowed(cls, problem: "Problem", space: "SearchSpace") -> dict[str, Any]:
        return {"centres": min(space.centres, len(problem.rows))}

    @property
    def niche(self) -> Hashable:
        """Radial networks differ less than dense ones, whatever their coding."""
        return self.kind, self.derivative, len(self.layers)

    def crossover(self, mate: Self, variation: "Variation", rng: np.random.Generator) -> Self:
        """Either's shape, and scales from between theirs."""
        spread = float(f"{(self.scale_spread * mate.scale_spread) ** 0.5:.3g}")
        share = rng.random()
        shape = pick((self, mate), rng).shape

        def blend(mine: Weights, theirs: Weights) -> Weights:
            logs = np.log(mine.flat())
            other = theirs.aligned(mine.columns).flat()
            return _from_logs(mine.columns, logs + share * (np.log(np.where(other > 0, other, np.exp(logs))) - logs))

        weights = tuple(map(blend, self.weights, mate.weights))
        return replace(variation.cross_inputs(self, mate, rng), shape=shape, scale_spread=spread, weights=weights)

    def continued(self) -> Self:
        return replace(self, steps=INHERITED_STEPS)

    def afresh(self) -> Self:
        return replace(self, weights=(), steps=STEPS, rows=ROWS)

    def cost(self, problem: "Problem", space: "SearchSpace") -> float:
        rows = min(self.rows, problem.training_rows)
        columns = problem.coded_width(self)
        per_cell = 1.5 * columns + rows + EVIDENCE_CELL_PRODUCTS + 2 * ANSWER_PRODUCTS * len(self.layers)
        one_step = (rows**2 * per_cell + EVIDENCE_CALL_PRODUCTS) * SECONDS_PER_PRODUCT
        return self.steps * one_step + self._solve_cost(problem)

    def _solve_cost(self, problem: "Problem") -> float:
        rows, columns = problem.training_rows, problem.coded_width(self)
        units = min(sum(self.layers), rows)
        short, long = sorted((rows, units + columns))
        answers = (rows + 2 * units) * units * (columns + ANSWER_PRODUCTS)
        return (answers + (rows + units) * units**2 / 2 + short**2 * long + SOLVE_CALL_PRODUCTS) * SECONDS_PER_PRODUCT

    def cut_to_fit(self, allowance: float, problem: "Problem", space: "SearchSpace") -> Self:
        """Fewer centres, and then fewer rows to learn its scales on."""
        limit = allowance * (LARGE_TABLE_ALLOWANCES if problem.large else SMALL_TABLE_ALLOWANCES)
        genome = replace(self, centres=space.centres, rows=min(ROWS, len(problem.rows)))
        while sum(genome.layers) > MIN_CENTRES and genome._solve_cost(problem) > SOLVE_SHARE * limit:
            genome = replace(genome, centres=int(genome.centres * NARROWING))
        while genome.rows > MIN_ROWS and genome.cost(problem, space) > limit:
            genome = replace(genome, rows=int(genome.rows * NARROWING))
        return genome

    def train(self, training: Training) -> Trained:
        from evoann.families.radial.training import train_radial  # reading a run need not wait for SciPy

        return train_radial(self, training)

    def for_refit(self, space: "SearchSpace", is_hurried: bool) -> Self:
        if is_hurried:
            return replace(self, steps=0)
        return replace(self, centres=min(int(REFIT_CENTRE_FACTOR * self.centres), space.centres))

    def standalone(self, ancestors: Sequence[Self], networks: Sequence[Network]) -> Self:
        steps = sum(each.steps for each in (self, *ancestors))
        centres = max([self.centres, *(sum(each.layers) for each in networks)])
        return replace(self, centres=centres, steps=min(max(steps, STEPS), MAX_STANDALONE_STEPS))

    @property
    def architecture(self) -> str:
        return f"{self.centres} {self.shape} radial" if self.layers else "exact linear"

    def describe(self, network: Network) -> str:
        """It has more centres in a model than it had in validation."""
        return replace(self, centres=sum(network.layers)).structure

    @property
    def trained_by(self) -> str:
        return "marginal likelihood for the input scales and width, and ridge regression for the output weights"

    @property
    def settings(self) -> dict[str, Any]:
        learning = f"{counted(self.steps, 'step')} on at most {self.rows} rows"
        return {"scales learnt in": learning, "scale spread": self.scale_spread}
