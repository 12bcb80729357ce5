"""Running every method on the same outer folds."""

import time
from collections.abc import Callable
from dataclasses import replace
from itertools import product
from os import PathLike
from typing import Any

import numpy as np

from evoann.comparison.ordinary import fit_predict, ordinary_models
from evoann.comparison.outcome import Comparison, claim_folder
from evoann.comparison.standings import STRATEGIES, Fit, curves, standings, verdicts
from evoann.errors import EvoANNError, whole_number
from evoann.experiment.data import RunData, describe
from evoann.experiment.fold_search import search_fold
from evoann.model.surface import has_surface
from evoann.model.table import Table
from evoann.reading import Dataset, load_dataset
from evoann.reading.frames import as_file
from evoann.scoring.outer_folds import OuterFold, assign_outer_folds, method_name, outer_folds, tested_rows
from evoann.search.settings import Budget, Settings
from evoann.search.warmup import warm_up
from evoann.search.whole import WholeSearch
from evoann.search.workers import Workers, make_workers

SECONDS = 45.0
SCORING_SHARE = 0.05  # of the time, set aside for the intervals and the figures
MIN_SEARCHING_SHARE = 0.5  # slow ordinary models make the comparison late, rather than starve the searches


def contest(
    data: Any,
    *,
    time_budget: float = SECONDS,
    seeds: int = 3,
    seed: int = 0,
    search_space: Any = None,
    metric: str | None = None,
    max_features: int | None = None,
    max_weights: int | None = None,
    n_jobs: int | None = -1,
    client: Any = None,
    out: str | PathLike[str] | None = None,
    progress: Callable[[float], None] | None = None,
    **reading: Any,
) -> Comparison:
    """What `evoann compare DATA` does. `data` and `reading` are as for `run_search`. Only `out` makes it write files.

    `time_budget` is for the whole comparison: every search gets an equal share of what the ordinary models leave.
    """
    Budget(seconds=time_budget)
    if callable(metric):
        raise EvoANNError("A comparison cannot take a function as its metric. Name one, such as accuracy or mae.")
    seeds = whole_number("The number of seeds", seeds)
    with as_file(data) as file:
        dataset = file if isinstance(file, Dataset) else load_dataset(file, **reading)
        facts = describe(RunData(dataset, dataset.table, None))
    settings = Settings.checked(
        dataset.task, space=search_space, metric=metric, max_features=max_features, max_weights=max_weights, seed=seed
    )
    settings = settings.suited_to(table := dataset.table)
    folds = outer_folds(table, assign_outer_folds(table, settings.seed))
    with make_workers(n_jobs, client) as workers:
        if out is not None:
            claim_folder(out)
        warm_up("optuna", settings.is_sparse)
        began, show = time.monotonic(), progress or (lambda _: None)
        fits: dict[str, list[list[Fit]]] = {name: [[] for _ in range(seeds)] for name in STRATEGIES}  # [seed][fold]
        for name, learner in ordinary_models(dataset.task, has_surface(table, settings.max_features)).items():
            fits[name] = [[]]
            for fold in folds:
                started = time.monotonic()
                fitted = fit_predict(learner, table, fold.train, fold.test_values, settings, workers.count)
                fits[name][0].append(Fit(*fitted, time.monotonic() - started))
                show(min((time.monotonic() - began) / time_budget, 1 - MIN_SEARCHING_SHARE))
        left = (1 - SCORING_SHARE) * time_budget - (time.monotonic() - began)
        left, searches = max(left, MIN_SEARCHING_SHARE * time_budget), seeds * len(folds) * len(STRATEGIES)
        seconds, waiting = left / searches, searches
        for turn, (repeat, fold) in enumerate(product(range(seeds), folds)):
            for strategy in np.roll(STRATEGIES, turn).tolist():  # in turns, so that a busy computer slows all alike
                own = replace(settings, strategy=strategy, seed=settings.seed + repeat)
                fits[strategy][repeat].append(_search(table, fold, own, seconds, workers))
                waiting -= 1
                show(1 - waiting * seconds / time_budget)
    rows = tested_rows(folds)
    # RMSE and MAE over several targets would heed only the one with the largest numbers.
    judge = "r2" if table.y.ndim == 2 and table.outputs.count > 1 else str(settings.metric)
    methods = standings(fits, table.y[rows], table.units[rows], judge)
    result = facts.model_dump(include={"task", "rows", "features", "targets", "simulated", "notes"}) | {
        "data": dataset.name,
        "metric": judge,
        "fitness": settings.metric,
        "max_features": settings.max_features,
        "max_weights": settings.max_weights,
        "seeds": [settings.seed + repeat for repeat in range(seeds)],
        "seconds_a_search": seconds,
        "jobs": workers.count,
        "scored_on": {
            "method": method_name(folds),
            "rows": len(rows),
            "units": len(np.unique(table.units[rows])),
        },
        "methods": methods,
        "verdicts": verdicts(methods, judge, settings.max_weights or len(settings.space.start)),
    }
    comparison = Comparison(result, curves(fits, seconds))
    if out is not None:
        comparison.save(out)
    return comparison


def _search(table: Table, fold: OuterFold, settings: Settings, seconds: float, workers: Workers) -> Fit:
    best_so_far: list[tuple[float, float]] = []

    def on_result(search: WholeSearch) -> None:
        if (fitness := search.best_fitness) is not None:
            best_so_far.append((time.monotonic() - search.began, fitness))

    found = search_fold(table, fold, settings, Budget(seconds=seconds), workers, on_result=on_result)
    model, evolution = found.model, found.search.evolution
    evaluations = evolution.evaluations if evolution else found.spent.evaluations
    return Fit(found.predictions, len(model.inputs), model.n_weights, found.seconds, evaluations, best_so_far)
