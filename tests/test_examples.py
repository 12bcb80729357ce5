import json
import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from evoann.plots import style
from evoann.studies import simulated

pytestmark = pytest.mark.usefixtures("few_folds")
EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def example(tmp_path, monkeypatch, capsys):
    """Runs a script with --quick, and returns its tables."""

    def run(name, *arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setitem(style._settings(), "savefig.dpi", 50)
        monkeypatch.setattr(sys, "argv", [name, "--quick", "--json", "--out", "out", *arguments])
        runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        tables = {name: pd.DataFrame(rows) for name, rows in json.loads(capsys.readouterr().out)["tables"].items()}
        assert all((tmp_path / "out" / f"{name}.csv").is_file() for name in tables)
        assert len(list(tmp_path.glob("out/*.png"))) >= 3
        return tables

    return run


def called_simulated(tables):
    return all(table["data"].str.contains("simulated").all() for table in tables.values())


def test_every_example_has_a_test():
    assert all(f"test_{path.stem}" in globals() for path in EXAMPLES.glob("*.py"))


def test_soy_sauce(example):
    tables = example("soy_sauce")
    assert called_simulated(tables)
    for target, chance in (("fermentation", 50), ("region", 34)):
        assert (tables[f"{target}-scores"]["low"] > chance).all()
        assert len(tables[f"{target}-test-samples"]) == 15
        assert len(tables[f"{target}-inputs"]) == 28
        used = tables[f"{target}-structures"].groupby("inputs")["used"].max()
        assert used["all 28"] == 28 and used["15 by sensitivity"] == 15 >= used["15 by the search"]


def test_wine(example):
    tables = example("wine")
    networks = tables["networks"].set_index(["network", "measure"])
    assert networks.loc[("exact RBF", "accuracy, %"), "training rows"] == 100
    assert networks.loc["GRNN", "training rows"].round(2).drop("AUC").tolist() == [97.12, 25, 21]
    assert networks.loc[("exact RBF", "accuracy, %"), "held out"] < 65  # copies across a split would give about 70
    assert tables["lines"].set_index("input").loc["alcohol", "slope"] > 0
    assert tables["histograms"].query("input == 'pH'")[["good", "bad"]].sum().tolist() == [855, 744]
    for name in ("networks", "scaling", "tuned", "nodes", "layers", "final", "grid", "searches"):
        assert {"published", "training rows", "held out"} <= set(tables[name])


def test_badges(example):
    tables = example("badges")
    assert called_simulated(tables)
    assert tables["scores"].set_index("inputs").loc["feature search", "first split"] == "14 of 14"
    assert tables["letters"].query("`kept, %` > 50")["input"].tolist() == ["letter 2"]


def test_ozone(example):
    tables = example("ozone")
    assert called_simulated(tables)
    assert (tables["scores"].query("measure == 'R'")["held out"] > 0.95).all()
    for method in ("evolved", "optimize"):
        assert np.allclose(tables["least-dose"][method], tables["least-dose"]["simulated truth"], rtol=0.15)
    assert len(tables["weights"].query("network == 'BP 12-6'")) == 12 * 3 + 6 * 13 + 7


def test_cigarette(example):
    tables = example("cigarette")
    assert called_simulated(tables)
    assert (tables["scores"].query("measure == 'R'")["held out"] > 0.9).all()
    assert len(tables["predictions"]) == 255


def test_grapes(example):
    tables = example("grapes")
    assert called_simulated(tables)
    for method, count in (("kmeans", 4), ("linkage", 5)):
        means = tables[f"{method}-grades"]["mean_score"]
        assert len(means) == count and means.is_monotonic_decreasing


def test_own_table_with_a_row_for_each_taster(example, tmp_path):
    grapes = simulated.grapes()
    grapes.loc[11, "score"] = 20
    pd.concat([grapes.assign(score=grapes["score"] + bias) for bias in (-1, 1)]).to_csv(tmp_path / "a.csv", index=False)
    samples = example("grapes", "--data", "a.csv", "--target", "score", "--id", "sample")["linkage-samples"]
    assert len(samples) == 27
    assert samples.query("grade == 5")["id"].astype(int).tolist() == [12]
    assert set(samples["data"]) == {"a"}


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("ozone", ["--data", "absent.csv"], "no file"),
        ("cigarette", ["--target", "impcat"], "Did you mean 'impact'"),
        ("wine", ["--above", "9"], "both sides of --above"),
    ],
)
def test_bad_input_is_explained(example, name, arguments, message):
    with pytest.raises(SystemExit, match=message):
        example(name, *arguments)


def test_nothing_of_the_users_is_overwritten(example, tmp_path):
    (tmp_path / "out").mkdir()
    simulated.grapes().to_csv(mine := tmp_path / "out" / "loadings.csv", index=False)
    before = mine.read_bytes()
    with pytest.raises(SystemExit, match="did not write"):
        example("grapes")
    (tmp_path / "out" / "about.txt").write_text("evoann study: grapes\n", encoding="utf-8")
    with pytest.raises(SystemExit, match="overwrite the input"):
        example("grapes", "--data", str(mine))
    assert mine.read_bytes() == before
