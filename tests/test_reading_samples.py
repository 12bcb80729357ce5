"""Next month's file, and the file of results."""

import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

from evoann.errors import EvoANNError
from evoann.reading import load_dataset, load_test, read_samples
from evoann.reading.source import Conventions
from evoann.storage.tables import write_table

TRAINING = """Sample,Co,CO,site,Origin
Units,mg/kg,ppm,,
S1,1.5,10,North,01
S2,2.5,30,South,01
S3,0.5,15,North,02
S4,4.5,98,South,02
S5,3.5,22,North,QC
S6,<LOD,64,South,
"""


@pytest.fixture
def save(tmp_path):
    def write(content, name="new.csv", encoding="utf-8"):
        (tmp_path / name).write_text(content, encoding=encoding)
        return tmp_path / name

    return write


@pytest.fixture
def trained(save):
    return load_dataset(save(TRAINING, "training.csv"), target="Origin", exclude="Origin=QC")


def test_the_training_file_gives_every_sample(trained):
    samples = read_samples(
        trained.source.path, Conventions.model_validate_json(trained.conventions.model_dump_json()), ["site", "Co"]
    )
    assert samples.ids.tolist() == ["S1", "S2", "S3", "S4", "S5", "S6"]
    assert samples.rows.tolist() == [3, 4, 5, 6, 7, 8]
    assert samples.inputs["Co"].tolist() == [1.5, 2.5, 0.5, 4.5, 3.5, -np.inf]


def test_columns_and_levels_are_matched_by_name(trained, save):
    samples = read_samples(save("extra, SITE ,Co\nx,north,1\ny,Moon,\nz,,3\n"), trained.conventions, ["Co", "site"])
    assert samples.ids is None
    np.testing.assert_array_equal(samples.inputs["Co"], [1, np.nan, 3])
    assert samples.inputs["site"].cat.codes.tolist() == [0, 2, -1]
    assert list(samples.inputs["site"].cat.categories) == ["North", "South", "Moon"]
    assert any("Moon" in note for note in samples.notes)


@pytest.mark.parametrize(
    "content",
    ["Co\n1.5\n", "Co\n1,5\n", "site;Co\nNorth;1,5\n", "Sample,S9\nsite,North\nCo,1.5\n", "Sample,Co\n,mg/kg\nS9,1.5"],
)
def test_one_sample(trained, save, content):
    assert read_samples(save(content), trained.conventions, ["Co"]).inputs["Co"].tolist() == [1.5]


def test_a_sample_with_no_values_keeps_its_row(trained, save):
    samples = read_samples(save("Sample,Co,CO\nA,1,2\nB,,\n,NA,NA\nD,3,4\n"), trained.conventions, ["Co"])
    assert samples.ids.tolist() == ["A", "B", "", "D"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("CO,site\n1,North\n", "lacks 1 needed column: 'Co'"),
        ("Co,site\nlost,North\n", "row 2, column 'Co': 'lost'"),
        ("Co,site\nlost,North\n2,South\n", "row 2, column 'Co': 'lost'"),
        ("1.5,10\n2.5,30\n", "no header"),
    ],
)
def test_what_is_wrong_is_named(trained, save, content, message):
    with pytest.raises(EvoANNError, match=message):
        read_samples(save(content), trained.conventions, ["Co", "site"])


def test_a_plain_file_after_a_transposed_workbook(tmp_path, save):
    write_table(pd.DataFrame({"Sample": ["y", "Fe"], "A": ["a", 1.5], "B": ["b", 2.5]}), tmp_path / "a.xlsx")
    data = load_dataset(tmp_path / "a.xlsx", target="y", sheet="Sheet1", transpose=True)
    assert read_samples(tmp_path / "a.xlsx", data.conventions, ["Fe"]).inputs["Fe"].tolist() == [1.5, 2.5]
    assert read_samples(save("Fe,tube\n7,C\n"), data.conventions, ["Fe"], id="tube").ids.tolist() == ["C"]


