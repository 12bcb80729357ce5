import runpy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from test_export import assert_same, mixed_table, run_onnx

import evoann
from evoann import inspection
from evoann.families.radial.evidence import Evidence, Hyperparameters
from evoann.families.radial.network import UNIT_SHAPES, RadialNetwork
from evoann.families.radial.ridge import ridge
from evoann.families.radial.solving import solve_radial
from evoann.model.ensemble import Model
from evoann.search.space import load_space
from evoann.storage.files import load_archive, save_archive

pytestmark = pytest.mark.usefixtures("few_folds")

SHAPES = [None, *UNIT_SHAPES]


def only_radial(**keys):
    starts = [{"radial": shape, "coding": "asinh"} for shape in ("linear", *UNIT_SHAPES)]
    return {"start": starts, "folds": 2} | keys


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("rows", "columns"), [(25, 5), (9, 12)])
def test_the_likelihoods_gradient_is_its_slope(shape, rows, columns):
    rng, groups = np.random.default_rng(0), np.arange(columns) // 2
    x, y = (each - each.mean(axis=0) for each in (rng.normal(size=(rows, columns)), rng.normal(size=(rows, 2))))
    evidence, logs = Evidence(x, y, groups, shape, 0.5, rows > 20).compressed(), rng.normal(0, 0.3, groups[-1] + 4)
    np.testing.assert_allclose(
        evidence.loss(logs)[1], approx_fprime(logs, lambda at: evidence.loss(at)[0], 1e-6), atol=1e-3
    )


def test_learning_finds_the_inputs_that_matter():
    x = np.random.default_rng(0).normal(size=(80, 6))
    y = np.sin(2 * x[:, [1]]) * x[:, [4]]
    evidence = Evidence(x / 6**0.5, y - y.mean(), np.arange(6), "gauss", 1.5, False)
    scales = evidence.maximised(Hyperparameters.usual(6), 30, lambda: None).scales
    assert scales[[1, 4]].min() > 5 * scales[[0, 2, 3, 5]].max()


@pytest.mark.parametrize("columns", [4, 30])
def test_ridge_and_its_left_out_predictions_are_scikit_learns(columns):
    rng, reference = np.random.default_rng(0), Ridge(0.3, fit_intercept=False)
    x, y = rng.normal(size=(15, columns)), rng.normal(size=(15, 2))
    weights, left_out = ridge(x, y, 0.3, 10)
    np.testing.assert_allclose(weights.T, reference.fit(x, y).coef_)
    np.testing.assert_allclose(left_out, cross_val_predict(reference, x, y, cv=LeaveOneOut())[:10])


def test_a_network_with_a_centre_for_each_row_predicts_as_a_gaussian_process_does():
    rng = np.random.default_rng(0)
    x, new = rng.uniform(-1, 1, (2, 150, 2))
    y = np.sin(3 * x[:, :1]) * x[:, 1:] + rng.normal(0, 0.1, (150, 1))
    network = solve_radial(
        x, y, np.arange(len(x)), np.ones(2), Hyperparameters(np.ones(2), 1, 1e-9, 0.01), "gauss", 150, None, rng
    )
    process = GaussianProcessRegressor(kernels.RBF(0.5**0.5) + 1, alpha=0.01, optimizer=None).fit(x, y - y.mean())
    np.testing.assert_allclose(network.apply(new)[:, 0], process.predict(new) + y.mean(), atol=0.01)


@given(st.integers(0, 10**6), st.integers(2, 40), st.integers(1, 5), st.sampled_from([2, 3, 1000]))
def test_no_centre_is_a_row_even_among_copies_and_on_a_grid(seed, rows, columns, levels):
    rng = np.random.default_rng(seed)
    x, usual = rng.integers(levels, size=(rows, columns)).astype(float), Hyperparameters.usual(columns)
    network = solve_radial(
        x, rng.normal(size=(rows, 1)), np.arange(rows), np.ones(columns), usual, "matern", 30, None, rng
    )
    assert len(network.centres) <= 30 and np.isfinite(network.apply(x)).all()
    assert cdist(network.centres / network.scales, x).min(initial=1) > 1e-4


