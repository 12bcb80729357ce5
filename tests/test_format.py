"""Every release opens the runs that earlier ones saved. The fixtures are of simulated data, and are never rewritten."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import evoann
from evoann.runs.records import FORMAT

pytestmark = pytest.mark.usefixtures("no_reports")  # but for those that `evoann report` writes
FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture(params=range(1, FORMAT + 1))
def saved(request, tmp_path):
    return shutil.copytree(FIXTURES / f"format-{request.param}", tmp_path / "saved")


def test_a_saved_run_predicts_as_it_did(saved):
    samples, expected = pd.read_csv(saved / "samples.csv"), pd.read_csv(saved / "expected.csv", keep_default_na=False)
    predicted = evoann.predict(saved / "run", saved / "samples.csv").astype({"outside_input": object})
    sets = predicted.pop("prediction_set"), expected.pop("prediction_set")  # a later rule may rule out less
    assert all(then in now for now, then in zip(*sets, strict=True))
    pd.testing.assert_frame_equal(predicted.fillna({"outside_input": ""}), expected, check_dtype=False)
    best = evoann.load(saved / "run", "best").predict_proba(samples)
    np.testing.assert_allclose(best, np.loadtxt(saved / "expected-best.txt"), atol=1e-9)


def test_a_saved_run_opens_whole_and_extends(saved, cli):
    run = saved / "run"
    before, settings = evoann.open_run(run).state().history, evoann.open_run(run).record.settings
    for command in (["inspect", run, "--genome", "best"], ["report", run], ["resume", run, "--evaluations", 16]):
        outcome = cli(*command)
        assert outcome.code == 0, outcome.err
    after = evoann.open_run(run).state().history
    assert len(after) == 16 and after[: len(before)] == before
    assert evoann.open_run(run).record.settings == settings


def test_a_saved_run_with_a_derived_input_predicts_as_it_did_and_extends(tmp_path):
    saved = shutil.copytree(FIXTURES / "format-3-derived", tmp_path / "saved")
    expected = pd.read_csv(saved / "expected.csv")["prediction"]
    np.testing.assert_allclose(evoann.predict(saved / "run", saved / "test.csv")["prediction"], expected)
    assert evoann.resume(saved / "run", n_evaluations=11).result["derived"] == ["([b] + [a]) / [c]"]


def test_a_format_1_run_carries_on_with_its_own_inputs_and_folds(cli, tmp_path, monkeypatch):
    """Its table has a counter among the inputs, and replicates that it did not find. Its weights depend on both."""
    saved = shutil.copytree(FIXTURES / "format-1-replicates", tmp_path / "saved")
    monkeypatch.chdir(saved)  # the run names its table by a relative path
    before = evoann.open_run(saved / "run")
    folds, inputs = before.held_out().folds, before.record.data.names
    assert evoann.validate(before, 1)["permutations"] == 1
    assert cli("resume", saved / "run", "--evaluations", 2).code == 0
    after = evoann.resume(saved / "run", n_evaluations=3)
    assert after.record.format == FORMAT and "Vial" in inputs and after.model().schema.names == tuple(inputs)
    np.testing.assert_array_equal(after.held_out().folds, folds)


def test_a_moved_format_1_run_reads_its_table_as_it_did(tmp_path):
    """Percentages were fractions, a slip was a value, and the text was guessed to be cp1252."""
    saved = shutil.copytree(FIXTURES / "format-1-percent", tmp_path / "saved")
    expected = pd.read_csv(saved / "expected.csv")["prediction"]
    np.testing.assert_allclose(evoann.predict(saved / "run", saved / "test.csv")["prediction"], expected)
    assert evoann.resume(saved / "run", n_evaluations=2).result["evaluations"] == 2
    assert evoann.predict(saved / "run", saved / "test.csv")["prediction"].max() < 1
    assert evoann.resume(saved / "run").finished


def test_a_format_2_run_keeps_the_guesses_that_it_was_made_with(tmp_path):
    """It joined by the wrong column, and left out two far targets and a code, and read percentages as fractions."""
    saved = shutil.copytree(FIXTURES / "format-2-guesses", tmp_path / "saved")
    predicted = evoann.predict(saved / "run", saved / "measured.xlsx")["prediction"]
    np.testing.assert_allclose(predicted, np.loadtxt(saved / "expected.txt"), atol=1e-9)
    before = evoann.open_run(saved / "run").result
    for evaluations in (2, 3):
        after = evoann.resume(saved / "run", n_evaluations=evaluations, n_jobs=1).result
        assert (after["evaluations"], after["rows"]) == (evaluations, before["rows"])
        assert after["scored_on"] == before["scored_on"]
    assert "is far from the column" in evoann.report.methods.paragraph(evoann.inspection.Findings(saved / "run"))


def test_a_saved_small_network_predicts_and_shows_as_it_did(cli):
    saved = FIXTURES / "format-2"
    predicted = evoann.load(saved / "run", "small").predict_proba(pd.read_csv(saved / "samples.csv"))
    np.testing.assert_allclose(predicted, np.loadtxt(saved / "expected-small.txt"), atol=1e-9)
    assert cli("inspect", saved / "run", "--genome", "small", "--json").json["ancestry"]


@pytest.mark.parametrize("name", ["radial", "sparse"])
def test_a_saved_training_on_spectra_predicts_and_gives_its_genome_back(name, tmp_path):
    saved = shutil.copytree(FIXTURES / "format-2-trained", tmp_path / "saved")
    predicted = evoann.predict(saved / name, saved / "test.csv")[["prediction", "lower", "upper"]]
    np.testing.assert_allclose(predicted, np.loadtxt(saved / f"{name}.txt"), atol=1e-9)
    genome = evoann.inspection.save_genome(saved / name, "best", tmp_path / "again.toml")
    for number, file in enumerate([genome, saved / f"{name}.toml"]):
        options = {"target": "fat", "test": saved / "test.csv", "out": tmp_path / str(number), "n_jobs": 1}
        assert evoann.train(saved / "spectra.csv", file, **options).result["test"]["r2"] > 0.5


def test_a_record_that_is_written_again_keeps_its_old_settings(tmp_path):
    run = evoann.open_run(shutil.copytree(FIXTURES / "format-2-guesses", tmp_path / "saved") / "run")
    settings = run.record.settings
    run.update(status="finished")
    assert "radial" in {each.genome.kind for each in settings.space.start}
    assert evoann.open_run(run.folder).record.settings == settings
