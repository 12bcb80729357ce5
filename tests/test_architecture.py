import re
import subprocess
import sys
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
