"""The stages of a run. Each leaves its outcome in the folder, so a run can stop and go on between or inside them."""

import math
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from evoann.experiment.data import RunData
from evoann.experiment.fold_search import FoldResult, search_fold
from evoann.experiment.summary import summarise
from evoann.model.ensemble import Model
from evoann.runs import Run
from evoann.runs.records import SMALL, SearchOutcome, TrainingSample
from evoann.scoring.baselines import linear_predictions
from evoann.scoring.outer_folds import FINAL, NEVER_TESTED, OuterFold, assign_outer_folds, final_fold, outer_folds
from evoann.search.blas import single_blas_thread
from evoann.search.history import Population, best_within
from evoann.search.search import should_begin_again
from evoann.search.settings import Budget, SpentBudget
from evoann.search.whole import WholeSearch
from evoann.search.workers import Workers

CHECKPOINT_SECONDS = 2.0  # the most work that a kill loses; saving takes a few percent of it
SIZES = (2, 3, 4, 6, 8, 10, 15, 20, 30, 50, 100, 200)  # round numbers of weights, for the size objective's table

# How a timed run divides its time.
BASELINE_SHARE = 0.1  # of each search's time is set aside for its linear baseline, or more if the last took more
SUMMARY_SECONDS = 0.15  # set aside for the scores and their intervals
MIN_SEARCH_SECONDS = 1e-3  # a run that is late still makes a fallback model for each fold

Progress = Callable[[str, float, WholeSearch], None]  # the search's name, and the share of the whole run that is done


class Stages:
    """`end` is when, by time.monotonic(), a timed run's scores must be written."""

    def __init__(self, run: Run, data: RunData, workers: Workers, end: float | None, progress: Progress) -> None:
        self.run, self.data, self.table = run, data, data.table
        self.workers, self.end, self.progress = workers, end, progress
        # The final search goes first, so that stopping at any moment leaves a model of all the rows.
        final = final_fold(self.table, data.test.table if data.test else None)
        self.folds = [final, *outer_folds(self.table, self._assigned())]
        self.seconds_after_search = 0.0  # expected: for its baseline, and for saving

    def complete(self) -> None:
        waiting = [fold for fold in self.folds if not self.run.outcome(fold.name)]
        for done, fold in enumerate(waiting):
            self._search(fold, self._budget(fold, searches_left=len(waiting) - done))
        summarise(self.run, self.data, self.folds)

    def _assigned(self) -> np.ndarray:
        if (assigned := self.run.outer_folds()) is None:
            seed = self.run.record.settings.seed
            assigned = (
                np.full(len(self.table.y), NEVER_TESTED) if self.data.test else assign_outer_folds(self.table, seed)
            )
            self.run.write_outer_folds(assigned, TrainingSample.of(self.table))
        return assigned

    def _budget(self, fold: OuterFold, searches_left: int) -> Budget | SpentBudget:
        budget = self.run.record.budget
        if budget.work:
            return budget.work[fold.name]
        if self.end is None:
            return Budget(budget.evaluations)
        seconds = (self.end - time.monotonic() - SUMMARY_SECONDS) / searches_left
        after = max(self.seconds_after_search, BASELINE_SHARE * seconds if len(fold.test) else 0)
        return Budget(budget.evaluations, max(seconds - after, MIN_SEARCH_SECONDS))

    def _search(self, fold: OuterFold, budget: Budget | SpentBudget) -> None:
        run, saved_at = self.run, time.monotonic()

        def save_dense(search: WholeSearch) -> None:
            run.write_state(fold.name, search.state, search.problem.fold_of_each_row())

        def checkpoint(search: WholeSearch) -> None:
            nonlocal saved_at
            save_dense(search)
            if record := search.evolution_record():
                run.write_evolution(fold.name, record)
            saved_at = time.monotonic()

        def on_result(search: WholeSearch) -> None:
            self.progress(fold.name, (fold.number + search.progress) / len(self.folds), search)
            if time.monotonic() - saved_at > CHECKPOINT_SECONDS:
                checkpoint(search)

        def on_interrupt(search: WholeSearch) -> None:
            save_dense(search)  # an evolution may be in the middle of a generation, so its last checkpoint stands
            if fold.name == FINAL:
                model = search.model_so_far()
                self._write_models(search, model, (best_within(search.state.population, model.support_),))

        state, settings = run.state(fold.name, weights=True), run.record.settings
        if isinstance(budget, Budget) and should_begin_again(
            state, budget, len(fold.train), self.table.values.shape[1]
        ):
            run.discard_search(fold.name)
            state = run.state(fold.name)
        saved = run.evolution(fold.name)
        found = search_fold(self.table, fold, settings, budget, self.workers, state, on_result, on_interrupt, saved)
        search, small = found.search, _small_models(found.search)
        checkpoint(search)
        if fold.name == FINAL:
            self._write_models(search, found.model, search.state.population)
            run.write_small_models(small)
        run.write_outcome(fold.name, self._outcome(fold, found, small))
        if fold.name != FINAL:  # which saves models, and has no baseline unless there is no other search
            self.seconds_after_search = time.monotonic() - search.began - found.seconds
        self.progress(fold.name, (fold.number + 1) / len(self.folds), search)

    def _write_models(self, search: WholeSearch, model: Model, genomes: Population) -> None:
        with single_blas_thread():
            self.run.write_models(model, {each.id: search.genome_model(each) for each in genomes})

    def _outcome(self, fold: OuterFold, found: FoldResult, small: dict[str, Model]) -> SearchOutcome:
        outcome = SearchOutcome(found.spent, found.seconds, found.model.support_)
        if not len(fold.test):
            return outcome
        record, rows, values = self.run.record, found.search.problem.rows, fold.test_values
        with single_blas_thread():
            return replace(
                outcome,
                predictions=found.predictions,
                linear=linear_predictions(self.table, rows, values, record.metric, record.settings.max_features),
                small_predictions={name: model.evaluate(values) for name, model in small.items()},
                small_supports={name: model.support_ for name, model in small.items()},
            )


def _small_models(search: WholeSearch) -> dict[str, Model]:
    """By name: the small network and, under the size objective, the best within each round number of weights."""
    if not (evolution := search.evolution):
        return {}
    settings, outputs = search.whole_settings, search.problem.outputs
    limits = sorted({*(outputs.needed - 1 + size for size in SIZES), most := settings.weight_limit(outputs)})
    sizes = {f"{SMALL}-{limit}": limit for limit in limits if limit <= most and settings.objective == "size"}
    with single_blas_thread():
        return {name: evolution.model(limit) for name, limit in ({SMALL: math.inf} | sizes).items()}
