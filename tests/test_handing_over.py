"""An export reads cells as `predict` does, says how good it is, and gives no sample away. The tables are simulated."""

import re
import runpy
from dataclasses import replace
from itertools import product

import numpy as np
import onnxruntime
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from spreadsheet import Percent, calculated

import evoann
from evoann.families.formula import formula
from evoann.families.radial.network import RadialNetwork
from evoann.families.sparse.network import BIAS, SparseNetwork
from evoann.model.coding import fit_coding
from evoann.model.ensemble import Member
from evoann.reading import read_samples

pytestmark = pytest.mark.usefixtures("no_reports", "few_folds")
NBSP = "\N{NO-BREAK SPACE}"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("handing"), np.random.default_rng(0)
    table = pd.DataFrame({"cement": rng.uniform(100, 540, 60).round(), "fat": rng.uniform(4, 12, 60).round(1)})
    table["mix"] = ["1,5", "2", "Côte d'Or", "=a b", None, "Côte d'Or"] * 10
    table["gene"] = rng.choice(["AA", "Aa", "aa"], 60)
    table["y"] = table["cement"] / 50 + table["fat"] + rng.normal(0, 0.2, 60)
    table.loc[::13, "cement"] = -999
    table.assign(fat=table["fat"].astype(str) + "%").to_csv(folder / "train.csv", index=False)
    options = {"missing": ["-999", "no result"], "keep": "mix", "n_evaluations": 2, "n_jobs": 1}
    return evoann.run_search(folder / "train.csv", target="y", out=folder / "run", **options)


@pytest.fixture(scope="module", params=["small network", "quadratic"])
def exports(request, run, tmp_path_factory):
    """Of a model in which every input and level counts."""
    model, values, rng = run.model(), run.sample().values, np.random.default_rng(0)
    name = "quadratic" if request.param == "quadratic" else "standard"
    coding = fit_coding(name, values, np.arange(len(values)), np.arange(4), model.schema.categorical)
    weights = rng.normal(0, 0.3, len(coding.columns) + 1).round(3)
    network = SparseNetwork(("linear",), (0,) * len(weights), (*range(len(coding.columns)), BIAS), weights)
    if name == "quadratic":
        count = len(coding.columns)
        network = RadialNetwork("gauss", np.ones(count), np.zeros((0, count)), np.zeros((0, 1)), weights[:, None])
    model = replace(model, members=(Member(0, 1.0, coding, (network,)),))
    folder = tmp_path_factory.mktemp("exports")
    python = runpy.run_path(evoann.export(model, None, folder / "m.py"))["predict"]
    return model, python, onnxruntime.InferenceSession(evoann.export(model, None, folder / "m.onnx")), folder


def spelt(*ways):
    """A cell as a file's text, as a spreadsheet holds it, and as ONNX's number."""
    return st.sampled_from([way if isinstance(way, tuple) else (way, way, way) for way in ways])


GAPS = spelt(
    ("", None, np.nan),
    ("-999", -999, -999),
    ("-9.99e2", -999, -999),
    ("-999.0", "-999.0", -999),
    ("No result", "No result", np.nan),
    ("n/a", "n/a", np.nan),
    ("n.d.", "n.d.", -np.inf),
    ("<0.1", "<0.1", -np.inf),
)
TENTHS = st.integers(1, 6000).map(lambda tenths: tenths / 10)
SAMPLE = st.fixed_dictionaries(
    {
        "cement": GAPS | TENTHS.map(lambda x: (str(x), x, x)),
        "fat": GAPS | TENTHS.flatmap(lambda x: spelt((f"{x}%", Percent(x), x), (f"{x} %", f"{x}%", x))),
        "mix": spelt(
            *("1,5", "1.5", " 1,5", "2", "2.0", ("2", 2, "2"), "", "-999", "unseen", "1,50"),
            *("Côte d'Or", f"CÔTE{NBSP}D'OR ", "Co\u0302te d'Or", "côte  d'or.", "=a b", f"=A{NBSP}b", "=ab"),
        ),
        "gene": spelt("AA", "Aa", "aa", " Aa", "aA"),
    }
)


