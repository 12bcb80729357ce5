import errno
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import evoann
from evoann.scoring import outer_folds
from evoann.storage import files

EVALUATIONS = 12
USUAL_FOLDS = outer_folds.FOLDS
pytestmark = pytest.mark.usefixtures("no_reports", "few_folds")


def measurements(rows=60, inputs=4, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(rows, inputs)).round(4)).add_prefix("m")
    return table.assign(origin=np.where(table["m0"] + 0.3 * rng.normal(size=rows) > 0, "east", "west"))


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    measurements().to_csv(path := tmp_path_factory.mktemp("data") / "samples.csv", index=False)
    return path


def start(data, out, **options):
    return evoann.run_search(
        data, **{"target": "origin", "out": out, "n_evaluations": EVALUATIONS, "n_jobs": 1} | options
    )


@pytest.fixture(scope="module")
def finished(data, tmp_path_factory):
    return start(data, tmp_path_factory.mktemp("run"))


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished.folder, tmp_path / "copy")


def assert_same(folder, expected):
    run = evoann.open_run(folder)
    np.testing.assert_array_equal(run.held_out().predictions, expected.held_out().predictions)
    np.testing.assert_array_equal(*(each.model().predict_proba(measurements()) for each in (run, expected)))
    assert [run.state(name).history for name in run.searches()] == [
        expected.state(name).history for name in expected.searches()
    ]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != "lock"}


