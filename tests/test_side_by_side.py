"""Independent searches at once, and work that outlasts Ctrl-C. All the data here is simulated."""

import os
import subprocess
import sys
import threading
from concurrent.futures import BrokenExecutor

import numpy as np
import pandas as pd
import pytest

import evoann
from evoann import processes
from evoann.comparison import learners, permutation
from evoann.comparison.ordinary import fit_predict
from evoann.data.table import Table
from evoann.experiment.launch import Interrupted
from evoann.search.options import SearchOptions
from evoann.search.settings import Settings
from evoann.search.workers import remote, spread

pytestmark = pytest.mark.usefixtures("no_reports")
TABLE = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 4)), columns=list("abcy")).eval("y = a + y / 5")
QUICK = {"target": "y", "search_space": {"folds": 2, "ensemble": 2, "epochs": [1, 20], "radial": []}}


def search(folder, **options):
    return evoann.run_search(TABLE, out=folder, **QUICK | {"n_evaluations": 4} | options)


def stop_at(share):
    def progress(done):
        if done >= share:
            raise KeyboardInterrupt

    return progress


@pytest.mark.parametrize(
    ("cores", "searches", "cells", "lanes"),
    [(1, 6, 1e3, 1), (2, 6, 1e3, 2), (64, 6, 1e3, 6), (64, 500, 1e3, 63), (8, 6, 5e7, 1), (4, 0, 1e3, 1)],
)
def test_how_many_run_at_once(cores, searches, cells, lanes):
    assert spread.count_lanes(cores, searches, int(cells), 8) == lanes


def test_all_six_searches_run_at_once_and_find_the_same(tmp_path):
    meeting, seen = threading.Barrier(6, timeout=60), set()
    real = evoann.experiment.searches.search_fold

    def together(table, fold, *arguments):
        seen.add(meeting.wait())
        return real(table, fold, *arguments)

    alone = search(tmp_path / "alone", n_jobs=1).result
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("evoann.experiment.searches.search_fold", together)
        apart = search(tmp_path / "spread", n_jobs=12).result
    assert len(seen) == 6 and (apart["test"], apart["small"]) == (alone["test"], alone["small"])


@pytest.fixture
def in_processes(monkeypatch, start_processes):
    monkeypatch.setattr(processes, "start", start_processes)
    monkeypatch.setattr(spread, "PROCESS_WORTH_SECONDS", -1)


@pytest.mark.parametrize("options", [{}, {"max_weights": 8}])
def test_searches_that_travel_after_every_result_find_the_same(tmp_path, monkeypatch, in_processes, options):
    trips, real = [], remote.Remote.run

    def counted(workers, search, on_result):
        real(workers, search, lambda search: trips.append(len(search.state.history)) or on_result(search))

    monkeypatch.setattr(remote.Remote, "run", counted)
    monkeypatch.setattr(remote, "TRIP_SECONDS", 0)
    monkeypatch.setattr(remote, "MAX_LOST_SHARE", np.inf)
    alone, apart = (search(tmp_path / str(jobs), n_jobs=jobs, n_evaluations=12, **options) for jobs in (1, 2))
    assert np.array_equal(apart.held_out().predictions, alone.held_out().predictions)
    assert apart.summary.small == alone.summary.small and len(set(trips)) >= 6


def test_a_killed_process_is_named_and_the_run_goes_on(tmp_path, in_processes):
    executor = processes.start(1)[0]  # only this one, or the next test would be handed a dead one

    def kill(*_):
        for process in list(executor._processes.values()):
            process.terminate()

    with pytest.raises(evoann.EvoANNError, match="process was killed"):
        search(tmp_path / "run", n_jobs=2, progress=kill)
    assert evoann.resume(tmp_path / "run", n_jobs=1).result["test"] == search(tmp_path / "one", n_jobs=1).result["test"]


def test_a_process_that_died_while_idle_is_replaced(in_processes):
    executor = processes.start(1)[0]
    with pytest.raises(BrokenExecutor):
        executor.submit(os._exit, 1).result()
    assert processes.start(1)[0].submit(abs, -1).result() == 1


