from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evoann import EvoANNRegressor
from evoann.data.table import Table
from evoann.families.dense.cost import epoch_cost
from evoann.families.dense.genome import DenseGenome
from evoann.families.radial.genome import SMALL_TABLE_ALLOWANCES
from evoann.search.budget import SMALL_TABLE_PATIENCE, Budget, has_stalled
from evoann.search.options import SearchOptions
from evoann.search.plan import allowance, plan_for
from evoann.search.problem import Problem
from evoann.search.search import Search
from evoann.search.settings import Settings
from evoann.search.space import load_space
from evoann.search.workers import Threads

SPACE = load_space()
GENOME = DenseGenome(hidden=(128, 128), activations=("relu", "relu"), epochs=1000)


def table_of(rows, inputs):
    rng = np.random.default_rng(0)
    return Table.build(rng.normal(size=(rows, inputs)), rng.normal(size=rows), "regression")


@cache
def problem_of(rows=400, inputs=10):
    return Problem.build(table_of(rows, inputs), np.arange(rows), "rmse", 5, np.random.default_rng(0))


def test_a_genome_within_the_limit_is_left_alone():
    limit = 1.01 * GENOME.cost(problem_of(), SPACE)
    assert GENOME.cut_to_fit(limit, problem_of(), SPACE) == GENOME


def test_epochs_go_first_and_then_width():
    epoch = epoch_cost(GENOME, problem_of(), SPACE)
    assert GENOME.cut_to_fit(100.5 * epoch, problem_of(), SPACE) == replace(GENOME, epochs=100)
    narrowed = GENOME.cut_to_fit(2 * epoch, problem_of(), SPACE)
    assert max(narrowed.hidden) < 64 and narrowed.epochs >= 20  # 200 steps, at ten to an epoch


@given(st.floats(1e-4, 1), st.sampled_from(["adam", "gdx", "cgf"]))
def test_what_is_cut_fits_the_limit_and_the_space(limit, trainer):
    space = load_space({"trainers": trainer})
    cut = replace(GENOME, trainer=trainer).cut_to_fit(limit, problem_of(), space)
    assert cut.cost(problem_of(), space) <= limit or cut.epochs == 1
    assert cut.admitted(space) == cut


def test_the_allowance_grows_with_evaluations_up_to_twelvefold_and_with_effort():
    first, later, last = (allowance(number, problem_of(), SPACE) for number in (0, 50, 10**6))
    assert (later / first, last / first) == pytest.approx((2, 12))
    assert allowance(0, problem_of(), load_space({"effort": 3})) == pytest.approx(3 * first)


def test_no_candidate_of_a_search_passes_its_allowance():
    search = Search(
        table_of(400, 10), np.arange(400), Settings.of(SearchOptions(strategy="random"), "regression"), Budget(20)
    )
    search.run(Threads(1))
    for each in search.state.history:
        limit = allowance(each.id, search.plan.problem, search.plan.space)
        limit *= SMALL_TABLE_ALLOWANCES if each.genome.kind == "radial" else 1
        assert each.genome.cost(search.plan.problem, search.plan.space) <= limit


def test_codings_that_do_not_suit_the_table_are_left_out_with_their_starting_genomes():
    settings, rng = Settings.of(SearchOptions(), "regression"), np.random.default_rng(0)
    plans = [plan_for(table_of(100, inputs), np.arange(100), settings, rng) for inputs in (4, 500)]
    narrow, wide = (plan.space.codings for plan in plans)
    assert {"pca8", "bins64"}.isdisjoint(narrow) and "bins8" in narrow
    assert "pca8" in wide and not any(name.startswith("bins") for name in wide)
    assert all(start.coding in plan.space.codings for plan in plans for start in plan.starts)


def test_a_default_search_ends_once_it_has_stalled_and_equals_one_of_that_length():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(40, 3)), rng.normal(size=40)
    options = {"search_space": {"folds": 2, "effort": 0.1, "radial": []}, "random_state": 0, "n_jobs": 1}
    default = EvoANNRegressor(**options).fit(X, y)
    count = len(default.history_)
    assert 2 * SMALL_TABLE_PATIENCE <= count < 150
    assert np.array_equal(default.predict(X), EvoANNRegressor(n_evaluations=count, **options).fit(X, y).predict(X))


def test_a_search_that_still_gains_has_not_stalled():
    assert not has_stalled([0.99**number for number in range(100)], 1, rows=100)
    assert has_stalled([0.9999**number for number in range(100)], 1, rows=100)


@pytest.mark.parametrize(("loss", "rows", "stalled"), [(0.5, 1000, False), (0.9, 1000, True), (0.5, 100, True)])
def test_a_clearly_curved_response_gets_the_whole_budget(loss, rows, stalled):
    assert has_stalled([loss] * 100, 1, rows) == stalled


def test_a_large_table_gives_up_sooner():
    assert has_stalled([1.0] * 24, 1, rows=10_000) and not has_stalled([1.0] * 24, 1, rows=100)
