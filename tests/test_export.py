import json
import runpy
import subprocess
import sys
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import evoann
from evoann.data.schema import Schema
from evoann.data.table import Outputs
from evoann.families.dense.network import DenseNetwork
from evoann.model.activations import ACTIVATIONS
from evoann.model.coding import fit_coding
from evoann.model.ensemble import Member, Model
from evoann.model.steps import Numbers, Step

pytestmark = pytest.mark.usefixtures("few_folds")
CODINGS = ["raw", "minmax", "standard", "robust", "asinh", "whiten", "pca2", "bins8", "quadratic"]
ODD_NAME = '酒精 """\n\'\\ {x} $x_1$'
OUTPUTS = {
    "text": Outputs(("y",), np.array(["01", "酱油", '"""'])),
    "integers": Outputs(("y",), np.array([3, 5, 8])),
    "booleans": Outputs(("y",), np.array([False, True])),
    "one target": Outputs(("y",), None, (5.0,), (2.0,)),
    "two targets": Outputs(("y", ODD_NAME), None, (1e12, -3.0), (1e3, 0.1)),
}


def mixed_table(seed, rows=80):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "colour": rng.choice(["red", "白", "None", *["unseen"] * seed], rows),
            "unused": rng.normal(size=rows),
            ODD_NAME: rng.normal(size=rows),
            "lead": np.where(rng.random(rows) < 0.1, -np.inf, rng.lognormal(0, 2, rows) * 1e-12),
            "huge": 1e12 + rng.normal(size=rows),
            "constant": 7.0,
            "batch": pd.Categorical(rng.integers(1, 4, rows)),
        }
    )
    return table.mask(rng.random(table.shape) < 0.1)


def random_model(outputs, inputs=(0, 2, 3, 4, 5, 6)):
    """One network for each coding, with every activation and depth among them."""
    table, rng, members = mixed_table(0), np.random.default_rng(0), []
    schema = Schema.infer(table)
    for number, name in enumerate(CODINGS):
        used = np.array([i for i in inputs if name != "raw" or i != 4] or [2])
        coding = fit_coding(name, schema.matrix(table), np.arange(len(table)), used, schema.categorical)
        activations = tuple(np.roll(list(ACTIVATIONS), number)[: number % 5].tolist())
        sizes = [len(coding.columns), *[5] * len(activations), outputs.count]
        layers = tuple(rng.normal(0, 0.6, (b, a + 1)).astype(np.float32) for a, b in pairwise(sizes))
        members.append(Member(number, (number + 1) / 45, coding, (DenseNetwork(activations, layers),)))
    return Model(schema, outputs, tuple(members), 1.3)


def run_onnx(path, table):
    onnx, runtime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    onnx.checker.check_model(path, full_check=True)
    session = runtime.InferenceSession(path)
    names = {key: json.loads(text) for key, text in session.get_modelmeta().custom_metadata_map.items()}
    feed = {
        "numbers": table[names["numbers"]].to_numpy(float),
        "categories": table[names["categories"]].astype(object).astype("string").fillna("").to_numpy(object),
    }
    return session.run(None, {each.name: feed[each.name] for each in session.get_inputs()})


def assert_same(model, table, predictions, probabilities=None):
    if model.classes_ is None:
        expected = model.predict(table)
        np.testing.assert_allclose(predictions.reshape(expected.shape), expected, rtol=1e-15, atol=1e-8)
    else:
        assert list(map(repr, predictions.tolist())) == list(map(repr, model.predict(table).tolist()))
        np.testing.assert_allclose(probabilities, model.predict_proba(table), atol=1e-8)


@pytest.mark.parametrize("kind", OUTPUTS)
@pytest.mark.parametrize("inputs", [(0, 2, 3, 4, 5, 6), (2, 3), (0, 6)], ids=["mixed", "numbers", "categories"])
def test_onnx_agrees_with_the_model(tmp_path, kind, inputs):
    pytest.importorskip("onnx")
    model, table = random_model(OUTPUTS[kind], inputs), mixed_table(1)
    assert_same(model, table, *run_onnx(evoann.export(model, "onnx", tmp_path / "m.onnx"), table))


