"""One search within its budget: a short list of stages, and what they share."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from evoann.data.table import Table
from evoann.model.ensemble import Model
from evoann.scoring.metrics import fitness_name
from evoann.search import stages
from evoann.search.budget import Budget, SpentBudget, affordable_rows, default_evaluations, has_stalled
from evoann.search.ensemble import Ensemble
from evoann.search.genome_file import SparseFile
from evoann.search.history import Checkpoint, Evaluation, State
from evoann.search.libraries import single_blas_thread
from evoann.search.plan import plan_for
from evoann.search.screening import count_rounds
from evoann.search.settings import Settings, Stream
from evoann.search.small.evolution import Evolution
from evoann.search.small.given import GivenNetwork
from evoann.search.small.population import EvolutionRecord
from evoann.search.small.teacher import Teacher
from evoann.search.workers import Threads, Workers

SMALL_SHARE = 0.2  # of the budget, beside an ensemble that is the model
TEACHER_SHARE, MAX_TEACHER_EVALUATIONS = 0.3, 60  # where the small network is the model: a teacher soon stops gaining
# Putting the model together takes a fixed time and a little more for a longer search, but never much of a short one.
ASSEMBLY_SECONDS, ASSEMBLY_SHARE, MAX_ASSEMBLY_SHARE = 0.01, 0.005, 0.2
RESULTS = ("stages", "state", "ensemble", "ensemble_work", "evolution", "best_so_far")  # all that its stages change
WORTHWHILE_ROW_GAIN = 2  # this many times the rows gain more than an extended search loses by beginning again

Observer = Callable[["Search"], object]


class Search:
    """A search of some `rows` of a table. Its clock starts, and its inner folds are fixed, when it is made.

    It carries on from `state`, and its small network from `saved`. Given the SpentBudget of an earlier search, it
    repeats that exactly. `number` goes into its seeds, to tell it from the other searches of a run.
    """

    def __init__(
        self,
        table: Table,
        rows: np.ndarray,
        settings: Settings,
        budget: Budget | SpentBudget,
        state: State | None = None,
        number: int = 0,
        saved: EvolutionRecord | None = None,
    ) -> None:
        self.began = time.monotonic()
        self.rows, self.settings, self.budget, self.saved = rows, settings, budget, saved
        self.state = state or State()
        self.seed = settings.seed, number
        self.stages = [*stages.EVOLUTION, stages.refit]
        if settings.evolves_small:
            self.stages.append(stages.distil)
        if settings.only_small:
            settings.weight_limit(table.outputs)  # which refuses a limit that cannot be met

        own = _ensemble_budget(settings, budget, len(rows), saved)
        self.replayed = own if isinstance(own, SpentBudget) else None
        self.ensemble_seconds = _seconds(own)
        usual = default_evaluations(len(rows), settings.space.evaluations)
        self.max_evaluations = own.evaluations or (usual if self.ensemble_seconds == math.inf else math.inf)
        is_default = isinstance(own, Budget) and (own.stops_early or own == Budget())
        self.stops_early = is_default and not settings.space.evaluations and settings.strategy != "grid"

        if not self.state.history:
            most = (
                self.replayed.rows if self.replayed else affordable_rows(self.ensemble_seconds, table.values.shape[1])
            )
            self.state.rows = int(min(len(rows), most))
        rng = np.random.default_rng((*self.seed, Stream.FOLDS))
        if self.state.rows < len(rows):
            rows = np.sort(rng.choice(rows, self.state.rows, replace=False))
        self.plan = plan_for(table, rows, settings, rng)

        # What the stages leave.
        self.ensemble: Model | None = None
        self.ensemble_work: SpentBudget | None = None
        self.evolution: Evolution | None = None
        self.best_so_far: list[tuple[float, float]] = []  # each new best fitness, after its seconds

    def run(
        self, workers: Workers, on_result: Observer | None = None, on_interrupt: Observer | None = None
    ) -> tuple[Model, SpentBudget]:
        """`on_result` follows each evaluation. `on_interrupt` follows Ctrl-C, if there is a `model_so_far` by then."""
        try:
            workers.run(self, on_result)
            with single_blas_thread():
                model = self.model_so_far()
        except KeyboardInterrupt:
            if on_interrupt and self.state.population:
                on_interrupt(self)
            raise
        assert self.ensemble_work
        return model, replace(self.ensemble_work, small=self.evolution.work if self.evolution else None)

    def run_stages(self, threads: Threads, on_result: Observer | None = None) -> None:
        """Those that are left, in this process."""

        def note_result() -> None:
            best = self.best_fitness
            if best is not None and not (self.best_so_far and self.best_so_far[-1][1] == best):
                self.best_so_far.append((time.monotonic() - self.began, best))
            if on_result:
                on_result(self)

        with single_blas_thread(), threads.on(self.plan.problem) as submit:
            while self.stages:
                self.stages[0](self, stages.Session(threads, submit, note_result))
                self.stages = self.stages[1:]

    def results(self) -> dict[str, Any]:
        """The attributes that bring a copy of it up to date."""
        return {name: getattr(self, name) for name in RESULTS}

    @property
    def can_pause(self) -> bool:
        """After a result. Optuna's study of small networks would be lost."""
        return not (self.evolution and self.settings.only_small and self.settings.strategy == "optuna")

    def stop_evolving(self) -> None:
        """It then ends as if it had been given just the evaluations that it has done."""
        assert isinstance(self.budget, Budget)
        self.max_evaluations = len(self.state.history)
        self.budget = replace(self.budget, evaluations=len(self.state.history))

    @property
    def evaluation_limit(self) -> float:
        """As far as is known by now."""
        return len(self.state.history) if self.stops_early and self._has_stalled() else self.max_evaluations

    def _has_stalled(self) -> bool:
        history = self.state.history
        losses = [sum(each.fold_losses) if each.status == "ok" else math.inf for each in history]
        linear = [sum(each.fold_losses) for each in history if each.status == "ok" and not each.genome.layers]
        return has_stalled(losses, min(linear, default=0), len(self.rows))

    @property
    def end(self) -> float:
        return self.began + _seconds(self.budget)

    @property
    def ensemble_end(self) -> float:
        """When the ensemble's training must be over, by `time.monotonic()`."""
        seconds = self.ensemble_seconds
        if seconds == math.inf:
            return math.inf
        return self.began + seconds - min(ASSEMBLY_SECONDS + ASSEMBLY_SHARE * seconds, MAX_ASSEMBLY_SHARE * seconds)

    def choose_ensemble(self) -> Ensemble:
        return Ensemble.chosen(self.plan, self.state, np.random.default_rng((*self.seed, Stream.ENSEMBLE)))

    def new_evolution(self, ensemble: Model) -> Evolution:
        plan, validation = self.plan, self.choose_ensemble().validation_predictions()
        # Whoever caps the inputs will measure those of the model, and no others.
        is_capped = plan.max_inputs < plan.problem.n_inputs
        inputs = np.flatnonzero(ensemble.support_ | (not is_capped))
        seed = (*self.seed, Stream.SMALL)
        teacher = Teacher(plan.problem, ensemble, validation, seed, inputs, plan.small_may_pretreat)
        if isinstance(self.settings.genome, SparseFile):
            return GivenNetwork(teacher, self.settings, self.settings.genome)
        return Evolution(teacher, self.settings)

    def model_so_far(self) -> Model:
        """Where a stage has not finished, its networks are as they were validated."""
        if self.settings.only_small and self.evolution and self.evolution.population:
            return self.evolution.model()
        ensemble = self.ensemble or self.choose_ensemble().model()
        if not self.settings.only_small:
            return ensemble
        self.ensemble_work = None  # so that this stopgap is never saved as an evolution to go on with
        self.evolution = self.new_evolution(ensemble)
        self.evolution.goal = self.evolution.work_of(0)  # the founders take only a moment
        self.evolution.run(math.inf, lambda: None)
        return self.evolution.model()

    def genome_model(self, evaluation: Evaluation) -> Model:
        return Ensemble.of_genome(self.plan, evaluation).model()

    def checkpoint(self) -> Checkpoint:
        small = None
        if self.ensemble_work and self.evolution and self.evolution.population:
            small = self.evolution.record(self.ensemble_work)
        return Checkpoint(self.state, self.plan.problem.fold_of_each_row(), small)

    @property
    def progress(self) -> float:
        """The share of the budget that is used up."""
        share = _ensemble_share(self.settings)
        by_count = share * len(self.state.history) / self.max_evaluations
        if self.evolution:
            by_count = share + (1 - share) * self.evolution.work.generations / max(self.evolution.goal.generations, 1)
        return min(max(by_count, (time.monotonic() - self.began) / (self.end - self.began)), 1)

    @property
    def progress_words(self) -> str:
        if self.evolution:
            return f"{self.evolution.evaluations:,} small networks evaluated"
        words = f"{len(self.state.history)} evaluated"
        if not self.state.population:
            return words
        return f"{words}, best validation {self.fitness_name} {self.state.population[0].fitness:.4g}"

    @property
    def fitness_name(self) -> str:
        metric = self.settings.metric
        return "loss" if callable(metric) else fitness_name(metric, len(self.plan.problem.outputs.names))

    @property
    def best_fitness(self) -> float | None:
        """In validation, so far: of the kind of network that will be the model."""
        if not self.settings.only_small:
            return self.state.population[0].rank[0] if self.state.population else None
        return self.evolution.population.best.loss if self.evolution and self.evolution.population else None


