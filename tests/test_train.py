"""Genome files, and runs that train one. All the data here is simulated."""

import re
import tomllib
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import tomli_w

import evoann
from evoann import inspection

pytestmark = pytest.mark.usefixtures("no_reports", "few_folds")


def samples(seed, rows=90):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(20, 3, (rows, 4)), columns=["Mn", 'Sr "total"', "δ13C", "h1"])
    table = table.assign(soil=rng.choice(["clay", "sand"], rows))
    signal = table["Mn"] - table["δ13C"] + 3 * (table["soil"] == "clay") + rng.normal(size=rows)
    return table.assign(origin=np.where(signal > 1.5, "coast", "hills"))


@pytest.fixture(scope="module")
def run(tmp_path_factory, no_reports):
    folder = tmp_path_factory.mktemp("searched")
    return evoann.run_search(samples(0), target="origin", n_evaluations=8, n_jobs=1, out=folder / "run")


@pytest.fixture
def train(tmp_path):
    def start(genome, table, **options):
        if isinstance(genome, dict):
            (path := tmp_path / "typed.toml").write_text(tomli_w.dumps(genome), "utf-8")
        out = tmp_path / f"run-{len(list(tmp_path.iterdir()))}"
        path = path if isinstance(genome, dict) else genome
        return evoann.train(table, path, out=out, n_jobs=1, **{"target": "origin"} | options)

    return start


def saved(run, kind, folder):
    history = run.state().history
    genome = "small" if kind == "sparse" else next(e.id for e in history if e.genome.layers and e.genome.kind == kind)
    return inspection.save_genome(run, genome, folder / f"{kind}.toml")


@pytest.mark.parametrize("kind", ["dense", "radial", "sparse"])
def test_a_saved_genome_trains_on_new_rows(run, kind, train, tmp_path):
    path = saved(run, kind, tmp_path)
    keys = tomllib.loads(path.read_text("utf-8"))
    trained = train(path, samples(1).iloc[:, ::-1], new_samples=True)
    assert keys["kind"] == kind and "Mn" in path.read_text("utf-8")
    assert trained.record.held_out and trained.result["evaluations"] == 1 and trained.result["test"]["auc"] > 0.9
    assert "prediction_set" in evoann.predict(trained, samples(2))
    again = tomllib.loads(inspection.save_genome(trained, "best", tmp_path / "again.toml").read_text("utf-8"))
    assert all(again.get(key) == keys.get(key) for key in ("kind", "hidden", "epochs", "shape", "chosen_on"))
    if kind == "sparse":
        assert trained.model().n_weights == run.model("small").n_weights
    assert evoann.replay(trained.folder, out=tmp_path / "replayed", n_jobs=1).result["test"] == trained.result["test"]
    with pytest.raises(evoann.EvoANNError, match="no search to extend"):
        evoann.resume(trained.folder, n_evaluations=5)


@pytest.mark.parametrize("kind", ["dense", "sparse"])
def test_a_score_on_the_rows_that_chose_it_is_never_called_held_out(run, kind, cli, tmp_path):
    samples(0).to_csv(table := tmp_path / "t.csv", index=False)
    out, genome = tmp_path / "runs" / "again", saved(run, kind, tmp_path)
    said = [cli("train", table, "--target", "origin", "--genome", genome, "--out", out, "--jobs", 1)]
    said += [cli(*each) for each in (["inspect", out], ["runs", out.parent], ["report", out], ["predict", out, table])]
    assert [each.code for each in said] == [0] * 5, said
    text = " ".join([*(each.out + each.err for each in said), (out / "report.html").read_text("utf-8")])
    assert "not held out" in text and not re.findall(r"(?i)(?<!not )held.out", text)
    assert evoann.open_run(out).result["held_out"] is False and not (out / "heldout.csv").exists()
    assert "chosen on its real labels" in cli("validate", out).err
    assert cli("compare", run.folder, out, "--json").json["runs"][1]["difference"] is None


def test_only_the_user_can_say_that_the_rows_are_new(run, cli, train, tmp_path):
    path = saved(run, "radial", tmp_path)
    assert tomllib.loads(path.read_text("utf-8"))["chosen_on"] == {"run": str(run.folder)}
    assert not train(path, samples(0).assign(Mn=1000 * samples(0).Mn), test=samples(3, 40)).record.held_out
    samples(3).to_csv(table := tmp_path / "t.csv", index=False)
    options = ["--target", "origin", "--genome", path, "--out", tmp_path / "new", "--new-samples"]
    assert "Held-out scores" in cli("train", table, *options).out


def test_a_file_with_the_hashes_of_format_2_opens_and_loses_them(train, tmp_path):
    origin = {"run": "r", "rows": 9, "columns": ["a", "b"], "digits": 2, "marks": "AAA="}
    trained = train({"kind": "dense", "chosen_on": origin}, samples(0))
    again = tomllib.loads(inspection.save_genome(trained, "best", tmp_path / "again.toml").read_text("utf-8"))
    assert not trained.record.held_out and again["chosen_on"] == {"run": "r"}


def test_a_typed_sparse_network_learns_a_product(train):
    table = samples(0).drop(columns="origin").eval("fat = (Mn - 20) * (h1 - 20)")
    unit = {"name": "both", "activation": "product", "inputs": {"Mn": 0, "h1": 0}}
    genome = {"kind": "sparse", "unit": [unit], "output": [{"name": "fat", "bias": 0, "units": {"both": 0}}]}
    trained = train(genome, table, target="fat", as_typed=True)
    assert trained.record.held_out and trained.result["test"]["r2"] > 0.95 and trained.model().n_weights == 4


