from collections import Counter

import numpy as np
import pytest

from evoann.data.table import Table
from evoann.families.genome import Genome
from evoann.search.deadline import never_stop
from evoann.search.eras import Eras
from evoann.search.fitness import EvaluationTask
from evoann.search.history import Evaluation
from evoann.search.masks import Masks
from evoann.search.problem import Problem
from evoann.search.selection import drop_thresholds, front
from evoann.search.space import load_space
from evoann.search.strategies import strategy_class
from evoann.search.variation import Variation


def scored(id, loss, coding="standard", mask=None, **fields):
    return Evaluation(id, (), "start", False, Genome(mask, coding), "ok", loss, (loss,) * 3, **fields)


def surviving(evaluations, size, consensus=None):
    population = ()
    for each in evaluations:
        population = Eras().survivors(population, each, size, consensus)
    return [each.id for each in population]


def test_the_worst_go_and_the_rest_are_sorted():
    assert surviving([scored(id, loss) for id, loss in enumerate([3, 1, 4, 2])], 3) == [1, 3, 0]


def test_a_relative_of_a_better_genome_goes_before_a_worse_stranger():
    assert surviving([scored(0, 1), scored(1, 2, founder=0), scored(2, 9)], 2) == [0, 2]


def test_a_crowded_niche_gives_way_to_another_kind_of_network():
    crowd = [scored(id, 1 + id) for id in range(4)]
    assert surviving([*crowd, scored(4, 9, "asinh")], 4) == [0, 1, 2, 4]


def test_screenings_mask_keeps_a_place_however_it_ranks():
    evaluations = [scored(0, 9, mask=(0, 1)), *(scored(id, id, mask=(0, 2)) for id in range(1, 5))]
    assert surviving(evaluations, 3, consensus=(0, 1)) == [1, 2, 3, 0]


def test_the_front_keeps_a_poor_small_genome_and_drops_a_dominated_one_and_a_twin():
    sizes = [(1, 9, 90), (9, 1, 10), (2, 9, 50), (3, 9, 60), (2, 9, 50)]
    evaluations = [scored(id, loss, n_inputs=inputs, n_weights=n) for id, (loss, inputs, n) in enumerate(sizes)]
    assert [each.id for each in front(evaluations)] == [0, 2, 1]


def test_parents_come_from_the_better_niche_the_more_so_with_more_rows():
    population, rng = (scored(0, 1.0), scored(1, 1.1), scored(2, 1.2, "asinh")), np.random.default_rng(0)
    few, many = (Counter(choose_parent(population, rows, rng).id for _ in range(1000)) for rows in (30, 3000))
    assert few[0] > few[1] > 100 and few[2] > 250
    assert many[2] < 60


def test_a_candidate_must_keep_up_with_the_last_of_the_leaders():
    population = tuple(scored(id, 1 + id) for id in range(LEADERS + 3))
    assert drop_thresholds(population, False) == pytest.approx((1.02 * LEADERS, 1.02 * 2 * LEADERS))
    assert drop_thresholds(population[:LEADERS], False) == drop_thresholds(population, True) == ()


@pytest.mark.parametrize(("margins", "folds"), [((-0.01, 9), 1), ((0.01, -0.01), 2), ((0.01, 0.01), 3)])
def test_training_stops_at_the_first_fold_past_its_threshold(margins, folds):
    rng = np.random.default_rng(0)
    table = Table.build(rng.normal(size=(300, 3)), rng.normal(size=300), "regression")
    problem = Problem.build(table, np.arange(300), "rmse", 3, rng)
    candidate = Evaluation(0, (), "start", False, Genome(epochs=5))
    losses = EvaluationTask(candidate, "inherited", (0,))(problem, never_stop).fold_losses
    thresholds = tuple(np.cumsum(losses[:2]) + margins)
    result = EvaluationTask(candidate, "inherited", (0,), thresholds)(problem, never_stop)
    assert result.fold_losses == losses[:folds]
    assert (result.status, result.fitness is None) == (("ok", False) if folds == 3 else ("dropped", True))


def share_in_the_good_corner(name):
    """Of a strategy's later proposals, where only one coding with a high learning rate scores well."""
    space = load_space({"codings": ["standard", "robust", "asinh"]})
    strategy, population, hits = strategy_class(name)(Variation(space, Masks(3, 3)), 100), (), []
    for number in range(70):
        genome, operator, parents = strategy.ask(number, population, np.random.default_rng(number))
        loss = 2 - space.position("learning_rate", genome.learning_rate) + (genome.coding != "asinh")
        evaluation = Evaluation(number, parents, operator, False, genome, "ok", loss, (loss,))
        strategy.tell(evaluation)
        population = Eras().survivors(population, evaluation, 8, None)
        hits.append(loss < 1.33)
    return np.mean(hits[40:])


@pytest.mark.parametrize("name", ["optuna", "genetic"])
def test_a_strategy_learns_where_the_good_corner_is(name):
    assert share_in_the_good_corner(name) > 0.4 > 0.25 > share_in_the_good_corner("random")  # the corner is a ninth
