"""The permutation test: could the whole search have scored this well on labels that mean nothing?"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import numpy as np

from evoann import __version__
from evoann.data.table import Table
from evoann.errors import EvoANNError, whole_number
from evoann.experiment.data import reload_data
from evoann.experiment.fold_search import search_fold
from evoann.experiment.steering import MetricFunction, settings_with
from evoann.report import write_report
from evoann.runs import Run, RunOrFolder, open_run
from evoann.runs.records import FORMAT, PermutationTest
from evoann.scoring.metrics import HIGHER_IS_BETTER, SCORES, shared_metric
from evoann.scoring.outer_folds import OuterFold, assign_outer_folds, final_fold, outer_folds
from evoann.search.budget import Budget, SpentBudget
from evoann.search.settings import Settings, Stream
from evoann.search.warmup import warm_up
from evoann.search.workers import Executor, Spread, Workers, make_executor
from evoann.wording import counted

MIN_EXCHANGING_GROUPS = 5  # among fewer, many shuffles would leave the labels where they were

Predicted = tuple[np.ndarray, np.ndarray]  # the labels of a fold's test rows, and their predictions


def validate(
    run: RunOrFolder,
    permutations: int = 99,
    *,
    n_evaluations: int | None = None,
    metric: MetricFunction | None = None,
    overwrite: bool = False,
    data: str | PathLike[str] | None = None,
    n_jobs: int | None = -1,
    client: Any = None,
    progress: Callable[[float], None] | None = None,
) -> dict[str, Any]:
    """Repeat a run's held-out scoring on shuffled labels, save the outcome in the run, and return it.

    `n_evaluations` replaces the run's own number, for real and shuffled labels alike. `progress` gets the share done.
    A saved test with more shuffles or evaluations is replaced only with `overwrite`. `data` is the run's table, if it
    has moved, and `metric` its function, if it had one. A test that was stopped goes on where it was.
    """
    permutations = whole_number("The number of permutations", permutations)
    Budget(n_evaluations)
    run = open_run(run)
    if not run.record.held_out:
        raise EvoANNError(
            f"The genome of {run.folder} may have been chosen on its real labels, which shuffled ones could not match. "
            "Validate the run whose search chose it."
        )
    settings = replace(settings_with(run, metric), starts=(), with_small=False)  # starts were chosen on the real labels
    scored_by = _scored_by(run)
    with run.writing(), make_executor(n_jobs, client) as executor:
        run_data, _ = reload_data(run, data)
        table, test = run_data.table, run_data.test.table if run_data.test else None
        budgets = _repeated_budgets(run, table, test, n_evaluations)
        evaluations = max(each.evaluations for each in budgets.values())
        if not overwrite:
            _protect_larger_test(run, permutations, evaluations)
        # The real labels are searched again, so that both sides come from one procedure on one computer.
        warm_up(settings.strategy, settings.only_small)
        shuffles = _Shuffles(table, test, settings, budgets)
        observed, *permuted = _scores(run, shuffles, permutations + 1, executor, progress or (lambda _: None))
        outcome = PermutationTest(
            metric=scored_by,
            observed=observed,
            permuted=permuted,
            permutations=permutations,
            p=(1 + count_as_good(scored_by, observed, permuted)) / (1 + permutations),
            evaluations=evaluations,
            round=run.record.budget.round,
        )
        run.write_permutation_test(outcome)
        write_report(run)
    return outcome.model_dump()


def _scored_by(run: Run) -> str:
    return shared_metric(str(run.record.settings.metric), len(run.record.data.targets))


def _protect_larger_test(run: Run, permutations: int, evaluations: int) -> None:
    saved = run.permutation_test()
    if saved and (saved.permutations > permutations or saved.evaluations > evaluations):
        raise EvoANNError(
            f"{run.folder} holds a larger test: {counted(saved.permutations, 'shuffle')} of "
            f"{counted(saved.evaluations, 'evaluation')}. To replace it, add --overwrite (in Python, overwrite=True)."
        )


def count_as_good(metric: str, observed: float, permuted: list[float]) -> int:
    """Ties count against the model, and so do those that rounding has broken."""
    gains = np.subtract(permuted, observed) * (1 if metric in HIGHER_IS_BETTER else -1)
    return int(np.count_nonzero(gains >= -1e-9 * abs(observed)))


def shuffled(table: Table, rng: np.random.Generator) -> Table:
    """Each group, which may be a lone row, takes the labels of another, in a random order.

    Groups with one label exchange it whatever their size. Those with several exchange with groups of their own size,
    or, where those are few, of the nearest sizes, repeating or leaving out labels to fit.
    """
    _, groups, sizes = np.unique(table.groups, return_inverse=True, return_counts=True)
    rows = np.argsort(groups, kind="stable")  # group after group
    owners, starts = groups[rows], np.cumsum(sizes) - sizes
    labels = table.y[np.lexsort((rng.random(len(groups)), groups))]
    differs = (labels != labels[starts[owners]]).reshape(len(rows), -1).any(axis=1)
    mixed = np.bincount(owners, differs) > 0
    donors = np.arange(len(sizes))
    for peers in (np.flatnonzero(~mixed), *_size_bands(np.flatnonzero(mixed), sizes)):
        donors[peers] = rng.permutation(peers)
    donor, place = donors[owners], np.arange(len(rows)) - starts[owners]
    y = np.empty_like(table.y)
    y[rows] = labels[starts[donor] + place % sizes[donor]]
    return replace(table, y=y)


def _size_bands(groups: np.ndarray, sizes: np.ndarray) -> list[np.ndarray]:
    groups, cuts = groups[np.argsort(sizes[groups], kind="stable")], [0]
    for cut in np.flatnonzero(np.diff(sizes[groups])) + 1:
        if min(cut - cuts[-1], len(groups) - cut) >= MIN_EXCHANGING_GROUPS:
            cuts.append(int(cut))
    return np.split(groups, cuts[1:])


def _repeated_budgets(run: Run, table: Table, test: Table | None, evaluations: int | None) -> dict[str, SpentBudget]:
    """For each search that made held-out predictions, the budget with which to repeat it on other labels.

    Other labels give folds and ensembles of other sizes. So a search's rows and refits are limited only where the
    clock limited them in the run.
    """
    record, work = run.record, run.summary.work
    timed = record.budget.planned_seconds or record.budget.seconds
    budgets = {}
    for fold in _scored_folds(table, test, record.settings.seed, len(work) - 1):
        spent = replace(work[fold.name], derived=None)  # those were found with the real labels
        if spent.rows == len(fold.train):
            spent = replace(spent, rows=record.data.rows)
        if evaluations or not timed:
            spent = replace(spent, evaluations=evaluations or spent.evaluations, refits=record.settings.space.ensemble)
        budgets[fold.name] = replace(spent, small=None) if evaluations else spent
    return budgets


def _scored_folds(table: Table, test: Table | None, seed: int, count: int) -> list[OuterFold]:
    """`count` is how many the run has."""
    if test:
        return [final_fold(table, test)]
    return outer_folds(table, assign_outer_folds(table, seed, count if count > 1 else None))


@dataclass(frozen=True, eq=False)
class _Shuffles:
    """The searches of a permutation test. Shuffle 0 has the real labels."""

    table: Table
    test: Table | None
    settings: Settings
    budgets: dict[str, SpentBudget]

    def search(self, item: tuple[int, int], workers: Workers) -> Predicted:
        """Of one shuffle's fold, by their numbers."""
        (number, place), table, test = item, self.table, self.test
        if number:
            rng = np.random.default_rng((self.settings.seed, number - 1, Stream.LABEL_SHUFFLES))
            table = shuffled(table, rng)
            test = shuffled(test, rng) if test else None
        fold = _scored_folds(table, test, self.settings.seed, len(self.budgets))[place]
        found = search_fold(table, fold, self.settings, self.budgets[fold.name], workers)
        return fold.tested.y[fold.test], found.predictions


