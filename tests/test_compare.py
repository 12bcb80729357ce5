import json
from dataclasses import replace

import numpy as np
import optuna
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from evoann import EvoANNError, EvoANNRegressor, compare, run_search, to_optuna
from evoann.comparison import learners
from evoann.comparison.ordinary import fit_predict, ordinary_models
from evoann.comparison.standings import Fit, method_scores, verdicts
from evoann.data.table import Table
from evoann.scoring.metrics import accuracy, r2
from evoann.search.options import SearchOptions
from evoann.search.settings import Settings

pytestmark = pytest.mark.usefixtures("few_folds")


@pytest.fixture(autouse=True, scope="module")
def small_forests(no_reports):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in (("TREES", 15), ("TUNING_TREES", 4), ("ROUNDS", (30,))):
            patch.setattr(learners, name, value)
        patch.setattr("evoann.scoring.tuning.INNER_FOLDS", 2)
        yield


def simulated(rows=90):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, 4)), columns=list("abcd")).assign(kind=rng.choice(["p", "q"], rows))
    return frame, frame["a"] + 2 * (frame["kind"] == "p") + rng.normal(0, 0.1, rows)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    frame, y = simulated(50)
    frame.assign(y=y).to_csv(path := tmp_path_factory.mktemp("compare") / "t.csv", index=False)
    return path


def test_command_prints_and_saves(cli, data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outcome = cli("compare", data, "--target", "y", "--time", 0.5, "--seeds", 2, "--seed", 4, "--jobs", 1)
    assert outcome.code == 0, outcome.err
    folder = tmp_path / "comparisons" / "t-1"
    result, table = json.loads((folder / "comparison.json").read_bytes()), pd.read_csv(folder / "scores.csv")
    names = ["genetic", "optuna", "random", "PLS", "ridge", "plain BP", "random forest", "gradient boosting"]
    assert list(result["methods"]) == list(table["method"]) == names
    assert all(text in outcome.out for text in (*names, *result["verdicts"]))
    assert (result["seeds"], result["scored_on"]["rows"]) == ([4, 5], 50)
    assert ((table["rmse_low"] < table["rmse"]) & (table["rmse"] < table["rmse_high"])).all()
    np.testing.assert_allclose(table["difference"][1:], table["rmse"][1:] - table["rmse"][0], atol=1e-9)
    assert (pd.read_csv(folder / "curves.csv")["genetic"].dropna().diff().dropna() <= 0).all()
    assert "best validation" in (folder / "curves.svg").read_text(encoding="utf-8")
    assert "not empty" in cli("compare", data, "--target", "y", "--out", folder).err
    run = run_search(data, target="y", n_evaluations=1, seed=4, n_jobs=1)
    X, y = pd.get_dummies(pd.read_csv(data).drop(columns="y"), dtype=float), pd.read_csv(data)["y"]
    # The noise is small, so ridge regression is all but least squares: here on the folds of a search.
    by_hand = cross_val_predict(LinearRegression(), X, y, cv=PredefinedSplit(run.held_out().folds))
    assert result["methods"]["ridge"]["test"]["rmse"] == pytest.approx(root_mean_squared_error(y, by_hand), rel=0.02)


@pytest.mark.parametrize("options", [{"seeds": 0}, {"time_budget": 0}, {"metric": "auc"}, {"metric": len}])
def test_bad_options_leave_no_folder(data, tmp_path, options):
    with pytest.raises(EvoANNError):
        compare(data, target="y", out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("model", range(4))
def test_ordinary_models_learn_from_awkward_training_rows_alone(task, model):
    frame, y = simulated()
    frame.loc[::7, "b"], frame.loc[::5, "c"] = np.nan, -np.inf
    labels = np.where(y > 1, "high", "low").astype(object)
    labels[0], labels[-1] = "a single row", "only in the test rows"
    table = Table.build(frame, labels if task == "classification" else np.c_[y, 1000 * y], task)
    learner, train, test = list(ordinary_models(task).values())[model], np.arange(70), np.arange(70, 90)
    settings = Settings.of(SearchOptions(max_features=2), task)
    fit = fit_predict(learner, table, train, table.values[test], settings, 1)
    predictions, inputs, size = fit.predictions, fit.inputs, fit.size
    assert (accuracy if task == "classification" else r2)(table.y[test], predictions) > 0.7
    assert inputs == 2 and size > 0
    if task == "classification":
        assert predictions.min() > 0
        np.testing.assert_allclose(predictions.sum(axis=1), 1)
    table = replace(table, y=table.y.copy(), values=table.values.copy())
    table.y[test], table.values[test[1:]] = 0, 0
    np.testing.assert_allclose(
        fit_predict(learner, table, train, table.values[test], settings, 1).predictions[0], predictions[0]
    )


@pytest.mark.parametrize("model", range(4))
def test_ordinary_models_cope_with_one_class_and_constant_inputs(model):
    table = Table.build(np.ones((6, 2)), list("aaaaab"), "classification")
    learner = list(ordinary_models("classification").values())[model]
    predictions = fit_predict(
        learner, table, np.arange(5), table.values[5:], Settings.of(SearchOptions(), "classification"), 1
    ).predictions
    assert predictions[0, 0] > 0.8


@pytest.mark.parametrize("metric", ["rmse", "r2"])
def test_verdicts(metric):
    y, error = np.random.default_rng(0).normal(size=(2, 100, 1))
    y *= 10
    errors = {"genetic": error, "optuna": error[::-1], "random": 2 * error, "PLS": error / 2}
    fits = {name: [[Fit(y + each, 1, 1, 1.0, 100)]] for name, each in errors.items()}
    assert verdicts(method_scores(fits, y, np.arange(100), metric), metric, 8) == [
        "A simpler model won: PLS beat the genetic search by more than noise.",
        "The genetic search beat random search by more than noise.",
        "The difference from Optuna is within noise.",
    ]


def test_estimator_as_a_study():
    fitted = EvoANNRegressor(n_evaluations=30, n_jobs=1, random_state=0).fit(*simulated(40))
    study = to_optuna(fitted)
    assert len(study.trials) == 30
    assert study.best_value == fitted.best_fitness_
    assert study.best_params["coding"] == fitted.best_genome_.coding
    assert [trial.state.name == "PRUNED" for trial in study.trials] == list(fitted.history_["status"] == "dropped")
    assert "coding" in optuna.importance.get_param_importances(study)
    with pytest.raises(EvoANNError, match="holds no search"):
        to_optuna(EvoANNRegressor())


def test_run_as_a_stored_study(data, tmp_path):
    run = run_search(data, target="y", n_evaluations=3, n_jobs=1, out=tmp_path / "run")
    url = f"sqlite:///{tmp_path / 'study.db'}"
    assert to_optuna(run.folder, tmp_path / "study.db").study_name == "run"
    assert to_optuna(run, url).study_name == "run (2)"
    assert optuna.load_study(study_name="run", storage=url).best_trial.number == run.result["best"]["id"]
    before = data.read_bytes()
    with pytest.raises(EvoANNError, match="not a database"):
        to_optuna(run, data)
    assert data.read_bytes() == before
