"""From a population to a model: which networks are in the ensemble, and how sure it may be."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from evoann.errors import EvoANNError
from evoann.families.dense.network import DenseNetwork
from evoann.families.radial.network import RadialNetwork
from evoann.model.activations import sharpen
from evoann.model.coding import Coding
from evoann.model.ensemble import Member
from evoann.model.genome import Genome, Weights
from evoann.search.deadline import Check, never_stop
from evoann.search.fitness import fit_network
from evoann.search.history import Evaluation, Population
from evoann.search.problem import Problem

BAGS = 24  # of greedy selection: enough for the shares to settle
PICKS_PER_BAG = 16  # with replacement, so a bag weighs a genome in sixteenths
LEFT_OUT_SHARE = 0.2  # of the population in each bag, so that no lucky genome leads them all
ROW_BLOCKS = 64  # rows are resampled in this many blocks, which keeps the cost of a bag independent of the rows
REFIT_CENTRE_FACTOR = 1.7  # a radial network's last solve is done once, and not for each fold, so it affords more
MIN_CLAIM = 0.25  # of an even share: a network that would weigh less is not worth its time in prediction


SHARPNESSES = np.exp(np.linspace(-0.7, 0.7, 15))  # from half to double; trained networks are seldom further off
SHARPNESS_PRIOR = 3  # the penalty on log(sharpness)², worth three rows' error, holds it near 1 where rows are few
MAX_CALIBRATION_ROWS = 5000  # plenty to fit one number


def within_cap(population: Population, max_inputs: int, n_inputs: int) -> Population:
    """The best genomes that together need no more than `max_inputs` of the table's `n_inputs`."""
    if max_inputs >= n_inputs:
        return population
    needed: set[int] = set()
    chosen = []
    for each in population:
        if len(joined := needed.union(each.genome.inputs(n_inputs))) <= max_inputs:
            needed = joined
            chosen.append(each)
    return tuple(chosen)


def choose_shares(population: Population, problem: Problem, rng: np.random.Generator) -> np.ndarray:
    """Bagged greedy selection (Caruana et al. 2004) on the squared error of validation predictions.

    Each bag sees resampled samples and part of the population, so a genome that was merely lucky gets a small share.
    """
    y, count = problem.validation_y, len(population)
    truth = np.eye(problem.outputs.count, dtype=np.float32)[y] if problem.classify else y.astype(np.float32)
    errors = np.array([each.predictions for each in population]) - truth
    errors *= np.sqrt(problem.row_weights[problem.validation_rows])[:, None]
    units = problem.units[problem.validation_rows]
    samples = len(np.unique(units))
    errors = errors[:, np.argsort(units, kind="stable")]  # a sample's repeats are then resampled together
    blocks = [block.reshape(count, -1) for block in np.array_split(errors, min(samples, ROW_BLOCKS), axis=1)]
    block_weights = rng.exponential(size=(BAGS, len(blocks)))  # the Bayesian bootstrap
    # With G the products of the genomes' errors, adding genome i to `picks` adds G[i, i] + 2 (G picks)[i].
    grams = np.tensordot(block_weights, np.array([block @ block.T for block in blocks]), 1)
    left_out = np.where(rng.random((BAGS, count)) < LEFT_OUT_SHARE, np.inf, 0)
    left_out[np.isinf(left_out).all(axis=1)] = 0
    picks, own_errors = np.zeros((BAGS, count)), np.einsum("bii->bi", grams) + left_out
    for _ in range(PICKS_PER_BAG):
        added_errors = own_errors + 2 * np.einsum("bij,bj->bi", grams, picks)
        picks[np.arange(BAGS), added_errors.argmin(axis=1)] += 1
    return picks.sum(axis=0) / picks.sum()


def choose_sharpness(probabilities: np.ndarray, problem: Problem) -> float:
    """Temperature scaling: the power of the validation probabilities that gives the lowest Brier score."""
    y, probabilities = problem.validation_y[:MAX_CALIBRATION_ROWS], probabilities[:MAX_CALIBRATION_ROWS]
    truth, weights = np.eye(problem.outputs.count)[y], problem.row_weights[problem.validation_rows[: len(y)]]
    losses = [weights @ ((sharpen(probabilities, power) - truth) ** 2).sum(axis=1) for power in SHARPNESSES]
    return float(SHARPNESSES[np.argmin(np.array(losses) + SHARPNESS_PRIOR * np.log(SHARPNESSES) ** 2)])


