"""The searches of a run. Each leaves its outcome in the folder, so a run can stop and go on between or inside them."""

import math
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from evoann.experiment.data import RunData
from evoann.experiment.fold_search import outcome_of, search_fold, settings_for, small_models
from evoann.experiment.steering import Callback, GenerationWatch, MetricFunction, settings_with
from evoann.experiment.summary import summarise
from evoann.model.ensemble import Model
from evoann.runs import Run
from evoann.runs.records import SearchOutcome, TrainingSample
from evoann.scoring.outer_folds import FINAL, NEVER_TESTED, OuterFold, assign_outer_folds, final_fold, outer_folds
from evoann.search.budget import Budget, SpentBudget
from evoann.search.history import Population, State
from evoann.search.libraries import single_blas_thread
from evoann.search.search import Search, should_begin_again
from evoann.search.stages import EVOLUTION
from evoann.search.workers import Computer, Executor, Spread, Workers

CHECKPOINT_SECONDS = 2.0  # the work that a kill loses,
MAX_SAVING_SHARE = 0.05  # or more where saving would otherwise take over this share of the time
EVALUATION_SECONDS = 0.03  # about the least that one takes

# How a timed run divides its time.
BASELINE_SHARE = 0.1  # of each search's time is set aside for its linear baseline, or more if the last took more
SUMMARY_SECONDS = 0.15  # set aside for the scores and their intervals
MIN_SEARCH_SECONDS = 1e-3  # a run that is late still makes a fallback model for each fold

# Given a search's name, the share of the whole run that is done, and the search, unless that ran elsewhere.
Progress = Callable[[str, float, Search | None], None]


class Hooks(NamedTuple):
    """The functions that a run was given."""

    progress: Progress | None = None
    metric: MetricFunction | None = None
    callback: Callback | None = None


