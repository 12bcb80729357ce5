"""One search for dense networks within its budget: screen the inputs, evolve, and build the model."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import islice, zip_longest
from typing import Any

import numpy as np

from evoann.data.table import Table
from evoann.errors import EvoANNError
from evoann.model.activations import sharpen
from evoann.model.ensemble import Member, Model, sharing_codings
from evoann.search import effort, ensemble
from evoann.search.blas import single_blas_thread
from evoann.search.deadline import Check, Stopped, until
from evoann.search.departure import towards_surface
from evoann.search.ensemble import PlannedMember
from evoann.search.eras import Eras
from evoann.search.history import Evaluation, Population, State
from evoann.search.loop import Loop
from evoann.search.narrowing import narrow_space
from evoann.search.operators.masks import Masks
from evoann.search.problem import LARGE_ROWS, Problem
from evoann.search.screening import count_rounds, screen
from evoann.search.selection import is_surface
from evoann.search.settings import Budget, Settings, SpentBudget, Stream
from evoann.search.space import SearchSpace
from evoann.search.workers import Submit, Workers

# The default budgets take a few seconds, and more gains little accuracy.
SMALL_TABLE_EVALUATIONS, LARGE_TABLE_EVALUATIONS = 150, 40

# How a time budget is divided.
MAX_SCREENING_SHARE = 0.4  # evolution must keep the larger part
MAX_REFIT_SHARE = 0.25  # a network that misses its refit is still usable
RADIAL_REFIT_FOLDS = 2  # a radial network is refitted once, with more centres, in about the time of so many folds
REFIT_LEADERS = 6  # whose times stand for those of the ensemble's members
REFIT_ROW_FACTOR = 1.25  # a refit trains on all rows, where a fold has four fifths
# Putting the model together takes a fixed time and a little more for a longer search, but never much of a short one.
ASSEMBLY_SECONDS, ASSEMBLY_SHARE, MAX_ASSEMBLY_SHARE = 0.01, 0.005, 0.2

# A timed search takes no more rows than it can code and train on, with some evaluations to compare.
ROWS_PER_SECOND, CELLS_PER_SECOND = 40_000, 2e6
GRACE_SECONDS = 0.05  # added for that sum alone, so that a tiny budget still learns from most of a small table
MIN_SAMPLED_ROWS = 60  # fewer would make no usable model
WORTHWHILE_ROW_GAIN = 2  # this many times the rows gain more than an extended search loses by beginning again

Observer = Callable[[Any], object]  # given the search


def default_evaluations(rows: int, space: SearchSpace | None = None) -> int:
    return (space.evaluations if space else 0) or (
        SMALL_TABLE_EVALUATIONS if rows < LARGE_ROWS else LARGE_TABLE_EVALUATIONS
    )


class Search:
    """A search of some `rows` of a table. Its clock starts, and its inner folds are fixed, when it is made.

    It carries on from `state`, if there is one. Given the SpentBudget of an earlier search, it repeats that exactly.
    `number` goes into its seeds, to tell it from the other searches of a run.
    """

    def __init__(
        self,
        table: Table,
        rows: np.ndarray,
        settings: Settings,
        budget: Budget | SpentBudget,
        state: State | None = None,
        number: int = 0,
    ) -> None:
        self.began = time.monotonic()
        self.settings, self.state, self.seed = settings, state or State(), (settings.seed, number)
        self.replayed = budget if isinstance(budget, SpentBudget) else None
        self.seconds = (budget.seconds if isinstance(budget, Budget) else None) or math.inf
        self.max_evaluations = budget.evaluations or (
            math.inf if self.timed else default_evaluations(len(rows), settings.space)
        )
        n_inputs = len(table.schema.names)
        if not self.state.history:
            affordable = self.replayed.rows if self.replayed else _affordable_rows(self.seconds, n_inputs)
            self.state.rows = int(min(len(rows), affordable))
        rng = np.random.default_rng((*self.seed, Stream.FOLDS))
        if self.state.rows < len(rows):
            rows = np.sort(rng.choice(rows, self.state.rows, replace=False))
        self.max_inputs = min(settings.max_features or n_inputs, n_inputs)
        table = table.under_cap(settings.max_features)
        self.problem = Problem.build(table, rows, settings.metric, settings.space.folds, rng)
        self.space = narrow_space(settings.space, self.problem, self.max_inputs)
        # Under a cap the eras would choose different inputs, and the other strategies breed from no population.
        begins_again = settings.strategy == "genetic" and self.max_inputs == n_inputs and self.space.ensemble > 1
        self.eras = Eras.for_samples(len(np.unique(self.problem.units))) if begins_again else Eras()
        self.given = settings.genome.genome(table) if settings.genome else None

    @property
    def timed(self) -> bool:
        return self.seconds < math.inf

    @property
    def progress(self) -> float:
        """The share of the budget that is used up."""
        by_count = len(self.state.history) / self.max_evaluations
        return min(max(by_count, (time.monotonic() - self.began) / self.seconds), 1)

    @property
    def masks(self) -> Masks:
        return Masks(self.problem.n_inputs, self.max_inputs, self.state.rankings)

    def run(
        self, workers: Workers, on_result: Observer | None = None, on_interrupt: Observer | None = None
    ) -> tuple[Model, SpentBudget]:
        """`on_result` follows each evaluation. `on_interrupt` follows Ctrl-C, if there is a `model_so_far` by then."""
        state, end = self.state, self._end()
        try:
            with single_blas_thread():
                self._screen(workers.check)
                with workers.on(self.problem) as submit:
                    self._evolve(submit, workers.count, end, lambda: on_result(self) if on_result else None)
                    planned, sharpness = self._plan_ensemble()
                    refitted = self._refit(planned[: self.replayed.refits] if self.replayed else planned, submit, end)
                self.problem.release()
                model = self._model(planned, sharpness, refitted)
        except KeyboardInterrupt:
            if on_interrupt and state.population:
                on_interrupt(self)
            raise
        evaluations, fallback = len(state.history), state.began_with_fallback
        return model, SpentBudget(
            state.rows, state.screening_rounds, evaluations, len(refitted), fallback, refitted.count(None)
        )

    def model_so_far(self) -> Model:
        """The ensemble of the networks as they were validated. It trains nothing."""
        return self._model(*self._plan_ensemble())

    def validation_predictions(self) -> np.ndarray:
        """The ensemble's, in the order of the problem's `validation_y`."""
        planned, sharpness = self._plan_ensemble()
        return sharpen(_mean_predictions(planned), sharpness) if self.problem.classify else _mean_predictions(planned)

    def genome_model(self, evaluation: Evaluation) -> Model:
        """One genome alone: the mean of its folds' networks, or one radial network on all rows."""
        folds = ensemble.most_places(evaluation)
        return self._model([PlannedMember(evaluation, fold, 1 / folds) for fold in range(folds)], 1.0)

    def _end(self) -> float:
        """When training must be over, by `time.monotonic()`."""
        if not self.timed:
            return math.inf
        assembly = min(ASSEMBLY_SECONDS + ASSEMBLY_SHARE * self.seconds, MAX_ASSEMBLY_SHARE * self.seconds)
        return self.began + self.seconds - assembly

    def _screen(self, is_wanted: Check) -> None:
        """Rank the inputs where the search must choose among them, unless it did so before it was stopped."""
        if self.state.history or self.max_inputs == self.problem.n_inputs:
            return
        check = until(self.began + MAX_SCREENING_SHARE * self.seconds, also=is_wanted)
        rounds = screen(self.problem, (*self.seed, Stream.SCREENING), check)
        with suppress(Stopped):
            for done, rankings in enumerate(islice(rounds, self.replayed.screening_rounds if self.replayed else None)):
                self.state.screening_rounds, self.state.rankings = done + 1, rankings

    def _evolve(self, submit: Submit, workers: int, end: float, on_result: Callable[[], object]) -> None:
        loop = Loop(self.problem, self.settings, self.space, self.masks, self.seed, self.state, self.eras, self.given)

        def deadline() -> float:
            return end - min(self._refit_seconds() / min(workers, loop.window), MAX_REFIT_SHARE * self.seconds)

        if self.replayed and self.replayed.fallback and not self.state.history:
            loop.fall_back()
        loop.run(submit, workers, self.max_evaluations, deadline, on_result)
        if not self.state.history:
            loop.fall_back()
            on_result()

    def _eligible(self) -> Population:
        """The genomes that the ensemble may draw on."""
        population = self.state.population
        if not population:
            raise EvoANNError(f"No candidate could be scored: {self.state.history[0].error.rstrip('.')}.")
        if self.problem.is_design and any(map(is_surface, population)):  # one exact fit is enough
            population = tuple(each for each in population if is_surface(each) or not each.genome.is_radial)
        if self.space.ensemble == 1:
            return population[:1]
        return ensemble.within_cap(population, self.max_inputs, self.problem.n_inputs)

    def _plan_ensemble(self) -> tuple[list[PlannedMember], float]:
        """Its members, and the sharpness of its probabilities."""
        problem, eligible = self.problem, self._eligible()
        rng = np.random.default_rng((*self.seed, Stream.ENSEMBLE))
        by_id: dict[int, float] = {}
        for first, population in self.eras.populations(eligible).items():
            tried = min(len(self.state.history) - first, self.eras.length)
            own = tried * ensemble.choose_shares(population, problem, rng)
            by_id |= {each.id: share for each, share in zip(population, own, strict=True)}
        shares = np.array([by_id[each.id] for each in eligible]) / sum(by_id.values())
        shares = towards_surface(eligible, shares, problem) if problem.is_design else shares
        planned = ensemble.plan_members(eligible, shares, self.space.ensemble)
        if not problem.classify:
            return planned, 1.0
        sharpness = ensemble.choose_sharpness(_mean_predictions(planned), problem)
        # Screening saw the validation rows, which flatters them: they may argue for less confidence, never more.
        return planned, min(sharpness, 1.0) if self.state.rankings else sharpness

    def _refit_seconds(self) -> float:
        """What refitting the ensemble would take on one worker."""
        leaders = self.state.population[:REFIT_LEADERS]
        seconds = [
            each.seconds / len(self.problem.folds)
            for each in leaders
            for _ in range(RADIAL_REFIT_FOLDS if each.genome.is_radial else len(each.networks))
        ]
        return REFIT_ROW_FACTOR * sum(seconds) * min(self.space.ensemble / max(len(seconds), 1), 1)

    def _refit(self, planned: Sequence[PlannedMember], submit: Submit, deadline: float) -> list[Member | None]:
        """As many as time allows, in order; None for one that failed."""
        members, waits = [], []
        for place, each in enumerate(planned):
            task = ensemble.RefitTask(each, self.space.weights, (*self.seed, Stream.REFIT, place), self.space.centres)
            waits.append(submit(task, effort.cost(each.evaluation.genome, self.problem, self.space), deadline))
        with suppress(Stopped):
            for wait in waits:
                members.append(wait())
        return members

    def _model(self, planned: list[PlannedMember], sharpness: float, refitted: Sequence[Member | None] = ()) -> Model:
        members = [member or each.as_validated(self.problem) for each, member in zip_longest(planned, refitted)]
        return Model(self.problem.schema, self.problem.outputs, sharing_codings(members), sharpness)


def should_begin_again(state: State, budget: Budget, rows: int, n_inputs: int) -> bool:
    """Whether a short time budget shaped this search in ways that the new budget, which extends it, need not keep."""
    if not state.history:
        return False
    if budget.seconds:
        affordable = _affordable_rows(budget.seconds, n_inputs)
        return state.rows < rows and affordable >= min(rows, WORTHWHILE_ROW_GAIN * state.rows)
    was_screened_in_part = 0 < state.screening_rounds < count_rounds(n_inputs)
    return state.rows < rows or state.began_with_fallback or was_screened_in_part


def _mean_predictions(planned: list[PlannedMember]) -> np.ndarray:
    return np.asarray(sum(each.share * np.asarray(each.evaluation.predictions) for each in planned))


def _affordable_rows(seconds: float, n_inputs: int) -> float:
    return max((seconds + GRACE_SECONDS) * min(ROWS_PER_SECOND, CELLS_PER_SECOND / n_inputs), MIN_SAMPLED_ROWS)
