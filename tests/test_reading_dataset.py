"""Which columns are inputs, what the target is, and the options that change either."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from evoann.errors import EvoANNError
from evoann.reading import Source, command_line, load_dataset, read_table
from evoann.studies.soy_sauce_table import simulate

ROWS = 40
LABELS = np.repeat(["home", "abroad"], [24, 16])


@pytest.fixture
def table(tmp_path):
    """A file of the given columns, then a measurement `Fe` and a target `y` unless they are given."""

    def write(**columns):
        usual = {"Fe": np.random.default_rng(0).random(ROWS), "y": LABELS}
        frame = pd.DataFrame(columns | {name: each for name, each in usual.items() if name not in columns})
        frame.to_csv(tmp_path / "table.csv", index=False)
        return tmp_path / "table.csv"

    return write


@pytest.mark.parametrize(
    ("name", "values", "why"),
    [
        ("tube", [f"T-{n}" for n in range(ROWS)], "an id"),
        ("SampleID", np.arange(ROWS) // 2 * 7, "an id"),
        ("No.", [*range(1, 8), np.nan, *range(9, 41)], "a row counter"),
        ("StdOrder", np.random.default_rng(0).permutation(ROWS), "a row counter"),
        ("Run", np.sort(np.random.default_rng(0).choice(70, ROWS, replace=False)) + 3, "a row counter"),
        ("Sample bar code", 7700120000 + 14 * np.random.default_rng(0).permutation(ROWS), "an id"),
        ("Measured", [20240130, 20240202, 20231201, 20240311] * 10, "a date"),
        ("Measured", [1022024, 31012024] * 20, "a date"),
        ("when", ["31/01/2024", "01/02/2024"] * 20, "a date"),
        ("Run date", [45300, 45301] * 20, "a date"),
        ("crop", "garlic", "constant"),
        ("Cd", ["<0.1", "<0.2"] * 20, "never detected"),
        ("Hg", np.nan, "empty"),
        ("seen", [f"the cap of bottle {n} was loose" for n in range(ROWS)], "free text"),
    ],
)
def test_columns_that_are_no_inputs(table, name, values, why):
    path = table(**{name: values})
    data = load_dataset(path, target="y")
    assert (list(data.inputs.columns), data.left_out) == (["Fe"], {name: why})
    assert any(name in note and why in note for note in data.notes)
    assert list(load_dataset(path, target="y", keep=name).inputs.columns) == [name, "Fe"]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Fertiliser", ["10-10-10", "5-10-30", "20-10-10", "20-10-10"] * 10),
        ("pressure", np.random.default_rng(0).integers(101_000, 101_230, ROWS)),
        ("k", [1, 2, 3, 4] * 10),
        ("NaCl", np.arange(ROWS) * 5),
        ("NaCl", np.repeat([0, 1, 2, 5, 10], 8)),
        ("dose", np.repeat([1, 2, 3, 4, 5], 8)),
        ("area", np.random.default_rng(0).integers(10**7, 10**8, ROWS)),
        ("counts", np.random.default_rng(0).integers(44_000, 46_000, ROWS)),
        ("NO", np.random.default_rng(0).integers(5, 60, ROWS)),
        ("d13C", np.where(LABELS == "home", -28.0, -24.0) + np.linspace(0, 1, ROWS)),
        ("colonies", np.where(LABELS == "home", 0, 10) + np.arange(ROWS) % 3),
        ("organic", ["x", ""] * 20),
        ("tiny", np.linspace(1, 2, ROWS) * 1e-12),
    ],
)
def test_measurements_stay_inputs(table, name, values):
    assert list(load_dataset(table(**{name: values}), target="y").inputs.columns) == [name, "Fe"]


@pytest.mark.parametrize(
    "values",
    [
        ["Slovenia"] * 24 + ["Spain", "Egypt"] * 8,
        (LABELS == "home") * 1,
        ["x"] * 24 + [""] * 16,
        ["Slovenia"] * 23 + ["Spain"] * 17,
        [7] * 23 + [3] * 17,
        np.repeat([1, 2, 3, 4, 5], 8),
        np.repeat([11, 12, 13, 21, 22], 8),
        [1, 2] * 12 + [3] * 16,
        [4711, 5832] * 12 + [4903, 6117] * 8,
    ],
)
def test_a_column_that_renames_the_target_stops_the_reading(table, values):
    path = table(Country=values)
    with pytest.raises(EvoANNError, match="'Country' gives the target away"):
        load_dataset(path, target="y")
    assert load_dataset(path, target="y", drop="country").inputs.shape[1] == 1
    assert load_dataset(path, target="y", keep="Country").inputs.shape[1] == 2


def test_a_class_of_unknowns_does_not_hide_a_leak(table):
    path = table(Country=["Slovenia"] * 24 + ["Spain", "Egypt"] * 8, y=["unknown"] * 4 + [*LABELS[4:]])
    with pytest.raises(EvoANNError, match="'Country' gives the target away"):
        load_dataset(path, target="y")


IRON = np.random.default_rng(1).uniform(0.5, 9, ROWS)


@pytest.mark.parametrize(
    "again",
    [
        IRON.round(2),
        (1000 * IRON).round(),
        (1.8 * IRON + 32).round(1),
        [float(f"{value / 55.845:.3g}") for value in IRON],
        -np.log10(IRON).round(3),
        (100 / IRON).round(2),
        np.r_[99, 10 * IRON[1:].round(2)],
    ],
)
def test_a_measured_target_in_any_units_stops_the_reading(table, again):
    with pytest.raises(EvoANNError, match="'again' gives the target away"):
        load_dataset(table(again=again, y=IRON.round(2)), target="y")


@pytest.mark.parametrize("y", [IRON.round(2), np.repeat([0, 1, 2, 5, 10, 20, 50, 100], 5)])
def test_a_close_calibration_is_no_leak(table, y):
    absorbance = (0.01 * y + np.random.default_rng(0).normal(0, 0.001 * np.std(y) / 3, ROWS)).round(5)
    assert "A280" in load_dataset(table(A280=absorbance, y=y), target="y", task="regression").inputs


def test_a_flag_that_is_nearly_always_off_does_not_copy_a_rare_class(table):
    path = table(mould=["yes"] + ["no"] * 39, y=["bad", "bad"] + ["good"] * 38)
    assert "mould" in load_dataset(path, target="y").inputs


def test_only_the_factors_and_blocks_of_a_design_programs_sheet_are_inputs(table):
    rng = np.random.default_rng(0)
    layout = {
        "StdOrder": rng.permutation(ROWS) + 1,
        "RunOrder": np.arange(ROWS) + 1,
        "PtType": rng.choice([-1, 0, 1], ROWS),
    }
    coded = rng.choice([-1, 0, 1], ROWS)
    factors = {"Blocks": np.arange(ROWS) % 2 + 1, "A": coded, "heat": 60 + 10 * coded}
    inputs = load_dataset(
        table(**layout, **factors, Rep=np.arange(ROWS) % 3 + 1, y=rng.random(ROWS)), target="y"
    ).inputs
    assert list(inputs) == ["Blocks", "heat", "Fe"] and inputs["Blocks"].dtype == "category"


def test_a_category_with_5000_levels(table):
    random = np.random.default_rng(0)
    path = table(farm=[f"farm {n % 5000}" for n in range(15000)], Fe=random.random(15000), y=random.random(15000))
    assert len(load_dataset(path, target="y").inputs["farm"].cat.categories) == 5000


@pytest.mark.parametrize(
    "labels",
    [["01", "02"], ["酱油", "醋"], [True, False], [3, 5, 8, 3], [0.5, 1.5], ["+", "-"], ["AA", "Aa", "aa", "AA"]],
)
def test_labels_come_back_as_typed(table, labels):
    labels = labels * (ROWS // len(labels))
    data = load_dataset(table(y=labels), target="y")
    assert data.task == "classification"
    assert [(each, type(each)) for each in data.target["y"].tolist()] == [(each, type(each)) for each in labels]


@pytest.mark.parametrize(
    ("name", "distinct", "task"),
    [
        ("y", 10, "classification"),
        ("y", 11, "regression"),
        ("quality", 6, "regression"),
        ("class", 12, "classification"),
    ],
)
def test_the_task_of_whole_numbers_is_chosen_and_shown(table, name, distinct, task):
    path = table(**{name: np.arange(ROWS) % distinct})
    data = load_dataset(path, target=name)
    assert data.task == task
    assert any(task in note and f"{distinct} different whole numbers" in note for note in data.notes)
    assert load_dataset(path, target=name, task="regression").target[name].dtype == float


def test_rows_without_a_target_are_left_out_and_counted(table):
    data = load_dataset(table(y=["", "n/a", *LABELS[2:]]), target="y")
    assert data.rows.tolist() == list(range(4, ROWS + 2))
    assert any("2 rows with no 'y'" in note for note in data.notes)


@pytest.mark.parametrize(("cell", "message"), [("lost", "not a number"), ("<LOD", "non-detect")])
def test_a_measured_target_needs_numbers(table, cell, message):
    path = table(y=[*np.linspace(0.5, 9, ROWS - 1), cell])
    with pytest.raises(EvoANNError, match=f"row 41.*{message}"):
        load_dataset(path, target="y")
    assert len(load_dataset(path, target="y", exclude=f"y={cell}").target) == ROWS - 1


def test_options(table):
    acids = {name: np.random.default_rng(n + 1).random(ROWS) for n, name in enumerate(["C16:0", "C18:1", "C18:2"])}
    path = table(batch=np.arange(ROWS) // 4, code=[f"{n:03}" for n in range(ROWS)], **acids)
    data = load_dataset(
        path, target="y", columns="C16:0:C18:1", group="batch", id="code", exclude=["batch=0", "batch=9"]
    )
    assert list(data.inputs.columns) == ["C16:0", "C18:1"]
    assert (data.ids[0], data.group_names[0], len(data.rows)) == ("004", "1", 32)
    assert list(load_dataset(path, target="y", columns="4:").inputs.columns) == ["C18:1", "C18:2", "Fe"]
    assert list(load_dataset(path, target="y", columns=["3:3", "5:"]).inputs.columns) == ["C16:0", "C18:2", "Fe"]
    several = load_dataset(path, target=["Fe", "C18:2"], columns="3:4")
    assert (several.task, several.target.shape) == ("regression", (ROWS, 2))
    assert load_dataset(path, require_target=False, columns="3:").target.shape == (ROWS, 0)
    assert read_table(path)["code"][1] == "001"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": None}, "--target"),
        ({"drop": "Fee"}, "Did you mean 'Fe'"),
        ({"drop": "Fe"}, "no inputs"),
        ({"drop": "Fe", "keep": "Fe"}, "both"),
        ({"exclude": "y=abraod"}, "Did you mean 'abroad'"),
        ({"exclude": "abroad"}, "COL=VALUE"),
        ({"columns": "Fe"}, "FIRST:LAST"),
        ({"task": "regresion"}, "Did you mean 'regression'"),
        ({"task": "regression"}, "not a number"),
        ({"sheet": "Data"}, "not a workbook"),
        ({"traget": "y"}, "Did you mean 'target'"),
    ],
)
def test_bad_options(table, options, message):
    with pytest.raises(EvoANNError, match=message):
        load_dataset(table(), **{"target": "y"} | options)


def test_a_data_set_file_moves_with_its_table(table, tmp_path):
    path = table(a=np.linspace(0, 1, ROWS), b=np.linspace(3, 1, ROWS))
    Source.of(path, target="y", drop="a").save(tmp_path / "set.toml")
    moved = tmp_path / "moved"
    moved.mkdir()
    for file in (path, tmp_path / "set.toml"):
        file.rename(moved / file.name)
    assert list(load_dataset(moved / "set.toml").inputs.columns) == ["b", "Fe"]
    assert list(load_dataset(moved / "set.toml", drop="b").inputs.columns) == ["Fe"]
    assert list(load_dataset(moved / "set.toml", keep="a").inputs.columns) == ["a", "b", "Fe"]
    assert list(load_dataset(moved / "set.toml", target="Fe").inputs.columns) == ["b"]


@pytest.mark.parametrize("content", ['path = "t.csv"\ntraget = "y"', "path = ", 'target = "y"', 'path = "t"\nid = [1]'])
def test_a_bad_data_set_file_is_named(tmp_path, content):
    (tmp_path / "set.toml").write_text(content, encoding="utf-8")
    with pytest.raises(EvoANNError, match=r"set\.toml"):
        load_dataset(tmp_path / "set.toml")


def test_sources_survive_json_and_the_command_line(table, monkeypatch):
    path = table()
    monkeypatch.chdir(path.parent)
    own = Source.of(path, target="y", drop=["a", "b"], transpose=True)
    for source in (own, Source.of("wine"), Source.of("soy-sauce", target="region")):
        assert Source.from_dict(json.loads(json.dumps(source.to_dict()))) == source
    assert command_line(own) == ["table.csv", "--target", "y", "--drop", "a", "--drop", "b", "--transpose"]
    assert command_line(Source.of("soy-sauce", target="region")) == ["soy-sauce", "--target", "region"]


def test_wine():
    wine = load_dataset("wine")
    assert wine.inputs.shape == (1599, 11)
    assert wine.target["good"].value_counts().to_dict() == {"good": 855, "bad": 744}
    assert "Cortez" in wine.credit
    for data, rows in (
        (load_dataset("wine-red"), 1599),
        (load_dataset("wine", target="quality"), 1599),
        (load_dataset("wine-white"), 4898),
    ):
        assert (data.inputs.shape, data.task) == ((rows, 11), "regression")
    with pytest.raises(EvoANNError, match="Did you mean 'wine-red'"):
        load_dataset("wine_red")


@pytest.mark.parametrize(("target", "classes"), [(None, 2), ("region", 3)])
def test_soy_sauce_is_its_generators_table_and_called_simulated(target, classes):
    data = load_dataset("soy-sauce", target=target)
    assert data.simulated and "simulated" in data.notes[0]
    assert (data.inputs.shape, data.target.iloc[:, 0].nunique()) == ((78, 28), classes)
    np.testing.assert_allclose(data.inputs, simulate().iloc[:, 3:])


def test_reading_imports_nothing_heavy():
    code = "import sys, evoann; evoann.load_dataset('wine'); print({'sklearn', 'scipy', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