@dataclass(frozen=True)
class PlannedMember:
    """One network of the final model: a genome, the fold whose network it starts from, and its share."""

    evaluation: Evaluation
    fold: int
    share: float

    def as_validated(self, problem: Problem) -> Member:
        """With no further training: the fold's network. A radial one keeps only its scales, so it is solved again."""
        genome, network = self.evaluation.genome, self.evaluation.networks[self.fold]
        if genome.is_radial:
            return self.refitted(problem, replace(genome, epochs=0), "inherited", np.random.default_rng(0), never_stop)
        coding = problem.coding(genome, self.fold)
        return self._member(problem, coding, network.aligned(coding.columns))

    @np.errstate(all="ignore")
    def refitted(
        self, problem: Problem, genome: Genome, weight_mode: str, rng: np.random.Generator, check: Check
    ) -> Member:
        """Trained on all the search's rows."""
        fold, parents = None, self.evaluation.networks if genome.is_radial else ()
        # What a lineage has learnt cannot be had again from its genes, and a large table has no time to start over.
        if not genome.is_radial and (self.evaluation.inherited or problem.large):
            fold, parents = self.fold, genome.weights[self.fold : self.fold + 1]
        fitted = fit_network(problem, genome, fold, np.arange(len(problem.rows)), parents, weight_mode, rng, check)
        return self._member(problem, fitted.coding, fitted.radial or fitted.trained)

    def _member(self, problem: Problem, coding: Coding, network: Weights | RadialNetwork) -> Member:
        genome = self.evaluation.genome
        step = network if isinstance(network, RadialNetwork) else DenseNetwork(genome.activations, network.layers)
        logarithm = problem.target_coding(genome)
        return Member(self.evaluation.id, self.share, coding, (step, logarithm) if logarithm else (step,))


def most_places(evaluation: Evaluation) -> int:
    """A dense genome has a network for each fold. A radial one would give the same network each time."""
    return 1 if evaluation.genome.is_radial else len(evaluation.networks)


def plan_members(population: Sequence[Evaluation], shares: np.ndarray, size: int) -> list[PlannedMember]:
    """At most `size` networks, apportioned by share (Sainte-Laguë), in the order in which to refit them.

    Radial networks come first, since they must be solved in any case; and then the largest shares.
    """
    most, folds = np.array([most_places(each) for each in population]), len(population[0].networks)
    places = np.zeros(len(shares), int)
    order: list[int] = []
    for _ in range(size):
        claims = np.where(places < most, shares / (2 * places + 1), 0)
        if order and claims.max() < MIN_CLAIM / size:
            break
        order.append(int(claims.argmax()))
        places[order[-1]] += 1
    total = shares[places > 0].sum()
    # Each genome begins at another fold, so that no rows are left out of every network.
    next_fold = {genome: fold for fold, genome in enumerate(dict.fromkeys(order))}
    members = []
    for genome in order:
        share = float(shares[genome] / total / places[genome])
        members.append(PlannedMember(population[genome], next_fold[genome] % folds, share))
        next_fold[genome] += 1
    return sorted(members, key=lambda each: not each.evaluation.genome.is_radial)


@dataclass(frozen=True)
class RefitTask:
    """Training a planned member on all the search's rows."""

    planned: PlannedMember
    weight_mode: str
    seed: tuple[int, ...]
    max_centres: int

    def __call__(self, problem: Problem, check: Check) -> Member | None:
        """None if it diverged, or outgrew its trainer."""
        genome, rng = self.planned.evaluation.genome, np.random.default_rng(self.seed)
        if genome.is_radial:
            centres = tuple(min(int(REFIT_CENTRE_FACTOR * each), self.max_centres) for each in genome.hidden)
            genome = replace(genome, hidden=centres)
        try:
            return self.planned.refitted(problem, genome, self.weight_mode, rng, check)
        except EvoANNError:
            return None
