import random
import threading

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification, make_friedman1, make_moons
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_info

from evoann import BPClassifier, BPRegressor, EvoANNClassifier, EvoANNError, EvoANNRegressor

pytestmark = pytest.mark.usefixtures("few_folds")
QUICK = {"n_evaluations": 4, "n_jobs": 1, "random_state": 0}
X, Y = make_moons(400, noise=0.2, random_state=0)


@parametrize_with_checks(
    [EvoANNClassifier(**QUICK), EvoANNRegressor(**QUICK), BPClassifier(), BPRegressor()],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "Repeated rows give other folds and batches than weights do."
    },
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("trainer", ["adam", "sgd", "lm", "gdx", "cgf"])
def test_each_trainer_learns_alone_and_as_a_gene(trainer):
    settings = {"activation": "tanh", "trainer": trainer, "epochs": 150, "start": "nguyen-widrow", "random_state": 0}
    network = BPClassifier(8, coding="minmax", learning_rate=0.05, **settings).fit(X, Y)
    assert network.score(X, Y) > 0.94
    assert network.error_curve_[-1] < 0.5 * network.error_curve_[0]
    wave = np.sin(2 * X[:, 0])
    assert BPRegressor(8, **settings).fit(X, wave).score(X, wave) > 0.9
    search = EvoANNClassifier(search_space={"trainers": [trainer], "width": [4, 8]}, **QUICK).fit(X, Y)
    assert set(search.history_["trainer"]) == {trainer} and search.score(X, Y) > 0.8


@pytest.mark.parametrize("trainer", ["adam", "lm"])
def test_stopping_rules(trainer):
    def fit(y, **rule):
        return BPRegressor(20, activation="tanh", trainer=trainer, epochs=300, random_state=0, **rule).fit(X[:60], y)

    goal = fit(X[:60, 0], goal=0.01)
    assert goal.stop_reason_ == "goal" and goal.error_curve_[-1] <= 0.01 < goal.error_curve_[:-1].min(initial=1)
    assert fit(X[:60, 0], min_gradient=0.05).stop_reason_ == "minimum gradient"
    noisy = fit(np.random.default_rng(0).normal(size=60), validation_fraction=0.25)
    assert noisy.stop_reason_ == "validation" and noisy.n_epochs_ == noisy.validation_curve_.argmin() + 7


def test_adam_runs_all_the_epochs_asked():
    assert len(BPClassifier(epochs=333).fit(X, Y).error_curve_) == 333


def test_marquardt_refuses_a_big_problem():
    with pytest.raises(EvoANNError, match="limited to 50,000,000"):
        BPClassifier((300, 300), trainer="lm").fit(X, Y)


def test_mixed_inputs_and_several_targets():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"dose": rng.normal(size=300), "kind": rng.choice(["a", "b", "酱"], 300), "blank": np.nan})
    y = pd.DataFrame({"small": 1e-12 * table["dose"], "large": 1e12 * (table["kind"] == "酱")})
    table.loc[::20, "dose"] = np.nan
    model = EvoANNRegressor(**QUICK).fit(table, y)
    assert model.score(table, y) > 0.9
    np.testing.assert_array_equal(model.predict(table[["kind", "blank", "dose"]]), model.predict(table))
    assert np.isfinite(model.predict(table.assign(kind="unseen"))).all()
    assert EvoANNRegressor(**QUICK).fit(table.to_numpy(), y).score(table.to_numpy(), y) > 0.9


@pytest.mark.parametrize("labels", [(3, 8), (0.5, 1.5), ("01", "酱油"), (False, True)])
def test_labels_come_back_as_given(labels):
    predicted = EvoANNClassifier(**QUICK).fit(X, np.array(labels)[Y]).predict(X)
    assert np.mean(predicted == np.array(labels)[Y]) > 0.9


