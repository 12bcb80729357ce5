"""From a population to a model: which networks are in the ensemble, and how sure it may be."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from evoann.errors import EvoANNError
from evoann.families.genome import Genome
from evoann.model.activations import sharpen
from evoann.model.ensemble import Member, Model, sharing_codings
from evoann.model.steps import Network
from evoann.search.deadline import Check, never_stop
from evoann.search.departure import towards_surface
from evoann.search.fitness import train
from evoann.search.history import Evaluation, Population, State
from evoann.search.plan import Plan
from evoann.search.problem import Problem
from evoann.search.selection import is_surface
from evoann.search.space import SearchSpace

BAGS = 24  # of greedy selection: enough for the shares to settle
PICKS_PER_BAG = 16  # with replacement, so a bag weighs a genome in sixteenths
LEFT_OUT_SHARE = 0.2  # of the population in each bag, so that no lucky genome leads them all
ROW_BLOCKS = 64  # rows are resampled in this many blocks, which keeps the cost of a bag independent of the rows
MIN_CLAIM = 0.25  # of an even share: a network that would weigh less is not worth its time in prediction


SHARPNESSES = np.exp(np.linspace(-0.7, 0.7, 15))  # from half to double; trained networks are seldom further off
SHARPNESS_PRIOR = 20  # the penalty on log(sharpness)², which holds it near 1 where samples are few
MAX_CALIBRATION_ROWS = 5000  # plenty to fit one number


def within_cap(population: Population, max_inputs: int, n_inputs: int) -> Population:
    """The best genomes that together need no more than `max_inputs` of the table's `n_inputs`."""
    if max_inputs >= n_inputs:
        return population
    needed: set[int] = set()
    chosen = []
    for each in population:
        joined = needed.union(each.genome.inputs(n_inputs))
        if len(joined) <= max_inputs:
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
    groups = problem.groups[problem.validation_rows]
    samples = len(np.unique(groups))
    errors = errors[:, np.argsort(groups, kind="stable")]  # a sample's repeats are then resampled together
    blocks = [block.reshape(count, -1) for block in np.array_split(errors, min(samples, ROW_BLOCKS), axis=1)]
    block_weights = rng.exponential(size=(BAGS, len(blocks)))  # the Bayesian bootstrap
    # With G the products of the genomes' errors, adding genome i to `picks` adds G[i, i] + 2 (G picks)[i].
    grams = np.tensordot(block_weights, np.array([block @ block.T for block in blocks]), 1)
    left_out = np.where(rng.random((BAGS, count)) < LEFT_OUT_SHARE, np.inf, 0)
    left_out[np.isinf(left_out).all(axis=1)] = 0
    picks = np.zeros((BAGS, count))
    own_errors = np.einsum("bii->bi", grams) + left_out
    for _ in range(PICKS_PER_BAG):
        added_errors = own_errors + 2 * np.einsum("bij,bj->bi", grams, picks)
        picks[np.arange(BAGS), added_errors.argmin(axis=1)] += 1
    return picks.sum(axis=0) / picks.sum()


def choose_sharpness(probabilities: np.ndarray, problem: Problem) -> float:
    """Temperature scaling: the power of the validation probabilities that gives the lowest Brier score."""
    y, probabilities = problem.validation_y[:MAX_CALIBRATION_ROWS], probabilities[:MAX_CALIBRATION_ROWS]
    truth = np.eye(problem.outputs.count)[y]
    weights = problem.row_weights[problem.validation_rows[: len(y)]]
    losses = [weights @ ((sharpen(probabilities, power) - truth) ** 2).sum(axis=1) for power in SHARPNESSES]
    # As a log likelihood, so that halving a small error counts as much as halving a large one. One more row is wrong.
    samples = len(np.unique(problem.groups[problem.validation_rows[: len(y)]]))
    misfits = samples / 2 * np.log1p(losses)
    return float(SHARPNESSES[np.argmin(misfits + SHARPNESS_PRIOR * np.log(SHARPNESSES) ** 2)])


@dataclass(frozen=True)
class PlannedMember:
    """One network of the final model: a genome, the fold whose network it starts from, and its share."""

    evaluation: Evaluation
    fold: int
    share: float

    def as_validated(self, problem: Problem, space: SearchSpace) -> Member:
        """With no further training: the fold's network. If none was kept, one is made as quickly as it can be."""
        genome = self.evaluation.genome
        if genome.network_per_fold:
            return self._member(problem, self.fold, self.evaluation.networks[self.fold])
        return self.refitted(problem, space, genome.for_refit(space, True), np.random.default_rng(0), never_stop)

    @np.errstate(all="ignore")
    def refitted(
        self, problem: Problem, space: SearchSpace, genome: Genome, rng: np.random.Generator, check: Check
    ) -> Member:
        """Trained on all the search's rows."""
        fold, parents = None, genome.weights
        if genome.network_per_fold:
            # What a genome inherited cannot be had again from its genes, and a large table has no time to start over.
            continues = self.evaluation.inherited or problem.large
            fold, parents = (self.fold, parents[self.fold : self.fold + 1]) if continues else (None, ())
        trained = train(genome, problem, space, fold, np.arange(len(problem.rows)), parents, rng, check)
        return self._member(problem, fold, trained.network)

    def _member(self, problem: Problem, fold: int | None, network: Network) -> Member:
        genome = self.evaluation.genome
        logarithm = problem.target_coding(genome)
        steps = (network, logarithm) if logarithm else (network,)
        return Member(self.evaluation.id, self.share, problem.coding(genome, fold), steps)


