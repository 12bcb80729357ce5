"""A search for both kinds of network: the dense ensemble, and then the small network that it teaches."""

import math
import time
from dataclasses import replace

import numpy as np

from evoann.data.table import Table
from evoann.model.ensemble import Model
from evoann.scoring.metrics import fitness_name
from evoann.search.blas import single_blas_thread
from evoann.search.blueprint import SparseBlueprint
from evoann.search.checkpoint import Checkpoint
from evoann.search.history import State
from evoann.search.search import SMALL_TABLE_EVALUATIONS, Observer, Search, default_evaluations
from evoann.search.settings import SMALL_WEIGHTS, Budget, Settings, SmallWork, SpentBudget, Stream
from evoann.search.sparse.evolution import Evolution
from evoann.search.sparse.given import Training
from evoann.search.sparse.lesson import Syllabus
from evoann.search.sparse.record import EvolutionRecord
from evoann.search.workers import Workers

SMALL_SHARE = 0.2  # of the budget, beside an ensemble that is the model
TEACHER_SHARE, MAX_TEACHER_EVALUATIONS = 0.3, 60  # where the small network is the model: a teacher soon stops gaining
SMALL_EFFORT = 0.25  # beside an ensemble, in the evaluations that a small network would get as the model


class WholeSearch(Search):
    """With `settings.is_sparse` its model is the small network, and its dense search only makes the teacher."""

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
        self.whole_settings, self.whole_budget, self.saved, self.rows = settings, budget, saved, rows
        self.evolution: Evolution | None = None
        self.ensemble: Model | None = None
        self.teacher_work: SpentBudget | None = None
        self.plan = SmallWork()
        if settings.is_sparse:
            settings.weight_limit(table.outputs)  # which refuses a limit that cannot be met
            settings = replace(settings, strategy="genetic", max_features=None)  # every strategy has this teacher
        super().__init__(
            table, rows, settings, dense_budget(self.whole_settings, budget, len(rows), saved), state, number
        )
        self.end = self.began + ((budget.seconds if isinstance(budget, Budget) else None) or math.inf)

    @property
    def progress(self) -> float:
        settings, dense = self.whole_settings, super().progress
        share = TEACHER_SHARE if settings.is_sparse else 1 - SMALL_SHARE * settings.with_small
        if not self.evolution:
            return share * dense
        by_count = self.evolution.work.generations / max(self.plan.generations, 1)
        return min(max(share + (1 - share) * by_count, (time.monotonic() - self.began) / (self.end - self.began)), 1)

    @property
    def progress_words(self) -> str:
        if self.evolution:
            return f"{self.evolution.evaluations:,} small networks evaluated"
        words = f"{len(self.state.history)} evaluated"
        if not self.state.population:
            return words
        metric = self.settings.metric
        fitness = "loss" if callable(metric) else fitness_name(metric, len(self.problem.outputs.names))
        return f"{words}, best validation {fitness} {self.state.population[0].fitness:.4g}"

    @property
    def best_fitness(self) -> float | None:
        """In validation, so far: of the kind of network that will be the model."""
        if not self.whole_settings.is_sparse:
            return self.state.population[0].rank[0] if self.state.population else None
        return self.evolution.population.best.loss if self.evolution and self.evolution.population else None

    def run(
        self, workers: Workers, on_result: Observer | None = None, on_interrupt: Observer | None = None
    ) -> tuple[Model, SpentBudget]:
        ensemble, spent = super().run(workers, on_result, on_interrupt)
        self.ensemble, self.teacher_work = ensemble, spent
        if not self.whole_settings.evolves_small:
            return ensemble, spent

        def on_generation() -> None:
            workers.check()
            if on_result:
                on_result(self)

        try:
            with single_blas_thread():
                evolution = self._begin_evolution(ensemble, spent)
                evolution.run(self.plan, self.end, on_generation)
                model = evolution.model() if self.whole_settings.is_sparse else ensemble
        except KeyboardInterrupt:
            if on_interrupt:
                on_interrupt(self)
            raise
        return model, replace(spent, small=evolution.work)

    def model_so_far(self) -> Model:
        if not self.whole_settings.is_sparse:
            return self.ensemble or super().model_so_far()
        if not (self.evolution and self.evolution.population):  # the founders take only a moment
            self.teacher_work = None  # so that this stopgap is never saved as an evolution to go on with
            self.evolution = self._new_evolution(super().model_so_far())
            self.evolution.run(self.evolution.plan(0), math.inf, lambda: None)
        return self.evolution.model()

    def checkpoint(self) -> Checkpoint:
        return Checkpoint(self.state, self.problem.fold_of_each_row(), self.evolution_record())

    def evolution_record(self) -> EvolutionRecord | None:
        """None until there is something to carry on from."""
        if not (self.teacher_work and (evolution := self.evolution) and evolution.population):
            return None
        schema = self.problem.schema
        columns = evolution.syllabus.coding.labels(schema)
        finished = bool(evolution.finalists)
        return EvolutionRecord(
            self.teacher_work,
            evolution.work,
            evolution.evaluations,
            evolution.taught,
            finished,
            columns,
            evolution.population,
        )

    def _new_evolution(self, teacher: Model) -> Evolution:
        settings, seed = self.whole_settings, (*self.seed, Stream.SMALL)
        may_pretreat = settings.objective != "size" and (settings.max_features or math.inf) >= self.problem.n_inputs
        syllabus = Syllabus(self.problem, teacher, self.validation_predictions(), seed, may_pretreat)
        if isinstance(settings.genome, SparseBlueprint):
            return Training(syllabus, settings, settings.genome)
        return Evolution(syllabus, settings)

    def _begin_evolution(self, teacher: Model, teacher_work: SpentBudget) -> Evolution:
        settings, budget, saved = self.whole_settings, self.whole_budget, self.saved
        self.evolution = evolution = self._new_evolution(teacher)
        if settings.genome:
            return evolution
        if isinstance(budget, SpentBudget) and budget.small:
            self.plan = budget.small
        else:
            usual = default_evaluations(len(self.problem.rows))
            evaluations = budget.evaluations or (usual if self.end == math.inf else math.inf)
            evaluations *= SMALL_TABLE_EVALUATIONS / usual  # a child costs the same on a table of any size
            if not settings.is_sparse:  # but much more with the weights of many outputs
                evaluations *= SMALL_EFFORT * (SMALL_WEIGHTS / settings.weight_limit(self.problem.outputs)) ** 1.5
            self.plan = evolution.plan(evaluations)
        # Optuna's study is not saved, so it begins again.
        if saved and saved.teacher == teacher_work and not (settings.is_sparse and settings.strategy == "optuna"):
            is_on_the_way = saved.work.trial == self.plan.trial and saved.work.generations <= self.plan.generations
            if is_on_the_way or self.end < math.inf:
                evolution = Evolution(evolution.syllabus, settings, saved)
        self.evolution = evolution
        return evolution


def dense_budget(
    settings: Settings, budget: Budget | SpentBudget, rows: int, saved: EvolutionRecord | None
) -> Budget | SpentBudget:
    """The dense search's part of a budget. A timed one leaves as it is the teacher that an evolution still needs."""
    if isinstance(budget, SpentBudget) or not settings.evolves_small:
        return budget
    is_complete = saved and settings.is_sparse and saved.teacher.evaluations >= MAX_TEACHER_EVALUATIONS
    if budget.seconds and saved and (is_complete or not saved.finished):
        return saved.teacher
    if not settings.is_sparse:
        return Budget(budget.evaluations, budget.seconds and (1 - SMALL_SHARE) * budget.seconds)
    most = (
        MAX_TEACHER_EVALUATIONS
        if budget.seconds
        else min(MAX_TEACHER_EVALUATIONS, default_evaluations(rows, settings.space))
    )
    return Budget(min(budget.evaluations or most, most), budget.seconds and TEACHER_SHARE * budget.seconds)
