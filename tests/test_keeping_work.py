"""Nothing that a user does by the way costs them a finished result, or their table."""

import shutil
from unittest import mock

import numpy as np
import pandas as pd
import pytest

import evoann
from evoann.comparison.ledger import open_ledger
from evoann.runs import folder

pytestmark = pytest.mark.usefixtures("no_reports", "few_folds")


@pytest.fixture(scope="module")
def original(tmp_path_factory, no_reports):
    home = tmp_path_factory.mktemp("original")
    (home / "data").mkdir()
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)), columns=["a", "b", "c"])
    table.assign(y=table.a - table.b).to_csv(home / "data/oils.csv", index=False)
    evoann.run_search(home / "data/oils.csv", target="y", n_evaluations=2, out=home / "runs/oils")
    return home.rename(tmp_path_factory.mktemp("elsewhere") / "project")


@pytest.fixture
def project(original, tmp_path):
    return shutil.copytree(original, tmp_path / "moved")


def test_a_finished_result_stands_until_its_extension_is_whole(project):
    run, samples = project / "runs/oils", project / "data/oils.csv"
    result, predictions = evoann.open_run(run).result, evoann.predict(run, samples)

    def interrupt(name, done, search):
        if name == "outer-2":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        evoann.resume(run, n_evaluations=4, progress=interrupt)
    assert evoann.open_run(run).result == result
    pd.testing.assert_frame_equal(evoann.predict(run, samples), predictions)
    assert evoann.resume(run).result["evaluations"] == 4 and not (run / "extension").exists()


def test_a_kill_while_an_extension_takes_its_place_leaves_the_new_result(project):
    run, write_bytes = project / "runs/oils", folder.write_bytes

    def die_midway(path, content):
        write_bytes(path, content)
        if path == run / "model.npz":
            raise SystemExit

    with mock.patch.object(folder, "write_bytes", die_midway), pytest.raises(SystemExit):
        evoann.resume(run, n_evaluations=3)
    result = evoann.open_run(run).result
    assert result["evaluations"] == 3 and evoann.resume(run).result == result and not (run / "extension").exists()


def test_a_renamed_table_is_known_by_its_contents(project, cli):
    run, table = project / "runs/oils", (project / "data/oils.csv").rename(project / "renamed.csv")
    new = shutil.copy(table, project / "new.csv")
    assert "would be lost" in cli("predict", run, new, "--out", table, "--overwrite").err
    assert "--data FILE" in cli("resume", run).err
    (project / "other.csv").write_text(table.read_text().replace("0.1", "0.2"))
    assert "has changed" in cli("resume", run, "--data", project / "other.csv").err
    assert cli("resume", run, "--data", table).code == 0
    assert cli("resume", run).code == 0


@pytest.mark.parametrize("name", ["table.parquet", "test.parquet", "units.npz"])
def test_a_users_file_with_the_name_of_a_runs_is_never_replaced(name, tmp_path):
    (tmp_path / name).write_bytes(b"mine")
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)), columns=["a", "b", "y"])
    with pytest.raises(evoann.EvoANNError, match="not empty"):
        evoann.run_search(table, target="y", n_evaluations=1, out=tmp_path)
    assert [(each.name, each.read_bytes()) for each in tmp_path.iterdir()] == [(name, b"mine")]


def test_two_comparisons_never_share_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with open_ledger(True, "oils", "request") as first:
        with pytest.raises(evoann.EvoANNError, match="Another evoann process"), open_ledger(first.out, "", "request"):
            pass
        with open_ledger(True, "oils", "request") as second:
            assert (first.out.name, second.out.name) == ("oils-1", "oils-2")


def test_a_warm_start_keeps_no_work_from_another_spectrum():
    values = np.random.default_rng(0).normal(size=(30, 20))
    estimator = evoann.EvoANNRegressor(n_evaluations=3, warm_start=True, spectrum="1:20", n_jobs=1, random_state=0)
    first = estimator.fit(values, values[:, 0])._last_search.state
    second = estimator.set_params(spectrum="5:15", n_evaluations=4).fit(values, values[:, 0])._last_search.state
    assert second is not first
    assert estimator.set_params(n_evaluations=5).fit(values, values[:, 0])._last_search.state is second