@pytest.mark.parametrize("kind", OUTPUTS)
def test_python_agrees_with_the_model(tmp_path, kind):
    model, table = random_model(OUTPUTS[kind]), mixed_table(1)
    module = runpy.run_path(str(evoann.export(model, "python", tmp_path / "m.py")))
    assert module["FACTS"]["inputs"] == model.inputs and ODD_NAME in model.inputs
    needed = table[model.inputs]
    as_text = needed.astype(object).astype("string").fillna("").replace("-inf", "<LOD").to_dict("records")
    for X in (
        table,
        needed.iloc[:, ::-1],
        needed.to_dict("list"),
        as_text,
        table.to_numpy(),
        needed.to_numpy().tolist(),
    ):
        assert_same(model, table, module["predict"](X), model.classes_ is not None and module["predict_proba"](X))


def test_python_names_bad_input(tmp_path):
    predict = runpy.run_path(str(evoann.export(random_model(OUTPUTS["text"]), None, tmp_path / "m.py")))["predict"]
    table = mixed_table(1)
    for bad in (table.drop(columns="lead"), table.assign(lead="some"), table.assign(lead=np.inf)):
        with pytest.raises(ValueError, match="'lead'"):
            predict(bad)


def test_python_needs_only_numpy(tmp_path):
    evoann.export(random_model(OUTPUTS["integers"], (2, 3)), "python", tmp_path / "model.py")
    code = "import sys, model; model.predict([[1, 2]]); print({'evoann', 'pandas', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).strip() == "set()"


def test_the_csv_is_enough_to_predict_from(tmp_path):
    model, sample = random_model(OUTPUTS["one target"]), mixed_table(1).iloc[0]
    sample["lead"], sample["huge"], sample["colour"], sample["batch"] = -np.inf, np.nan, "白", 2
    file = evoann.export(model, "csv", tmp_path / "weights.csv")
    table, total = pd.read_csv(file, converters={"value": float}), 0
    for _, rows in table.groupby("network"):

        def step(name, by="from", rows=rows):
            return rows[rows["step"] == name].set_index(by)["value"]

        z = sample[step("fill").index].astype(float).fillna(step("fill"))
        z = z.mask(z == -np.inf, step("non-detect"))
        z = z.mask(step("knee") > 0, np.arcsinh(z / step("knee")))
        z = ((z - step("center")) * step("gain")).clip(-step("limit").item(), step("limit").item())
        z /= np.sqrt(1 + (z / (step("soft").item() or np.inf)) ** 2)
        values = z.to_dict() | step("projection", ["from", "to"]).mul(z, level=0).groupby("to").sum().to_dict()
        for (source, to), middle in step("bin middle", ["from", "to"]).items():
            values[to] = np.clip((z[source] - middle) * step("bin slope", "to")[to], -1, 1)
        for source, to in step("factor", ["from", "to"]).index:
            values[to] = values.get(to, 1) * z[source]
        for source, to in step("flag", ["from", "to"]).index:
            values[to] = to == (f"{source} is missing" if pd.isna(sample[source]) else f"{source} = {sample[source]}")
        for (_, activation), layer in rows.groupby(["layer", "activation"]):
            weights = step("weight", ["from", "to"], layer).unstack("from")
            sums = weights @ pd.Series(values, dtype=float)[weights.columns] + step("bias", "to", layer)
            values = dict(zip(sums.index, ACTIVATIONS.get(activation, np.array)(np.array(sums)), strict=True))
        total += step("share").item() * values["y"]
    scale, center = table["value"].iloc[-2:]
    assert total * scale + center == pytest.approx(model.predict(sample.to_frame().T)[0], abs=1e-9)


def test_the_csv_holds_no_formula(tmp_path):
    model = random_model(replace(OUTPUTS["one target"], names=("=1+A1",)))
    assert pd.read_csv(evoann.export(model, "csv", tmp_path / "w.csv"))["to"].iloc[-1] == "'=1+A1"


