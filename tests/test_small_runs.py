"""A run's small network: its scores, its exports, and stopping and going on. The tables are simulated."""

import re
import runpy
import zipfile
from dataclasses import replace
from unittest import mock

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from spreadsheet import calculated

import evoann
from evoann.families.formula import formula
from evoann.families.sparse.network import BIAS, FirstClass, SparseNetwork, is_small, small_network
from evoann.model.ensemble import Member, Model

pytestmark = pytest.mark.usefixtures("no_reports", "few_folds")
RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({"a": RNG.normal(5, 1, 90), "=b": np.exp(RNG.normal(size=90)), "kind": ['=x"', "y", "z"] * 30})
SIGNAL = TABLE["a"] + np.log(TABLE["=b"]) + (TABLE["kind"] == "y") + 0.1 * RNG.normal(size=90)
TABLE.loc[::11, "a"] = np.nan
TARGETS = {
    "two classes": {"y": np.where(SIGNAL > 5, "=high", "low")},
    "three classes": {"y": np.digitize(SIGNAL, [4.5, 6])},
    "two targets": {"y": np.exp(SIGNAL), "w": -SIGNAL},
}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    TABLE.assign(y=SIGNAL).to_csv(path := tmp_path_factory.mktemp("small") / "table.csv", index=False)
    return path


def search(data, out, **options):
    return evoann.run_search(
        data, target="y", out=out, n_jobs=1, **{"n_evaluations": 4, "test_where": "kind=z"} | options
    )


@pytest.fixture(scope="module", params=TARGETS)
def every_kind_of_unit(request):
    """A fitted model's coding and outputs, on a network with all that a network can have."""
    y = pd.DataFrame(TARGETS[request.param])
    estimator = (evoann.EvoANNRegressor if y.shape[1] > 1 else evoann.EvoANNClassifier)(
        n_evaluations=1, random_state=0, search_space={"start": [{"coding": "asinh"}], "target_codings": "log"}
    )
    dense = estimator.fit(TABLE, y.squeeze(axis=1) if y.shape[1] == 1 else y).model_
    coding, outputs = dense.members[0].coding, dense.outputs.needed
    links = [[0, 1, BIAS], [2, 3, BIAS], [4, -2, BIAS], [5, 0, BIAS], [1, -3], *[[BIAS, 0, -4, -5, -6]] * outputs]
    nodes, sources = zip(*((node, source) for node, each in enumerate(links) for source in each), strict=True)
    activations = ("tanh", "softplus", "gauss", "square", "product", *["linear"] * outputs)
    network = SparseNetwork(activations, nodes, sources, np.random.default_rng(1).normal(0, 0.6, len(nodes)).round(2))
    coding = replace(coding, scale=replace(coding.scale, soft=0.0, limit=2.0))
    member = Member(0, 1.0, coding, (network, *([FirstClass()] if outputs == 1 else dense.members[0].steps[1:])))
    return Model(dense.schema, dense.outputs, (member,))


NEW = pd.concat(
    [TABLE[:12], pd.DataFrame({"a": [-np.inf, 50], "=b": [1.5, np.nan], "kind": ["new", "Y"]})], ignore_index=True
)


def test_python_onnx_and_csv_exports(every_kind_of_unit, tmp_path):
    model, samples = every_kind_of_unit, NEW[:-1]
    expected, name = model.evaluate(model.matrix(samples)), "predict" if model.classes_ is None else "predict_proba"
    np.testing.assert_allclose(runpy.run_path(evoann.export(model, None, tmp_path / "m.py"))[name](samples), expected)
    session = onnxruntime.InferenceSession(evoann.export(model, None, tmp_path / "m.onnx"))
    given = {"numbers": samples[["a", "=b"]].to_numpy(), "categories": samples[["kind"]].to_numpy(str)}
    np.testing.assert_allclose(session.run(None, given)[-1], expected, atol=1e-9)
    table = pd.read_csv(evoann.export(model, None, tmp_path / "m.csv"))
    assert (
        table["value"][table["step"].isin(["weight", "bias", "offset"])].tolist()
        == small_network(model).weights.tolist()
    )


def by_the_formula(text, row):
    """Reads the equations as a person would."""
    known = {"hold": lambda z, a: np.clip(z, -a, a), "softplus": lambda z: np.logaddexp(0, z), "max": max, "row": row}
    known |= {"asinh": np.arcsinh, "sinh": np.sinh, "tanh": np.tanh, "exp": np.exp}
    weights = re.findall(r"in turn: (.*)\.", text)
    known |= {"mean": np.mean, "sd": np.std, "filter": lambda points: np.dot(points, eval(weights[0]))}
    known["points"] = lambda first, last: list(row.values())[list(row).index(first) : list(row).index(last) + 1]
    text, results = re.sub(r"\[(\w+)\] to \[(\w+)\]", r"points('\1', '\2')", text), []
    for line in text.split("\n\n")[0].splitlines():
        symbol, expression = line.split(" = ", 1)
        expression = re.sub(r"is blank.*,", "is None", expression).replace("is '", "== '").replace(", else", " else")
        known[symbol] = eval(re.sub(r"\[(.+?)\]", r"row['\1']", expression.replace("^", "**")), known)
        results += [known[symbol]] * symbol.startswith(("P(", "["))
    return results


