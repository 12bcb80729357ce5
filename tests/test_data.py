import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evoann import EvoANNError
from evoann.data.folds import assign_folds
from evoann.data.replicates import find_groups
from evoann.data.schema import Schema
from evoann.model.coding import fit_coding
from evoann.model.scaling import filled
from evoann.scoring.intervals import scores

CODINGS = ["raw", "minmax", "standard", "robust", "asinh", "whiten", "pca2", "bins8"]


def fit(name, values, rows=None):
    count = values.shape[1]
    return fit_coding(
        name, values, np.arange(len(values)) if rows is None else rows, np.arange(count), np.zeros(count, bool)
    )


@pytest.mark.parametrize("name", CODINGS)
def test_a_coding_learns_from_its_training_rows_only(name):
    values = np.random.default_rng(0).lognormal(size=(60, 4))
    values[::7, 0], values[::5, 1] = np.nan, -np.inf
    changed = values.copy()
    changed[40:] *= 1e-3
    first, second = (fit(name, each, np.arange(40)).apply(values) for each in (values, changed))
    np.testing.assert_array_equal(first, second)
    assert np.isfinite(first).all()


@pytest.mark.parametrize("name", CODINGS[1:])
@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_units_do_not_matter(name, unit):
    values = np.c_[np.random.default_rng(0).lognormal(size=(50, 4)), np.full(50, 0.1), np.full(50, np.nan)]
    coded, rescaled = (np.abs(fit(name, each).apply(each)) for each in (values, values * unit))
    np.testing.assert_allclose(coded, rescaled, atol=1e-6)


def test_a_non_detect_is_half_the_lowest_value_and_a_gap_is_the_median():
    assert filled(np.array([[-np.inf], [2], [4], [8], [np.nan]]))[:, 0].tolist() == [1, 2, 4, 8, 3]


def test_components_have_unit_variance_on_a_wide_table():
    values = np.random.default_rng(0).normal(size=(20, 100))
    np.testing.assert_allclose(np.cov(fit("pca8", values).apply(values).T, bias=True), np.eye(8), atol=1e-8)


def test_columns_are_matched_by_name_and_levels_by_text():
    table = pd.DataFrame({"kind": pd.Categorical([1, 2, 1]), "dose": [1.0, 2, 3]})
    new = pd.DataFrame({"dose": [5, 6, 7], "extra": "x", "kind": [2.0, np.nan, 9]})
    np.testing.assert_array_equal(Schema.infer(table).matrix(new), [[1, 5], [np.nan, 6], [np.nan, 7]])


def test_a_stray_word_is_named():
    table = pd.DataFrame({"dose": [*range(20), "broken"]})
    with pytest.raises(EvoANNError, match=r"dose.*broken"):
        Schema.infer(table).matrix(table)


@given(st.integers(0, 1000), st.integers(2, 40), st.booleans())
def test_groups_and_copies_never_straddle_a_fold(seed, count, classify):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(120, 5))
    values[rng.integers(120, size=15)] = values[rng.integers(120, size=15)]
    groups = rng.integers(count, size=120)
    y = rng.integers(3, size=120) if classify else rng.normal(size=(120, 1))
    folds = pd.Series(assign_folds(find_groups(values, y, np.zeros(5, bool), groups).numbers, y, 5, rng))
    assert folds.groupby(groups).nunique().max() == folds.groupby(values[:, 0]).nunique().max() == 1
    assert set(folds) == set(range(folds.max() + 1))


def test_each_fold_gets_its_share_of_a_small_class():
    y = np.repeat([0, 1], [103, 17])
    folds = assign_folds(np.arange(120), y, 5, np.random.default_rng(0))
    assert np.bincount(folds).tolist() == [24] * 5
    assert set(np.bincount(folds[y == 1])) == {3, 4}


@pytest.mark.parametrize("classes", [2, 4])
def test_scores_agree_with_scikit_learn(classes):
    from sklearn import metrics

    rng = np.random.default_rng(0)
    y, p = rng.integers(classes, size=200), rng.integers(1, 5, size=(200, classes)).astype(float)
    p /= p.sum(axis=1, keepdims=True)
    assert scores(y, p) == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(y, p.argmax(axis=1)),
            "balanced_accuracy": metrics.balanced_accuracy_score(y, p.argmax(axis=1)),
            "log_loss": metrics.log_loss(y, p),
            "auc": metrics.roc_auc_score(y, p[:, 1] if classes == 2 else p, multi_class="ovr"),
        }
    )
