import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evoann.scoring.intervals import difference, intervals, score_interval, scores


def test_a_perfect_score_on_few_samples_has_a_wide_interval_that_repeats_do_not_narrow():
    y = np.arange(15) % 2
    once = intervals(y, [np.eye(2)[y]], np.arange(15))
    assert once["accuracy"] == pytest.approx((0.796, 1), abs=0.001)
    rows = np.tile(np.arange(15), 10)
    assert intervals(y[rows], [np.eye(2)[y[rows]]] * 3, rows)["accuracy"] == once["accuracy"]


@given(st.integers(0, 99), st.integers(2, 4))
def test_neither_seeds_nor_replicates_narrow_a_difference(seed, copies):
    y, first, second = np.random.default_rng(seed).normal(size=(3, 15, 1))
    once = difference("mae", y, [first], [second], np.arange(15))
    rows = np.repeat(np.arange(15), copies)
    assert difference("mae", y[rows], [first[rows]] * copies, [second[rows]], rows).interval == pytest.approx(
        once.interval
    )


def test_with_many_rows_an_interval_is_near_the_textbook_one():
    errors = np.random.default_rng(0).normal(size=(20_000, 1))
    low, high = score_interval("rmse", 5 * errors[::-1], [5 * errors[::-1] + errors], np.arange(20_000))
    assert 1 < (high - low) / (2 * 1.96 / np.sqrt(2 * 20_000)) < 1.4


def simulated(rng, rows, groups, skewed):
    units = np.arange(rows) % groups
    predicted, errors = rng.normal(size=rows), 0.3 * (rng.normal(size=rows) + rng.normal(size=groups)[units])
    finish = np.exp if skewed else np.positive
    return finish(predicted + errors)[:, None], finish(predicted)[:, None], units


@pytest.mark.parametrize(
    ("rows", "groups", "skewed"), [(15, 15, False), (60, 4, False), (15, 15, True), (60, 60, True)]
)
def test_rmse_intervals_seldom_miss_the_truth(rows, groups, skewed):
    rng = np.random.default_rng(0)
    truth, missed = scores(*simulated(rng, 400_000, 400_000, skewed)[:2])["rmse"], []
    for _ in range(150):
        y, predicted, units = simulated(rng, rows, groups, skewed)
        found = score_interval("rmse", y, [predicted], units)
        missed.append(found is not None and not found[0] <= truth <= found[1])
    assert np.mean(missed) <= 0.1


def test_four_groups_leave_every_share_in_doubt_and_decide_nothing():
    rng = np.random.default_rng(0)
    y, units = np.arange(120) % 2, np.arange(120) // 30
    good, poor = (np.clip(np.eye(2)[y] + rng.normal(0, noise, (120, 1)) * [1, -1], 0.01, 0.99) for noise in (0.3, 0.9))
    found = intervals(y, [good], units)
    assert max(found["accuracy"][0], found["auc"][0]) < 0.55
    assert difference("accuracy", y, [good], [poor], units).verdict == "too few to tell"
    assert difference("accuracy", y, [good], [poor], np.arange(120)).verdict == "better"
    assert difference("log_loss", y, [poor], [good], np.arange(120)).verdict == "worse"


def test_two_samples_give_no_interval():
    y = np.array([[1.0], [2.0]])
    assert intervals(y, [y + 0.1], np.arange(2)) == dict.fromkeys(["rmse", "mae", "r2"])


def test_one_of_two_equal_methods_is_seldom_called_better():
    rng, verdicts = np.random.default_rng(0), []
    for _ in range(150):
        y, first, second = rng.lognormal(size=(3, 25, 1))
        verdicts.append(difference("rmse", 5 * y, [5 * y + first], [5 * y + second], np.arange(25)).verdict)
    assert verdicts.count("better") <= 150 / 20


def test_a_lead_over_a_method_below_chance_is_no_lead():
    y, guess = np.arange(60) % 2, np.arange(60) // 2 % 2
    assert difference("accuracy", y, [np.eye(2)[guess]], [np.eye(2)[1 - y]], np.arange(60)).verdict == "within noise"
