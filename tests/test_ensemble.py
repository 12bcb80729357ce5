import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evoann.data.table import Table
from evoann.families.dense.genome import DenseGenome
from evoann.model.activations import sharpen, softmax
from evoann.search import ensemble
from evoann.search.history import Evaluation
from evoann.search.problem import Problem


def problem_of(y, task):
    rng = np.random.default_rng(0)
    table = Table.build(rng.normal(size=(len(y), 2)), y, task)
    return Problem.build(table, np.arange(len(y)), "rmse" if task == "regression" else "log_loss", 5, rng)


def scored(id, folds=5, **fields):
    return Evaluation(
        id, (), "start", False, DenseGenome(fields.pop("mask", None)), "ok", fold_losses=(0,) * folds, **fields
    )


def shares_of(errors):
    rng = np.random.default_rng(1)
    problem = problem_of(rng.normal(size=400), "regression")
    population = tuple(scored(id, predictions=problem.validation_y + each) for id, each in enumerate(errors))
    return ensemble.choose_shares(population, problem, rng)


def test_shares_go_to_errors_that_cancel_and_not_to_a_poor_genome():
    noise, other, third = np.random.default_rng(0).normal(size=(3, 400, 1))
    shares = shares_of([0.8 * other, noise, -noise, 10 * third])
    assert shares.sum() == pytest.approx(1)
    assert min(shares[1], shares[2]) > shares[0] > shares[3]  # though the first is the best alone
    assert shares[3] < 0.05


def test_even_the_best_genome_is_missing_from_some_bags():
    noise = np.random.default_rng(0).normal(size=(3, 400, 1))
    assert 0.6 < shares_of([0 * noise[0], noise[1], noise[2]])[0] < 0.95


def test_places_follow_the_shares_and_begin_at_different_folds():
    population = [scored(id) for id in range(4)]
    planned = ensemble.plan_members(population, np.array([0.2, 0.5, 0.3, 0.0]), 10)
    assert [each.evaluation.id for each in planned[:3]] == [1, 2, 0]
    assert [each.fold for each in planned[:3]] == [0, 1, 2]
    assert np.bincount([each.evaluation.id for each in planned]).tolist() == [2, 5, 3]
    assert [each.share for each in planned] == pytest.approx([0.1] * 10)


def test_a_tiny_share_gets_no_place_even_where_one_is_free():
    planned = ensemble.plan_members([scored(0), scored(1)], np.array([0.99, 0.01]), 16)
    assert [each.evaluation.id for each in planned] == [0] * 5


@given(st.lists(st.floats(0.01, 1), min_size=1, max_size=4), st.integers(1, 16), st.integers(1, 6))
def test_planned_members_are_distinct_networks_whose_shares_sum_to_one(weights, size, folds):
    shares = np.array(weights) / sum(weights)
    planned = ensemble.plan_members([scored(id, folds) for id in range(len(shares))], shares, size)
    assert 1 <= len({(each.evaluation.id, each.fold) for each in planned}) == len(planned) <= size
    assert sum(each.share for each in planned) == pytest.approx(1)


@pytest.mark.parametrize(("rows", "stated", "low", "high"), [(2400, 1.6, 0.55, 0.72), (2400, 0.65, 1.35, 1.7)])
def test_calibration_undoes_a_wrong_confidence(rows, stated, low, high):
    rng = np.random.default_rng(0)
    problem = problem_of(rng.integers(2, size=rows), "classification")
    y = problem.validation_y
    true = softmax(1.5 * (1.5 * np.eye(2)[y] + rng.normal(size=(len(y), 2))))  # the exact posterior
    assert low < ensemble.choose_sharpness(sharpen(true, stated), problem) < high


def test_a_few_rows_that_are_all_right_do_not_make_the_model_much_surer():
    problem = problem_of(np.arange(10) % 2, "classification")
    assert 1 <= ensemble.choose_sharpness(0.05 + 0.9 * np.eye(2)[problem.validation_y], problem) < 1.15


def test_genomes_join_in_order_while_their_inputs_fit_the_cap():
    population = tuple(scored(id, mask=mask) for id, mask in enumerate([(0, 1), (2, 3), (1, 2), None, (0,)]))
    assert [each.id for each in ensemble.within_cap(population, 3, 5)] == [0, 2, 4]
