"""Running every method on the same outer folds."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product
from os import PathLike
from typing import Any, Literal

import numpy as np

from evoann import __version__
from evoann.comparison.ledger import Ledger, open_ledger
from evoann.comparison.ordinary import fit_predict, ordinary_models
from evoann.comparison.outcome import Comparison
from evoann.comparison.standings import STRATEGIES, Fit, Standings, curves, method_scores, verdicts
from evoann.data.table import Table
from evoann.errors import whole_number
from evoann.experiment.data import RunData, describe
from evoann.experiment.fold_search import search_fold
from evoann.model.surface import has_surface
from evoann.plain import to_plain
from evoann.reading import Dataset, load_dataset
from evoann.reading.frames import as_file
from evoann.runs.records import ScoredOn
from evoann.scoring.metrics import shared_metric
from evoann.scoring.outer_folds import OuterFold, assign_outer_folds, method_name, outer_folds, tested_rows
from evoann.search.budget import Budget
from evoann.search.options import COMPARED, SearchOptions, takes_options
from evoann.search.plan import suited_to
from evoann.search.settings import Settings
from evoann.search.warmup import warm_up
from evoann.search.workers import Executor, Spread, Workers, make_executor

SECONDS = 45.0
ORDINARY_SHARE = 0.5  # of the time, at most
MIN_SEARCHING_SHARE = 0.2  # a time that is too short for the table makes the comparison late, and not empty
# Set aside for the figures and the intervals.
SCORING_SECONDS, SCORED_ROWS_PER_SECOND, MAX_SCORING_SHARE = 1.2, 15_000, 0.3


@takes_options(COMPARED)
def contest(
    data: Any,
    *,
    time_budget: float = SECONDS,
    seeds: int = 3,
    seed: int = 0,
    n_jobs: int | None = -1,
    client: Any = None,
    out: str | PathLike[str] | Literal[True] | None = None,
    progress: Callable[[float], None] | None = None,
    **reading: Any,
) -> Comparison:
    """What `evoann compare DATA` does. `data` and `reading` are as for `run_search`. Only `out` makes it write files.

    `time_budget` is for the whole comparison: every search gets an equal share of what the ordinary models leave.
    `out` is a folder, or True for one under comparisons/. With the same `out`, a comparison that was stopped goes on.
    """
    Budget(seconds=time_budget)
    options = SearchOptions(**{name: reading.pop(name) for name in COMPARED if name in reading})
    seeds = whole_number("The number of seeds", seeds)
    with as_file(data) as file:
        dataset = file if isinstance(file, Dataset) else load_dataset(file, **reading)
        facts = describe(RunData(dataset, dataset.table, None))
    table = dataset.table
    settings = suited_to(table, Settings.of(options, dataset.task, seed))
    folds = outer_folds(table, assign_outer_folds(table, settings.seed))
    request = repr((__version__, table.fingerprint(), to_plain(settings), seeds, time_budget))
    with make_executor(n_jobs, client) as executor, open_ledger(out, dataset.name, request) as ledger:
        warm_up("optuna", settings.only_small)
        fits, seconds = _Contest(table, folds, settings, seeds, time_budget, executor, ledger, progress).fits()
        rows = tested_rows(folds)
        metric = shared_metric(str(settings.metric), len(facts.targets))
        methods = method_scores(fits, table.y[rows], table.groups[rows], metric)
        standings = Standings(
            **facts.model_dump(include={"task", "rows", "features", "targets", "simulated", "notes"}),
            data=dataset.name,
            seeds=[settings.seed + repeat for repeat in range(seeds)],
            seconds_a_search=seconds,
            jobs=executor.count,
            metric=metric,
            fitness=str(settings.metric),
            max_features=settings.max_features,
            max_weights=settings.max_weights,
            scored_on=ScoredOn(method=method_name(folds), rows=len(rows), units=len(np.unique(table.groups[rows]))),
            methods=methods,
            verdicts=verdicts(methods, metric, settings.max_weights or len(settings.space.start)),
        )
        comparison = Comparison(standings, curves(fits, seconds), ledger.out)
        if comparison.folder:
            comparison.write(comparison.folder)
    return comparison


@dataclass
class _Contest:
    table: Table
    folds: list[OuterFold]
    settings: Settings
    seeds: int
    seconds: float
    executor: Executor
    ledger: Ledger
    progress: Callable[[float], None] | None

    def __post_init__(self) -> None:
        self.models = ordinary_models(
            self.table.outputs.task, has_surface(self.table.under_cap(self.settings.max_features))
        )
        self.began = time.monotonic() - sum(fit.seconds for fit in self.ledger.fits.values() if not fit.evaluations)

    def fits(self) -> tuple[dict[str, list[list[Fit]]], float]:
        """By method, seed and fold; and the seconds that each search had."""
        self._fit_ordinary_models()
        self._search()
        repeats = dict.fromkeys(STRATEGIES, self.seeds) | dict.fromkeys(self.models, 1)
        return {
            name: [[self.ledger.fits[_key(name, repeat, fold)] for fold in self.folds] for repeat in range(times)]
            for name, times in repeats.items()
        }, self.ledger.facts["seconds"]

    def _fit_ordinary_models(self) -> None:
        """Each may have an equal part of what is left. The slow ones come last, and so get what the others leave."""
        turns = list(product(self.models, self.folds))
        for done, (name, fold) in enumerate(turns):
            key = _key(name, 0, fold)
            if key not in self.ledger:
                left = self.began + ORDINARY_SHARE * self.seconds - time.monotonic()
                deadline = time.monotonic() + left / (len(turns) - done)
                given = self.table, fold.train, fold.test_values, self.settings, self.executor.count
                self.ledger[key] = fit_predict(self.models[name], *given, deadline)
                self._show(min((time.monotonic() - self.began) / self.seconds, ORDINARY_SHARE))

    def _search(self) -> None:
        """In turns, so that a busy computer slows all strategies alike."""
        turns = [
            (strategy, repeat, fold)
            for turn, (repeat, fold) in enumerate(product(range(self.seeds), self.folds))
            for strategy in np.roll(STRATEGIES, turn).tolist()
        ]
        # Always in processes: one thread's Python would slow another's search, and Optuna has the most.
        spread = Spread(self.executor, len(turns), self.table, self.settings, math.inf)
        spread.warm_up("optuna")
        rows = len(tested_rows(self.folds))
        scoring = min(SCORING_SECONDS + rows * self.seeds / SCORED_ROWS_PER_SECOND, MAX_SCORING_SHARE * self.seconds)
        left = max(self.began + self.seconds - scoring - time.monotonic(), MIN_SEARCHING_SHARE * self.seconds)
        self.ledger.note(seconds=self.ledger.facts.get("seconds", left / spread.waves(len(turns))))
        items = {_key(*turn): turn for turn in turns}

        def show_searches() -> None:
            waiting = sum(name not in self.ledger for name in items)
            self._show(1 - waiting / len(items) * left / self.seconds)

        self.ledger.on_fit = show_searches
        spread.resumable_map(self._search_one, items, self.ledger)

    def _search_one(self, turn: tuple[str, int, OuterFold], workers: Workers) -> Fit:
        strategy, repeat, fold = turn
        settings = replace(self.settings, strategy=strategy, seed=self.settings.seed + repeat)
        found = search_fold(self.table, fold, settings, Budget(seconds=self.ledger.facts["seconds"]), workers)
        model, search = found.model, found.search
        evaluations = search.evolution.evaluations if search.evolution else found.spent.evaluations
        return Fit(
            found.predictions, len(model.inputs), model.n_weights, found.seconds, evaluations, search.best_so_far
        )

    def _show(self, done: float) -> None:
        if self.progress:
            self.progress(done)


def _key(method: str, repeat: int, fold: OuterFold) -> str:
    return f"{method} {repeat} {fold.name}"
