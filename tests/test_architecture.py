import re
import subprocess
import sys
import textwrap
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "evoann"
PAGE = (ROOT / "docs" / "architecture.md").read_text("utf-8")


def test_the_manual_shows_the_layers_of_the_import_contract():
    contract = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["importlinter"]["contracts"][0]
    rows = re.findall(r"^\| (\d+) \| `(\w+)", PAGE, re.MULTILINE)
    shown = [" | ".join(name for layer, name in rows if layer == number) for number in dict(rows)]
    assert shown == contract["layers"]


def test_the_files_that_the_manual_names_exist():
    named = re.findall(r"`([\w/]+\.py)`", PAGE)
    assert named and [name for name in named if not (PACKAGE / name).exists() and not (ROOT / name).exists()] == []


def test_every_public_name_works_after_a_plain_import():
    script = "import evoann; evoann.report.write_report, evoann.replay; [getattr(evoann, name) for name in dir(evoann)]"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_only_its_own_folder_knows_a_family_but_the_dense_one():
    """Opening earlier formats must know what they held."""
    others = [path for path in PACKAGE.rglob("*.py") if not {"families", "migration.py"} & set(path.parts)]
    asking = re.compile(r"RadialGenome|RadialNetwork|is_radial|[\"']radial[\"']")
    assert others and [path.name for path in others if asking.search(path.read_text("utf-8"))] == []


def test_the_manuals_family_is_searched_saved_inspected_and_exported(tmp_path):
    """In another process, since a search space gets its keys when it is imported."""
    recipe = textwrap.dedent(re.search(r"```py\n(.*?)```", PAGE, re.DOTALL)[1])
    (tmp_path / "features.py").write_text(recipe, "utf-8")
    script = """
        import runpy, numpy as np, pandas as pd, evoann, evoann.families, features
        evoann.families.FAMILIES["features"] = features.FeatureGenome
        from evoann.search import space
        space._defaults().update(curves=["tanh", "relu"], features=[4, 32])

        table = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 2)), columns=["a", "b"]).eval("y = a - b")
        options = dict(target="y", test=table[60:], n_jobs=1)
        starts = [{"kind": "features", "features": 8}, {"kind": "features"}]
        keys = {"start": starts, "folds": 2, "parallel": 1, "radial": []}
        evoann.run_search(table[:60], search_space=keys, n_evaluations=6, out="run", **options)
        run = evoann.resume("run", n_evaluations=12, n_jobs=1)
        assert "features" in set(run.history().query("id > 1")["kind"])
        assert evoann.inspection.Genomes(run).weights(0)[0].shape == (8, 3)
        exported = runpy.run_path(str(evoann.export(run, None, "model.py", genome=0)))["predict"]
        np.testing.assert_allclose(exported(table), run.model(0).predict(table))
        file = evoann.inspection.save_genome(run, 0, "genome.toml")
        assert evoann.train(table[:60], file, out="trained", **options).result["test"]["r2"] > 0.9
    """
    done = subprocess.run([sys.executable, "-c", textwrap.dedent(script)], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
