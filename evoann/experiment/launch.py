"""Starting, resuming, extending and replaying a run."""

import time
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from evoann import report
from evoann.errors import EvoANNError
from evoann.experiment.outer import count_units
from evoann.experiment.stages import Progress, Stages
from evoann.experiment.subject import Subject
from evoann.experiment.summary import outcome_name
from evoann.genome import Genome
from evoann.report import write_report
from evoann.run import Run
from evoann.search.search import default_evaluations
from evoann.search.warmup import warm_up
from evoann.search.workers import Workers, make_workers
from evoann.settings import Budget, Settings
from evoann.tables import Dataset, load_dataset, load_test

Folder = str | PathLike[str]
REPORT_SECONDS, REPORT_SHARE = 0.8, 0.2  # what a timed run sets aside for its report


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, once the run's state is safe."""

    def __init__(self, run: Run) -> None:
        self.run = run


def run_search(
    data: Any,
    *,
    out: Folder | None = None,
    time_budget: float | None = None,
    n_evaluations: int | None = None,
    strategy: str = "genetic",
    search_space: Any = None,
    max_features: int | None = None,
    metric: str | None = None,
    objective: str = "loss",
    seed: int = 0,
    n_jobs: int | None = -1,
    client: Any = None,
    test: Folder | None = None,
    start_from: Folder | None = None,
    progress: Progress | None = None,
    **reading: Any,
) -> Run:
    """What `evoann search` does. `data` and `reading` are as for `load_dataset`; the rest, as for the estimators."""
    Budget(n_evaluations, time_budget)
    if callable(metric):
        raise EvoANNError("A run folder cannot hold a function as its metric. Name one, or use EvoANNClassifier.")
    if out is not None:
        Run.refuse_used(Path(out))
    dataset = data if isinstance(data, Dataset) else load_dataset(data, **reading)
    settings = Settings.checked(
        dataset.task,
        space=search_space,
        metric=metric,
        strategy=strategy,
        objective=objective,
        max_features=max_features,
        seed=seed,
    )
    if start_from is not None:
        settings = replace(settings, starts=_best_structures(Run(start_from), list(dataset.inputs.columns)))
    test_dataset = None if test is None else load_test(test, dataset)
    with make_workers(n_jobs, client) as workers:
        _warm_up(strategy)
        began = time.monotonic()
        subject = Subject.of(dataset, test_dataset)
        if test is None:
            count_units(subject.table)
        if n_evaluations is None and time_budget is None:
            n_evaluations = default_evaluations(len(dataset.rows))
        facts = {
            "data": subject.facts(),
            "settings": settings.to_dict(),
            "budget": {
                "evaluations": n_evaluations,
                "seconds": time_budget,
                "planned_seconds": time_budget,
                "round": 0,
                "work": None,
            },
            "space_name": None if search_space is None or isinstance(search_space, dict) else str(search_space),
            "start_from": start_from and str(start_from),
        }
        run = Run.create(out, dataset.name, facts)
        with run.writing():
            return _complete(run, subject, workers, began, time_budget, progress)


def resume(
    folder: Folder,
    *,
    time_budget: float | None = None,
    n_evaluations: int | None = None,
    n_jobs: int | None = -1,
    client: Any = None,
    progress: Progress | None = None,
) -> Run:
    """Finish a stopped run; or extend one, to `n_evaluations` in each search or by `time_budget` more seconds."""
    Budget(n_evaluations, time_budget)
    run = Run(folder)
    with run.writing(), make_workers(n_jobs, client) as workers:
        run.verify()
        subject, budget = Subject.of_run(run), run.info["budget"]
        _warm_up(run.info["settings"]["strategy"])
        began = time.monotonic()
        if time_budget or (
            n_evaluations and (n_evaluations, None, None) != (budget["evaluations"], budget["seconds"], budget["work"])
        ):
            done = max((len(run.state(name).history) for name in run.searches()), default=0)
            if n_evaluations and n_evaluations < done:
                raise EvoANNError(
                    f"--evaluations is each search's new total, and one has done {done} already. Give more than that."
                )
            changes = {"evaluations": n_evaluations, "seconds": time_budget, "round": budget["round"] + 1, "work": None}
            run.update(status="unfinished", budget=budget | changes)
        elif budget["seconds"]:
            time_budget = max(budget["seconds"] - _seconds_spent(run), 1e-3)
        return _complete(run, subject, workers, began, time_budget, progress)


def replay(
    folder: Folder,
    *,
    out: Folder | None = None,
    n_jobs: int | None = -1,
    client: Any = None,
    progress: Progress | None = None,
) -> Run:
    """Do exactly the work that a finished run did, timed or not, into a new folder."""
    earlier = Run(folder)
    budget = earlier.info["budget"] | {"seconds": None, "round": 0, "work": earlier.result["work"]}
    facts = {key: earlier.info[key] for key in ("data", "settings", "space_name", "start_from")}
    subject = Subject.of_run(earlier)
    with make_workers(n_jobs, client) as workers:
        _warm_up(facts["settings"]["strategy"])
        run = Run.create(out, subject.dataset.name, facts | {"budget": budget})
        with run.writing():
            return _complete(run, subject, workers, time.monotonic(), None, progress)


def _complete(
    run: Run, subject: Subject, workers: Workers, began: float, seconds: float | None, progress: Progress | None
) -> Run:
    end = None if seconds is None else began + seconds - min(REPORT_SECONDS, REPORT_SHARE * seconds)
    try:
        if not run.finished:
            Stages(run, subject, workers, end, progress or (lambda *_: None)).complete()
        write_report(run, deadline=None if seconds is None else began + seconds)
    except KeyboardInterrupt:
        raise Interrupted(run) from None
    except OSError as error:
        raise EvoANNError(f"{error}. Mend that, then continue with: evoann resume {run.folder}") from None
    return run


def _warm_up(strategy: str) -> None:
    warm_up(strategy)
    report.warm_up()


def _seconds_spent(run: Run) -> float:
    """On the searches that the present budget has finished."""
    names = [outcome_name(name) for name in run.searches()]
    outcomes = [run.read(name)[0] for name in names if run.has(name)]
    return sum(facts["seconds"] for facts in outcomes if facts["round"] == run.info["budget"]["round"])


def _best_structures(earlier: Run, names: list[str]) -> tuple[Genome, ...]:
    """Its best genomes, with masks matched to this table by name."""
    old_names, position = earlier.info["data"]["names"], {name: i for i, name in enumerate(names)}

    def moved(genome: Genome) -> Genome:
        mask = sorted(position[old_names[i]] for i in genome.mask or () if old_names[i] in position)
        return replace(genome, mask=tuple(mask) if 0 < len(mask) < len(names) else None)

    if not (population := earlier.state().population):
        raise EvoANNError(f"{earlier.folder} has no genomes yet. Continue it with: evoann resume {earlier.folder}")
    return tuple(moved(each.genome) for each in population[:8])
