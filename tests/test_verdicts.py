"""Ordinary tables and samples that could get a false verdict. All are simulated."""

import datetime
import runpy
from unittest import mock

import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import evoann
from evoann import EvoANNClassifier, EvoANNRegressor
from evoann.errors import EvoANNError
from evoann.prediction.domain import Domain

pytestmark = pytest.mark.usefixtures("no_reports", "few_folds")
QUICK = {"n_evaluations": 4, "n_jobs": 1, "random_state": 0}


def linear(rows, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(10, 1, (rows, 3)), columns=["a", "b", "c"]).round(3)
    return table.assign(y=2 * table.a + table.b + rng.normal(0, 0.2, rows))


def skewed(rows, seed=0):
    table = linear(rows, seed)
    return table.assign(y=np.exp(0.6 * (table.y - 30)))


def search(table, folder, **options):
    table.to_csv(folder / "train.csv", index=False)
    return evoann.run_search(folder / "train.csv", target="y", n_evaluations=4, out=folder / "run", **options)


@pytest.mark.parametrize("library", [pl.from_pandas, pa.Table.from_pandas, pd.DataFrame])
def test_any_frame_is_matched_by_name_and_spelling(library, tmp_path):
    table = linear(60).rename(columns={"a": "900.0"}).assign(fruit=["lime", "fig"] * 30)
    y = table.pop("y") + 5 * (table.fruit == "lime")
    estimator = EvoANNRegressor(**QUICK).fit(library(table), y)
    export = runpy.run_path(evoann.export(estimator, "python", tmp_path / "model.py"))["predict"]
    other = table.iloc[:, ::-1].rename(columns={"900.0": "900", "b": "B"}).assign(fruit=["Lime", "fig "] * 30)
    for predict in (estimator.predict, estimator.model_.predict, export):
        np.testing.assert_allclose(predict(library(other)), estimator.predict(table))
        with pytest.raises(ValueError, match=r"'c' holds date"):
            predict(library(table.assign(c=datetime.datetime(2024, 1, 31))))


def test_empty_text_is_no_class():
    with pytest.raises(EvoANNError, match="empty text"):
        EvoANNClassifier(**QUICK).fit(linear(30), ["", *["ripe", "green"] * 14, "ripe"])


def test_a_blank_widens_the_interval_and_the_domain_is_fitted_once(tmp_path):
    run, new = search(linear(100), tmp_path), linear(300, seed=1)
    with mock.patch.object(Domain, "fit", side_effect=AssertionError):
        whole, blank = (evoann.predict(run, pl.from_pandas(each)) for each in (new, new.assign(a=np.nan)))
    assert min(new.y.between(each.lower, each.upper).mean() for each in (whole, blank)) >= 0.8
    assert (blank.upper - blank.lower).mean() > 4 * (whole.upper - whole.lower).mean()


def test_a_skewed_target_is_learnt_on_logs_and_never_negative(tmp_path):
    run, new = search(skewed(150), tmp_path), skewed(1000, seed=1)
    result, top = evoann.predict(run, new), new.y > new.y.quantile(0.9)
    assert run.summary.best.evaluation.genome.target_coding == "log" and run.summary.test["r2"] > 0.8
    assert result.lower.min() >= 0 and new.y.between(result.lower, result.upper)[top].mean() >= 0.8
    far = pd.concat([new, new - 8, new + 8])[["a", "b", "c"]]
    expected = run.model().predict(far)
    script, graph = (evoann.export(run, None, tmp_path / name) for name in ("model.py", "model.onnx"))
    np.testing.assert_allclose(runpy.run_path(script)["predict"](far), expected, atol=1e-8)
    np.testing.assert_allclose(
        onnxruntime.InferenceSession(graph).run(None, {"numbers": far.to_numpy()})[0][:, 0], expected, atol=1e-8
    )
    assert expected.min() == 0


def test_one_skewed_target_leaves_the_other_as_it_is():
    table = skewed(150)
    targets = pd.DataFrame({"lead": table.pop("y"), "delta": table.c - 35})
    estimator = EvoANNRegressor(search_space={"target_codings": "log"}, **QUICK).fit(table, targets)
    assert estimator.score(table, targets) > 0.9


def test_an_estimator_takes_its_data_as_given():
    table = linear(80)
    table.loc[5, ["a", "y"]] = -999, 3000
    estimator = EvoANNRegressor(**QUICK).fit(table.drop(columns="y"), table.y)
    sample = estimator._basis.sample
    assert sample.values[5, 0] == -999 and sample.y[5, 0] == 3000


def test_a_far_input_wrecks_nothing():
    table, new = linear(80), linear(100, seed=1)
    table.loc[5, "b"] = 1000
    estimator = EvoANNRegressor(n_evaluations=25, n_jobs=1, random_state=0).fit(table.drop(columns="y"), table.y)
    assert estimator.score(new.drop(columns="y"), new.y) > 0.95


def test_every_level_counts():
    rng = np.random.default_rng(0)
    variety = np.arange(150).repeat(6)
    table = pd.DataFrame({"variety": [f"v{each}" for each in variety], "x": rng.normal(size=900)})
    y = rng.normal(size=150)[variety]
    assert EvoANNRegressor(independent=True, **QUICK).fit(table, y).score(table, y) > 0.95
    with mock.patch("evoann.data.table.MAX_LEVEL_CELLS", 100_000), pytest.raises(EvoANNError, match="merge the rare"):
        EvoANNRegressor(**QUICK).fit(table, y)