class _Scores:
    """A shuffle's score is saved once all its folds are in, so a test that was stopped does none of it twice."""

    def __init__(self, run: Run, shuffles: _Shuffles, count: int, progress: Callable[[float], None]) -> None:
        self.run, self.folds, self.progress = run, len(shuffles.budgets), progress
        self.work = f"{__version__} {FORMAT} {run.record.budget.round} {shuffles.budgets}"
        self.by_shuffle = run.shuffle_scores(self.work)
        self.items = {f"{number} {place}": (number, place) for number in range(count) for place in range(self.folds)}
        self.waiting = sum(name not in self for name in self.items)
        self._unscored: dict[int, dict[int, Predicted]] = defaultdict(dict)

    def __contains__(self, name: str) -> bool:
        return self.items[name][0] in self.by_shuffle

    def __setitem__(self, name: str, predicted: Predicted) -> None:
        number, place = self.items[name]
        self._unscored[number][place] = predicted
        if len(self._unscored[number]) == self.folds:
            folds = [each for _, each in sorted(self._unscored.pop(number).items())]
            score = SCORES[self.run.record.data.task][_scored_by(self.run)]
            self.by_shuffle[number] = score(*map(np.concatenate, zip(*folds, strict=True)))
            self.run.write_shuffle_scores(self.work, self.by_shuffle)
        self.waiting -= 1
        self.progress(1 - self.waiting / len(self.items))


def _scores(
    run: Run, shuffles: _Shuffles, count: int, executor: Executor, progress: Callable[[float], None]
) -> list[float]:
    """Of the first `count` shuffles."""
    scores = _Scores(run, shuffles, count, progress)
    seconds = scores.waiting * _search_seconds(run, shuffles.budgets)
    spread = Spread(executor, scores.waiting, shuffles.table, shuffles.settings, seconds)
    spread.resumable_map(shuffles.search, scores.items, scores)
    return [scores.by_shuffle[number] for number in range(count)]


def _search_seconds(run: Run, budgets: dict[str, SpentBudget]) -> float:
    """About what one search takes on one core, by the run's own evaluations."""
    name, budget = next(iter(budgets.items()))
    return budget.evaluations * float(np.mean([each.seconds for each in run.state(name).history]))
