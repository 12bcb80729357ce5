import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evoann
from evoann import EvoANNError, inspection
from evoann.families.dense.genome import DenseGenome
from evoann.model.activations import ACTIVATIONS, softmax
from evoann.search.history import Evaluation

pytestmark = pytest.mark.usefixtures("few_folds")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "soy"
    space = {"population": 6, "parallel": 2, "effort": 0.2}
    return evoann.run_search("soy-sauce", out=folder, n_evaluations=30, search_space=space, max_features=4, n_jobs=1)


@pytest.fixture(scope="module")
def genomes(run):
    return inspection.Genomes(run)


def with_history(run, history):
    genomes = inspection.Genomes(run)
    genomes.history = history
    return genomes


def test_top_and_ensemble_agree_with_the_run(run, genomes):
    top = genomes.top(5)
    assert top["id"][0] == run.result["best"]["id"]
    assert len(top) == 5 and top["fitness"].is_monotonic_increasing
    assert set(genomes.ensemble()["id"]) == {member.genome for member in run.model().members}
    assert genomes.ensemble()["share"].sum() == pytest.approx(1)


def test_named_weights_reproduce_the_network(run, genomes):
    for id in [id for id in run.kept_genomes() if genomes.history[id].genome.kind == "dense"]:
        member, layers = run.fold_networks(id).members[1], genomes.weights(id, fold=2)
        values = coded = member.coding.apply(run.sample().values)
        for layer, activation in zip(layers, [*member.network.activations, None], strict=True):
            values = values @ layer.drop(columns="(bias)").to_numpy().T + layer["(bias)"].to_numpy()
            values = ACTIVATIONS[activation](values) if activation else values
        assert softmax(values) == pytest.approx(softmax(member.network.apply(coded)))
        assert list(layers[-1].index) == run.model().classes_.tolist()
        assert layers[0].columns[0] in (genomes.genome(id)["input_names"][0], "component 1")


@given(st.lists(st.tuples(st.none() | st.floats(0, 9), st.lists(st.integers(0, 99), max_size=2)), max_size=25))
def test_ancestry_and_gains_of_any_history(run, steps):
    history = [Evaluation(0, (), "start", False, DenseGenome(), "ok", 5.0)]
    for id, (fitness, parents) in enumerate(steps, 1):
        status = "failed" if fitness is None else "ok"
        history.append(
            Evaluation(id, tuple({p % id for p in parents}), f"op{id % 3}", False, DenseGenome(), status, fitness)
        )
    genomes = with_history(run, history)
    family = genomes.ancestry(len(steps))
    assert set(family["id"]) == {len(steps)}.union(*family["parents"])
    best = genomes.top(1)["fitness"][0]
    assert genomes.operators()["gain"].sum() == pytest.approx(5 - best)
    assert genomes.operators()["children"].sum() == genomes.generations()["evaluations"].sum() == len(history)
    assert genomes.generations()["best_so_far"].iloc[-1] == best


def test_diversity_runs_from_clones_to_strangers(run):
    clone = Evaluation(0, (), "start", False, DenseGenome(), "ok", 1.0)
    stranger = replace(clone, id=1, genome=DenseGenome((0,), "robust", "log", hidden=(4,), activations=("relu",)))
    assert with_history(run, [clone, clone]).generations()["diversity"].tolist() == [0]
    assert with_history(run, [clone, stranger]).generations()["diversity"].tolist() == [1]


def test_findings_come_from_the_held_out_predictions(run):
    findings, result = inspection.Findings(run.folder), run.result
    lead, low, high = findings.lead()
    assert lead == pytest.approx(result["test"]["accuracy"] - result["baselines"]["linear"]["accuracy"])
    assert low <= lead <= high
    assert findings.errors()["recall"].mean() == pytest.approx(result["test"]["balanced_accuracy"])
    assert findings.worst(78)["probability"].map(np.log).mean() == pytest.approx(-result["test"]["log_loss"])
    assert findings.scores().set_index("metric").loc["auc", "low"] == result["intervals"]["auc"][0]
    assert set(findings.inputs().query("used")["input"]) == set(result["inputs"])


