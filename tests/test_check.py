import shlex

import pytest

TABLE = """Sample Name;Fe;Zn;soil;Origin
A1;1,5;<LOD;clay;home
A2;2,5;;sand;home
A3;0,5;15;clay;abroad
A4;0,5;15;clay;home
A5;3,5;22;sand;abroad
A6;3,1;20;sand;Test SLO
"""
OPTIONS = ["--target", "Origin", "--exclude", "Origin=Test SLO"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my table.csv").write_text(TABLE, encoding="utf-8")
    return tmp_path


def test_json(cli):
    result = cli("check", "my table.csv", *OPTIONS, "--json").json
    expected = {"rows": 5, "features": 3, "task": "classification", "classes": {"abroad": 2, "home": 3}}
    expected |= {"missing": 1, "non_detects": 1, "copies": 1, "left_out": {"Sample Name": "an id"}}
    assert {name: result[name] for name in expected} == expected
    assert [each["kind"] for each in result["inputs"]] == ["number", "number", "category"]


def test_it_ends_with_the_search_command(cli):
    out = cli("check", "my table.csv", *OPTIONS).out
    assert "5 rows, 3 inputs" in out and "decimal comma" in out
    assert shlex.split(out.splitlines()[-1]) == ["evoann", "search", "my table.csv", *OPTIONS]


@pytest.mark.parametrize("data", [["my table.csv", *OPTIONS], ["wine"], ["soy-sauce", "--target", "region"]])
def test_saved_options_stand_for_the_data(cli, data):
    first = cli("check", *data, "--save", "sets/mine.toml", "--json").json
    again = cli("check", "sets/mine.toml", "--json").json
    assert first["command"].endswith("mine.toml")
    for name in ("rows", "inputs", "classes", "simulated", "credit"):
        assert again[name] == first[name]


@pytest.mark.parametrize("name", ["my table.csv", "pyproject.toml"])
def test_save_replaces_no_other_file(cli, folder, name):
    (folder / "pyproject.toml").write_text("[project]\n", encoding="utf-8")
    before = (folder / name).read_bytes()
    assert cli("check", "my table.csv", *OPTIONS, "--save", name).code == 1
    assert (folder / name).read_bytes() == before


def test_save_replaces_only_the_file_of_the_same_table(cli, folder):
    for _ in range(2):
        assert cli("check", "my table.csv", *OPTIONS, "--save", "mine.toml").code == 0
    before = (folder / "mine.toml").read_bytes()
    assert "another table" in cli("check", "wine", "--save", "mine.toml").err
    assert (folder / "mine.toml").read_bytes() == before


def test_built_ins(cli):
    assert "(simulated)" in cli("check", "soy-sauce").out.splitlines()[0]
    red = cli("check", "wine-red", "--json").json
    assert (red["task"], red["classes"], red["copies"]) == ("regression", {}, 240)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["my table.csv", "--target", "Orign"], "Did you mean 'Origin'?"),
        (["my table.csv", *OPTIONS, "--exclude", "Origin=home"], "nothing to tell apart"),
        (["absent.csv"], "no file"),
        (["."], "folder"),
    ],
)
def test_refusals_are_one_line(cli, arguments, message):
    outcome = cli("check", *arguments)
    assert (outcome.code, outcome.out, outcome.err.count("\n")) == (1, "", 1)
    assert message in outcome.err
