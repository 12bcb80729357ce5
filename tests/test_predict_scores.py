"""`predict` scores the model where the samples have the target. The tables are simulated."""

import numpy as np
import pandas as pd
import pytest

import evoann
from evoann.prediction.scoring import _errs_more
from evoann.runs.records import HeldOutPredictions

pytestmark = pytest.mark.usefixtures("no_reports", "few_folds")


def simulated(seed, rows):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(50, 2, (rows, 3)), columns=["a", "b", "c"])
    return table.assign(y=table["a"] + table["b"] + rng.normal(0, 0.3, rows))


def search(folder, table, **options):
    table.to_csv(folder / "train.csv", index=False)
    return evoann.run_search(folder / "train.csv", out=folder / "run", n_evaluations=2, n_jobs=1, **options)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return search(tmp_path_factory.mktemp("scored"), simulated(0, 80), target="y")


def test_a_drift_in_gain_is_said_plainly(cli, run, tmp_path):
    new = simulated(1, 20)
    new.to_csv(tmp_path / "good.csv", index=False)
    (new * [1.03, 1.03, 1.03, 1]).to_csv(tmp_path / "drifted.csv", index=False)
    good, drifted = (cli("predict", run.folder, tmp_path / name) for name in ("good.csv", "drifted.csv"))
    assert "within what" in good.err and "do not rely" not in good.err
    assert "do not rely" in drifted.err and "bias" in drifted.err and "bias" not in drifted.out
    found = cli("predict", run.folder, tmp_path / "drifted.csv", "--json").json
    rows, test = pd.DataFrame(found["predictions"]), found["test"]
    assert rows["measured"].tolist() == pytest.approx(new["y"].tolist())
    assert test["bias"] == pytest.approx((rows["prediction"] - rows["measured"]).mean()) and test["bias"] > 2
    assert test["slope"] == pytest.approx(np.polyfit(rows["prediction"], rows["measured"], 1)[0])
    assert (test["rows"], test["coverage"], test["worse_than_held_out"]) == (20, 0, True)


def test_training_rows_and_rows_without_a_value_are_not_counted(run, tmp_path):
    table = pd.concat([simulated(0, 80).round(3), simulated(1, 10)], ignore_index=True).astype({"y": object})
    table.loc[[88, 89], "y"] = [None, "n.d."]
    table.to_csv(tmp_path / "all.csv", index=False)
    for samples in (table, tmp_path / "all.csv"):
        found = evoann.predict(run, samples)
        assert found.attrs["test"]["rows"] == 8 and found["measured"].isna().sum() == 2
        assert "Not scored: 80 rows that the model was trained on." in found.attrs["notes"]
    assert evoann.predict(run, simulated(0, 80)).attrs["test"] is None


def test_a_large_table_knows_all_its_training_rows(monkeypatch):
    monkeypatch.setattr("evoann.runs.records.MAX_SAMPLE_ROWS", 20)
    table = simulated(0, 80)
    model = evoann.EvoANNRegressor(n_evaluations=1, n_jobs=1).fit(table[["a", "b", "c"]], table[["y"]])
    test = evoann.predict(model, pd.concat([table, simulated(1, 5)]), confidence=None).attrs["test"]
    assert (test["rows"], test["worse_than_held_out"]) == (5, None)


def test_no_fault_in_the_target_stops_the_predictions(run, tmp_path):
    new = simulated(1, 5)
    for y, is_scored in ((None, False), ("pending", False), ("9%", False), (["pending", 99, 100, 101, 102], True)):
        new.assign(y=y).to_csv(tmp_path / "new.csv", index=False)
        found = evoann.predict(run, tmp_path / "new.csv")
        assert len(found) == 5 and bool(found.attrs["test"]) == is_scored


@pytest.mark.parametrize("target", ["y", "kind", ["y", "c"]])
def test_a_runs_own_test_file_gives_its_score(target, tmp_path):
    table = simulated(0, 90).assign(Sample=[f"S{row % 87}x" for row in range(90)])
    if target == "kind":
        table["kind"] = np.digitize(table.pop("y") + np.random.default_rng(0).normal(size=90), [99, 101])
    table[60:].to_csv(tmp_path / "test.csv", index=False)
    run = search(tmp_path, table[:60], target=target, test=tmp_path / "test.csv")
    for genome, result in ((None, run.result), ("small", run.result["small"])):
        test = evoann.predict(run, tmp_path / "test.csv", genome=genome).attrs["test"]
        assert test["rows"] == run.result["scored_on"]["rows"] == 27
        assert {metric: test[metric] for metric in result["test"]} == pytest.approx(result["test"], rel=1e-12)
        assert test["coverage"] >= 0.9 and not test["worse_than_held_out"]


def test_a_new_class_is_copied_and_named(tmp_path):
    def labelled(table):
        return table.assign(y=np.where(table["y"] > 100, "high", "low"))

    run, new = search(tmp_path, labelled(simulated(0, 60)), target="y"), labelled(simulated(1, 30))
    new.loc[:2, "y"] = ["odd", None, new["y"][2].upper()]
    new.to_csv(tmp_path / "new.csv", index=False)
    for samples in (new, tmp_path / "new.csv"):
        found = evoann.predict(run, samples)
        assert found["measured"].fillna("").tolist() == new["y"].fillna("").str.lower().tolist()
        assert found.attrs["test"]["accuracy"] == (found["measured"] == found["prediction"])[2:].mean()
        assert "1 row of a class that training had not" in " ".join(found.attrs["notes"])
    swapped = new[3:].replace({"high": "low", "low": "high"})
    assert evoann.predict(run, swapped).attrs["test"]["worse_than_held_out"]


def test_false_alarms_are_rare_even_with_heavy_tails(monkeypatch):
    monkeypatch.setattr("evoann.prediction.scoring.SHUFFLES", 300)
    rng, alarms = np.random.default_rng(0), np.zeros(2)
    for _ in range(60):
        old, new = rng.standard_t(3, (60, 1)), rng.standard_t(3, (20, 1))
        rows = np.arange(60)
        held = HeldOutPredictions(rows, rows, rows, rows, old, 0 * old)
        alarms += [_errs_more(factor * new, 0 * new, rows[:20], held) for factor in (1, 4)]
    assert alarms[0] <= 3 and alarms[1] >= 54
