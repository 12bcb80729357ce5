"""The stages of a run. Each leaves its outcome in the folder, so a run can stop and go on between or inside them."""

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace

import numpy as np

from evoann.experiment.baselines import MOST_CELLS, baselines
from evoann.experiment.outer import NEVER_TESTED, outer_folds, splits
from evoann.experiment.subject import Subject
from evoann.experiment.summary import outcome_name, search_names, size_ladder, summarise
from evoann.genome import Evaluation
from evoann.model import Model
from evoann.run import FINAL, Run
from evoann.run.files import Arrays
from evoann.search.search import Search
from evoann.search.workers import Workers, single_blas_thread
from evoann.settings import Budget, Settings, Work

CHECKPOINT_SECONDS = 2.0
SAMPLE_ROWS, SAMPLE_CELLS = 5000, 1_000_000

Progress = Callable[[str, float, Search], None]  # the search's name, and the share of the whole run that is done


@dataclass
class Stages:
    run: Run
    subject: Subject
    workers: Workers
    end: float | None  # when, by time.monotonic(), a timed run's scores must be written
    progress: Progress

    def __post_init__(self) -> None:
        self.table, self.settings = self.subject.table, Settings.from_dict(self.run.info["settings"])
        self.overhead = 0.0  # seconds that saving a search has taken

    def complete(self) -> None:
        folds = self._prepare()
        everything = np.arange(len(folds))
        test = self.subject.test_table
        parts = [(everything, test.values if test else None)] + [
            (train, self.table.values[rows]) for train, rows in splits(folds)
        ]
        names = search_names(folds)
        self._baselines([(train, values) for train, values in parts if values is not None])
        # The final search goes first, so that stopping at any moment leaves a model of all the rows.
        waiting = [number for number, name in enumerate(names) if not self._done(name)]
        for place, number in enumerate(waiting):
            rows, values = parts[number]
            self._search(number, names, rows, values, len(waiting) - place)
        summarise(self.run, self.subject, folds, hurried=self.end is not None and time.monotonic() > self.end - 0.1)

    def _prepare(self) -> np.ndarray:
        table, run = self.table, self.run
        if not run.has("folds"):
            rows = len(table.y)
            folds = np.full(rows, NEVER_TESTED) if self.subject.test_table else outer_folds(table, self.settings.seed)
            size = min(rows, SAMPLE_ROWS, max(200, SAMPLE_CELLS // table.values.shape[1]))
            chosen = np.sort(np.random.default_rng(0).choice(rows, size, replace=False))
            run.write(
                "sample", {}, {"values": table.values[chosen], "y": table.y[chosen], "units": table.units[chosen]}
            )
            run.write("folds", {}, {"outer": folds.astype(np.int8)})
        return run.read("folds")[1]["outer"].astype(np.int64)

    def _baselines(self, parts: list[tuple[np.ndarray, np.ndarray]]) -> None:
        if not self.run.has("baselines"):
            cells = min(MOST_CELLS, (self.run.info["budget"]["planned_seconds"] or np.inf) * 2e5 / len(parts))
            with single_blas_thread():
                found = [baselines(self.table, train, test, cells) for train, test in parts]
            self.run.write("baselines", {}, {name: np.concatenate([each[name] for each in found]) for name in found[0]})

    def _done(self, name: str) -> bool:
        outcome = outcome_name(name)
        return self.run.has(outcome) and self.run.read(outcome)[0]["round"] == self.run.info["budget"]["round"]

    def _budget(self, name: str, searches_left: int) -> Budget | Work:
        saved = self.run.info["budget"]
        if saved["work"]:
            return Work(**saved["work"][name])
        if self.end is None:
            return Budget(saved["evaluations"])
        left = self.end - time.monotonic() - 0.15
        return Budget(saved["evaluations"], max(left / searches_left - self.overhead, 1e-3))

    def _search(
        self, number: int, names: list[str], rows: np.ndarray, test: np.ndarray | None, searches_left: int
    ) -> None:
        name, journal = names[number], self.run.journal(names[number])
        # Structures from an earlier run were chosen on the outer folds' test rows, so only the final search gets them.
        settings = self.settings if name == FINAL else replace(self.settings, starts=())
        search, budget = Search(self.table, rows, settings, journal.load(), number), self._budget(name, searches_left)
        began = saved = time.monotonic()

        def save() -> None:
            folds = np.full(search.state.rows, -1, np.int8)
            for fold_number, fold in enumerate(search.problem.folds):
                folds[fold.validation] = fold_number
            journal.save(search.state, {"inner_folds": folds})

        def on_result() -> None:
            nonlocal saved
            now, seconds = time.monotonic(), getattr(budget, "seconds", None)
            done = max(len(search.state.history) / (budget.evaluations or np.inf), (now - began) / (seconds or np.inf))
            self.progress(name, (number + min(done, 1)) / len(names), search)
            if now - saved > CHECKPOINT_SECONDS:
                save()
                saved = time.monotonic()

        try:
            model, work = search.run(budget, self.workers, on_result)
        except KeyboardInterrupt:
            if search.ready and search.state.population:
                save()
                if name == FINAL:
                    self._write_models(search, search.model_so_far(), search.state.population[:1])
            raise
        searched = time.monotonic()
        save()
        if name == FINAL:
            self._write_models(search, model, search.state.population)
        facts = {"round": self.run.info["budget"]["round"], "work": asdict(work), "seconds": searched - began}
        with single_blas_thread():
            arrays = {"support": model.support_} | ({} if test is None else self._predictions(search, model, test))
        self.run.write(outcome_name(name), facts, arrays)
        self.overhead = (time.monotonic() - searched) * (0.3 if name == FINAL else 1)
        self.progress(name, (number + 1) / len(names), search)

    def _write_models(self, search: Search, model: Model, genomes: tuple[Evaluation, ...]) -> None:
        with single_blas_thread():
            self.run.write_models(model, {each.id: search.genome_model(each) for each in genomes})

    def _predictions(self, search: Search, model: Model, test: np.ndarray) -> Arrays:
        arrays = {"predictions": model.evaluate(test)}
        if self.settings.objective == "size":
            for size, evaluation in size_ladder(search.state.population, search.loop.cap).items():
                arrays[f"size{size}"] = search.genome_model(evaluation).evaluate(test)
        return arrays
