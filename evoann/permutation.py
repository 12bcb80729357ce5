"""The permutation test: could the whole search have scored this well on labels that mean nothing?"""

from collections.abc import Callable
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np

from evoann.data.table import Table
from evoann.experiment.outer import outer_folds, splits
from evoann.experiment.subject import Subject
from evoann.metrics import HIGHER_IS_BETTER, SCORES
from evoann.report import write_report
from evoann.run import FINAL, Run
from evoann.run.files import write_json
from evoann.search.search import Search
from evoann.search.warmup import warm_up
from evoann.search.workers import Workers, make_workers, single_blas_thread
from evoann.settings import Budget, Settings, Work, whole_number
from evoann.state import State

SHUFFLING = 98  # a stream of randomness that no search uses
FEWEST_PEERS = 5  # units that exchange mixed labels among themselves


def validate(
    run: Run | str | PathLike[str],
    permutations: int = 99,
    *,
    n_evaluations: int | None = None,
    n_jobs: int | None = -1,
    client: Any = None,
    progress: Callable[[float], None] | None = None,
) -> dict[str, Any]:
    """Repeat a run's held-out scoring on shuffled labels, save the outcome in the run, and return it.

    `n_evaluations` replaces the run's own number, for real and shuffled labels alike. `progress` gets the share done.
    """
    permutations = whole_number("The number of permutations", permutations)
    Budget(n_evaluations)
    run = Run(run.folder if isinstance(run, Run) else run)
    with run.writing(), make_workers(n_jobs, client) as workers:
        works = _works(run, n_evaluations)
        subject = Subject.of_run(run)
        settings = replace(Settings.from_dict(run.info["settings"]), starts=())  # those were chosen on the real labels
        warm_up(settings.strategy)
        searched, total = 0, (permutations + 1) * len(works)

        def on_search() -> None:
            nonlocal searched
            searched += 1
            if progress:
                progress(searched / total)

        # The real labels are searched again, so that both sides come from one procedure on one computer.
        observed = _held_out_score(subject.table, subject.test_table, settings, works, workers, on_search)
        permuted = []
        for number in range(permutations):
            rng = np.random.default_rng((settings.seed, number, SHUFFLING))
            table, test = shuffled(subject.table, rng), subject.test_table and shuffled(subject.test_table, rng)
            permuted.append(_held_out_score(table, test, settings, works, workers, on_search))
        outcome = {
            "metric": settings.metric,
            "observed": observed,
            "permuted": permuted,
            "permutations": permutations,
            "p": (1 + count_as_good(str(settings.metric), observed, permuted)) / (1 + permutations),
            "evaluations": max(work.evaluations for work in works),
            "round": run.info["budget"]["round"],
        }
        write_json(run.folder / "validation.json", outcome)
        write_report(run)
    return outcome


def count_as_good(metric: str, observed: float, permuted: list[float]) -> int:
    """Ties count against the model, and so do those that rounding has broken."""
    gains = np.subtract(permuted, observed) * (1 if metric in HIGHER_IS_BETTER else -1)
    return int(np.count_nonzero(gains >= -1e-9 * abs(observed)))


def shuffled(table: Table, rng: np.random.Generator) -> Table:
    """Each unit (a group, a row's copies, or a lone row) takes the labels of another, in a random order.

    Units with one label exchange it whatever their size. Those with several exchange with units of their own size,
    or, where those are few, of the nearest sizes, repeating or leaving out labels to fit.
    """
    _, units, sizes = np.unique(table.units, return_inverse=True, return_counts=True)
    rows = np.argsort(units, kind="stable")  # unit after unit
    owners, starts = units[rows], np.cumsum(sizes) - sizes
    labels = table.y[np.lexsort((rng.random(len(units)), units))]
    differs = (labels != labels[starts[owners]]).reshape(len(rows), -1).any(axis=1)
    mixed = np.bincount(owners, differs) > 0
    donors = np.arange(len(sizes))
    for peers in (np.flatnonzero(~mixed), *_size_bands(np.flatnonzero(mixed), sizes)):
        donors[peers] = rng.permutation(peers)
    donor, place = donors[owners], np.arange(len(rows)) - starts[owners]
    y = np.empty_like(table.y)
    y[rows] = labels[starts[donor] + place % sizes[donor]]
    return replace(table, y=y)


def _size_bands(units: np.ndarray, sizes: np.ndarray) -> list[np.ndarray]:
    units, cuts = units[np.argsort(sizes[units], kind="stable")], [0]
    for cut in np.flatnonzero(np.diff(sizes[units])) + 1:
        if min(cut - cuts[-1], len(units) - cut) >= FEWEST_PEERS:
            cuts.append(int(cut))
    return np.split(units, cuts[1:])


def _works(run: Run, evaluations: int | None) -> list[Work]:
    """Of each search that made held-out predictions, less the limits that came from its labels, not from a clock."""
    done, data = run.result["work"], run.info["data"]
    if data["test"]:
        available = {FINAL: data["rows"]}
    else:
        folds = splits(run.read("folds")[1]["outer"].astype(int))
        available = {f"outer-{number}": len(train) for number, (train, _) in enumerate(folds, 1)}
    timed = run.info["budget"]["planned_seconds"] or run.info["budget"]["seconds"]
    works = []
    for name, rows in available.items():
        work = Work(**done[name])
        if work.rows == rows:  # shuffled labels give other folds, of slightly other sizes
            work = replace(work, rows=data["rows"])
        if evaluations or not timed:  # and ensembles of other sizes
            refits = run.info["settings"]["space"]["ensemble"]
            work = replace(work, evaluations=evaluations or work.evaluations, refits=refits)
        works.append(work)
    return works


def _held_out_score(
    table: Table,
    test: Table | None,
    settings: Settings,
    works: list[Work],
    workers: Workers,
    on_search: Callable[[], None],
) -> float:
    parts = [(np.arange(len(table.y)), np.arange(len(test.y)))] if test else splits(outer_folds(table, settings.seed))
    scored, predictions = test or table, []
    for number, ((train, rows), work) in enumerate(zip(parts, works, strict=True), 0 if test else 1):
        search = Search(table, train, settings, State(), number)
        model, _ = search.run(replace(work, rows=min(work.rows, len(train))), workers)
        with single_blas_thread():
            predictions.append(model.evaluate(scored.values[rows]))
        on_search()
    y = scored.y[np.concatenate([rows for _, rows in parts])]
    return SCORES[table.outputs.task][str(settings.metric)](y, np.concatenate(predictions))
