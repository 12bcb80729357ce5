"""The stages of a run. Each leaves its outcome in the folder, so a run can stop and go on between or inside them."""

import time
from collections.abc import Callable

import numpy as np

from evoann.experiment.data import ExternalTest
from evoann.experiment.fold_search import search_fold
from evoann.experiment.summary import best_within_sizes, summarise
from evoann.model.ensemble import Model
from evoann.reading import Dataset
from evoann.runs import Run
from evoann.runs.records import SearchOutcome, TrainingSample
from evoann.scoring.baselines import MAX_CELLS, baselines
from evoann.scoring.outer_folds import FINAL, NEVER_TESTED, OuterFold, assign_outer_folds, final_fold, outer_folds
from evoann.search.blas import single_blas_thread
from evoann.search.history import Population
from evoann.search.search import Search
from evoann.search.settings import Budget, SpentBudget
from evoann.search.workers import Workers

CHECKPOINT_SECONDS = 2.0  # the most work that a kill loses; saving takes a few percent of it
# The training rows that a run keeps: enough for the domain check and the report, in a folder of modest size.
MIN_SAMPLE_ROWS, MAX_SAMPLE_ROWS, MAX_SAMPLE_CELLS = 200, 5000, 1_000_000

# How a timed run divides its time.
BASELINE_CELLS_PER_SECOND = 2e5  # keeps the baselines to a small part of it
SUMMARY_SECONDS = 0.15  # set aside for the scores and their intervals
HURRY_SECONDS = 0.1  # with less than this left, the intervals make do with fewer resamples
OUTER_SAVING_SHARE = 0.3  # of the time that saving the final search took: an outer one saves no models
MIN_SEARCH_SECONDS = 1e-3  # a run that is late still makes a fallback model for each fold

Progress = Callable[[str, float, Search], None]  # the search's name, and the share of the whole run that is done


class Stages:
    """`end` is when, by time.monotonic(), a timed run's scores must be written."""

    def __init__(
        self,
        run: Run,
        dataset: Dataset,
        test: ExternalTest | None,
        workers: Workers,
        end: float | None,
        progress: Progress,
    ) -> None:
        self.run, self.dataset, self.test, self.table = run, dataset, test, dataset.table
        self.workers, self.end, self.progress = workers, end, progress
        # The final search goes first, so that stopping at any moment leaves a model of all the rows.
        self.folds = [final_fold(self.table, test.table if test else None), *outer_folds(self.table, self._assigned())]
        self.saving_seconds = 0.0  # expected after each search

    def complete(self) -> None:
        self._fit_baselines()
        waiting = [fold for fold in self.folds if not self.run.outcome(fold.name)]
        for done, fold in enumerate(waiting):
            self._search(fold, self._budget(fold, searches_left=len(waiting) - done))
        hurried = self.end is not None and time.monotonic() > self.end - HURRY_SECONDS
        summarise(self.run, self.test or self.dataset, self.folds, hurried)

    def _assigned(self) -> np.ndarray:
        """Each row's outer fold. The first call draws them, and the sample of training rows that the run keeps."""
        if (assigned := self.run.outer_folds()) is not None:
            return assigned
        table, (rows, inputs) = self.table, self.table.values.shape
        assigned = (
            np.full(rows, NEVER_TESTED) if self.test else assign_outer_folds(table, self.run.record.settings.seed)
        )
        size = min(rows, MAX_SAMPLE_ROWS, max(MIN_SAMPLE_ROWS, MAX_SAMPLE_CELLS // inputs))
        kept = np.sort(np.random.default_rng(0).choice(rows, size, replace=False))
        self.run.write_outer_folds(assigned, TrainingSample(table.values[kept], table.y[kept], table.units[kept]))
        return assigned

    def _fit_baselines(self) -> None:
        if self.run.baselines():
            return
        scored = [fold for fold in self.folds if len(fold.test)]
        seconds = self.run.record.budget.planned_seconds or np.inf
        max_cells = min(MAX_CELLS, seconds * BASELINE_CELLS_PER_SECOND / len(scored))
        with single_blas_thread():
            found = [baselines(self.table, fold.train, fold.test_values, max_cells) for fold in scored]
        self.run.write_baselines({name: np.concatenate([each[name] for each in found]) for name in found[0]})

    def _budget(self, fold: OuterFold, searches_left: int) -> Budget | SpentBudget:
        budget = self.run.record.budget
        if budget.work:
            return budget.work[fold.name]
        if self.end is None:
            return Budget(budget.evaluations)
        left = self.end - time.monotonic() - SUMMARY_SECONDS
        return Budget(budget.evaluations, max(left / searches_left - self.saving_seconds, MIN_SEARCH_SECONDS))

    def _search(self, fold: OuterFold, budget: Budget | SpentBudget) -> None:
        run, saved_at = self.run, time.monotonic()

        def checkpoint(search: Search) -> None:
            nonlocal saved_at
            run.write_state(fold.name, search.state, search.problem.fold_of_each_row())
            saved_at = time.monotonic()

        def on_result(search: Search) -> None:
            self.progress(fold.name, (fold.number + search.progress) / len(self.folds), search)
            if time.monotonic() - saved_at > CHECKPOINT_SECONDS:
                checkpoint(search)

        def on_interrupt(search: Search) -> None:
            checkpoint(search)
            if fold.name == FINAL:
                self._write_models(search, search.model_so_far(), search.state.population[:1])

        state, settings = run.state(fold.name, weights=True), run.record.settings
        found = search_fold(self.table, fold, settings, budget, self.workers, state, on_result, on_interrupt)
        search = found.search
        checkpoint(search)
        if fold.name == FINAL:
            self._write_models(search, found.model, search.state.population)
        predictions = found.predictions if len(fold.test) else None
        by_size = self._predict_by_size(search, fold) if len(fold.test) and settings.objective == "size" else {}
        run.write_outcome(
            fold.name, SearchOutcome(found.spent, found.seconds, found.model.support_, predictions, by_size)
        )
        self.saving_seconds = time.monotonic() - search.began - found.seconds
        if fold.name == FINAL:
            self.saving_seconds *= OUTER_SAVING_SHARE
        self.progress(fold.name, (fold.number + 1) / len(self.folds), search)

    def _write_models(self, search: Search, model: Model, genomes: Population) -> None:
        with single_blas_thread():
            self.run.write_models(model, {each.id: search.genome_model(each) for each in genomes})

    def _predict_by_size(self, search: Search, fold: OuterFold) -> dict[int, np.ndarray]:
        genomes, values = best_within_sizes(search.state.population, search.max_inputs), fold.test_values
        with single_blas_thread():
            return {size: search.genome_model(each).evaluate(values) for size, each in genomes.items()}
