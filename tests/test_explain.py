import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.compose import make_column_transformer
from sklearn.inspection import partial_dependence
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from evoann import EvoANNError, response_curves, sensitivity


class Formula:
    classes_ = None

    def __init__(self, function):
        self.function, self.calls = function, []

    def predict(self, X):
        self.calls.append(X.shape)
        return self.function(X)


@pytest.fixture
def lab():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.uniform(size=(200, 3)), columns=["dose", "inlet", "noise"])
    return table.assign(site=random.choice(["north", "south"], 200), batch=random.choice([1, 5, 9], 200))


@given(st.integers(0, 99), st.floats(1e-3, 1e3))
def test_sensitivity_is_proportional_to_effect_whatever_the_units(seed, unit):
    X = np.random.default_rng(seed).uniform(size=(600, 3)) * [unit, 1, 1]
    ranking = sensitivity(Formula(lambda X: X[:, 0] / unit - 3 * X[:, 2]), X, draws=2, seed=seed)
    assert ranking["input"].tolist() == ["x2", "x0", "x1"]
    assert ranking["share"].tolist() == pytest.approx([0.75, 0.25, 0], abs=0.04)


def test_sensitivity_estimates_the_mean_move_in_probability(lab):
    X = lab[["dose", "inlet"]]
    model = LogisticRegression(C=100).fit(X, X["dose"] + 0.3 * X["inlet"] > 0.6)
    swapped = pd.DataFrame({"dose": np.repeat(X["dose"].to_numpy(), 200), "inlet": np.tile(X["inlet"], 200)})
    moves = model.predict_proba(swapped)[:, 1].reshape(200, 200) - model.predict_proba(X)[:, 1]
    assert sensitivity(model, lab)["sensitivity"][0] == pytest.approx(np.abs(moves).mean(), rel=0.1)
    assert sensitivity(model, lab).equals(sensitivity(model, X))


def test_pipelines_get_their_categories_back(lab):
    lab = lab.astype({"site": "category"})
    coding = make_column_transformer((OneHotEncoder(), ["site", "batch"]), remainder="passthrough")
    model = make_pipeline(coding, LinearRegression()).fit(lab, 5 * (lab["site"] == "south") + (lab["batch"] == 5))
    assert sensitivity(model, lab)["input"][:2].tolist() == ["site", "batch"]
    curves = response_curves(model, lab, "batch", at={"site": "south"})
    assert curves["value"].tolist() == [1, 5, 9]
    assert curves["response"].tolist() == pytest.approx([5, 6, 5])


def test_gaps_and_non_detects_reach_the_model_and_stay_off_the_grid(lab):
    lab = lab.assign(
        dose=lab["dose"].mask(lab["dose"] < 0.3, -np.inf), empty=np.nan, site=lab["site"].mask(lab.index < 50)
    )
    model = Formula(lambda X: 2.0 * np.isneginf(X["dose"]) + X["site"].isna())
    ranking = sensitivity(model, lab).set_index("input")["sensitivity"]
    assert ranking["dose"] > ranking["site"] > 0 == ranking["empty"] == ranking["noise"]
    curves = response_curves(model, lab)
    assert curves.query("input == 'dose'")["value"].min() >= 0.3
    assert curves.query("input == 'site'")["value"].tolist() == ["north", "south"]


def test_targets_count_equally_whatever_their_scale(lab):
    model = Formula(lambda X: np.column_stack([1000 * X["dose"], X["inlet"]]))
    assert sensitivity(model, lab)["share"][:2].tolist() == pytest.approx([0.5, 0.5], abs=0.05)
    assert set(response_curves(model, lab, "dose", outputs=["a", "b"])["output"]) == {"a", "b"}


def test_a_classifier_without_probabilities_is_judged_by_its_labels(lab):
    X = lab[["dose", "noise"]].to_numpy()
    model = RidgeClassifier().fit(X, np.where(X[:, 0] > 0.5, "high", "low"))
    curves = response_curves(model, X, 0, points=2)
    assert curves["response"].tolist() == [0, 1, 1, 0]


def test_wide_tables_take_few_bounded_calls():
    X = np.random.default_rng(0).normal(size=(60, 1254))
    model = Formula(lambda X: np.tanh(X[:, 700]) + 0.1 * X[:, 3])
    assert sensitivity(model, X)["input"][:2].tolist() == ["x700", "x3"]
    assert len(model.calls) <= 4
    assert max(rows * columns for rows, columns in model.calls) <= 2_000_000
    assert response_curves(model, X)["input"].nunique() == 12


def test_curves_agree_with_partial_dependence(lab):
    X = lab[["dose", "inlet", "noise"]]
    model = LogisticRegression().fit(X, X["dose"] > X["inlet"])
    expected = partial_dependence(model, X, ["dose"], grid_resolution=5, method="brute")
    curves = response_curves(model, X, {"dose": expected["grid_values"][0]}, rows=200)
    assert curves[curves["output"]]["response"].tolist() == pytest.approx(expected["average"][0])


def test_held_inputs_give_a_curve_each(lab):
    model = Formula(lambda X: X["dose"] / X["inlet"] + X["batch"])
    curves = response_curves(model, lab, "dose", at={"inlet": [0.5, 2], "batch": 2.5})
    assert list(curves) == ["input", "value", "inlet", "batch", "output", "response"]
    assert curves["response"].tolist() == pytest.approx((curves["value"] / curves["inlet"] + 2.5).tolist())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"inputs": "Dose"}, "Did you mean 'dose'"),
        ({"inputs": "dose", "at": {"dose": 1}}, "both swept and held"),
        ({"at": {"site": "nord"}}, "never 'nord'"),
        ({"at": {"dose": "much"}}, "takes numbers"),
        ({"points": 0}, "points must be"),
        ({"inputs": []}, "no curve"),
    ],
)
def test_bad_requests_are_named(lab, options, message):
    with pytest.raises(EvoANNError, match=message):
        response_curves(Formula(lambda X: X["dose"]), lab, **options)