@pytest.mark.parametrize(("rows", "inputs", "cap"), [(45, 478, None), (18, 1254, None), (80, 1000, 5)])
def test_wide_tables(rows, inputs, cap):
    y = np.arange(2 * rows) % 3
    values = np.random.default_rng(0).normal(size=(2 * rows, inputs))
    values[:, : inputs // 10] += 2 * y[:, None]
    model = EvoANNClassifier(max_features=cap, **QUICK | {"n_evaluations": 10}).fit(values[:rows], y[:rows])
    assert model.score(values[rows:], y[rows:]) > 0.8
    assert model.support_.sum() <= (cap or inputs)


def test_a_class_of_one_row_and_a_category_of_5000_levels():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"code": [f"c{i}" for i in range(5000)], "dose": rng.normal(size=5000)})
    y = np.where(table["dose"] > 0, "high", "low").astype(object)
    y[0] = "lone"
    model = EvoANNClassifier(**QUICK | {"n_evaluations": 1}).fit(table, y)
    assert model.classes_.tolist() == ["high", "lone", "low"] and model.score(table, y) > 0.95


@pytest.mark.parametrize(
    ("settings", "data", "message"),
    [
        ({}, {"y": np.zeros(400)}, "only one class"),
        ({}, {"groups": [1, 2]}, "one for each row"),
        ({}, {"groups": np.ones(400)}, "at least 2 groups"),
        ({}, {"X": np.where(X > 2, np.inf, X)}, "'x0' is infinity"),
        ({"strategy": "genetik"}, {}, "Did you mean 'genetic'"),
        ({"metric": "rmse"}, {}, "no metric for classification"),
        ({"max_features": 0}, {}, "at least 1"),
        ({"time_budget": -1}, {}, "above 0"),
        ({"n_jobs": 0}, {}, "jobs"),
        ({"metric": lambda y, p: 1 / 0}, {}, "No candidate could be scored.*ZeroDivisionError"),
    ],
)
def test_bad_input_is_named(settings, data, message):
    with pytest.raises(EvoANNError, match=message):
        EvoANNClassifier(**QUICK | settings).fit(**{"X": X, "y": Y} | data)


def test_a_lambda_is_the_fitness_with_several_jobs():
    x, y = make_friedman1(100, random_state=0)
    custom = EvoANNRegressor(**QUICK | {"n_jobs": 2}, metric=lambda y, p: np.mean((y - p) ** 2)).fit(x, y)
    np.testing.assert_allclose(custom.history_["fitness"], EvoANNRegressor(**QUICK).fit(x, y).history_["fitness"] ** 2)


def test_balanced_accuracy_finds_a_rare_class():
    x, y = make_classification(1200, 6, weights=[0.93], class_sep=0.5, random_state=0)
    found = [
        EvoANNClassifier(metric=metric, **QUICK).fit(x[:600], y[:600]).predict(x[600:])[y[600:] == 1].mean()
        for metric in ("log_loss", "balanced_accuracy")
    ]
    assert found[1] > found[0] + 0.1


def test_fits_side_by_side_agree_and_leave_global_state_alone():
    before = random.getstate(), np.random.get_state()[1].tolist(), threadpool_info()
    models = [EvoANNClassifier(**QUICK | {"n_jobs": 2, "random_state": seed}) for seed in (0, 0, None)]
    threads = [threading.Thread(target=model.fit, args=(X, Y)) for model in models]
    for action in ("start", "join"):
        for thread in threads:
            getattr(thread, action)()
    np.testing.assert_array_equal(models[0].predict_proba(X), models[1].predict_proba(X))
    assert before == (random.getstate(), np.random.get_state()[1].tolist(), threadpool_info())


def test_inside_parallel_cross_validation():
    assert cross_val_score(EvoANNClassifier(n_evaluations=4, random_state=0), X, Y, cv=2, n_jobs=2).min() > 0.9


@pytest.mark.parametrize("space", [None, {"depth": 10, "width": 2000}])
def test_a_tiny_time_budget_still_gives_a_working_model(space):
    model = EvoANNClassifier(time_budget=0.01, search_space=space, random_state=0).fit(X, Y)
    assert model.score(X, Y) > 0.8