def should_begin_again(state: State, budget: Budget, rows: int, n_inputs: int) -> bool:
    """Whether a short time budget shaped this search in ways that the new budget, which extends it, need not keep."""
    if not state.history:
        return False
    if budget.seconds:
        affordable = affordable_rows(budget.seconds, n_inputs)
        return state.rows < rows and affordable >= min(rows, WORTHWHILE_ROW_GAIN * state.rows)
    was_screened_in_part = 0 < state.screening_rounds < count_rounds(n_inputs)
    return state.rows < rows or state.began_with_fallback or was_screened_in_part


def _seconds(budget: Budget | SpentBudget) -> float:
    return (budget.seconds if isinstance(budget, Budget) else None) or math.inf


def _ensemble_share(settings: Settings) -> float:
    if settings.only_small:
        return TEACHER_SHARE
    return 1 - SMALL_SHARE if settings.with_small else 1


def _ensemble_budget(
    settings: Settings, budget: Budget | SpentBudget, rows: int, saved: EvolutionRecord | None
) -> Budget | SpentBudget:
    """A timed search leaves as it is the teacher that an evolution still needs."""
    if isinstance(budget, SpentBudget) or not settings.evolves_small:
        return budget
    is_complete = saved and settings.only_small and saved.teacher.evaluations >= MAX_TEACHER_EVALUATIONS
    if budget.seconds and saved and (is_complete or not saved.finished):
        return saved.teacher
    seconds = budget.seconds and _ensemble_share(settings) * budget.seconds
    if not settings.only_small:
        return replace(budget, seconds=seconds)
    most = MAX_TEACHER_EVALUATIONS
    if not seconds:
        most = min(most, default_evaluations(rows, settings.space.evaluations))
    return Budget(min(budget.evaluations or most, most), seconds)