class Ensemble(NamedTuple):
    """A model in the making."""

    plan: Plan
    members: list[PlannedMember]
    sharpness: float = 1.0

    @classmethod
    def of_genome(cls, plan: Plan, evaluation: Evaluation) -> "Ensemble":
        """The mean of its networks, from the first splitting of the rows."""
        count = min(most_places(evaluation), len(np.unique(plan.problem.fold_of_each_row())))
        return cls(plan, [PlannedMember(evaluation, fold, 1 / count) for fold in range(count)])

    @classmethod
    def chosen(cls, plan: Plan, state: State, rng: np.random.Generator) -> "Ensemble":
        problem, eligible = plan.problem, _eligible(plan, state)
        by_id: dict[int, float] = {}
        for first, population in plan.eras.populations(eligible).items():
            tried = min(len(state.history) - first, plan.eras.length)
            own = tried * choose_shares(population, problem, rng)
            by_id |= {each.id: share for each, share in zip(population, own, strict=True)}
        shares = np.array([by_id[each.id] for each in eligible]) / sum(by_id.values())
        if problem.is_design:
            shares = towards_surface(eligible, shares, problem)
        ensemble = cls(plan, plan_members(eligible, shares, plan.space.ensemble))
        if not problem.classify:
            return ensemble
        sharpness = choose_sharpness(ensemble._mean_predictions(), problem)
        # Screening saw the validation rows, which flatters them: they may argue for less confidence, never more.
        return ensemble._replace(sharpness=min(sharpness, 1.0) if state.rankings else sharpness)

    def validation_predictions(self) -> np.ndarray:
        """In the order of the problem's `validation_y`."""
        mean = self._mean_predictions()
        return sharpen(mean, self.sharpness) if self.plan.problem.classify else mean

    def model(self, refitted: Sequence[Member | None] = ()) -> Model:
        """Any member that was not `refitted` is as it was validated."""
        problem, space = self.plan.problem, self.plan.space
        members = [member or each.as_validated(problem, space) for each, member in zip_longest(self.members, refitted)]
        return Model(problem.schema, problem.outputs, sharing_codings(members), self.sharpness)

    def _mean_predictions(self) -> np.ndarray:
        return np.asarray(sum(each.share * np.asarray(each.evaluation.predictions) for each in self.members))


def _eligible(plan: Plan, state: State) -> Population:
    """The genomes that the ensemble may draw on."""
    population = state.population
    if not population:
        raise EvoANNError(f"No candidate could be scored: {state.history[0].error.rstrip('.')}.")
    surface = next(filter(is_surface, population), None)
    if plan.problem.is_design and surface:  # one exact fit is enough
        population = tuple(each for each in population if is_surface(each) or each.genome.kind != surface.genome.kind)
    if plan.space.ensemble == 1:
        return population[:1]
    return within_cap(population, plan.max_inputs, plan.problem.n_inputs)


def most_places(evaluation: Evaluation) -> int:
    return len(evaluation.fold_losses) if evaluation.genome.network_per_fold else 1


def plan_members(population: Sequence[Evaluation], shares: np.ndarray, size: int) -> list[PlannedMember]:
    """At most `size` networks, apportioned by share (Sainte-Laguë), in the order in which to refit them.

    Those that have no network yet come first, since they must be trained in any case; and then the largest shares.
    """
    most = np.array([most_places(each) for each in population])
    folds = len(population[0].fold_losses)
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
    return sorted(members, key=lambda each: each.evaluation.genome.network_per_fold)


@dataclass(frozen=True)
class RefitTask:
    """Training a planned member on all the search's rows."""

    planned: PlannedMember
    space: SearchSpace
    seed: tuple[int, ...]

    def __call__(self, problem: Problem, check: Check) -> Member | None:
        """None if it diverged, or outgrew its trainer."""
        genome = self.planned.evaluation.genome.for_refit(self.space, False)
        rng = np.random.default_rng(self.seed)
        try:
            return self.planned.refitted(problem, self.space, genome, rng, check)
        except EvoANNError:
            return None
