from collections import Counter

import numpy as np
import pytest

from evoann.data.table import Table
from evoann.families.dense.genome import DenseGenome
from evoann.families.radial.genome import RadialGenome
from evoann.search.deadline import never_stop
from evoann.search.eras import Eras
from evoann.search.fitness import EvaluationTask
from evoann.search.history import Evaluation
from evoann.search.masks import Masks
from evoann.search.problem import Problem
from evoann.search.selection import drop_thresholds, front, tournament
from evoann.search.space import load_space
from evoann.search.strategies import strategy_class
from evoann.search.variation import Variation


def scored(id, loss, coding="standard", mask=None, **fields):
    return Evaluation(id, (), "start", False, DenseGenome(mask, coding), "ok", loss, (loss,) * 3, **fields)


def surviving(evaluations, size):
    population = ()
    for each in evaluations:
        population = Eras().survivors(population, each, size, size)
    return [each.id for each in population]


def test_the_worst_go_and_the_rest_are_sorted():
    assert surviving([scored(id, loss) for id, loss in enumerate([3, 1, 4, 2])], 3) == [1, 3, 0]


def test_a_crowded_niche_gives_way_to_another_kind_of_network():
    crowd = [scored(id, 1 + id) for id in range(4)]
    assert surviving([*crowd, scored(4, 9, "asinh")], 4) == [0, 1, 2, 4]


def test_the_front_keeps_a_poor_small_genome_and_drops_a_dominated_one_and_a_twin():
    sizes = [(1, 9, 90), (9, 1, 10), (2, 9, 50), (3, 9, 60), (2, 9, 50)]
    evaluations = [scored(id, loss, n_inputs=inputs, n_weights=n) for id, (loss, inputs, n) in enumerate(sizes)]
    assert [each.id for each in front(evaluations)] == [0, 2, 1]


def test_a_tournament_favours_the_better_and_rules_out_none():
    population, rng = tuple(scored(id, 1 + id) for id in range(3)), np.random.default_rng(0)
    wins = Counter(tournament(population, 3, rng).id for _ in range(1000))
    assert wins[0] > wins[1] > wins[2] > 10


def test_a_candidate_must_keep_up_with_the_last_of_the_leaders():
    population = tuple(scored(id, 1 + id) for id in range(DenseGenome.leaders + 3))
    assert drop_thresholds(population, DenseGenome) == pytest.approx(
        (1.02 * DenseGenome.leaders, 1.02 * 2 * DenseGenome.leaders)
    )
    assert (
        drop_thresholds(population[: DenseGenome.leaders], DenseGenome)
        == drop_thresholds(population, RadialGenome)
        == ()
    )


@pytest.mark.parametrize(("margins", "folds"), [((-0.01, 9), 1), ((0.01, -0.01), 2), ((0.01, 0.01), 3)])
def test_training_stops_at_the_first_fold_past_its_threshold(margins, folds):
    rng = np.random.default_rng(0)
    table = Table.build(rng.normal(size=(300, 3)), rng.normal(size=300), "regression")
    problem = Problem.build(table, np.arange(300), "rmse", 3, rng)
    candidate = Evaluation(0, (), "start", False, DenseGenome(epochs=5))
    losses = EvaluationTask(candidate, load_space(), (0,))(problem, never_stop).fold_losses
    thresholds = tuple(np.cumsum(losses[:2]) + margins)
    result = EvaluationTask(candidate, load_space(), (0,), thresholds)(problem, never_stop)
    assert result.fold_losses == losses[:folds]
    assert (result.status, result.fitness is None) == (("ok", False) if folds == 3 else ("dropped", True))


def share_in_the_good_corner(name):
    """Of a strategy's later proposals, where only one coding with a high learning rate scores well."""
    space = load_space({"codings": ["standard", "robust", "asinh"]})
    strategy, population, hits = strategy_class(name)(Variation(space, Masks(3, 3), {"dense": 1})), (), []
    for number in range(70):
        genome, operator, parents = strategy.ask(number, population, np.random.default_rng(number))
        loss = 2 - space.position("learning_rate", genome.learning_rate) + (genome.coding != "asinh")
        evaluation = Evaluation(number, parents, operator, False, genome, "ok", loss, (loss,))
        strategy.announce(evaluation.genome)
        strategy.tell(evaluation)
        population = Eras().survivors(population, evaluation, 8, 8)
        hits.append(loss < 1.33)
    return np.mean(hits[40:])


@pytest.mark.parametrize("name", ["optuna", "genetic"])
def test_a_strategy_learns_where_the_good_corner_is(name):
    assert share_in_the_good_corner(name) > 0.4 > 0.25 > share_in_the_good_corner("random")  # the corner is a ninth