def by_the_csv(table, coded, labels):
    """The last steps, by hand. The other tests of the CSV follow its codings."""
    rows = table[table["step"].isin(["weight", "bias"])]
    columns = pd.DataFrame(coded, columns=labels).assign(bias=1.0)
    total = columns[rows["from"].str.removeprefix("'").fillna("bias")].to_numpy() @ rows["value"].to_numpy()
    scale, center, floor = table["value"].iloc[-3:]
    return np.maximum(total * scale + center, floor)


@settings(max_examples=8)
@given(samples=st.lists(SAMPLE, min_size=12, max_size=12))
def test_every_format_reads_cells_as_predict_does(run, exports, samples):
    model, python, onnx, folder = exports
    texts, cells, given = (pd.DataFrame(samples).map(lambda ways, at=at: ways[at]) for at in range(3))
    texts.assign(id=range(len(texts))).to_csv(folder / "new.csv", index=False)
    read = read_samples(folder / "new.csv", run.record.data.reading, model.inputs)
    expected = model.predict(read.inputs)
    feed = {"numbers": given[["cement", "fat"]].to_numpy(float), "categories": given[["mix", "gene"]].to_numpy(object)}
    csv = pd.read_csv(evoann.export(model, None, folder / "m.csv", overwrite=True))
    codes = csv["value"][csv["step"] == "gap code"].tolist()
    coding, uncoded = model.codings[0], replace(model.schema, gap_codes=())
    coded = coding.apply(uncoded.matrix(given.replace(codes, np.nan)))
    found = {
        "a frame of text": model.predict(texts),
        "a frame of numbers": model.predict(given),
        "python, from text": python(texts.to_dict("records")),
        "python, from numbers": python(given),
        "onnx": onnx.run(None, feed)[0][:, 0],
        "csv": by_the_csv(csv, coded, coding.labels(model.schema)),
        "excel": calculated(model, cells.assign(id="S"), folder / "m.xlsx")["prediction"],
    }
    for name, predictions in found.items():
        np.testing.assert_allclose(predictions, expected, rtol=1e-9, atol=1e-8, err_msg=name)


def test_a_percent_where_training_had_none_is_an_error_everywhere(exports):
    model, python, _, folder = exports
    sample = pd.DataFrame({"cement": ["8%"], "fat": [8], "mix": ["2"], "gene": ["AA"]})
    for predict in (model.predict, python):
        with pytest.raises(ValueError, match="% sign"):
            predict(sample)
    found = calculated(model, pd.concat([sample, sample.assign(cement=[Percent(8)])]), folder / "m.xlsx")
    assert found["prediction"].isna().all() and set(found["warning"]) == {"Check cement: it cannot be read"}


def test_a_gap_code_is_no_new_level_and_spares_the_header(run, tmp_path):
    sample = pd.DataFrame({"cement": [300], "fat": [8], "mix": ["-999"], "gene": ["AA"]})
    assert not evoann.predict(run, sample)["outside_domain"].item()
    (tmp_path / "t.csv").write_text("name,998,999\na,1.5,999\nb,2.5,3.5\nc,2.1,3.1\n", encoding="utf-8")
    assert evoann.read_table(tmp_path / "t.csv", missing="999", header=1)["999"].isna().tolist() == [True, False, False]


def test_no_printed_square_changes_sign_in_a_spreadsheet(run):
    model = run.model("small")
    network = SparseNetwork(("gauss", "linear"), (0, 1), (0, -2), np.array([0.5, 2.0]))
    coding = model.codings[0].only(np.array([0]))
    text = formula(replace(model, members=(Member(0, 1.0, coding, (network,)),)), notes=False)
    assert "exp(-((0.5 * x1)^2))" in text


def test_the_workbook_warns_beside_a_doubtful_row(run, exports, monkeypatch, tmp_path):
    monkeypatch.setattr(type(run), "model", lambda *_: exports[0])
    rows = [
        [300, 8, "2", "AA"],
        [0.54, 8, "2", "AA"],
        [300, 80, "2", "AA"],
        [300, 8, "3", "AA"],
        [-999, None, "", "AA"],
    ]
    samples = pd.DataFrame(rows, columns=exports[0].inputs).assign(id=list("ABCDE"))
    found = calculated(run, samples, tmp_path / "m.xlsx")
    assert found["id"].tolist() == list("ABCDE") and found["prediction"].notna().all()
    assert found["warning"].tolist() == [
        "",
        "Check cement: it is outside the training range",
        "Check fat: it is outside the training range",
        "Check mix: training had no such level",
        "Most inputs are blank",
    ]
    above = {row[0]: row[1:3] for row in openpyxl.load_workbook(tmp_path / "m.xlsx")["Predict"].values}
    assert above["unit"][1] == "%" and above["trained from"] == tuple(np.nanmin(run.sample().values[:, :2], axis=0))