def test_the_formula_is_the_model(every_kind_of_unit):
    model, samples = every_kind_of_unit, TABLE[1:10]
    found = np.array([by_the_formula(formula(model), row) for row in samples.to_dict("records")])
    np.testing.assert_allclose(found, model.evaluate(model.matrix(samples))[:, -found.shape[1] :], atol=1e-9)


def test_the_workbook_predicts_pasted_rows(every_kind_of_unit, tmp_path):
    model = every_kind_of_unit
    found = calculated(model, NEW.replace(-np.inf, "<LOD"), tmp_path / "model.xlsx")
    results = found.filter(regex="^prediction_|^probability_")
    np.testing.assert_allclose(results, model.evaluate(model.matrix(NEW)), atol=1e-8)
    assert model.classes_ is None or found["prediction"].tolist() == model.predict(NEW).tolist()


def test_names_stay_out_of_the_workbooks_formulas(every_kind_of_unit, tmp_path):
    with zipfile.ZipFile(evoann.export(every_kind_of_unit, None, tmp_path / "model.xlsx")) as book:
        formulas = " ".join(re.findall("<f>(.*?)</f>", "".join(book.read(name).decode() for name in book.namelist())))
    assert "TANH" in formulas and not re.search("high|=b|=x", formulas)


def test_a_default_run_has_a_small_network_with_its_own_intervals(data, tmp_path, cli):
    run = search(data, tmp_path / "run", test_where=None)
    small = run.result["small"]
    assert (
        small["weights"] == run.model("small").n_weights <= 30 and small["test"]["r2"] > 0.8 and "a" in small["inputs"]
    )
    own, ensembles = (evoann.predict(run, data, genome=genome) for genome in ("small", None))
    assert own["lower"].notna().all() and not np.allclose(
        own["upper"] - own["lower"], ensembles["upper"] - ensembles["lower"]
    )
    shown = cli("inspect", run.folder, "--genome", "small", "--json").json
    assert (
        len(shown["links"]) == small["weights"]
        and shown["test"] == small["test"]
        and shown["ancestry"][-1]["operator"] == "start"
    )
    assert cli("export", run.folder, "--format", "formula", "--out", tmp_path / "f.txt").code == 0
    assert shown["formula"] in (tmp_path / "f.txt").read_text(encoding="utf-8")
    assert "Only a small network" in cli("export", run.folder, "--genome", "best", "--out", tmp_path / "f.xlsx").err
    evolution = run.evolution()
    assert len(evolution.population.ancestry) <= evolution.evaluations


def test_the_size_objective_scores_each_size(data, tmp_path):
    run = search(data, tmp_path / "run", objective="size")
    sizes = run.result["sizes"]
    assert (
        sizes[0]["weights"] == 2
        and sizes[0]["inputs"] == 1
        and sizes[0]["test"]["rmse"] > 1.3 * sizes[-1]["test"]["rmse"]
    )
    assert all(run.model(each["genome"]).n_weights <= each["weights"] for each in sizes)
    assert is_small(run.model()) and run.result["small"]["test"] == run.result["test"]


def test_a_stopped_evolution_goes_on_to_the_same_network(data, tmp_path):
    def interrupt(name, done, search):
        if search and search.evolution and search.evolution.work.generations == 5:
            raise KeyboardInterrupt

    whole = search(data, tmp_path / "whole", max_weights=12)
    with (
        mock.patch.multiple("evoann.experiment.searches", CHECKPOINT_SECONDS=0, MAX_SAVING_SHARE=np.inf),
        pytest.raises(KeyboardInterrupt),
    ):
        search(data, tmp_path / "run", max_weights=12, progress=interrupt)
    stopped, seen = evoann.open_run(tmp_path / "run"), []
    assert stopped.model().n_weights <= 12 and stopped.evolution().work.generations == 4
    resumed = evoann.resume(
        stopped.folder,
        n_jobs=1,
        progress=lambda _, __, search: search and search.evolution and seen.append(search.evolution.work.generations),
    )
    assert seen[0] == 4 and formula(resumed.model()) == formula(whole.model())


def test_a_timed_evolution_replays_exactly(data, tmp_path):
    timed = search(data, tmp_path / "timed", max_weights=12, n_evaluations=None, time_budget=0.7)
    assert formula(evoann.replay(timed.folder, out=tmp_path / "again").model()) == formula(timed.model())


def test_ctrl_c_during_the_teacher_leaves_a_small_network(data, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        search(data, tmp_path / "run", max_weights=4, progress=mock.Mock(side_effect=KeyboardInterrupt))
    assert 1 < evoann.load(tmp_path / "run").n_weights <= 4


def test_random_labels_score_chance(tmp_path):
    TABLE.assign(y=RNG.normal(size=90)).to_csv(tmp_path / "noise.csv", index=False)
    run = search(tmp_path / "noise.csv", tmp_path / "run", max_weights=30, test_where=None)
    assert -0.3 < run.result["test"]["r2"] < 0.1
