"""Weights, warm starts, metrics and progress. All the data here is simulated."""

import numpy as np
import pytest
from sklearn import metrics as reference
from sklearn.datasets import make_classification, make_friedman1

from evoann import EvoANNClassifier, EvoANNError, EvoANNRegressor
from evoann.scoring import metrics

pytestmark = pytest.mark.usefixtures("few_folds")

QUICK = {"n_evaluations": 4, "n_jobs": 1, "random_state": 0}
X, Y = make_friedman1(160, 7, random_state=0)


@pytest.mark.parametrize("classify", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {"search_space": {"trainers": ["adam"]}},
        {"search_space": {"trainers": ["lm"], "width": [4, 6], "depth": [0, 1]}},
        {"search_space": {"start": [{"radial": "matern"}]}, "n_evaluations": 1},
        {"max_weights": 8},
    ],
)
def test_heavy_rows_outvote_light_ones(options, classify):
    x, is_heavy = np.random.default_rng(0).normal(size=(300, 3)), np.arange(300) % 3 == 0
    y = np.where(is_heavy, x[:, 0], -x[:, 0])
    kind, form = (EvoANNClassifier, np.sign) if classify else (EvoANNRegressor, np.asarray)
    model = kind(**QUICK | options).fit(x, form(y), sample_weight=np.where(is_heavy, 100, 1))
    assert model.score(x, form(x[:, 0])) > 0.85


def test_equal_weights_change_nothing_and_bad_ones_are_refused():
    model = EvoANNRegressor(**QUICK)
    np.testing.assert_array_equal(model.fit(X, Y).predict(X), model.fit(X, Y, sample_weight=np.full(160, 3)).predict(X))
    for weights in (np.ones(5), -np.ones(160), np.zeros(160)):
        with pytest.raises(EvoANNError, match="sample_weight"):
            model.fit(X, Y, sample_weight=weights)


def test_weighted_scores_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    y, chance, weights = rng.integers(2, size=50), rng.random(50).round(1) * 0.9 + 0.04, rng.random(50)
    hard = {"accuracy": "accuracy_score", "balanced_accuracy": "balanced_accuracy_score", "f1": "f1_score"}
    soft = {"auc": "roc_auc_score", "log_loss": "log_loss", "average_precision": "average_precision_score"}
    for name, theirs in (hard | soft).items():
        expected = getattr(reference, theirs)(y, chance > 0.5 if name in hard else chance, sample_weight=weights)
        assert getattr(metrics, name)(y, np.c_[1 - chance, chance], weights) == pytest.approx(expected), name
    assert metrics.r2(y[:, None], chance[:, None], weights) == pytest.approx(
        reference.r2_score(y, chance, sample_weight=weights)
    )


@pytest.mark.parametrize("metric", ["f1", "average_precision"])
def test_metrics_for_a_rare_class(metric):
    x, y = make_classification(600, 6, weights=[0.9], class_sep=1.5, random_state=0)
    model = EvoANNClassifier(metric=metric, **QUICK).fit(x[:400], y[:400])
    score = reference.get_scorer(metric)(model, x[400:], y[400:])
    assert score > 0.6 and 1 - model.best_fitness_ == pytest.approx(score, abs=0.2)


@pytest.mark.parametrize("options", [{}, {"max_weights": 10}])
def test_a_warm_start_equals_a_longer_fit(options):
    warm = EvoANNRegressor(warm_start=True, **QUICK | options).fit(X, Y).set_params(n_evaluations=9).fit(X, Y)
    np.testing.assert_array_equal(
        warm.predict(X), EvoANNRegressor(**QUICK | options | {"n_evaluations": 9}).fit(X, Y).predict(X)
    )
    with pytest.warns(UserWarning, match="total"):
        warm.fit(X, Y)


def test_a_warm_start_on_other_rows_takes_over_structures_alone():
    warm = EvoANNRegressor(warm_start=True, **QUICK).fit(X, Y)
    best = warm.best_genome_
    first = warm.fit(X[:120, :6], Y[:120]).history_.iloc[0]
    assert len(warm.history_) == 4 and not first["inherited"]
    assert (first["coding"], first["kind"]) == (best.coding, best.kind)


def test_importances_progress_and_display(capsys):
    model = EvoANNRegressor(verbose=1, **QUICK).fit(X, Y)
    assert "100% " in capsys.readouterr().err
    shares = model.feature_importances_
    assert shares.sum() == pytest.approx(1) and shares.argmax() == 3 and shares[5:].max() < shares[:5].min()
    assert model.best_genome_.structure in model.best_genome_._repr_html_()
    assert not hasattr(EvoANNRegressor(), "feature_importances_")
