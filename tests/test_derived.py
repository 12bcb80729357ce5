import runpy
from random import Random

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from spreadsheet import calculated

import evoann
from evoann import EvoANNClassifier, EvoANNRegressor
from evoann.comparison import permutation
from evoann.model.coding import fit_coding
from evoann.model.derived import Derived, Operation, calculate, operands, spelled
from evoann.search.deriving.operators import Operators

RATIO = Operation(Operation(0, "+", 1), "/", 2)
NAMES = ["Ca [mg/L]", "Mg", "K", "Na", "Fe", "Zn"]


def minerals(rows=300, seed=0):
    """Simulated. The age rises and falls with (Ca + Mg) / K."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.lognormal(0, 0.5, (rows, 6)).round(3), columns=NAMES)
    ratio = (X["Ca [mg/L]"] + X["Mg"]) / X["K"]
    return X, np.sin(2 * ratio.clip(upper=6)) + 0.1 * rng.normal(size=rows)


def fitted(X, y, kind=EvoANNRegressor, **options):
    return kind(**{"n_evaluations": 14, "n_jobs": 1, "random_state": 0} | options).fit(X, y)


@given(st.integers(0, 10_000))
def test_the_text_of_an_expression_gives_its_value(seed):
    expression = Operators(range(4), [], Random(seed)).at_random()
    x = np.random.default_rng(seed).normal(size=(4, 5))
    with np.errstate(all="ignore"):
        by_text = eval(spelled(expression, "x[{}]".format), {"x": x})
        found = calculate(expression, x.__getitem__)
    assert np.array_equal(found[~np.isnan(found)], by_text[~np.isnan(found)])


def test_a_gap_a_non_detect_or_a_zero_divisor_gives_a_gap_and_a_tiny_divisor_nothing_wild():
    step = Derived.fit((RATIO, Operation(0, "/", RATIO)), np.array([[1.0, 1, 1], [3, 3, 1]]))
    rows = np.array([[1, 2, 1], [1, np.nan, 1], [1, 1, -np.inf], [1, 1, 0], [1, 1, 1e-9]])
    found = step.apply(rows)[:, 3:]
    assert np.array_equal(found[:, 0], [3, np.nan, np.nan, np.nan, 6], equal_nan=True)
    assert np.isnan(found[1:4, 1]).all()


def test_a_coding_reads_an_expression_only_with_all_its_operands():
    values, rows, numeric = np.random.default_rng(0).random((20, 4)), np.arange(20), np.zeros(4, bool)
    whole, part = (
        fit_coding("standard", values, rows, np.array(inputs), numeric, expressions=(RATIO,))
        for inputs in ([0, 1, 2], [0, 1, 3])
    )
    assert (whole.apply(values).shape[1], part.apply(values).shape[1]) == (4, 3)
    assert whole.only(np.array([3])).inputs.tolist() == [0, 1, 2]


def test_a_ratio_is_found_and_lowers_the_error_of_new_rows():
    X, y = minerals()
    new, truth = minerals(seed=1)
    model, without = fitted(X, y), fitted(X, y, search_space={"derived": 0})
    assert [sorted(operands(each)) for each in model.model_.expressions] == [[0, 1, 2]]
    assert "[Ca [mg/L]]" in model.derived_[0]
    assert without.derived_ == []
    assert 1 - model.score(new, truth) < 0.7 * (1 - without.score(new, truth))


def test_two_inputs_that_are_often_equal_give_a_flag():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(400, 12))).add_prefix("x")
    y = rng.random(400) < 0.3
    X["x5"] = X["x2"] + 0.001 * y * rng.normal(size=400)
    model = fitted(X[:300], y[:300], EvoANNClassifier)
    assert [sorted(operands(each)) for each in model.model_.expressions] == [[2, 5]]
    assert model.score(X[300:], y[300:]) > 0.97


@pytest.mark.parametrize("signal", [0, 1])
def test_noise_and_a_straight_line_give_none(signal):
    X, _ = minerals()
    y = signal * (X["Mg"] + X["K"] - X["Na"]) + 0.1 * np.random.default_rng(1).normal(size=len(X))
    assert fitted(X, y).derived_ == []


@pytest.mark.parametrize("options", [{"max_features": 2}, {"max_features": 2, "max_weights": 12}])
def test_operands_count_under_a_cap(options):
    assert fitted(*minerals(), **options).support_.sum() <= 2


def test_random_search_gets_random_expressions():
    X, _ = minerals()
    y = np.sin(3 * (X["Mg"] / X["K"]).clip(upper=4))
    assert [set(operands(each)) for each in fitted(X, y, strategy="random").model_.expressions] == [{1, 2}]


def test_a_search_that_is_carried_on_ends_as_one_that_never_stopped():
    X, y = minerals()
    model = fitted(X, y, n_evaluations=5, warm_start=True)
    for evaluations in (8, 10, 14):
        model.set_params(n_evaluations=evaluations).fit(X, y)
    assert np.array_equal(model.predict(X), fitted(X, y, n_jobs=2).predict(X))


@pytest.fixture(scope="module")
def searched(tmp_path_factory, cli):
    folder = tmp_path_factory.mktemp("derived")
    for name, seed in (("table", 0), ("test", 1)):
        X, y = minerals(seed=seed)
        X.assign(age=y).to_csv(folder / f"{name}.csv", index=False)
    options = "--target", "age", "--test", folder / "test.csv", "--evaluations", 14, "--out", folder / "run"
    said = cli("search", folder / "table.csv", *options).out
    return evoann.open_run(folder / "run"), said


def test_a_ratio_in_a_small_table_is_found_in_its_shortest_form():
    rng = np.random.default_rng(0)
    X = rng.lognormal(0, 0.6, (250, 12))
    y = 3 * np.sin(2 * np.log((X[:, 0] + X[:, 1]) / X[:, 2])) + rng.normal(0, 0.2, 250)
    model = evoann.EvoANNRegressor(n_evaluations=12, n_jobs=1, random_state=0).fit(X, y).model_
    assert [sorted(operands(each)) for each in model.expressions] == [[0, 1, 2]]


def test_the_terminal_the_report_and_the_json_name_it(searched):
    run, said = searched
    (text,) = run.result["derived"]
    assert text in said and text in (run.folder / "report.html").read_text("utf-8")


@pytest.mark.parametrize("genome", [None, "small"])
def test_every_export_calculates_it(searched, genome, tmp_path):
    model, (samples, _) = searched[0].model(genome), minerals(6, seed=2)
    samples.loc[:3, "K"] = 0, np.nan, 1e-9, -np.inf
    assert model.derived
    samples, expected = samples[model.inputs], model.predict(samples)
    onnx = onnxruntime.InferenceSession(evoann.export(model, None, tmp_path / "m.onnx"))
    found = {
        "onnx": onnx.run(None, {"numbers": samples.to_numpy()})[0][:, 0],
        "python": runpy.run_path(str(evoann.export(model, None, tmp_path / "m.py")))["predict"](samples),
    }
    if genome:
        typed = samples.astype(object).mask(samples == -np.inf, "<0.1")
        found["excel"] = calculated(model, typed, tmp_path / "m.xlsx")["prediction"]
        assert model.derived[0] in evoann.export(model, None, tmp_path / "m.txt").read_text("utf-8")
    for name, predictions in found.items():
        np.testing.assert_allclose(predictions, expected, atol=1e-7, err_msg=name)
    csv = pd.read_csv(evoann.export(model, None, tmp_path / "m.csv"))
    assert set(csv.query("step == 'derived lowest'")["from"]) == set(model.derived)


@pytest.mark.parametrize("genome", ["member", "small"])
def test_a_genome_file_carries_it_to_a_table_in_another_order(searched, genome, cli, tmp_path, no_reports):
    run, (X, y) = searched[0], minerals(100, seed=3)
    genome = genome if genome == "small" else next(each.genome for each in run.model().members if each.coding.derived)
    cli("inspect", run.folder, "--genome", genome, "--save", tmp_path / "genome.toml")
    table = X[NAMES[::-1]].assign(age=y)
    trained = evoann.train(table, tmp_path / "genome.toml", target="age", out=tmp_path / "run")
    assert trained.summary.derived == run.summary.derived
    assert trained.summary.test["r2"] > 0.5


def test_a_replay_takes_what_was_found(searched, tmp_path, no_reports):
    run, samples = searched[0], minerals(5)[0]
    again = evoann.replay(run.folder, out=tmp_path / "again")
    assert np.array_equal(again.model().predict(samples), run.model().predict(samples))


def test_a_permutation_test_does_not_take_it_from_the_real_labels(searched, monkeypatch, no_reports):
    found, real = [], permutation.search_fold
    monkeypatch.setattr(permutation, "search_fold", lambda *given: found.append(real(*given)) or found[-1])
    evoann.validate(searched[0], 1, n_jobs=1)
    assert [len(each.spent.derived) for each in found] == [1, 0]