def test_inspect_lists_genomes_and_shows_one(cli, run, genomes):
    assert all(words in cli("inspect", run.folder).out for words in ("simulated data", "Best genomes", "Front"))
    assert len(cli("inspect", run.folder, "--top", 3, "--json").json["top"]) == 3
    best = cli("inspect", run.folder, "--genome", "best", "--json").json
    assert best["genome"]["fold_losses"] == run.result["best"]["fold_losses"]
    assert sum(np.size(layer["values"]) for layer in best["weights"]) == best["genome"]["weights"]
    shown = cli("inspect", run.folder, "--genome", "best", "--full").out
    assert all(words in shown for words in (*best["genome"]["input_names"], "learning rate", "Ancestry", "(bias)"))


def test_inspect_says_when_weights_were_not_kept(cli, run, genomes):
    for id in set(range(30)) - set(run.kept_genomes()):
        assert "weights were not kept" in cli("inspect", run.folder, "--genome", id).out
    with pytest.raises(EvoANNError, match="not kept"):
        genomes.weights(id)


@pytest.mark.parametrize(
    ("options", "cause"), [(["--genome", 30], "no genome"), (["--genome", "best", "--fold", 99], "no fold 99")]
)
def test_mistakes_are_named(cli, run, options, cause):
    outcome = cli("inspect", run.folder, *options)
    assert outcome.code == 1 and cause in outcome.err


def test_unfinished_damaged_and_newer_runs(cli, run, tmp_path):
    for name in ("done", "stopped", "empty", "damaged", "newer"):
        shutil.copytree(run.folder, tmp_path / name)
    for name in ("stopped", "empty"):
        evoann.open_run(tmp_path / name).update(status="unfinished")
        shutil.rmtree(tmp_path / name / "genomes")
        (tmp_path / name / "model.npz").unlink()
    shutil.rmtree(tmp_path / "empty" / "searches")
    (tmp_path / "damaged" / "result.json").write_text("{}", encoding="utf-8")
    (tmp_path / "newer" / "run.json").write_text(json.dumps({"format": 99}), encoding="utf-8")

    listed = {each["run"]: each for each in cli("runs", tmp_path, "--json").json["runs"]}
    statuses = [listed[str(tmp_path / name)]["status"] for name in ("done", "stopped", "damaged", "newer")]
    assert statuses == ["finished", "unfinished", "unreadable", "unreadable"]
    assert listed[str(tmp_path / "done")]["score"] == run.result["test"]["accuracy"]
    outcome = cli("runs", tmp_path)
    assert "(simulated)" in outcome.out and "Upgrade evoann" in outcome.err

    assert "evoann resume" in cli("inspect", tmp_path / "stopped", "--genome", "best").out
    assert "No genome has been scored" in cli("inspect", tmp_path / "empty").out
    assert "no genomes yet" in cli("inspect", tmp_path / "empty", "--genome", "best").err
    assert "evoann resume" in cli("report", tmp_path / "stopped").err
    assert inspection.figure(tmp_path / "stopped", "progress").axes[0].get_xlabel() == "Candidate"


def test_runs_where_there_are_none(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "no runs" in cli("runs").out
    assert "no folder" in cli("runs", "elsewhere").err


def test_commands_import_nothing_heavy(run):
    code = (
        "import sys; from evoann.cli.main import app\n"
        "for words in ['runs'], ['inspect'], ['inspect', '--genome', 'best']:\n"
        "    app([*words, sys.argv[1]], standalone_mode=False)\n"
        "print({'sklearn', 'numba', 'evoann.space', 'matplotlib', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-X", "utf8", "-c", code, run.folder]).split()[-1] == b"set()"
