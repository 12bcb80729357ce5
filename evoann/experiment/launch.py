"""Starting, resuming, extending and replaying a run."""

import threading
import time
from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from evoann.errors import EvoANNError
from evoann.experiment.data import RunData, describe, read_training_rows, reload_data
from evoann.experiment.external_test import HoldOutChoice, load_external_test
from evoann.experiment.searches import MIN_SEARCH_SECONDS, Hooks, Progress, Searches
from evoann.experiment.seeding import earlier_structures
from evoann.experiment.steering import Callback, MetricFunction, check_callback, name_of, settings_with
from evoann.reading.frames import as_file
from evoann.report import warm_up_report, write_report
from evoann.runs import Run
from evoann.runs.records import BudgetRecord, TrainingSample
from evoann.scoring.outer_folds import require_enough_groups
from evoann.search.budget import Budget, default_evaluations
from evoann.search.options import SearchOptions, takes_options
from evoann.search.plan import suited_to
from evoann.search.settings import Settings
from evoann.search.warmup import warm_up
from evoann.search.workers import Executor, make_executor

Folder = str | PathLike[str]
Request = dict[str, Any]  # the fields of a run's record that say what to do
REPORT_SECONDS, REPORT_SHARE = 0.8, 0.2  # a timed run sets aside the lesser of these for its report
LATE_LIBRARIES = ("sklearn.linear_model", "sklearn.tree", "evoann.plots")  # for the baseline and the report
MAX_SMALL_OUTPUTS = 30  # with more classes or targets, no network is small enough to read


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, once the run's state is safe."""

    def __init__(self, run: Run) -> None:
        self.run = run


@takes_options()
def run_search(
    data: Any,
    *,
    out: Folder | None = None,
    seed: int = 0,
    n_jobs: int | None = -1,
    client: Any = None,
    test: Any = None,
    test_sheet: str | None = None,
    test_where: str | None = None,
    start_from: Folder | None = None,
    callback: Callback | None = None,
    progress: Progress | None = None,
    **reading: Any,
) -> Run:
    """What `evoann search` does. `data` and `test` may be data frames.

    `callback` is given each generation of the final search, and stops it by returning True.
    `reading` is as for `load_dataset`; the rest, as for the estimators.
    """
    options = SearchOptions.taken_from(reading)
    budget = Budget(options.n_evaluations, options.time_budget)
    function = options.metric if callable(options.metric) else None
    if function:
        options.metric = None

    def plan(run_data: RunData) -> Request:
        table, space = run_data.table, options.search_space
        settings = suited_to(table, Settings.of(options, table.outputs.task, seed))
        check_callback(callback, settings)
        starts = () if start_from is None else earlier_structures(Run(start_from), run_data)
        usual = None if budget.seconds else default_evaluations(len(table.y), settings.space.evaluations)
        return {
            "settings": replace(settings, with_small=table.outputs.count <= MAX_SMALL_OUTPUTS, starts=starts),
            "budget": BudgetRecord(
                evaluations=budget.evaluations or usual,
                seconds=budget.seconds,
                planned_seconds=budget.seconds,
                stops_early=budget == Budget(),
            ),
            "space_name": None if space is None or isinstance(space, dict) else str(space),
            "start_from": None if start_from is None else str(start_from),
            "metric_function": function and name_of(function),
        }

    hooks = Hooks(progress, function, callback)
    return start_run(data, reading, (test, test_sheet, test_where), plan, out, n_jobs, client, hooks)


def start_run(
    data: Any,
    reading: dict[str, Any],
    test: tuple[Any, str | None, str | None],
    plan: Callable[[RunData], Request],
    out: Folder | None,
    n_jobs: int | None,
    client: Any,
    hooks: Hooks,
) -> Run:
    """Read the data, and make the run that `plan` asks for. Nothing is written until all has been checked."""
    if out is not None:
        Run.refuse_used(Path(out))
    with as_file(data) as file, as_file(test[0], "test") as test_file:
        choice = HoldOutChoice(test_file, *test[1:])
        dataset = read_training_rows(file, choice, **reading)
        began = time.monotonic()
        run_data = RunData(dataset, dataset.table, load_external_test(choice, dataset) if choice else None)
        request = plan(run_data)
        settings = request["settings"]
        if settings.only_small:
            settings.weight_limit(dataset.table.outputs)  # which refuses a limit that cannot be met
        if not choice:
            require_enough_groups(dataset.table)
        spent = time.monotonic() - began
        with make_executor(n_jobs, client) as executor:
            _warm_up(settings, request["budget"].seconds)  # compiling and connecting are no part of the budget
            began = time.monotonic() - spent
            stand_ins = {"path": file is not data, "test": test_file is not test[0]}
            frames = [role for role, stands_in in stand_ins.items() if stands_in]
            run = Run.create(out, run_data.groups, frames, data=describe(run_data), **request)
            with run.writing():
                return _complete(run, run_data, executor, began, request["budget"].seconds, hooks)