def test_encoding_and_decimal_mark_are_remembered(save):
    old = save("медь;y\n1,5;a\n1.200,5;b\n", "old.csv", "cp1251")
    reading = load_dataset(old, target="y", encoding="cp1251").conventions
    assert read_samples(save("медь;y\n1.300;a\n", encoding="cp1251"), reading, ["медь"]).inputs.iloc[0, 0] == 1300
    assert read_samples(save("медь,y\n1.300,a\n"), reading, ["медь"]).inputs.iloc[0, 0] == 1.3


def test_without_names_columns_must_keep_their_places(save):
    reading = load_dataset(save("a,1.5,2\nb,3,1.5\na,2,7\n", "old.csv"), target="column1").conventions
    assert read_samples(save("4.5,6\n"), reading, ["column2"]).inputs.iloc[0, 0] == 4.5
    with pytest.raises(EvoANNError, match="needs the 3 columns"):
        read_samples(save("4.5,6,2,9\n"), reading, ["column2"])


def test_a_test_file_has_the_training_inputs_and_labels(trained, save):
    test = load_test(save("origin,site,CO,Co\n02,south,1,2\nQC,south,1,2\n,north,3,4\n01,north,5,6\n"), trained)
    assert test.target["Origin"].tolist() == ["02", "01"]
    assert test.inputs.to_numpy().tolist() == [[2, 1, "South"], [6, 5, "North"]]
    with pytest.raises(EvoANNError, match="'03' is not a training class"):
        load_test(save("Origin,site,CO,Co\n03,south,1,2\n"), trained)


def test_a_test_file_for_wine_may_hold_grades():
    assert load_test("wine-white", load_dataset("wine")).target["good"].value_counts()["good"] == 3258


RESULTS = pd.DataFrame(
    {"=id": ["=1+1", "@SUM(A1)", "-2+3", "+", "-", "-1.5", "01", 'a,"b"\nc', "酱油"], "value": [-0.5, 2.0, np.nan] * 3}
)


def test_csv_holds_no_formula(tmp_path, capsys):
    write_table(RESULTS, tmp_path / "out.csv")
    write_table(RESULTS, None)
    written = (tmp_path / "out.csv").read_text(encoding="utf-8-sig")
    assert capsys.readouterr().out == written
    texts, values = zip(*csv.reader(written.splitlines(keepends=True)), strict=True)
    assert texts == ("'=id", "'=1+1", "'@SUM(A1)", "'-2+3", *RESULTS["=id"][3:])
    assert values[1:4] == ("-0.5", "2.0", "")


def test_xlsx_keeps_text_as_text(tmp_path):
    write_table(RESULTS, tmp_path / "out.XLSX")
    sheet = CalamineWorkbook.from_path(tmp_path / "out.XLSX").get_sheet_by_index(0, load_merged_cells=False)
    texts, values = zip(*sheet.to_python(), strict=True)
    assert texts == ("=id", *RESULTS["=id"])
    assert values[1:4] == (-0.5, 2, "")


def test_a_failed_write_keeps_the_old_file(save):
    path = save("old", "out.xlsx")
    with pytest.raises(EvoANNError, match=r"\.csv"):
        write_table(pd.DataFrame(np.zeros((1, 20_000))), path)
    assert [(file.name, file.read_text(encoding="utf-8")) for file in path.parent.iterdir()] == [("out.xlsx", "old")]


@given(st.lists(st.tuples(st.floats(allow_nan=False), st.integers(-99, 99), st.booleans()), min_size=1, max_size=5))
def test_csv_keeps_numbers_exactly(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    write_table(pd.DataFrame(rows), path)
    written = list(csv.reader(path.read_text(encoding="utf-8").splitlines()))[1:]
    assert [(float(a), int(b), c == "True") for a, b, c in written] == rows