@pytest.mark.skipif(os.name != "posix", reason="Windows has no signal masks")
def test_the_first_process_is_deaf_to_ctrl_c_from_its_start():
    script = (
        "from signal import *; from evoann import processes; processes.warm_up = print; "
        "assert SIGINT in processes.start(1)[0].submit(pthread_sigmask, SIG_BLOCK, []).result(); "
        "assert SIGINT not in pthread_sigmask(SIG_BLOCK, [])"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_a_script_needs_no_main_guard(tmp_path):
    script = "from evoann import processes; print('once'); print(processes.start(1)[0].submit(abs, -2).result())"
    (tmp_path / "script.py").write_text(script)
    assert subprocess.check_output([sys.executable, tmp_path / "script.py"], text=True).split() == ["once", "2"]


def test_ctrl_c_in_one_search_leaves_a_model_of_all_rows(tmp_path):
    heard = set()

    def progress(name, *_):
        if "final" in heard and name != "final":
            raise KeyboardInterrupt
        heard.add(name)

    with pytest.raises(Interrupted) as stop:
        search(tmp_path / "run", n_jobs=3, n_evaluations=12, progress=progress)
    assert stop.value.run.has_model and stop.value.run.state().rows == 40
    assert evoann.resume(tmp_path / "run").result["test"] == search(tmp_path / "whole", n_evaluations=12).result["test"]


def test_a_stopped_test_goes_on_and_other_processes_find_the_same(tmp_path, monkeypatch, request):
    run, searched, real = search(tmp_path / "run", n_jobs=1), [], permutation.search_fold
    with pytest.raises(KeyboardInterrupt):
        evoann.validate(run, 3, n_jobs=2, progress=stop_at(0.55))
    with monkeypatch.context() as patch:
        patch.setattr(permutation, "search_fold", lambda *given: searched.append(1) or real(*given))
        found = evoann.validate(run, 3, n_jobs=1)
    assert len(searched) == 10
    (run.folder / "shuffles.json").unlink()
    # Not sooner: a process that is still starting would hold up a fold of the first shuffle.
    request.getfixturevalue("in_processes")
    assert evoann.validate(run, 3, n_jobs=2) == found


def test_a_stopped_comparison_goes_on(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(learners, "TREES", 10)
    options = QUICK | {"time_budget": 1, "seeds": 1, "n_jobs": 1, "out": True}
    with pytest.raises(KeyboardInterrupt):
        evoann.compare(TABLE, progress=stop_at(0.95), **options)
    kept, shown = len(list(tmp_path.glob("comparisons/table-1/unfinished/*.npz"))), []
    with pytest.raises(evoann.EvoANNError, match="not empty"):
        evoann.compare(TABLE, **options | {"seed": 1, "out": "comparisons/table-1"})
    found = evoann.compare(TABLE, progress=shown.append, **options)
    assert 20 < kept == 40 - len(shown) and found.folder.name == "table-1"
    assert (found.folder / "scores.csv").exists() and not (found.folder / "unfinished").exists()


@pytest.mark.parametrize("learner", [learners.forest, learners.boosting])
def test_trees_stop_growing_when_their_time_is_over(learner):
    table, settings = (
        Table.build(TABLE[list("abc")], TABLE["y"], "regression"),
        Settings.of(SearchOptions(), "regression"),
    )
    late, whole = (
        fit_predict(learner, table, np.arange(30), table.values[30:], settings, 1, end) for end in (0, np.inf)
    )
    assert late.cut_short and not whole.cut_short and late.size < whole.size and np.isfinite(late.predictions).all()


def test_a_run_too_large_to_keep_its_weights_extends_to_the_same_result(tmp_path, monkeypatch):
    monkeypatch.setattr("evoann.runs.journal.MAX_KEPT_BYTES", 0)
    monkeypatch.setattr("evoann.runs.folder.MAX_GENOME_BYTES", 0)
    run = search(tmp_path / "run", n_evaluations=10)
    assert not run.state(weights=True).population[0].genome.weights and len(list(run.folder.glob("genomes/*"))) == 1
    assert all(len(run.model(id).predict(TABLE)) == 40 for id in run.kept_genomes())
    assert (
        evoann.resume(run.folder, n_evaluations=14).result["test"]
        == search(tmp_path / "long", n_evaluations=14).result["test"]
    )
    assert evoann.resume(run.folder, time_budget=0.01).result["evaluations"] >= 14
