"""Sparse networks: the compiled trainer against NumPy, the operators, and what evolution finds in simulated tables."""

from dataclasses import replace
from random import Random

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evoann import EvoANNClassifier, EvoANNError, EvoANNRegressor, to_optuna
from evoann.families.sparse import operators
from evoann.families.sparse.draft import constant, finish
from evoann.families.sparse.network import BIAS, LINEAR, PRODUCT, SparseNetwork, unit_source
from evoann.families.sparse.operators import Parent
from evoann.families.sparse.training import Derivatives, Examples
from evoann.model.activations import softmax

RNG = np.random.default_rng(0)
X, ONES, ROWS = RNG.normal(size=(61, 5)), np.ones(61), np.arange(61)
QUICK = {"n_evaluations": 4, "n_jobs": 1, "random_state": 0}


def examples_for(outputs, classify):
    y = np.sin(X @ np.random.default_rng(1).normal(size=(5, outputs)))
    return Examples.of(X, softmax(2 * y) if classify else y, ONES, ROWS, classify, 1e-6), y


def grown(examples, seed, mutations=12):
    random, network = Random(seed), finish(constant(examples.outputs))
    for _ in range(mutations):
        mutate = random.choice(list(operators.MUTATIONS.values()))[0]
        network = examples.train(mutate(Parent(network, examples), random) or network, 1)[0]
    return network


@given(st.integers(0, 999), st.sampled_from([(1, False), (2, False), (2, True), (3, True)]))
def test_the_kernels_loss_and_jacobian_are_numpys(seed, task):
    examples, y = examples_for(*task)
    examples = replace(examples, ridge=0.1)
    network = grown(examples, seed)
    out = network.apply(X)
    if task[1]:
        wanted, got = softmax(2 * y), softmax(out if task[0] > 2 else np.c_[0 * out, out])
        loss = 2 * np.mean(np.sum(wanted * np.log(wanted / got), axis=1))
    else:
        loss = np.mean((out - y) ** 2)
        steps = 1e-6 * np.eye(network.size)
        slopes = np.array([(network.with_weights(network.weights + step).apply(X) - out) / 1e-6 for step in steps])
        for output, own in enumerate(examples._linearised(network)[1]):
            np.testing.assert_allclose(own.jacobian[:, :61], slopes[own.links, :, output], rtol=1e-3, atol=2e-3)
            assert not np.delete(slopes[:, :, output], own.links, axis=0).any()
    penalty = 0.05 * network.weights @ network.weights * examples.scale
    assert examples.train(network, 0)[1] == pytest.approx(loss + penalty, rel=1e-3)
    assert examples.train(network, 5)[1] <= examples.train(network, 0)[1]


def test_validation_leaves_out_whole_groups():
    x, y = X[:20].repeat(3, axis=0), RNG.normal(size=(20, 1)).repeat(3, axis=0)
    line = SparseNetwork((LINEAR,), (0,) * 6, (BIAS, *range(5)), np.zeros(6))
    design = np.c_[np.ones(60), x]
    for groups in (np.arange(60), np.arange(20).repeat(3)):
        examples = Examples.of(x, y, np.ones(60), groups, False, 1e-9)
        network, loss = examples.train(line, 10)
        fits = [np.linalg.lstsq(design[groups != group], y[groups != group])[0] for group in groups]
        left_out = np.mean([(row @ fit - own) ** 2 for row, fit, own in zip(design, fits, y, strict=True)])
        assert loss + examples.optimism(network) == pytest.approx(left_out, rel=1e-3)


def test_the_most_promising_link_is_the_one_that_gains_most():
    examples, _ = examples_for(1, False)
    network, loss = examples.train(SparseNetwork((LINEAR,), (0, 0), (BIAS, 0), np.zeros(2)), 5)
    wider = [SparseNetwork((LINEAR,), (0, 0, 0), (BIAS, 0, column), np.zeros(3)) for column in range(1, 5)]
    gains = [loss - examples.train(each, 5)[1] for each in wider]
    assert Derivatives(network, examples).gains(0, -1)[1:] / 61 == pytest.approx(gains, abs=1e-4)


