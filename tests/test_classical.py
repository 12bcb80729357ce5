import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import RBFInterpolator
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import evoann
from evoann import EvoANNError
from evoann.classical import (
    ElmanClassifier,
    GRNNClassifier,
    GRNNRegressor,
    PerceptronClassifier,
    PNNClassifier,
    RBFClassifier,
    RBFRegressor,
)

RADIAL = [RBFClassifier, PNNClassifier, GRNNClassifier, RBFRegressor, GRNNRegressor]


@parametrize_with_checks([*(network() for network in RADIAL), ElmanClassifier(epochs=100), PerceptronClassifier(50)])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


def test_published_training_counts_on_raw_red_wine():
    wine = evoann.load_dataset("wine")
    X, y = wine.inputs, wine.target.to_numpy().ravel()
    assert RBFClassifier().fit(X, y).score(X, y) == 1
    wrong = y[GRNNClassifier().fit(X, y).predict(X) != y]
    assert ((wrong == "good").sum(), (wrong == "bad").sum()) == (25, 21)


@given(st.integers(0, 99), st.floats(0.3, 3), st.sampled_from([0, 1e6]))
def test_radial_networks_follow_their_definitions(seed, spread, offset):
    random = np.random.default_rng(seed)
    X, new, y = random.normal(size=(25, 4)), random.normal(size=(9, 4)), random.normal(size=(25, 2))
    units = np.exp(-((0.8326 * cdist(new, X) / spread) ** 2))
    shares = units / units.sum(axis=1, keepdims=True)
    exact = RBFInterpolator(X, y, kernel="gaussian", epsilon=0.8326 / spread, degree=0)(new)
    X, new, labels = X + offset, new + offset, np.arange(25) % 3
    assert GRNNRegressor(spread).fit(X, y).predict(new) == pytest.approx(shares @ y, abs=1e-6)
    assert RBFRegressor(spread).fit(X, y).predict(new) == pytest.approx(exact, abs=1e-4)
    assert PNNClassifier(spread).fit(X, labels).predict_proba(new) == pytest.approx(
        shares @ np.eye(3)[labels], abs=1e-6
    )


def test_tiles_add_up_to_the_whole():
    X = np.sort(np.random.default_rng(0).uniform(0, 40, (5000, 1)), axis=0)
    units = np.exp(-((0.8326 * cdist(X[::40], X)) ** 2))
    expected = units @ np.sin(X) / units.sum(axis=1, keepdims=True)
    assert GRNNRegressor().fit(X, np.sin(X)).predict(X[::40]) == pytest.approx(expected)


def test_far_rows_take_the_nearest_class_and_still_rank():
    model = PNNClassifier().fit([[0], [100]], ["low", "high"])
    far = [[-1e4], [30], [70], [1e4]]
    assert model.predict(far).tolist() == ["low", "low", "high", "high"]
    assert (np.diff(model.decision_function(far)) < 0).all()


@pytest.mark.parametrize("network", [RBFRegressor, GRNNRegressor])
def test_raw_peak_areas_keep_their_precision(network):
    X = np.array([[0], [3e9], [3e9 + 1], [7e9]])
    near = network().fit(X - 3e9 * (X > 1e9) + 50 * (X > 1e9), [1, 2, 3, 4]).predict([[50.25]])
    assert network().fit(X, [1, 2, 3, 4]).predict([[3e9 + 0.25]]) == pytest.approx(near, abs=1e-4)


def test_exact_rbf_averages_copies_and_survives_a_wide_spread():
    assert RBFRegressor().fit([[0.0], [-0.0], [1]], [1, 3, 7]).predict([[0], [1]]) == pytest.approx([2, 7])
    X = np.linspace(0, 1, 300)[:, None]
    assert RBFRegressor(spread=5).fit(X, X[:, 0] ** 2).predict(X) == pytest.approx(X[:, 0] ** 2, abs=1e-3)


def test_exact_rbf_refuses_a_big_problem():
    with pytest.raises(EvoANNError, match="at most 10,000 training rows"):
        RBFRegressor().fit(np.zeros((200_000, 1)), np.zeros(200_000))


def test_elman_gradient_matches_finite_differences():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(12, 3)), np.arange(12) % 3
    model = ElmanClassifier(hidden=4, steps=3, epochs=5).fit(X, y)
    block, gradient = (X.T, np.eye(3)[y].T), np.zeros_like(model.weights_)
    model._backward(model.weights_, *block, gradient)
    numeric = approx_fprime(model.weights_, lambda weights: model._backward(weights, *block, np.zeros_like(weights)))
    assert 2 * gradient == pytest.approx(numeric, abs=1e-4)
    assert np.abs(model._layers(gradient)[1]).min() > 0


def test_elman_learns_xor_and_stops_at_its_goal():
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    model = ElmanClassifier(goal=0.01).fit(X, y)
    assert model.score(X, y) == 1
    assert model.loss_curve_[-1] <= 0.01 < model.loss_curve_[-2]


def test_perceptron_separates_what_a_line_can():
    X, y = load_iris(return_X_y=True)
    model = PerceptronClassifier().fit(X, y == 0)
    assert model.score(X, y == 0) == roc_auc_score(y == 0, model.decision_function(X)) == 1


@pytest.mark.parametrize(
    "model", [PNNClassifier(0), RBFClassifier("wide"), ElmanClassifier(hidden=2.5), PerceptronClassifier(epochs=0)]
)
def test_bad_settings_are_named(model):
    with pytest.raises(EvoANNError, match="number above 0"):
        model.fit([[0], [1]], [0, 1])
