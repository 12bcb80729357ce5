from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_friedman1, make_moons
from test_designs import box_behnken, measured, peak
from test_spectra import simulated as simulated_spectra

from evoann import EvoANNClassifier, EvoANNError, EvoANNRegressor
from evoann.data.table import Table
from evoann.runs.journal import Journal
from evoann.scoring.baselines import linear_predictions
from evoann.search.budget import Budget
from evoann.search.options import STRATEGIES, SearchOptions
from evoann.search.plan import suited_to
from evoann.search.search import Search
from evoann.search.settings import Settings
from evoann.search.workers import Threads

pytestmark = pytest.mark.usefixtures("few_folds")
X, Y = make_friedman1(800, n_features=12, noise=0.3, random_state=0)
TRAIN, TEST = slice(400), slice(400, None)
TABLE = Table.build(X[:120], Y[:120], "regression")


def search(budget, jobs=1, state=None, table=TABLE, **settings):
    settings = Settings.of(SearchOptions(**settings), table.outputs.task)
    searching = Search(table, np.arange(len(table.y)), settings, budget, state)
    model, work = searching.run(Threads(jobs))
    return searching, model.evaluate(table.values), work


@pytest.mark.parametrize(
    "settings",
    [
        *({"strategy": name} for name in STRATEGIES),
        {"search_space": "ga-bp"},
        {"max_features": 5},
        {"objective": "size"},
    ],
    ids=str,
)
def test_jobs_and_stopping_halfway_change_nothing(settings, tmp_path):
    whole, expected, _ = search(Budget(30), **settings)
    Journal(tmp_path).save(search(Budget(19), jobs=3, **settings)[0].state, np.zeros(0))
    resumed, predicted, _ = search(Budget(30), jobs=2, state=Journal(tmp_path).load(), **settings)
    assert resumed.state.history == whole.state.history
    assert [each.id for each in whole.state.history] == list(range(30))
    assert whole.state.population[0].fitness == min(each.rank[0] for each in whole.state.history)
    np.testing.assert_array_equal(predicted, expected)


@pytest.mark.parametrize("seconds", [1e-6, 0.05, 0.3])
def test_a_timed_search_replays_exactly(seconds):
    _, expected, work = search(Budget(None, seconds), jobs=2, max_features=6)
    np.testing.assert_array_equal(search(work, max_features=6)[1], expected)


@pytest.mark.parametrize("space", ["default", "ga-bp", "evolved"])
def test_each_weight_mode_learns(space, monkeypatch):
    if space == "evolved":
        monkeypatch.delattr("evoann.network.net.Net.minibatches")
        monkeypatch.delattr("evoann.network.net.Net.gradient")
    x, y = make_moons(600, noise=0.15, random_state=0)
    model = EvoANNClassifier(search_space=space, n_evaluations=30, n_jobs=1, random_state=0).fit(x[:300], y[:300])
    assert model.score(x[300:], y[300:]) > 0.94  # a straight line gets 0.87
    assert model.history_["inherited"].any()


def test_classic_ga_bp_passes_on_starting_weights_and_inheritance_trained_ones():
    for space, same in (("ga-bp", False), ({"radial": []}, True)):
        best = search(Budget(3), search_space=space)[0].state.population[0]
        assert np.array_equal(best.genome.weights[0].layers[0], best.networks[0].weights[0]) == same


def test_crossover_structure_mutation_and_inheritance_produce_survivors():
    state = search(Budget(120), table=Table.build(X[TRAIN], Y[TRAIN], "regression"), search_space={"radial": []})[
        0
    ].state
    operators = {each.operator for each in state.population if each.inherited}
    assert "crossover" in operators and operators & {"units", "layers"}
    assert state.population[0].fitness < 0.9 * min(each.fitness for each in state.history if each.operator == "start")


def test_inherited_weights_never_saw_the_rows_that_score_them():
    rng = np.random.default_rng(0)
    noise = Table.build(rng.normal(size=(150, 30)), rng.normal(size=150), "regression")
    assert search(Budget(100), table=noise)[0].state.population[0].fitness > 0.9 * noise.y.std()


def test_the_whole_model_keeps_to_the_cap_and_finds_the_real_inputs():
    model = EvoANNRegressor(max_features=5, n_evaluations=30, random_state=0).fit(X[TRAIN], Y[TRAIN])
    assert np.flatnonzero(model.support_).tolist() == [0, 1, 2, 3, 4]
    spoilt = np.where(model.support_, X[TEST], np.nan)
    np.testing.assert_array_equal(model.predict(spoilt), model.predict(X[TEST]))
    assert model.score(X[TEST], Y[TEST]) > 0.95
    assert np.corrcoef(model.best_model_.predict(X[TEST]), Y[TEST])[0, 1] > 0.97