@given(st.integers(0, 999), st.sampled_from([1, 3]))
def test_every_child_is_a_sound_network(seed, outputs):
    examples, random = examples_for(outputs, False)[0], Random(seed)
    parent, mate = Parent(grown(examples, seed), examples), grown(examples, seed + 1)
    children = [mutate(parent, random) for mutate, _ in operators.MUTATIONS.values()]
    for child in filter(None, [*children, operators.crossover(parent, mate, random)]):
        assert child.activations[child.n_units :] == (LINEAR,) * outputs
        for node, (activation, links) in enumerate(zip(child.activations, child.links, strict=True)):
            assert all(unit_source(source) < min(node, child.n_units) for source in links)
            assert len(links) == 2 and BIAS not in links if activation == PRODUCT else BIAS in links
            assert activation == LINEAR or unit_source(node) in child.sources
    if linked := operators.add_link(parent, random):
        np.testing.assert_allclose(linked.apply(X), parent.network.apply(X))


def test_a_planted_interaction_is_found_among_many_inputs():
    x = RNG.normal(size=(600, 60))
    y = 2 * x[:, 7] - x[:, 20] + 1.5 * x[:, 33] * x[:, 51] + 0.3 * RNG.normal(size=600)
    model = EvoANNRegressor(max_weights=30, **QUICK | {"n_evaluations": 60}, search_space={"effort": 0.02}).fit(
        x[:200], y[:200]
    )
    assert np.flatnonzero(model.support_).tolist() == [7, 20, 33, 51] and model.score(x[200:], y[200:]) > 0.97


@pytest.mark.parametrize("strategy", ["genetic", "optuna", "random"])
def test_limits_hold_with_classes_categories_and_gaps(strategy):
    table = pd.DataFrame(RNG.normal(size=(150, 6))).add_prefix("x").assign(kind=["a", "b", "c"] * 50)
    y = np.where(table["kind"] == "a", "first", np.where(table["x0"] > 0, "second", "third"))
    table.loc[::9, "x1"] = np.nan
    model, twin = (
        EvoANNClassifier(max_weights=12, max_features=2, strategy=strategy, **QUICK | {"n_jobs": jobs}).fit(table, y)
        for jobs in (1, 2)
    )
    assert model.model_.n_weights <= 12 and model.model_.inputs == ["x0", "kind"] and model.score(table, y) > 0.9
    np.testing.assert_array_equal(model.predict_proba(table), twin.predict_proba(table))


def test_the_size_objective_keeps_a_front():
    y = np.c_[X @ [3, 2, 1, 0, 0], X[:, 3] ** 2]
    model = EvoANNRegressor(objective="size", **QUICK | {"n_evaluations": 12}).fit(X, y)
    with pytest.raises(EvoANNError, match="makes no study"):
        to_optuna(model)
    front = model.front_[["fitness", "n_weights", "n_inputs"]].to_numpy()
    assert model.score(X, y) > 0.95 and len(front) > 3 and model.best_genome_.size == model.model_.n_weights
    assert not any((one <= other).all() for one in front for other in front if (one != other).any())


@pytest.mark.parametrize(
    "options", [{"max_weights": 1}, {"max_weights": 301}, {"max_weights": 2.5}, {"max_weights": 9, "strategy": "grid"}]
)
def test_limits_that_cannot_be_met(options):
    with pytest.raises(EvoANNError, match=r"max_weights|grid"):
        EvoANNRegressor(**QUICK, **options).fit(X, X[:, 0])


def test_a_founder_keeps_its_ancestors_though_they_did_not_survive():
    table = pd.DataFrame(np.random.default_rng(0).choice(list("abcdefghijkl"), (100, 3)), columns=list("xyz"))
    options = QUICK | {"max_weights": 14, "n_evaluations": 1, "warm_start": True}
    saved = EvoANNClassifier(**options).fit(table, table["y"].isin(list("aei")))._last_search.evolution.population
    assert "add levels" in {each.operator for each in saved.ancestry.values()}
    assert all(parent in saved.ancestry for each in saved.ancestry.values() for parent in each.parents)