def test_search_reports_held_out_scores_and_leaves_a_model(cli, data, finished, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = cli("search", data, "--target", "origin", "--evaluations", EVALUATIONS, "--jobs", 2, "--json").json
    assert (result["rows"], result["features"], result["evaluations"]) == (60, 4, EVALUATIONS)
    assert result["test"]["accuracy"] > 0.8 > result["baselines"]["majority"]["accuracy"]
    assert set(result["test"]) == {"accuracy", "balanced_accuracy", "log_loss", "auc"}
    assert_same(result["run"], finished)
    held = pd.read_csv(Path(result["run"], "heldout.csv"))
    assert held["measured"].tolist() == measurements()["origin"].tolist()
    assert np.mean(held["measured"] == held["prediction"]) == result["test"]["accuracy"]
    assert evoann.load(result["run"], "best").predict(measurements()).shape == (60,)
    text = cli("search", data, "--target", "origin", "--evaluations", 1).out
    assert "Held-out scores" in text and "samples-2" in text


def test_a_folder_in_use_is_never_overwritten(cli, data, copy):
    before, outcome = contents(copy), cli("search", data, "--target", "origin", "--out", copy)
    assert outcome.code == 1 and "not empty" in outcome.err and contents(copy) == before


def test_shuffled_labels_score_chance_with_selection_from_1000_inputs(tmp_path):
    table = measurements(60, 1000).assign(origin=np.random.default_rng(1).permutation(60) % 2)
    table.to_csv(tmp_path / "wide.csv", index=False)
    result = start(tmp_path / "wide.csv", tmp_path / "run", max_features=15, n_evaluations=6).result
    assert result["test"]["accuracy"] < 0.66 and len(result["inputs"]) <= 15


@pytest.mark.parametrize(("jitter", "group"), [(0.01, "batch"), (0, None)])
def test_replicates_and_copies_of_random_labels_score_chance(tmp_path, jitter, group):
    rng, batch = np.random.default_rng(0), np.repeat(np.arange(60), 3)
    table = pd.DataFrame((rng.normal(size=(60, 12))[batch] + jitter * rng.normal(size=(180, 12))).round(4)).add_prefix(
        "m"
    )
    table.assign(origin=rng.integers(2, size=60)[batch], **({group: batch} if group else {})).to_csv(
        tmp_path / "t.csv", index=False
    )
    run = start(tmp_path / "t.csv", tmp_path / "run", group=group)
    assert run.result["test"]["accuracy"] < 0.66 and run.result["scored_on"]["units"] == 60
    assert pd.Series(run.held_out().folds).groupby(batch).nunique().max() == 1


def test_four_groups_make_four_folds_and_two_are_refused(tmp_path):
    table = measurements()
    table.loc[0, "origin"] = "lone"
    table.assign(site=np.arange(60) % 4, half=np.arange(60) % 2).to_csv(tmp_path / "t.csv", index=False)
    assert (
        start(tmp_path / "t.csv", tmp_path / "a", group="site", n_evaluations=2).result["scored_on"]["method"]
        == "4 outer folds"
    )
    with pytest.raises(evoann.EvoANNError, match="at least 3 groups"):
        start(tmp_path / "t.csv", tmp_path / "b", group="half")
    assert not (tmp_path / "b").exists()


def test_a_test_file_is_scored_without_its_copies_of_training_rows(data, tmp_path):
    pd.concat([measurements(30, seed=1), measurements()[:5]]).to_csv(tmp_path / "test.csv", index=False)
    run = start(data, tmp_path / "run", test=tmp_path / "test.csv")
    assert run.result["scored_on"] == {"method": "test file", "rows": 30, "units": 30}
    np.testing.assert_allclose(run.held_out().predictions, run.model().predict_proba(measurements(30, seed=1)))


def test_a_large_table_with_two_targets_gets_a_hold_out(tmp_path, monkeypatch):
    monkeypatch.setattr(outer_folds, "FOLDS", USUAL_FOLDS)
    table = measurements(5000).drop(columns="origin")
    table.assign(a=table["m0"] + table["m2"], b=table["m1"] - table["m3"] + 5).to_csv(tmp_path / "t.csv", index=False)
    result = start(tmp_path / "t.csv", tmp_path / "run", target=["a", "b"], n_evaluations=1).result
    assert result["scored_on"]["method"] == "hold-out" and result["scored_on"]["rows"] == 1000
    assert min(each["r2"] for each in result["by_target"].values()) > 0.95


def test_an_earlier_run_seeds_only_the_final_search(data, finished, tmp_path):
    run = start(data, tmp_path / "run", start_from=finished.folder)
    assert run.state().history[0].genome.structure == finished.state().population[0].genome.structure
    assert run.state().history != finished.state().history
    assert run.state("outer-1").history == finished.state("outer-1").history
    assert "started afresh" in run.result["notes"][-1]


def test_extending_equals_a_longer_run(cli, data, finished, tmp_path):
    start(data, tmp_path / "run", n_evaluations=5)
    assert (
        cli("resume", tmp_path / "run", "--evaluations", EVALUATIONS, "--json").json["test"] == finished.result["test"]
    )
    assert_same(tmp_path / "run", finished)
    assert "new total" in cli("resume", tmp_path / "run", "--evaluations", 3).err


def test_a_timed_run_extends_and_replays_exactly(cli, data, tmp_path):
    start(data, tmp_path / "run", n_evaluations=None, time_budget=0.01)
    extended = evoann.resume(tmp_path / "run", time_budget=0.7)
    assert cli("replay", tmp_path / "run", "--out", tmp_path / "again").code == 0
    assert_same(tmp_path / "again", extended)


@pytest.mark.parametrize("failing", [2, 5, 16, 30, 55])
def test_a_full_disk_at_any_write_loses_nothing(cli, data, finished, tmp_path, monkeypatch, failing):
    writes, fsync = iter(range(10**6)), os.fsync

    def sync(descriptor):
        if next(writes) >= failing:
            raise OSError(errno.ENOSPC, "No space left on device")
        fsync(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(files.os, "fsync", sync)
        patch.setattr("evoann.experiment.searches.CHECKPOINT_SECONDS", 0)
        with pytest.raises(evoann.EvoANNError, match=r"No space left.*evoann resume"):
            start(data, tmp_path / "run")
    assert cli("resume", tmp_path / "run").code == 0
    assert_same(tmp_path / "run", finished)


# The program, which waits for its kill once a given file is in place.
PAUSING = """
import os, sys, time, evoann.cli.main
from evoann.scoring import outer_folds
from evoann.search import problem
outer_folds.FOLDS, every_fold = 3, problem.inner_folds
problem.inner_folds = lambda *arguments: every_fold(*arguments)[:2]
awaited, swap = sys.argv.pop(1), os.replace
def swap_then_wait(source, target):
    swap(source, target)
    if os.fspath(target).replace(os.sep, "/").endswith(awaited):
        print("paused", flush=True)
        time.sleep(300)
os.replace = swap_then_wait
evoann.cli.main.main()
"""


@pytest.mark.parametrize("awaited", ["run.json", "model.npz", "outer-2/state.npz", "result.json"])
def test_a_killed_run_resumes_to_the_same_result(cli, data, finished, tmp_path, awaited):
    arguments = [awaited, "search", data, "--target", "origin", "--evaluations", EVALUATIONS, "--jobs", 2]
    arguments += ["--out", tmp_path / "run"]
    with subprocess.Popen([sys.executable, "-c", PAUSING, *map(str, arguments)], stdout=subprocess.PIPE) as process:
        said = process.stdout.readline()
        process.kill()
    assert said.strip() == b"paused" and not evoann.open_run(tmp_path / "run").finished
    assert cli("resume", tmp_path / "run").code == 0
    assert_same(tmp_path / "run", finished)


def test_ctrl_c_leaves_a_usable_model_and_the_resume_command(cli, data, finished, tmp_path, monkeypatch):
    record = evoann.search.loop.Loop.record

    def interrupt(loop, evaluation):
        record(loop, evaluation)
        if evaluation.id == 6:
            signal.raise_signal(signal.SIGINT)

    with monkeypatch.context() as patch:
        patch.setattr("evoann.search.loop.Loop.record", interrupt)
        outcome = cli("search", data, "--target", "origin", "--evaluations", EVALUATIONS, "--out", tmp_path / "run")
    assert outcome.code == 130 and f"evoann resume {tmp_path / 'run'}" in outcome.err
    assert np.mean(evoann.load(tmp_path / "run").predict(measurements()) == measurements()["origin"]) > 0.8
    with (tmp_path / "run/searches/final/evaluations.jsonl").open("a") as journal:
        journal.write('{"id":7,"torn')
    assert_same(evoann.resume(tmp_path / "run").folder, finished)


@pytest.mark.parametrize(
    "name", ["run.json", "model.npz", "searches/outer-2/state.npz", "searches/final/evaluations.jsonl"]
)
def test_a_damaged_file_is_refused_by_name(cli, copy, name):
    data = bytearray((copy / name).read_bytes())
    data[len(data) // 2 : len(data) // 2 + 40] = b"7" * 40
    (copy / name).write_bytes(data)
    before, outcome = contents(copy), cli("resume", copy, "--evaluations", 20)
    assert outcome.code == 1 and f"{Path(name)} is damaged" in outcome.err and contents(copy) == before


def test_changed_data_is_refused_by_name(cli, tmp_path):
    measurements().to_csv(tmp_path / "t.csv", index=False)
    start(tmp_path / "t.csv", tmp_path / "run", n_evaluations=1)
    measurements(seed=1).to_csv(tmp_path / "t.csv", index=False)
    assert "t.csv has changed" in cli("resume", tmp_path / "run", "--evaluations", 5).err


def test_a_second_writer_is_refused(cli, copy):
    with evoann.open_run(copy).writing():
        assert "Another evoann process" in cli("resume", copy).err


def test_a_newer_format_is_refused(copy):
    (copy / "run.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(evoann.EvoANNError, match=r"format version 99.*Upgrade"):
        evoann.load(copy)


def test_help_imports_nothing_heavy():
    script = "import sys, evoann.cli.main; print({'numpy', 'pandas', 'numba', 'sklearn'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.strip() == "set()"