@pytest.fixture(scope="module", params=["classes", "skewed"])
def fitted(request):
    table = mixed_table(0).drop(columns="huge")
    signal = table["unused"].fillna(0) + (table["colour"] == "red")
    kind, y = (evoann.EvoANNClassifier, np.digitize(signal, [0, 1]))
    kind, y = (kind, y) if request.param == "classes" else (evoann.EvoANNRegressor, np.exp(signal))
    return kind(n_evaluations=4, search_space=only_radial(), n_jobs=1, random_state=0).fit(table, y)


def test_radial_networks_survive_saving_and_every_export(fitted, tmp_path):
    model, table = fitted.model_, mixed_table(1)
    assert all(isinstance(member.network, RadialNetwork) for member in model.members)
    save_archive(tmp_path / "m.npz", model)
    saved = load_archive(tmp_path / "m.npz", Model)
    np.testing.assert_allclose(saved.evaluate(model.matrix(table)), model.evaluate(model.matrix(table)), rtol=1e-12)
    assert len(saved.codings) == len(model.codings) < len(model.members)
    with_units = next(member for member in model.members if len(member.network.centres))
    shapes = [
        replace(with_units, steps=(replace(with_units.network, shape=shape), *with_units.steps[1:]))
        for shape in UNIT_SHAPES
    ]
    model = replace(model, members=tuple(replace(each, share=0.1) for each in (*model.members, *shapes)))
    module = runpy.run_path(str(evoann.export(model, None, tmp_path / "m.py")))
    assert_same(model, table, module["predict"](table), model.classes_ is not None and module["predict_proba"](table))
    assert_same(model, table, *run_onnx(evoann.export(model, None, tmp_path / "m.onnx"), table))


def test_the_csv_is_enough_to_predict_from(tmp_path):
    x = np.random.default_rng(0).normal(size=(30, 2))
    space = {"start": [{"radial": "matern", "coding": "raw"}], "codings": "raw", "folds": 2}
    model = evoann.EvoANNRegressor(n_evaluations=1, search_space=space, n_jobs=1).fit(x, x[:, 0] * x[:, 1])
    table = pd.read_csv(evoann.export(model, "csv", tmp_path / "m.csv"), converters={"value": float})
    steps = {step: rows.set_index(["to", "from"])["value"] for step, rows in table.groupby("step")}
    sample = pd.Series({"x0": 0.3, "x1": -1.0})
    distances = np.sqrt(((steps["unit centre"].unstack() - sample * steps["scale"].droplevel(0)) ** 2).sum(axis=1))
    total = (
        steps["weight"].droplevel(0) @ pd.concat([sample, (1 + distances) * np.exp(-distances)]) + steps["bias"].item()
    )
    expected = model.predict(sample.to_numpy()[None])[0]
    assert total * steps["output scale"].item() + steps["output center"].item() == pytest.approx(expected)


def test_a_space_that_shapes_the_dense_networks_has_no_others_unless_it_asks():
    assert load_space({"folds": 3}).radial and load_space({"depth": 1, "radial": "gauss"}).radial == ("gauss",)
    assert not any(load_space(each).radial for each in ({"depth": 1}, {"radial": []}, "wine-bp", "ga-bp"))


def test_radial_genomes_breed_resume_and_show_their_scales(tmp_path, cli):
    x = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 4))).add_prefix("x")
    x.assign(y=np.sin(2 * x["x2"]) + 0.1 * x["x0"]).to_csv(tmp_path / "t.csv", index=False)
    (x + 0.5).eval("y = sin(2 * x2)").to_csv(tmp_path / "test.csv", index=False)
    options = {
        "target": "y",
        "search_space": only_radial(parallel=2, centres=20),
        "test": tmp_path / "test.csv",
        "n_jobs": 1,
    }
    whole = evoann.run_search(tmp_path / "t.csv", out=tmp_path / "whole", n_evaluations=16, **options)
    evoann.run_search(tmp_path / "t.csv", out=tmp_path / "parts", n_evaluations=9, **options)
    parts, history = evoann.resume(tmp_path / "parts", n_evaluations=16, n_jobs=1), whole.history()
    np.testing.assert_array_equal(parts.held_out().predictions, whole.held_out().predictions)
    radial = history[history["kind"] == "radial"]
    assert radial["inherited"].any() and radial["centres"].max() <= 20
    assert inspection.Genomes(whole).scales().idxmax() == "x2"
    assert "Input scales" in cli("inspect", whole.folder, "--genome", "best").out
    assert "Input scale" in (whole.folder / "report.html").read_text("utf-8")