def test_a_fitted_estimator_exports(tmp_path):
    X = np.random.default_rng(0).normal(size=(40, 3))
    estimator = evoann.EvoANNRegressor(n_evaluations=2, n_jobs=1, random_state=0)
    with pytest.raises(evoann.EvoANNError, match="fitted"):
        evoann.export(estimator, "python", tmp_path / "m.py")
    module = runpy.run_path(str(evoann.export(estimator.fit(X, X[:, 0]), "python", tmp_path / "m.py")))
    np.testing.assert_allclose(module["predict"](X), estimator.predict(X), atol=1e-9)


def test_a_missing_onnx_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(evoann.EvoANNError, match=r"\.\[onnx\]"):
        evoann.export(random_model(OUTPUTS["text"]), "onnx", tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)), columns=["a", "b", "c"])
    X.assign(y=X["a"] ** 2).to_csv(folder / "data.csv", index=False)
    return evoann.run_search(folder / "data.csv", target="y", n_evaluations=3, n_jobs=1, out=folder / "run")


@pytest.mark.parametrize("genome", [None, "best"])
def test_the_command_exports_what_predict_uses(cli, run, tmp_path, genome):
    out, data = tmp_path / "new" / "m.py", run.folder.parent / "data.csv"
    facts = cli("export", run.folder, "--out", out, "--json", *["--genome", genome] * bool(genome)).json
    assert (facts["format"], facts["weights"]) == ("python", run.model(genome).n_weights)
    exported = runpy.run_path(str(out))["predict"](pd.read_csv(data))
    np.testing.assert_allclose(exported, evoann.predict(run, data, genome=genome)["prediction"], atol=1e-9)


def test_the_command_exports_the_search_for_optuna(cli, run, tmp_path):
    import optuna

    assert (
        cli("export", run.folder, "--format", "optuna", "--out", tmp_path / "s.db", "--json").json["evaluations"] == 3
    )
    assert len(optuna.load_study(study_name=None, storage=f"sqlite:///{tmp_path / 's.db'}").trials) == 3


def test_the_command_loses_no_file(cli, run, tmp_path):
    (taken := tmp_path / "mine.py").write_text("mine", encoding="utf-8")
    assert "--overwrite" in cli("export", run.folder, "--out", taken).err
    assert taken.read_text(encoding="utf-8") == "mine"
    assert "It needs" in cli("export", run.folder, "--out", taken, "--overwrite").out
    for kept in (run.folder.parent / "data.csv", run.folder / "heldout.csv", run.folder / "model.npz"):
        assert "would be lost" in cli("export", run.folder, "--format", "csv", "--out", kept, "--overwrite").err


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("m.onnx", ["--format", "onx"], "Did you mean 'onnx'"),
        ("m.onnx", ["--format", "python"], "end in .py"),
        ("m", [], "--format"),
        ("m.py", ["--genome", "999"], "no genome"),
        ("", ["--format", "csv"], "is a folder"),
    ],
)
def test_the_command_names_a_mistake(cli, run, tmp_path, name, options, message):
    outcome = cli("export", run.folder, "--out", tmp_path / name, *options)
    assert outcome.code == 1 and message in outcome.err and not list(tmp_path.iterdir())


@dataclass(frozen=True, eq=False)
class Wave(Step):
    """A step that no export has heard of."""

    frequency: float

    def apply(self, values):
        return np.sin(self.frequency * values)

    def numbers(self, inputs, outputs):
        yield Numbers("frequency", [self.frequency])


def test_a_new_step_is_written_by_an_export_or_refused(tmp_path):
    X = np.random.default_rng(0).normal(size=(40, 2))
    model = evoann.EvoANNRegressor(max_weights=4, n_evaluations=1, n_jobs=1).fit(X, X[:, 0]).model_
    model = replace(model, members=(replace(model.members[0], steps=(*model.members[0].steps, Wave(3.0))),))
    module = runpy.run_path(str(evoann.export(model, None, tmp_path / "m.py")))
    np.testing.assert_allclose(module["predict"](X), model.predict(X))
    assert "frequency" in evoann.export(model, None, tmp_path / "m.csv").read_text("utf-8")
    for name, message in [("m.onnx", "cannot write the function sin"), ("m.txt", "Wave"), ("m.xlsx", "Wave")]:
        with pytest.raises(evoann.EvoANNError, match=message):
            evoann.export(model, None, tmp_path / name)
        assert not (tmp_path / name).exists()
