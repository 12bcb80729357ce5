import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evoann.prediction import conformal
from evoann.runs.records import HeldOutPredictions


@pytest.mark.parametrize(("count", "confidence", "rank"), [(9, 0.9, 9), (19, 0.9, 18), (20, 0.9, 19), (99, 0.5, 50)])
def test_single_rows_give_the_split_conformal_rank(count, confidence, rank):
    scores = np.random.default_rng(0).permutation(count) + 1.0
    assert conformal.bound(scores, np.arange(count), confidence) == rank


@given(st.lists(st.tuples(st.floats(0, 100), st.integers(1, 7)), min_size=1, max_size=30), st.floats(0.05, 0.99))
def test_copies_add_no_evidence(rows, confidence):
    scores, copies = map(np.array, zip(*rows, strict=True))
    units = np.arange(len(rows))
    repeated = conformal.bound(scores.repeat(copies), units.repeat(copies), confidence)
    assert repeated == conformal.bound(scores, units, confidence)


def test_new_groups_are_covered_although_a_huge_group_is_easy():
    rng, covered = np.random.default_rng(0), []
    units = np.concatenate([np.zeros(1000, int), np.arange(1, 40).repeat(3)])
    for _ in range(300):
        errors = np.abs(rng.normal(size=40) * (np.arange(40) > 0))[units]
        covered.append(np.mean(np.abs(rng.normal(size=200)) <= conformal.bound(errors, units, 0.9)))
    assert np.mean(covered) == pytest.approx(0.9, abs=0.015)


def held_out(y, predictions):
    rows = np.arange(len(y))
    return HeldOutPredictions(rows, np.zeros(0, str), rows % 5, rows, y, predictions)


def test_sets_cover_each_class_although_one_is_rare_and_the_probabilities_are_overconfident():
    rng = np.random.default_rng(0)
    true = rng.dirichlet([6, 6, 1], 12_000)
    y, stated = rng.multinomial(1, true).argmax(axis=1), true**3 / (true**3).sum(axis=1, keepdims=True)
    sets = conformal.class_sets(stated[6000:], conformal.class_thresholds(held_out(y[:6000], stated[:6000]), 0.9), 0.9)
    assert [sets[y[6000:] == label, label].mean() for label in range(3)] == pytest.approx([0.9] * 3, abs=0.035)


def test_a_close_rival_and_a_class_of_few_rows_are_never_ruled_out():
    y = np.repeat([0, 1, 2], [50, 50, 8])
    sets = conformal.class_sets(
        np.array([[0.51, 0.49, 0], [0.99, 0.01, 0]]), conformal.class_thresholds(held_out(y, np.eye(3)[y]), 0.9), 0.9
    )
    assert sets.tolist() == [[True, True, True], [True, False, True]]


@pytest.mark.parametrize("errors_grow", [False, True])
def test_intervals_grow_with_the_value_only_where_the_errors_do(errors_grow):
    rng = np.random.default_rng(0)
    predicted, noise = 1 + np.exp(rng.normal(size=2000)), 0.2 * rng.normal(size=2000)
    y = predicted * np.exp(noise) if errors_grow else predicted + noise
    intervals = conformal.Intervals.fit(y, predicted, np.arange(2000), 0, 0.9)
    lower, upper = intervals.around(predicted, np.zeros(0, int), np.zeros((0, 1)))
    top = predicted > np.quantile(predicted, 0.9)
    assert np.mean(((lower <= y) & (y <= upper))[top]) == pytest.approx(0.9, abs=0.06)
    assert (np.ptp(upper - lower) > 1) == errors_grow


@given(st.integers(1, 20_000))
def test_the_highest_confidence_can_be_typed_back(count):
    highest = conformal.highest_confidence(np.arange(count).repeat(2))
    assert highest == count / (count + 1)
    assert highest - 0.1 / (count + 1) - 1e-12 <= float(str(conformal.rounded_down(highest))) <= highest
