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
from evoann.data.table import Table
from evoann.errors import EvoANNError
from evoann.experiment.outer import outer_folds, splits
from evoann.experiment.subject import Subject
from evoann.search.search import Search
from evoann.search.warmup import warm_up
from evoann.search.workers import Workers, make_workers, single_blas_thread
from evoann.settings import Budget, Settings, whole_number
from evoann.state import State
from evoann.tables import Dataset, load_dataset

SECONDS = 45.0
SCORING_SHARE = 0.05  # of the time, set aside for the intervals and the figures
LEAST_SEARCHING_SHARE = 0.5  # slow ordinary models make the comparison late, rather than starve the searches


def compare(
    data: Any,
    *,
    time_budget: float = SECONDS,
    seeds: int = 3,
    seed: int = 0,
    search_space: Any = None,
    metric: str | None = None,
    max_features: int | None = None,
    n_jobs: int | None = -1,
    client: Any = None,
    out: str | PathLike[str] | None = None,
    progress: Callable[[float], None] | None = None,
    **reading: Any,
) -> Comparison:
    """What `evoann compare` does. `data` and `reading` are as for `load_dataset`. Only `out` makes it write files.

    `time_budget` is for the whole comparison: every search gets an equal share of what the ordinary models leave.
    """
    Budget(seconds=time_budget)
    if callable(metric):
        raise EvoANNError("A comparison cannot take a function as its metric. Name one, such as accuracy or mae.")
    seeds = whole_number("The number of seeds", seeds)
    dataset = data if isinstance(data, Dataset) else load_dataset(data, **reading)
    settings = Settings.checked(dataset.task, space=search_space, metric=metric, max_features=max_features, seed=seed)
    subject = Subject.of(dataset)
    table, parts = subject.table, splits(outer_folds(subject.table, settings.seed))
    with make_workers(n_jobs, client) as workers:
        if out is not None:
            claim_folder(out)
        warm_up("optuna")
        began, show = time.monotonic(), progress or (lambda _: None)
        fits: dict[str, list[list[Fit]]] = {name: [[] for _ in range(seeds)] for name in STRATEGIES}  # [seed][fold]
        for name, learner in ordinary_models(dataset.task).items():
            fits[name] = [[]]
            for train, test in parts:
                started = time.monotonic()
                fitted = fit_predict(learner, table, train, table.values[test], settings, workers.count)
                fits[name][0].append(Fit(*fitted, time.monotonic() - started))
                show(min((time.monotonic() - began) / time_budget, 1 - LEAST_SEARCHING_SHARE))
        left = (1 - SCORING_SHARE) * time_budget - (time.monotonic() - began)
        left, searches = max(left, LEAST_SEARCHING_SHARE * time_budget), seeds * len(parts) * len(STRATEGIES)
        seconds, waiting = left / searches, searches
        for turn, (repeat, fold) in enumerate(product(range(seeds), range(len(parts)))):
            for strategy in np.roll(STRATEGIES, turn).tolist():  # in turns, so that a busy computer slows all alike
                own = replace(settings, strategy=strategy, seed=settings.seed + repeat)
                fits[strategy][repeat].append(_search(table, *parts[fold], own, fold + 1, seconds, workers))
                waiting -= 1
                show(1 - waiting * seconds / time_budget)
    rows, facts = np.concatenate([test for _, test in parts]), subject.facts()
    # RMSE and MAE over several targets would heed only the one with the largest numbers.
    judge = "r2" if table.y.ndim == 2 and table.outputs.count > 1 else str(settings.metric)
    methods = standings(fits, table.y[rows], table.units[rows], judge)
    result = {key: facts[key] for key in ("task", "rows", "features", "targets", "simulated", "notes")} | {
        "data": dataset.name,
        "metric": judge,
        "fitness": settings.metric,
        "max_features": settings.max_features,
        "seeds": [settings.seed + repeat for repeat in range(seeds)],
        "seconds_a_search": seconds,
        "jobs": workers.count,
        "scored_on": {
            "method": f"{len(parts)} outer folds" if len(parts) > 1 else "hold-out",
            "rows": len(rows),
            "units": len(np.unique(table.units[rows])),
        },
        "methods": methods,
        "verdicts": verdicts(methods, judge, len(settings.space.start)),
    }
    comparison = Comparison(result, curves(fits, seconds))
    if out is not None:
        comparison.save(out)
    return comparison


def _search(
    table: Table, train: np.ndarray, test: np.ndarray, settings: Settings, number: int, seconds: float, workers: Workers
) -> Fit:
    began, search = time.monotonic(), Search(table, train, settings, State(), number)
    found: list[tuple[float, float]] = []

    def on_result() -> None:
        if search.state.population:
            found.append((time.monotonic() - began, search.state.population[0].rank[0]))

    model, work = search.run(Budget(seconds=seconds), workers, on_result)
    with single_blas_thread():
        predictions = model.evaluate(table.values[test])
    return Fit(predictions, len(model.inputs), model.n_weights, time.monotonic() - began, work.evaluations, found)
