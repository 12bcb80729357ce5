"""No false score under default settings. All tables are simulated."""

import numpy as np
import pandas as pd
import pytest

import evoann
from evoann import EvoANNError, inspection
from evoann.data.table import Table
from evoann.report import methods, write_report
from evoann.report.command import command as command_of
from evoann.scoring import baselines
from evoann.scoring.metrics import balanced_accuracy, mae
from evoann.search.ensemble import RefitTask

pytestmark = pytest.mark.usefixtures("no_reports", "few_folds")
QUICK = {"folds": 2, "ensemble": 3, "epochs": [1, 60]}


def samples(rows=40, seed=0, inputs=6, first=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, inputs)).round(4)).add_prefix("m")
    kind = np.where(frame["m0"] + frame["m1"] + frame["m2"] > 0, "east", "west")
    return frame.assign(Sample=[f"S{first + n}" for n in range(rows)], kind=kind)


@pytest.fixture
def search(tmp_path):
    """Searches a frame, with another as the test file if one is given."""

    def start(frame, test=None, **options):
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        folder.mkdir()
        frame.to_csv(folder / "t.csv", index=False)
        if test is not None:
            test.to_csv(test := folder / "test.csv", index=False)
        usual = {"target": "kind", "n_evaluations": 3, "search_space": QUICK, "n_jobs": 1}
        return evoann.run_search(folder / "t.csv", out=folder / "run", test=test, **usual | options)

    return start


def page(run):
    return write_report(run, deadline=0).read_text("utf-8")


def test_replicates_score_chance_and_every_output_says_what_was_found(search, cli):
    rng = np.random.default_rng(0)
    frame = samples(30, inputs=20).drop(columns="Sample").assign(kind=rng.permutation(30) % 2)
    frame = frame.loc[rng.permutation(np.repeat(np.arange(30), 2))]
    frame.iloc[:, :20] += rng.normal(0, 0.02, (60, 20))
    run, found = search(frame), "60 rows are 30 samples in duplicate"
    assert run.result["test"]["accuracy"] < 0.7 and run.result["scored_on"]["units"] == 30
    assert found in cli("resume", run.folder).out and found in methods.paragraph(inspection.Findings(run))
    check = ("check", run.folder.parent / "t.csv", "--target", "kind")
    assert found in cli(*check).out and cli(*check, "--independent", "--json").json["samples"] == 60
    assert evoann.validate(run, 1, n_jobs=1)["observed"] == pytest.approx(run.result["test"]["log_loss"])
    assert search(frame, independent=True).result["scored_on"]["units"] == 60


def test_an_input_that_does_nearly_all_the_work_is_named(search):
    frame = samples(80)
    assert not any("alone" in note for note in search(frame).result["notes"])
    assert "'m4' alone" in search(frame.assign(kind=frame["m4"] > 0.2)).result["notes"][-1]


@pytest.mark.parametrize("shared", ["id", "suffixed id", "group", "rounding"])
def test_test_rows_that_the_training_table_has_are_not_scored(search, shared):
    train, test = samples().assign(Farm=np.arange(40) // 4), samples(12, 1, first=100).assign(Farm=np.arange(12) + 50)
    if shared == "suffixed id":
        train["Sample"], test["Sample"] = train["Sample"] + "-1", test["Sample"] + "-2"
    columns = {"group": ["Farm"], "rounding": list(train)[:6]}.get(shared, ["Sample"])
    test.loc[:1, columns] = train.loc[:1, columns].round(2).replace("-1$", "-2", regex=True)
    run = search(train, test, group="Farm")
    assert run.held_out().rows.tolist() == list(range(4, 14))
    assert any("2 test rows" in note for note in run.result["notes"])


def test_a_test_file_without_the_groups_or_without_new_rows_is_refused(search):
    train = samples().assign(Farm=np.arange(40) // 4)
    with pytest.raises(EvoANNError, match="no column 'Farm'"):
        search(train, samples(12, 1, first=100), group="Farm")
    with pytest.raises(EvoANNError, match=r"Every test row.*--independent"):
        search(samples(), samples(12, 1))
    assert search(samples(), samples(12, 1), independent=True).result["scored_on"]["rows"] == 12


def test_a_year_is_held_out_and_is_no_input(search, cli, tmp_path):
    frame = samples(60).assign(Year=[2021, 2022, 2023] * 20, Site=list("abcdef") * 10)
    frame.loc[2, "kind"] = None
    run = search(frame, test_where="Year=2023", group="Site", search_space=None)
    assert (run.result["rows"], run.result["features"], run.result["scored_on"]["rows"]) == (40, 6, 19)
    assert any(note.startswith("Test rows: Left out 1 row with no 'kind'") for note in run.result["notes"])
    saved = pd.read_csv(run.folder / "heldout.csv")
    assert saved["group"].tolist() == frame["Site"][saved["row"] - 2].tolist()
    right = (saved["measured"] == saved["prediction"]).groupby(saved["group"]).mean().to_dict()
    assert {name: each["accuracy"] for name, each in run.result["by_group"].items()} == right
    assert "By group" in page(run) and "--test-where Year=2023" in command_of(run)
    assert cli("replay", run.folder, "--out", tmp_path / "again", "--json").json["test"] == run.result["test"]
    with pytest.raises(EvoANNError, match="No row has '2030'"):
        search(frame, test_where="Year=2030")


def test_the_test_rows_may_be_on_another_sheet(cli, tmp_path):
    with pd.ExcelWriter(book := tmp_path / "t.xlsx") as writer:
        samples().to_excel(writer, sheet_name="old", index=False)
        samples(12, 1, first=100).to_excel(writer, sheet_name="new", index=False)
    options = ("--target", "kind", "--sheet", "old", "--test-sheet", "new", "--evaluations", 1, "--json")
    for number, more in enumerate([(), ("--test", book)]):
        assert cli("search", book, *options, *more, "--out", tmp_path / str(number)).json["scored_on"]["rows"] == 12


def test_the_majority_scores_exactly_chance_on_ten_even_classes(search):
    found = search(samples().assign(kind=[f"k{n % 10}" for n in range(40)])).result["baselines"]["majority"]
    assert found == pytest.approx({"accuracy": 0.1, "balanced_accuracy": 0.1, "log_loss": np.log(10), "auc": 0.5})


def linear(table, metric, max_inputs=None):
    half = len(table.y) // 2
    return table.y[half:], baselines.linear_predictions(table, np.arange(half), table.values[half:], metric, max_inputs)


def test_the_linear_baseline_has_the_searchs_class_weights_and_loss():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1200, 3))
    rare = Table.build(x, x[:, 0] + rng.normal(size=1200) > 2.1, "classification")
    assert balanced_accuracy(*linear(rare, "balanced_accuracy")) > balanced_accuracy(*linear(rare, "log_loss")) + 0.1
    skewed = Table.build(x, x[:, 0] + rng.lognormal(0, 1.5, 1200), "regression")
    assert mae(*linear(skewed, "mae")) < 0.9 * mae(*linear(skewed, "rmse"))


