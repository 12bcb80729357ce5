import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier

from evoann import EvoANNError
from evoann.scoring.metrics import rmse
from evoann.studies import Coded, MostSensitive, Splits, Tuned, auc, least_input, simulated


def noise(rows, columns=3, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x"), rng.permutation(rows) % 2


def test_splits_have_the_size_asked_for_and_even_classes():
    X, y = noise(78)
    splits = Splits(X, y, 15, repeats=2)
    assert str(splits) == "12 splits of 63 / 15 rows"
    assert {(len(split.train), len(split.test)) for split in splits} == {(63, 15)}
    assert {y[split.test].sum() for split in splits} == {7, 8}


@given(st.integers(20, 60), st.integers(1, 8), st.integers(0, 99))
def test_every_repeat_tests_every_row_apart_from_its_group(rows, size, seed):
    X, y = noise(rows, seed=seed)
    groups = np.random.default_rng(seed).permutation(rows) // 3
    splits = Splits(X, y, size, 2, groups, seed)
    assert all(set(groups[split.train]).isdisjoint(groups[split.test]) for split in splits)
    asked = splits.held_out(DummyClassifier()).outputs(lambda model, test: test.index)
    assert asked.tolist() == [list(range(rows))] * 2


def test_copies_and_tuning_cannot_lift_a_score_on_noise():
    X, y = noise(100)
    splits = Splits(pd.concat([X, X]), np.tile(y, 2), 40)
    score = splits.held_out(Tuned(KNeighborsClassifier(), "n_neighbors", [1, 5])).accuracy()
    assert score.low < 0.5 < score.high


def test_selection_sees_training_rows_only():
    X, y = noise(40, 200)
    held = Splits(X, y, 10).held_out(MostSensitive(LogisticRegression(), 5))
    assert held.accuracy().low < 0.5
    assert np.mean(held.training_accuracy()) > 0.8
    assert {model.support_.sum() for model in held.models} == {5}


def test_repeats_are_not_new_samples():
    X, y = noise(30)
    X["x0"] += 50 * y
    once, often = (Splits(X, y, 10, repeats).held_out(LogisticRegression()).accuracy() for repeats in (1, 5))
    assert once == often == pytest.approx((1, 0.8865, 1), abs=1e-4)  # Wilson's interval for 30 of 30


def test_splits_do_not_follow_a_table_simulated_from_their_seed():
    table = simulated.ozone(seed=0)
    splits = Splits(table[["dose", "inlet UV254"]], table["removal"], 24, seed=0)
    assert all(np.ptp(table["dose"].iloc[split.test]) > 4 for split in splits)
    score = splits.held_out(LinearRegression()).score(rmse)
    assert score.low < score.value < score.high


def test_one_group_cannot_be_split():
    with pytest.raises(EvoANNError, match="none to train on"):
        Splits(*noise(10), 2, groups=np.zeros(10))


def test_auc_agrees_with_scikit_learn():
    X, y = noise(50)
    scores, labels = X["x0"].round(1).to_numpy(), np.array(["bad", "good"])[y]
    assert auc(labels, scores) == pytest.approx(roc_auc_score(y, scores))


def test_raw_coding_changes_only_gaps_and_categories():
    coded = Coded().fit_transform(pd.DataFrame({"a": [2.0, np.nan, 4.0, -np.inf], "b": list("xyxy")}))
    assert np.isfinite(coded).all()
    assert coded[[0, 2, 3], 0].tolist() == [2, 4, 1]


@pytest.mark.parametrize(("wanted", "least"), [(5, 1), (30, 1.5), (60, 3.5), (80, 4), (81, np.nan)])
def test_least_input_is_the_first_crossing(wanted, least):
    curve = pd.DataFrame({"value": [1, 2, 3, 4], "response": [10, 50, 40, 80]})
    assert least_input(curve, wanted) == pytest.approx(least, nan_ok=True)


@pytest.mark.parametrize(
    ("name", "shape"), [("badges", (294, 2)), ("ozone", (120, 3)), ("cigarette", (255, 6)), ("grapes", (27, 10))]
)
def test_simulators_are_seeded(name, shape):
    simulate = getattr(simulated, name)
    assert simulate().shape == shape
    assert simulate(1).equals(simulate(1))
    assert not simulate(1).equals(simulate(2))