def resume(
    folder: Folder,
    *,
    time_budget: float | None = None,
    n_evaluations: int | None = None,
    metric: MetricFunction | None = None,
    callback: Callback | None = None,
    data: Folder | None = None,
    n_jobs: int | None = -1,
    client: Any = None,
    progress: Progress | None = None,
) -> Run:
    """Finish a stopped run; or extend one, to `n_evaluations` in each search or by `time_budget` more seconds.

    `data` is the run's table, if it has moved. `metric` is its function, if it had one.
    `callback` is as in `run_search`.
    """
    Budget(n_evaluations, time_budget)
    run = Run(folder)
    check_callback(callback, settings_with(run, metric))
    with run.writing(), make_executor(n_jobs, client) as executor:
        run.verify()
        run_data, record = reload_data(run, data)
        if record != run.record.data:
            run.update(data=record)
        latest = run.extension() or run
        budget = latest.record.budget
        _warm_up(run.record.settings, time_budget or budget.seconds)
        began = time.monotonic()
        same_budget = n_evaluations == budget.evaluations and not (budget.seconds or budget.work or budget.stops_early)
        if time_budget or (n_evaluations and not same_budget):
            _extend(latest, n_evaluations, time_budget)
        elif budget.seconds:
            spent = sum(outcome.seconds for name in latest.searches() if (outcome := latest.outcome(name)))
            time_budget = max(budget.seconds - spent, MIN_SEARCH_SECONDS)
        return _complete(run, run_data, executor, began, time_budget, Hooks(progress, metric, callback))


def replay(
    folder: Folder,
    *,
    out: Folder | None = None,
    metric: MetricFunction | None = None,
    data: Folder | None = None,
    n_jobs: int | None = -1,
    client: Any = None,
    progress: Progress | None = None,
) -> Run:
    """Do exactly the work that a finished run did, timed or not, into a new folder."""
    earlier = Run(folder)
    settings_with(earlier, metric)  # which refuses a wrong one before anything is written
    budget = earlier.record.budget.model_copy(update={"seconds": None, "round": 0, "work": earlier.summary.work})
    run_data, record = reload_data(earlier, data)
    folds = np.asarray(earlier.outer_folds())
    with make_executor(n_jobs, client) as executor:
        _warm_up(earlier.record.settings, None)
        run = Run.create(out, run_data.groups, (), **dict(earlier.record) | {"budget": budget, "data": record})
        with run.writing():
            run.write_outer_folds(folds, TrainingSample.of(run_data.table))
            return _complete(run, run_data, executor, time.monotonic(), None, Hooks(progress, metric))


def _extend(run: Run, evaluations: int | None, seconds: float | None) -> None:
    """Begin a new round, in which every search carries on from where it ended."""
    done = max((len(run.state(name).history) for name in run.searches()), default=0)
    if evaluations and evaluations < done:
        raise EvoANNError(
            f"--evaluations is each search's new total, and one has done {done} already. Give more than that."
        )
    if run.record.settings.genome:
        raise EvoANNError(
            f"{run.folder} trained one genome, so it has no search to extend. Use: evoann search --from {run.folder}"
        )
    old = run.record.budget
    new = BudgetRecord(
        evaluations=evaluations, seconds=seconds, planned_seconds=old.planned_seconds, round=old.round + 1
    )
    if run.finished:
        run.begin_extension(new)
    else:
        run.update(budget=new)


def _complete(
    run: Run,
    data: RunData,
    executor: Executor,
    began: float,
    seconds: float | None,
    hooks: Hooks,
) -> Run:
    end = None if seconds is None else began + seconds - min(REPORT_SECONDS, REPORT_SHARE * seconds)
    try:
        latest = run.extension() or run
        if not latest.finished:
            latest.update(data=run.record.data)
            latest.upgrade(data.groups)
            began += Searches(latest, data, executor, end, hooks).complete()
            run.take_up_extension()
        write_report(run, deadline=None if seconds is None else began + seconds)
    except KeyboardInterrupt:
        raise Interrupted(run) from None
    except OSError as error:
        raise EvoANNError(f"{error}. Mend that, then continue with: evoann resume {run.folder}") from None
    return run


def _warm_up(settings: Settings, seconds: float | None) -> None:
    """With no clock running, the libraries that come after a search can be imported beside it."""
    warm_up(settings.strategy, settings.evolves_small)
    if seconds:
        _import_late_libraries()
        warm_up_report()
    else:
        threading.Thread(target=_import_late_libraries).start()


def _import_late_libraries() -> None:
    for name in LATE_LIBRARIES:
        import_module(name)