def test_a_pretreatment_is_saved_and_trained(train, tmp_path):
    rng, axis = np.random.default_rng(0), np.linspace(0, 1, 60)
    fat = rng.random(40)
    spectra = rng.normal(5, 1, (40, 1)) + np.outer(fat, np.exp(-50 * (axis - 0.5) ** 2)) + rng.normal(0, 0.01, (40, 60))
    table = pd.DataFrame(spectra, columns=range(900, 960)).assign(fat=fat)
    genes = {
        "first": "900",
        "last": "959",
        "scatter": "none",
        "derivative": 1,
        "window": 7,
        "scaled": False,
        "bands": [6, 7],
    }
    trained = train({"kind": "radial", "shape": "linear", "inputs": [], "spectrum": genes}, table, target="fat")
    again = tomllib.loads(inspection.save_genome(trained, 0, tmp_path / "again.toml").read_text("utf-8"))
    assert again["spectrum"] == genes and trained.result["test"]["r2"] > 0.9
    reasons = evoann.predict(trained, table.nlargest(5, "fat"), explain=True)
    assert set(reasons["reason_1"]) <= {"920 to 923", "924 to 927"} and (reasons["effect_1"] > 0).all()


@pytest.mark.parametrize(
    ("genome", "message"),
    [
        ({"inputs": ["Mn"]}, "no genome file"),
        ({"kind": "dense", "inputs": ["Mnn"]}, "Did you mean 'Mn'"),
        ({"kind": "dense", "inputs": []}, "no inputs"),
        ({"kind": "dense", "hiden": [4]}, "Did you mean 'hidden'"),
        ({"kind": "dense", "hidden": [0]}, "hidden = 0"),
        ({"kind": "radial", "spectrum": {"first": "Mn", "last": "h1", "derivative": 1}}, "window"),
        ({"kind": "sparse", "output": [{"name": "y", "units": {"h9": 1}}]}, "defined above"),
        ({"kind": "sparse", "output": [{"name": "y", "inputs": {"Zn": 1}}]}, "does not give"),
        ({"kind": "sparse", "output": [{"name": name, "inputs": {"Mn": 1}} for name in "ab"]}, "needs them for"),
    ],
)
def test_a_bad_genome_is_named_and_leaves_nothing(genome, message, train, tmp_path):
    with pytest.raises(evoann.EvoANNError, match=message):
        train(genome, samples(0))
    assert [each.name for each in tmp_path.iterdir()] == ["typed.toml"]


def test_saving_replaces_nothing_unasked(run, cli, tmp_path):
    (path := tmp_path / "mine.toml").write_text("mine")
    assert cli("inspect", run.folder, "--save", path).code == 1 and path.read_text() == "mine"
    assert cli("inspect", run.folder, "--genome", "small", "--save", path, "--overwrite").code == 0
    assert 'kind = "sparse"' in path.read_text("utf-8")


def test_a_genome_of_the_model_is_the_networks_that_it_holds(run, cli):
    networks, table = inspection.Genomes(run).networks(), samples(4, 10)
    shares = networks.groupby("genome")["share"].sum()
    mean = (
        sum(share * replace(run.model(id), sharpness=1).predict_proba(table) for id, share in shares.items())
        ** run.model().sharpness
    )
    np.testing.assert_allclose(mean / mean.sum(axis=1, keepdims=True), run.model().predict_proba(table), atol=1e-6)
    assert cli("inspect", run.folder, "--genome", networks["genome"][0], "--json").json["network"] == 1


def test_runs_side_by_side(run, train, cli):
    weak = train({"kind": "dense", "inputs": ["h1"]}, samples(0)[["h1", "origin"]], seed=4)
    other = train({"kind": "dense"}, samples(0).assign(**samples(1).iloc[:, :5]))
    result = cli("compare", run.folder, weak.folder, other.folder, "--json").json["runs"]
    assert result[1]["shared_rows"] == 90 and result[1]["difference"]["verdict"] == "worse"
    assert result[1]["difference"]["value"] == pytest.approx(result[1]["score"] - result[0]["score"])
    assert result[2]["difference"] is None and result[1]["inputs_used"] == 1
    assert evoann.compare(run, weak, metric="auc").table["verdict"].iloc[1] == "worse"
    assert "8 evaluations" in cli("compare", run.folder, weak.folder).out
    assert "Leave out --time" in cli("compare", run.folder, weak.folder, "--time", 3).err
    assert "two or more" in cli("compare", run.folder).err
    listed = cli("runs", run.folder, "--json").json["runs"][0]
    assert (listed["strategy"], listed["space"], listed["budget"]) == ("genetic", "default", "8 evaluations")


def test_a_run_keeps_its_data_frame(tmp_path):
    table = samples(0, 40).set_axis([f"<b>{i}" for i in range(100, 140)])
    table.iloc[3, 0], table.iloc[4, 1] = -np.inf, np.nan
    run = evoann.run_search(table, target="origin", n_evaluations=2, n_jobs=1, out=tmp_path / "<i>", independent=True)
    assert run.held_out().ids[0] == "<b>100"
    np.testing.assert_array_equal(run.sample().values[:, :4], table.iloc[:, :4])
    assert "held-out accuracy" in repr(run) and "&lt;i&gt;" in run._repr_html_()
    assert evoann.resume(run.folder.rename(tmp_path / "moved"), n_evaluations=3, n_jobs=1).result["evaluations"] == 3
