import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evoann.prediction import conformal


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


def test_each_target_has_its_own_width():
    y = np.random.default_rng(0).normal(size=(5000, 2)) * [1, 100]
    assert conformal.half_widths(y, 0 * y, np.arange(5000), 0.9) == pytest.approx([1.645, 164.5], rel=0.05)


def test_sets_cover_although_the_probabilities_are_overconfident():
    rng = np.random.default_rng(0)
    true = rng.dirichlet(np.ones(4), 8000)
    y, stated = rng.multinomial(1, true).argmax(axis=1), true**3 / (true**3).sum(axis=1, keepdims=True)
    sets = conformal.class_sets(
        stated[4000:], conformal.least_probability(y[:4000], stated[:4000], np.arange(4000), 0.9)
    )
    assert sets[np.arange(4000), y[4000:]].mean() == pytest.approx(0.9, abs=0.02)


def test_a_set_always_holds_the_predicted_class():
    assert conformal.class_sets(np.array([[0.4, 0.6]]), 0.95).tolist() == [[False, True]]


@given(st.integers(1, 20_000))
def test_the_highest_confidence_can_be_typed_back(count):
    highest = conformal.highest_confidence(np.arange(count).repeat(2))
    assert highest == count / (count + 1)
    assert highest - 0.1 / (count + 1) - 1e-12 <= float(str(conformal.rounded_down(highest))) <= highest
