"""Predictions with their reasons, from estimators as from runs. All the data here is simulated."""

import pickle

import numpy as np
import pandas as pd
import pytest

import evoann

QUICK = {"n_evaluations": 6, "n_jobs": 1, "random_state": 0}


@pytest.mark.parametrize("width", [5, 150])
def test_the_first_reason_is_the_marker_of_the_class(width):
    y = np.array(["coast", "hills", "plain"])[np.arange(150) % 3]
    x = pd.DataFrame(np.random.default_rng(0).normal(size=(150, width))).add_prefix("m")
    x["m1"] += 8 * (y == "coast")
    x["m3"] += 8 * (y == "hills")
    model = evoann.EvoANNClassifier(**QUICK).fit(x, y)
    found = evoann.predict(model, x, confidence=None, explain=True)
    assert (found["reason_1"][y == "coast"] == "m1").all() and (found["reason_1"][y == "hills"] == "m3").all()
    assert found["value_1"][0] == pytest.approx(x["m1"][0], rel=1e-5)
    low, high = map(float, found["usual_1"][0].split(" to "))
    assert 5.5 < low < 8 < high < 10.5


def test_the_effects_on_a_target_have_their_sign_and_size():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(
        {
            "heat": rng.normal(size=200),
            "time": rng.normal(size=200),
            "pan": rng.choice(["iron", "tin"], 200, p=[0.2, 0.8]),
        }
    )
    model = evoann.EvoANNRegressor(**QUICK).fit(x, 10 * x["heat"] - 2 * x["time"] + 5 * (x["pan"] == "iron"))
    found = evoann.predict(model, {"heat": [1.5], "time": [1.0], "pan": ["iron"]}, confidence=None, explain=True).iloc[
        0
    ]
    assert [found[f"reason_{n}"] for n in "123"] == ["heat", "pan", "time"] and found["value_2"] == "iron"
    np.testing.assert_allclose([found[f"effect_{n}"] for n in "123"], [15, 5, -2], atol=1.5)
    assert found["usual_2"].startswith("tin in")


def test_an_estimator_predicts_with_the_domain_check(tmp_path):
    x = np.random.default_rng(0).normal(size=(80, 3))
    model = pickle.loads(pickle.dumps(evoann.EvoANNRegressor(**QUICK).fit(x, x[:, 0])))
    new = np.array([[0, 0, 0], [0, 40, 0.0]])
    with pytest.warns(UserWarning, match="need a run"):
        found = evoann.predict(model, new)
    np.testing.assert_allclose(found["prediction"], model.predict(new))
    assert found["outside_domain"].tolist() == [False, True] and found["outside_input"][1] == "x1"
    pd.DataFrame(new).add_prefix("x").to_csv(tmp_path / "new.csv", index=False)
    assert evoann.predict(model, tmp_path / "new.csv", confidence=None)["outside_domain"].tolist() == [False, True]
    with pytest.raises(evoann.EvoANNError, match="fitted"):
        evoann.predict(evoann.EvoANNRegressor(), new)


def test_importances_of_very_many_inputs_try_the_likeliest(monkeypatch):
    x = np.random.default_rng(0).normal(size=(150, 300))
    model = evoann.EvoANNRegressor(**QUICK).fit(x, x[:, 7] + x[:, 250])
    whole, quick = (pickle.loads(pickle.dumps(model)) for _ in range(2))
    expected = whole.feature_importances_
    monkeypatch.setattr("evoann.inspection.effects.MAX_SWAPPED_CELLS", 0)
    monkeypatch.setattr("evoann.inspection.effects.MIN_TRIED", 30)
    assert set(np.argsort(-quick.feature_importances_)[:2]) == {7, 250}
    np.testing.assert_allclose(quick.feature_importances_[[7, 250]], expected[[7, 250]], rtol=0.3)