def test_a_small_network_comes_with_its_own_score_beside_the_models(cli, run, tmp_path):
    printed = cli("export", run.folder, "--out", tmp_path / "m.xlsx").out
    own, whole = re.search(r"Held-out RMSE: (\S+) for this small network, and (\S+) for", printed).groups()
    assert float(own) == pytest.approx(run.result["small"]["test"]["rmse"], rel=0.01)
    assert float(whole) == pytest.approx(run.result["test"]["rmse"], rel=0.01)
    assert openpyxl.load_workbook(tmp_path / "m.xlsx")["Predict"]["A2"].value in printed


def test_a_designs_quadratic_is_written_in_real_units(cli, tmp_path):
    runs = pd.DataFrame([*product((50, 60, 70), (20, 40, 60)), *[(60, 40)] * 3], columns=["T", "t"])
    truth = 5 + 2 * runs["T"] + 0.5 * runs["t"] - 0.02 * runs["T"] ** 2 + 0.01 * runs["T"] * runs["t"]
    runs.assign(y=truth + np.random.default_rng(0).normal(0, 0.1, 12)).to_csv(tmp_path / "d.csv", index=False)
    printed = cli("search", tmp_path / "d.csv", "--target", "y", "--jobs", 1, "--out", tmp_path / "run").out
    run = evoann.open_run(tmp_path / "run")
    assert "small" not in run.result and "mall network" not in printed
    equation = re.search(r"\[y\] = (.*)", printed)[1]
    assert equation in cli("inspect", run.folder).out
    assert equation in evoann.export(run, None, tmp_path / "m.txt").read_text("utf-8")
    typed = re.sub(r"\[(\w)\]", r"runs['\1']", equation).replace("^", "**")
    np.testing.assert_allclose(eval(typed, {"max": np.maximum, "runs": runs}), run.model().predict(runs), atol=1e-3)
    np.testing.assert_allclose(calculated(run, runs, tmp_path / "m.xlsx")["prediction"], run.model().predict(runs))


def test_under_a_cap_the_small_network_needs_no_other_input(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(60, 1)) + 0.3 * rng.normal(size=(60, 12))).add_prefix("x")
    table["y"] = table.sum(axis=1)
    run = evoann.run_search(table, target="y", max_features=3, n_evaluations=3, n_jobs=1, out=tmp_path / "run")
    assert set(run.model("small").inputs) <= set(run.model().inputs) and len(run.model().inputs) <= 3


@pytest.mark.parametrize("kitchens", [30, 2], ids=["by recipe", "by kitchen"])
def test_no_recipe_can_be_read_from_the_centres(kitchens, tmp_path):
    rng = np.random.default_rng(0)
    recipes = rng.uniform(5, 40, (30, 5))
    X = np.repeat(recipes, 4, axis=0) + rng.normal(0, 0.05, (120, 5))
    space = {"start": [{"kind": "radial", "coding": "standard", "shape": "gauss"}], "target_codings": "standard"}
    model = evoann.EvoANNRegressor(n_evaluations=1, search_space=space, n_jobs=1, random_state=0)
    model.fit(X, np.sin(X / 10).sum(axis=1), groups=np.repeat(np.arange(30) % kitchens, 4))
    table = pd.read_csv(evoann.export(model, None, tmp_path / "m.csv"))
    scale, gain, center = (table["value"][table["step"] == step].to_numpy() for step in ("scale", "gain", "center"))
    centres = table["value"][table["step"] == "unit centre"].to_numpy().reshape(-1, 5) / scale / gain + center
    misses = np.abs(centres[:, None] / recipes - 1).max(axis=2)
    assert len(centres) > 30 and 0.01 < misses.min() < 0.3