class Searches:
    """`end` is when, by time.monotonic(), a timed run's scores must be written."""

    def __init__(self, run: Run, data: RunData, executor: Executor, end: float | None, hooks: Hooks) -> None:
        self.run, self.data, self.table = run, data, data.table
        self.executor, self.end, self.hooks = executor, end, hooks
        self.settings = settings_with(run, hooks.metric)
        # The final search goes first, so that stopping at any moment leaves a model of all the rows.
        final = final_fold(self.table, data.test.table if data.test else None)
        self.folds = [final, *outer_folds(self.table, self._assigned())]
        self.seconds_after_search = 0.0  # expected: for its baseline, and for saving
        self._done = dict.fromkeys((fold.name for fold in self.folds), 1.0)
        self._lock = threading.Lock()

    def complete(self) -> float:
        """Gives the seconds that went on starting other processes, by which its `end` has moved."""
        waiting = [fold for fold in self.folds if fold.name not in self]
        self._done |= {fold.name: 0.0 for fold in waiting}
        if self.hooks.callback and FINAL not in self:
            # The outer searches must repeat what the final one did, so they wait to learn where it was stopped.
            cores = self.executor if isinstance(self.executor, Computer) else Computer()
            self[FINAL] = self._search(1, (waiting.pop(0), len(waiting) + 1), *cores.divided(1))
        spread = Spread(self.executor, len(waiting), self.table, self.settings, self._expected_seconds(len(waiting)))
        delay = spread.warm_up() if self.end else 0.0
        self.end = self.end and self.end + delay
        turns = {fold.name: (fold, len(waiting) - at) for at, fold in enumerate(waiting)}
        spread.resumable_map(partial(self._search, len(spread.lanes)), turns, self)
        summarise(self.run, self.data, self.folds)
        return delay

    def __contains__(self, name: str) -> bool:
        return self.run.outcome(name) is not None

    def __setitem__(self, name: str, outcome: SearchOutcome) -> None:
        self.run.write_outcome(name, outcome)
        self._report(name, 1, None)

    def _expected_seconds(self, searches: int) -> float:
        """On one core, and roughly."""
        if self.end:
            return (self.end - time.monotonic()) * self.executor.count
        return searches * EVALUATION_SECONDS * (self.run.record.budget.evaluations or math.inf)

    def _report(self, name: str, done: float, search: Search | None) -> None:
        with self._lock:
            self._done[name] = done
            if self.hooks.progress:
                self.hooks.progress(name, sum(self._done.values()) / len(self._done), search)

    def _assigned(self) -> np.ndarray:
        assigned = self.run.outer_folds()
        if assigned is None:
            seed = self.run.record.settings.seed
            assigned = (
                np.full(len(self.table.y), NEVER_TESTED) if self.data.test else assign_outer_folds(self.table, seed)
            )
            self.run.write_outer_folds(assigned, TrainingSample.of(self.table))
        return assigned

    def _budget(self, fold: OuterFold, waves_left: int) -> Budget | SpentBudget:
        budget = self.run.record.budget
        if budget.work:
            return budget.work[fold.name]
        if self.end is None:
            return Budget(budget.evaluations, stops_early=budget.stops_early)
        seconds = (self.end - time.monotonic() - SUMMARY_SECONDS) / waves_left
        after = max(self.seconds_after_search, BASELINE_SHARE * seconds if len(fold.test) else 0)
        return Budget(budget.evaluations, max(seconds - after, MIN_SEARCH_SECONDS))

    def _search(self, lanes: int, turn: tuple[OuterFold, int], workers: Workers) -> SearchOutcome:
        """`turn` is its fold, and how many searches have yet to begin, itself included."""
        (fold, left), run, saved_at = turn, self.run, time.monotonic()
        state, settings = self._with_weights(fold, workers, lanes), self.settings
        budget, pause = self._budget(fold, math.ceil(left / lanes)), CHECKPOINT_SECONDS

        def checkpoint(search: Search, is_finished: bool = False) -> None:
            nonlocal saved_at, pause
            began = time.monotonic()
            run.write_checkpoint(fold.name, search.checkpoint(), is_finished)
            saved_at = time.monotonic()
            pause = max(CHECKPOINT_SECONDS, (saved_at - began) / MAX_SAVING_SHARE)

        def on_result(search: Search) -> None:
            if watch and watch.stops(search):
                search.stop_evolving()
                as_far = {"evaluations": search.max_evaluations, "stops_early": False}
                run.update(budget=run.record.budget.model_copy(update=as_far))
            self._report(fold.name, search.progress, search)
            if time.monotonic() - saved_at > pause:
                checkpoint(search)

        def on_interrupt(search: Search) -> None:
            # The small network may be in the middle of a generation, so its last checkpoint stands.
            run.write_checkpoint(fold.name, search.checkpoint()._replace(small=None))
            if fold.name == FINAL:
                model = search.model_so_far()
                self._write_models(search, model, search.state.population[:1])

        if isinstance(budget, Budget) and should_begin_again(
            state, budget, len(fold.train), self.table.values.shape[1]
        ):
            run.discard_search(fold.name)
            state = run.state(fold.name)
        callback = self.hooks.callback if fold.name == FINAL else None
        watch = GenerationWatch(callback, len(state.history)) if callback else None
        saved = run.evolution(fold.name)
        found = search_fold(self.table, fold, settings, budget, workers, state, on_result, on_interrupt, saved)
        search, small = found.search, small_models(found.search)
        checkpoint(search, is_finished=True)
        if fold.name == FINAL:
            self._write_models(search, found.model, search.state.population)
            run.write_small_models(small)
        outcome = outcome_of(self.table, fold, found, small)
        if fold.name != FINAL:  # which saves models, and has no baseline unless there is no other search
            self.seconds_after_search = time.monotonic() - search.began - found.seconds
        return outcome

    def _write_models(self, search: Search, model: Model, genomes: Population) -> None:
        with single_blas_thread():
            self.run.write_models(model, [(each.id, partial(search.genome_model, each)) for each in genomes])

    def _with_weights(self, fold: OuterFold, workers: Workers, lanes: int) -> State:
        """Its state. Weights that were too many to keep are made again by the same work, outside any time budget."""
        state = self.run.state(fold.name, weights=True)
        if not state.population or state.population[0].predictions is not None:
            return state
        began = time.monotonic()
        settings = settings_for(fold, self.settings)
        work = SpentBudget(
            state.rows,
            state.screening_rounds,
            len(state.history),
            0,
            state.began_with_fallback,
            derived=state.derived or (),
        )
        search = Search(self.table, fold.train, settings, work, None, fold.number)
        search.stages = EVOLUTION
        workers.run(search, None)
        self.run.discard_search(fold.name)
        self.end = self.end and self.end + (time.monotonic() - began) / lanes
        return search.state
