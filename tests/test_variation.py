from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evoann.families.dense import weights as dense_weights
from evoann.families.dense.genome import DenseGenome
from evoann.families.dense.network import DenseNetwork
from evoann.families.genes import RandomSampler
from evoann.model.coding import SLOTS
from evoann.model.weights import Weights
from evoann.network.starting import random_start
from evoann.search.masks import Masks
from evoann.search.space import load_space
from evoann.search.variation import Variation, mutations_of

OPERATORS = ["training", "units", "layers", "activation", "coding", "inputs", "weights", "crossover"]
SPACES = [load_space({"depth": [0, 10], "width": [1, 40]}), load_space("wine-bp"), load_space({"depth": 1, "width": 5})]


def network(hidden, rng, inputs=range(6)):
    columns, units = np.array(inputs) * SLOTS, (*hidden, 3)
    return Weights.from_flat(columns, units, random_start((len(columns), *units), rng))


def outputs(weights, x):
    return DenseNetwork(("relu",) * (len(weights.layers) - 1), weights.layers).apply(x)


@given(st.integers(0, 10**6), st.sampled_from(SPACES), st.lists(st.sampled_from(OPERATORS), min_size=10, max_size=20))
def test_operators_keep_genomes_valid_and_parents_unchanged(seed, space, operators):
    rng = np.random.default_rng(seed)
    variation = Variation(space, Masks(9, 4, (tuple(range(9)), tuple(range(9))[::-1])), {"dense": 1})
    genomes = [variation.sample(RandomSampler(rng)) for _ in range(2)]
    genomes = [replace(g, weights=tuple(network(g.hidden, rng, g.mask) for _ in range(2))) for g in genomes]
    for operator in operators:
        parents = [genomes[-1], genomes[rng.integers(len(genomes))]][: 1 + (operator == "crossover")]
        before = [fold.flat() for parent in parents for fold in parent.weights]
        mutations = mutations_of(DenseGenome)
        if operator in mutations and not mutations[operator].can_change(parents[0], variation):
            continue
        vary = DenseGenome.crossover if operator == "crossover" else mutations[operator].mutate
        child = vary(*parents, variation, rng)
        child = replace(child, weights=tuple(dense_weights.resize(each, child.hidden, rng) for each in child.weights))
        assert child.admitted(space) == child
        assert 1 <= len(set(child.mask)) == len(child.mask) <= 4
        assert len(child.weights) == 2
        for fold in child.weights:
            assert [layer.shape for layer in fold.layers] == [
                (u, i + 1) for i, u in pairwise((len(fold.columns), *child.hidden, 3))
            ]
            assert all(layer.dtype == np.float32 for layer in fold.layers)
        for old, new in zip(before, (fold.flat() for parent in parents for fold in parent.weights), strict=True):
            np.testing.assert_array_equal(old, new)
        genomes.append(child)


@pytest.mark.parametrize("hidden", [(), (8,), (8, 5)])
def test_a_crossover_of_all_units_predicts_its_parents_average(hidden):
    rng = np.random.default_rng(0)
    first, second, x = network(hidden, rng), network(hidden, rng), rng.normal(size=(20, 6))
    child = dense_weights.cross(first, second, tuple((width, width) for width in hidden))
    np.testing.assert_allclose(outputs(child, x), (outputs(first, x) + outputs(second, x)) / 2, atol=1e-6)


def test_crossover_pairs_a_fold_with_the_same_fold():
    rng, variation = np.random.default_rng(0), Variation(SPACES[2], Masks(6, 6), {"dense": 1})
    marked = tuple(Weights.from_flat(np.arange(6), (5, 3), np.full(53, fold + 1, np.float32)) for fold in range(3))
    parent = replace(variation.sample(RandomSampler(rng)), weights=marked)
    child = parent.crossover(parent, variation, rng)
    assert [set(fold.layers[0].ravel()) for fold in child.weights] == [{1}, {2}, {3}]


def test_growing_keeps_what_was_learnt_and_shrinking_keeps_whole_units():
    rng = np.random.default_rng(0)
    parent, x = network((8,), rng), rng.normal(size=(50, 6))
    for child in (dense_weights.resize(parent, (12,), rng), dense_weights.add_layer(parent, 8, rng)):
        assert np.corrcoef(outputs(child, x).ravel(), outputs(parent, x).ravel())[0, 1] > 0.95
    smaller = dense_weights.resize(parent, (3,), rng)
    assert {row.tobytes() for row in smaller.layers[0]} < {row.tobytes() for row in parent.layers[0]}


def test_units_and_weights_pass_only_between_networks_that_mean_the_same_by_them():
    one = DenseGenome(coding="bins8", hidden=(4,), activations=("relu",))
    can_share_units, can_inherit = DenseGenome.can_share_weights, DenseGenome.can_inherit
    assert not can_inherit(one, replace(one, derivative=1, window=5)) and can_inherit(one, replace(one, bands=(0, 1)))
    assert can_share_units(one, replace(one, hidden=(8,))) and not can_share_units(
        one, replace(one, activations=("tanh",))
    )
    assert can_inherit(one, replace(one, coding="robust")) and not can_inherit(one, replace(one, coding="bins24"))