def test_the_linear_baseline_tunes_on_whole_groups():
    rng, sample = np.random.default_rng(0), np.repeat(np.arange(160), 3)
    x, y = rng.normal(size=(160, 70))[sample] + rng.normal(0, 0.01, (480, 70)), rng.normal(size=160)[sample]
    together, apart = (linear(Table.build(x, y, "regression", independent=each), "rmse") for each in (False, True))
    assert mae(*together) < 0.6 * mae(*apart)  # tuned on replicates, it fits the noise


def test_the_linear_baseline_has_the_same_cap_or_says_that_it_had_all(search, cli):
    free, capped = search(samples(100)), search(samples(100), max_features=1)
    assert capped.result["baselines"]["linear"]["accuracy"] < 0.8 < free.result["baselines"]["linear"]["accuracy"]
    assert "the same cap of 1 input" in cli("resume", capped.folder).out


@pytest.fixture
def small(search):
    frame = samples(80, inputs=12)
    return search(frame.assign(kind=frame["m0"] > 0), objective="size", n_evaluations=3)


def test_a_simple_rule_gets_a_network_of_its_one_input(small):
    assert small.result["inputs"] == small.result["sizes"][0]["names"] == ["m0"]
    assert small.result["sizes"][0]["same_inputs"] == 3
    assert set(evoann.load(small.folder, "best").inputs) <= set(small.result["inputs"])
    assert "The linear model had all 12 inputs" in page(small)


def test_an_earlier_runs_inputs_do_not_become_the_saved_models(small, search):
    frame = samples(80, inputs=12)
    run = search(frame.assign(kind=frame["m0"] > 0), start_from=small.folder)
    assert len(small.result["inputs"]) < len(run.result["inputs"]) == 12


def test_an_earlier_run_that_saw_the_test_rows_is_refused(search):
    everything = samples(60)
    train, test = everything[:45], everything[45:]
    with pytest.raises(EvoANNError, match="may have been trained on the test rows"):
        search(train, test, start_from=search(everything).folder)
    for innocent in (train, samples(50, 3)):
        assert search(train, test, start_from=search(innocent).folder).finished


def test_dropped_genomes_count_in_the_median(search):
    run = search(samples(), samples(12, 1, first=100), n_evaluations=96)
    table, history = inspection.Genomes(run).generations(), run.history()
    expected = history["fitness"].fillna(np.inf).groupby(history["generation"]).median().replace(np.inf, np.nan)
    assert table["unscored"].sum() > 0
    np.testing.assert_allclose(table["median"], expected)


def test_a_refit_that_failed_is_not_called_retrained(search, monkeypatch):
    assert "retrained" in methods.paragraph(inspection.Findings(search(samples())))
    monkeypatch.setattr(RefitTask, "__call__", lambda *_: None)
    assert "retrained" not in methods.paragraph(inspection.Findings(search(samples())))


def test_errors_are_named_by_their_method_and_their_units(search, cli):
    frame = samples().drop(columns="kind").eval("m1 = m2 + m3")
    crossed = search(frame, target=["m0", "m1"])
    tested = search(frame, samples(12, 1, first=100), target="m0")
    assert "RMSECV" in page(crossed) and "RMSEP" not in page(crossed)
    assert "RMSEP" in page(tested) and "RMSECV" not in page(tested)
    assert "validation RMSE (standardised)" in cli("resume", crossed.folder).out
    assert "in the target's units" in cli("inspect", tested.folder, "--genome", "best").out


def test_extending_a_short_timed_run_takes_up_all_the_rows(search, tmp_path):
    frame, test = samples(2400), samples(50, 1, first=5000)
    timed = search(frame, test, n_evaluations=None, time_budget=0.001)
    assert timed.result["work"]["final"]["rows"] < 2400
    replayed = evoann.replay(timed.folder, out=tmp_path / "again").result
    assert [replayed[key] == timed.result[key] for key in ("test", "intervals", "baselines")] == [True] * 3
    extended, whole = evoann.resume(timed.folder, n_evaluations=3), search(frame, test)
    assert extended.state().history == whole.state().history and extended.result["test"] == whole.result["test"]
    np.testing.assert_array_equal(*(each.model("best").predict_proba(test) for each in (extended, whole)))