def test_the_size_objective_keeps_a_front_and_a_small_model():
    model = EvoANNRegressor(objective="size", n_evaluations=100, random_state=0).fit(X[TRAIN], Y[TRAIN])
    points = model.front_[["fitness", "n_inputs", "n_weights"]].to_numpy()
    assert all((points <= point).all(axis=1).sum() == 1 for point in points)
    assert model.front_["n_inputs"].nunique() >= 4
    assert model.support_.sum() <= 7 and len(model.model_.members) == 1 and model.score(X[TEST], Y[TEST]) > 0.9


def test_a_grid_tries_each_structure_once_and_stops():
    space = {"codings": "minmax", "activations": "tanh", "depth": [1, 2], "width": [4, 6], "epochs": 10}
    history = EvoANNRegressor(strategy="grid", search_space=space, random_state=0).fit(X[TRAIN], Y[TRAIN]).history_
    assert sorted(history["hidden"]) == sorted((width,) * depth for depth in (1, 2) for width in (4, 5, 6))


def test_a_diverging_candidate_is_recorded_and_never_selected():
    space = {"trainers": "sgd", "learning_rate": [0.001, 1000], "activations": "relu"}
    state = search(Budget(40), search_space=space, strategy="random")[0].state
    failed = {each.id for each in state.history if each.status == "failed"}
    assert failed and not failed & {each.id for each in state.population}
    with pytest.raises(EvoANNError, match=r"No candidate could be scored.*diverged"):
        search(Budget(5), search_space=space | {"learning_rate": 1000, "depth": 2})


def test_every_strategy_begins_with_the_same_genomes_and_only_the_ga_inherits():
    histories = {
        name: pd.DataFrame(map(vars, search(Budget(25), strategy=name)[0].state.history)) for name in STRATEGIES[:3]
    }
    starts = [each[each["operator"] == "start"]["fitness"].tolist() for each in histories.values()]
    assert starts[0] and starts[0] == starts[1] == starts[2]
    assert [name for name, each in histories.items() if each["inherited"].any()] == ["genetic"]


def test_a_search_never_reads_rows_outside_its_own():
    spoilt = replace(TABLE, values=TABLE.values.copy(), y=TABLE.y.copy())
    spoilt.values[90:], spoilt.y[90:] = 1e6, -1e6
    settings = Settings.of(SearchOptions(max_features=5), "regression")
    models = [Search(table, np.arange(90), settings, Budget(15)).run(Threads(1))[0] for table in (TABLE, spoilt)]
    np.testing.assert_array_equal(*(model.evaluate(X) for model in models))


def poisoned_tables(kind):
    """A table, the rows that a search may see, and the same table with all its other rows spoilt."""
    if kind == "design":
        values = box_behnken(4)
        table = Table.build(values, measured(peak, values), "regression")
    else:
        table = Table.build(*simulated_spectra(), "regression") if kind == "spectra" else TABLE
    is_held_out = np.arange(len(table.y)) % 6 == 0
    spoilt = replace(table, values=table.values.copy(), y=table.y.copy())
    spoilt.y[is_held_out] = -1e6
    if kind != "design":  # whose settings were planned before any response was known
        spoilt.values[is_held_out] = 1e6
    return table, np.flatnonzero(~is_held_out), spoilt


@pytest.mark.parametrize("kind", ["table", "spectra", "design"])
def test_held_out_rows_reach_neither_the_model_nor_the_small_network_nor_the_baseline(kind):
    table, rows, spoilt = poisoned_tables(kind)
    assert (bool(table.spectrum), table.designed) == (kind == "spectra", kind == "design")
    settings = replace(suited_to(table, Settings.of(SearchOptions(), "regression")), with_small=True)
    found = []
    for each in (table, spoilt):
        whole = Search(each, rows, settings, Budget(6))
        models = whole.run(Threads(1))[0], whole.evolution.model()
        baseline = linear_predictions(each, rows, table.values, "rmse", None)
        found.append([*(model.evaluate(table.values) for model in models), baseline])
    np.testing.assert_array_equal(*found)


def test_a_long_search_of_few_samples_begins_again_and_averages_its_eras(monkeypatch, tmp_path):
    monkeypatch.setattr("evoann.search.eras.MIN_EVALUATIONS", 20)
    options = {
        "table": Table.build(X[:30], Y[:30], "regression"),
        "search_space": {"start": [{}], "population": 6, "folds": 2},
    }
    whole, expected, _ = search(Budget(70), **options)
    history = whole.state.history
    assert [each.id for each in history if each.operator == "start"] == [0, 20, 40, 60]
    assert all(parent // 20 == each.id // 20 for each in history for parent in each.parents)
    assert len(whole.state.population) <= 15 and {each.genome // 20 for each in whole.model_so_far().members} == {
        0,
        1,
        2,
        3,
    }
    Journal(tmp_path).save(search(Budget(43), jobs=3, **options)[0].state, np.zeros(0))
    np.testing.assert_array_equal(search(Budget(70), state=Journal(tmp_path).load(), **options)[1], expected)
