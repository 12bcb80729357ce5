from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import evoann
from evoann.data.table import Table
from evoann.families.radial.network import RadialNetwork
from evoann.model.surface import has_surface, lack_of_fit
from evoann.scoring.baselines import linear_predictions

INSIDE = np.random.default_rng(0).uniform(-1, 1, (300, 4))


def box_behnken(factors):
    pairs = product(combinations(range(factors), 2), product((-1, 1), repeat=2))
    return np.array([*(np.eye(factors)[list(pair)].T @ signs for pair, signs in pairs), *np.zeros((5, factors))])


def terms(x):
    first, second = np.triu_indices(x.shape[1])
    return np.column_stack([np.ones(len(x)), x, x[:, first] * x[:, second]])


def bowl(x):
    return 40 + 3 * x[:, 0] + 2 * x[:, 1] + 1.5 * x[:, 0] * x[:, 1] - 3 * np.square(x).sum(axis=1)


def peak(x):
    return 20 + 30 * np.exp(-np.square(x - [0.6, -0.3, 0.1, 0.5][: x.shape[1]]).sum(axis=1))


def measured(truth, x, seed=0):
    return truth(x) + np.random.default_rng(seed).normal(0, 0.3, len(x))


def errors(truth):
    """Of evoann's model and of a plain quadratic, between the runs; and that model."""
    y = measured(truth, x := box_behnken(4))
    model = evoann.EvoANNRegressor(n_evaluations=5, n_jobs=1, random_state=0).fit(x, y)
    both = model.predict(INSIDE), terms(INSIDE) @ np.linalg.lstsq(terms(x), y)[0]
    return *(np.sqrt(np.mean((each - truth(INSIDE)) ** 2)) for each in both), model.model_


def test_a_quadratic_truth_gets_the_quadratic_alone():
    ours, plain, model = errors(bowl)
    assert ours == pytest.approx(plain, rel=0.1) and model.n_weights == 15
    assert [type(member.network) for member in model.members] == [RadialNetwork]
    assert "x0 × x1" in model.codings[0].labels(model.schema)


def test_a_peak_is_evidence_to_depart_on():
    ours, plain, model = errors(peak)
    assert ours < 0.8 * plain and len(model.members) > 1


def test_lack_of_fit_is_the_textbook_f_test():
    x = box_behnken(3)
    y = measured(peak, x)
    residual, pure = np.linalg.lstsq(terms(x), y)[1][0], np.var(y[-5:]) * 5
    assert lack_of_fit(terms(x)[:, 1:], y[:, None]) == pytest.approx(
        stats.f.sf((residual - pure) / 3 / (pure / 4), 3, 4)
    )
    assert lack_of_fit(terms(x)[:13, 1:], y[:13, None]) is None


def test_a_design_stays_one_without_repeats_and_after_more_runs():
    def is_design(x):
        return has_surface(Table.build(x, measured(bowl, x), "regression"))

    grid = np.array(list(product((1, 2, 3), repeat=3)), float)
    assert is_design(grid) and is_design(np.vstack([box_behnken(4), INSIDE[:12]]))
    assert not is_design(INSIDE[:40]) and not is_design(np.vstack([INSIDE[:40], INSIDE[:4]]))


def test_the_baseline_of_a_design_is_the_plain_quadratic(tmp_path):
    y = measured(peak, x := box_behnken(3))
    predicted = linear_predictions(Table.build(x, y, "regression"), np.arange(17), INSIDE[:, :3], "rmse", None)
    np.testing.assert_allclose(predicted[:, 0], terms(INSIDE[:, :3]) @ np.linalg.lstsq(terms(x), y)[0])


def test_compare_sets_the_quadratic_beside_the_searches(tmp_path, monkeypatch):
    monkeypatch.setattr("evoann.comparison.ordinary.learners.forest", lambda data, _: (0 * data.test[:, :1], 1))
    monkeypatch.setattr("evoann.comparison.ordinary.learners.boosting", lambda data, _: (0 * data.test[:, :1], 1))
    pd.DataFrame(x := box_behnken(4)).add_prefix("x").assign(y=measured(bowl, x)).to_csv(
        tmp_path / "d.csv", index=False
    )
    table = evoann.compare(tmp_path / "d.csv", target="y", time_budget=0.3, seeds=1, n_jobs=1).table
    scores = table["rmse"]
    assert scores["quadratic"] < 0.5 * scores["ridge"]
