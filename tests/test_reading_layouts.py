"""Headers, units, encodings and labels as instruments and people save them. All values are made up."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from evoann import load_dataset, read_table
from evoann.errors import EvoANNError
from evoann.reading import Source, load_test, read_samples

NUMBERS = np.random.default_rng(0).normal(3, 0.4, (12, 3)).round(2)
ROWS = [f"jam{i},{a},{b},{c},{('fig', 'plum')[i % 2]}" for i, (a, b, c) in enumerate(NUMBERS)]
HEADER = "Name,a,b,c,Fruit"


@pytest.fixture
def write(tmp_path):
    def save(lines, name="table.csv", encoding="utf-8"):
        (tmp_path / name).write_text("\n".join(lines) + "\n", encoding=encoding)
        return tmp_path / name

    return save


def turned(lines):
    return [",".join(cells) for cells in zip(*(line.split(",") for line in lines), strict=True)]


def samples(path, dataset):
    return read_samples(path, dataset.conventions, list(dataset.inputs))


@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize(
    "extra",
    [
        ["Mol. weight,116,144,128,", "RT (min),3.1,7.9,9.35,"],
        ["Mol. weight,116,144,128,", "Formula,C6H12O2,C8H16O2,C8H16O,"],
        ["cm-1,5000,4762,4545,"],
        ["string,continuous,continuous,continuous,discrete", "meta,,,,class"],
    ],
)
def test_annotations_are_no_samples_in_training_or_after(extra, transpose, write):
    lines = [HEADER, *extra, *ROWS]
    dataset = load_dataset(path := write(turned(lines) if transpose else lines), target="a", transpose=transpose)
    assert len(dataset.rows) == len(samples(path, dataset).rows) == 12 and not dataset.conventions.measured_in


def test_a_strange_first_sample_stays_if_it_is_labelled_new_or_asked_for(write):
    assert len(load_dataset(write([HEADER, "odd,30,31,32,fig", *ROWS]), target="Fruit").rows) == 13
    dataset = load_dataset(write([HEADER, *ROWS]), target="Fruit")
    assert len(samples(path := write([HEADER, "odd,30,31,32,", *ROWS]), dataset).rows) == 13
    assert len(read_table(path, header=1)) == 13


def test_a_second_axis_is_no_sample(write):
    axes = [",".join(map(str, ["nm", *range(2000, 2900, 100)])), ",".join(map(str, ["cm-1", *range(5000, 4100, -100)]))]
    spectra = [",".join(map(str, [f"jar {i}", *np.tile(row, 3)])) for i, row in enumerate(NUMBERS)]
    table = read_table(write(axes + spectra))
    assert table.shape == (12, 10) and table.columns[1] == "2000"


@pytest.mark.parametrize("header", [None, "1:3"])
def test_a_header_of_several_rows_names_the_columns_by_its_best(header, write):
    top = ["Peak,P,Q,R,", "RT,1.3,2.0,2.7,", "Fragments,41:20 55:310,,,Fruit"]
    dataset = load_dataset(path := write(top + ROWS), target="Fruit", header=header)
    assert list(dataset.inputs) == ["P", "Q", "R"] and len(samples(path, dataset).rows) == 12
    assert len(samples(write(["Peak,P,Q,R,Fruit", *ROWS]), dataset).rows) == 12


def test_numbered_peaks_are_not_confused_with_the_order_of_injection(write):
    lines = [
        ",,Peak,0,1,2",
        "Class,Order,Name,P,,",
        *(f"{row[-3:]},{i},{row.rpartition(',')[0]}" for i, row in enumerate(ROWS, 1)),
    ]
    dataset = load_dataset(path := write(turned(lines)), target="Class", transpose=True)
    assert list(dataset.inputs) == ["0", "1", "2"] and len(samples(path, dataset).rows) == 12


@pytest.mark.parametrize("header", ["0", "99", "3:2", "top"])
def test_a_header_that_cannot_be(header, write):
    with pytest.raises(EvoANNError, match="--header takes a row from 1 to 13"):
        read_table(write([HEADER, *ROWS]), header=header)


def test_the_header_below_many_wider_settings(write):
    settings = [f"# Setting {i}:,[Hz],120.5,x,y,z,w" for i in range(24)]
    assert list(load_dataset(write([*settings, HEADER, *ROWS]), target="Fruit").inputs) == ["a", "b", "c"]


def test_stacked_blocks_must_share_their_units(write):
    lines = [HEADER, "dark,g/L,g/L,AU,", *ROWS[:6], "pale,a,b,c,Fruit", ",g/L,g/L,AU,", *ROWS[6:]]
    dataset = load_dataset(write(lines), target="a")
    assert len(dataset.rows) == 12 and dataset.conventions.with_unit("a") == "a (g/L)"
    with pytest.raises(EvoANNError, match="both g/L and mg/L"):
        load_dataset(
            write([line.replace(",g/L,AU", ",mg/L,AU") if line[0] == "," else line for line in lines]), target="a"
        )


def test_a_percent_sign_is_a_unit_and_units_must_agree(write):
    signed = write(["x,y", *(f"{a}%,{b}%" for a, b, _ in NUMBERS)], "signed.csv")
    plain = write(["x,y", *(f"{a},{b}" for a, b, _ in NUMBERS)], "plain.csv")
    in_row = write(["x,y", "%,%", *plain.read_text().split()[1:]], "row.csv")
    other = write(["x,y", "g/kg,%", *plain.read_text().split()[1:]], "other.csv")
    np.testing.assert_array_equal(load_dataset(signed, target="y").target["y"], NUMBERS[:, 1])
    for training, new in [(in_row, signed), (signed, in_row), (in_row, plain)]:
        np.testing.assert_array_equal(samples(new, load_dataset(training, target="y")).inputs["x"], NUMBERS[:, 0])
    for training, new in [(plain, signed), (signed, plain), (in_row, other)]:
        with pytest.raises(EvoANNError, match="Write it as it was then"):
            samples(new, load_dataset(training, target="y"))


def test_a_declared_gap_holds_for_new_samples_too(write):
    path = write([HEADER, *ROWS, "jam20,Missing Value,-1.0,3,fig"])
    dataset = load_dataset(path, target="Fruit", missing=["missing value", "-1"])
    assert (
        dataset.inputs.iloc[-1].isna().tolist() == samples(path, dataset).inputs.iloc[-1].isna().tolist() == [1, 1, 0]
    )


def test_a_point_beside_whole_numbers_is_asked_about(write):
    lines = ["K;Sorte", "950;a", "1.200;b", "870;a", "2.350;b"]
    with pytest.raises(EvoANNError, match="--decimal"):
        read_table(write(lines))
    assert read_table(write(lines), decimal="comma")["K"].tolist() == [950, 1200, 870, 2350]
    assert read_table(write([*lines, "0.5;a"]))["K"][1] == 1.2


@pytest.mark.parametrize(
    ("encoding", "name", "label"),
    [
        ("utf-8-sig", "%fat", "Café"),
        ("utf-8", "µg", "é"),
        ("cp1252", "Cd µg/kg", "yes"),
        ("gbk", "水分和产地", "臺灣福建"),
        ("cp1251", "Origin", "Россия"),
        ("cp932", "産地", "北海道"),
    ],
)
def test_encodings(encoding, name, label, write):
    table = read_table(write([f"#,{name}", *(f"{i},{label}" for i in range(12))], encoding=encoding))
    assert table[name][0] == label
    assert any("--encoding" in note for note in table.attrs["notes"]) != encoding.startswith("utf")


def test_a_quoted_cell_may_take_two_lines(write):
    assert len(read_table(write(["Note,x", '"dry,\nkept 3 days, cold",1.5', "wet,2.5"]))) == 2


def test_opendocument():
    assert read_table(Path(__file__).parent / "fixtures/made-up.ods").to_dict("list") == {"a": [1.5], "b": [2.5]}


@pytest.mark.skipif(sys.platform != "linux", reason="needs ulimit")
def test_a_wide_file_needs_little_memory(tmp_path):
    pd.DataFrame(np.random.default_rng(0).random((60, 8000)).round(4)).add_prefix("w").to_csv(tmp_path / "wide.csv")
    command = f"ulimit -v 3000000; '{sys.executable}' -m evoann check wide.csv --target w0"
    outcome = subprocess.run(["bash", "-c", command], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert "60 rows, 7,999 inputs" in outcome.stdout, outcome.stderr


@pytest.mark.parametrize(
    ("name", "values", "task"),
    [
        ("y", [0, 1, 2, 5, 10, 20, 50, 100], "regression"),
        ("Dose", [0, 1, 2, 3], "regression"),
        ("y", [1, 2, 3, 5, 6, 7], "classification"),
        ("y", [101, 102, 201, 202], "classification"),
        ("labels", range(1, 12), "classification"),
    ],
)
def test_standards_are_a_measurement_and_codes_are_not(name, values, task, write):
    rng = np.random.default_rng(0)
    assert load_dataset(write([f"x,{name}", *(f"{rng.normal()},{y}" for y in [*values] * 4)]), target=name).task == task


def test_a_tick_is_an_input_and_numbers_with_a_suffix_are_ids(write):
    rows = [f"{i:02}{'rim' * (i % 4 == 0)},{'1' * (i % 3 == 0)},{row[1]},{row[0]}" for i, row in enumerate(NUMBERS, 1)]
    dataset = load_dataset(write(["Spot,Mould,x,y", *rows]), target="y")
    assert list(dataset.inputs) == ["Mould", "x"] and dataset.ids.name == "Spot"


def test_wavelengths_match_however_they_are_written(write):
    dataset = load_dataset(write(["Fat,900,902", *(",".join(map(str, row)) for row in NUMBERS)]), target="Fat")
    one = write(["Wavelength,Absorbance", "9.000000e+02,7.11", "9.020000e+02,5.14"], "one.csv")
    assert samples(one, dataset).inputs.to_numpy().tolist() == [[7.11, 5.14]]


@pytest.fixture
def labels(write):
    return write(
        ["No,file,Fruit,Farm", *(f"{12 - i},jam{i},{'fig' if i < 6 else 'plum'},f{i % 4}" for i in range(12, 0, -1))],
        "labels.csv",
    )


@pytest.mark.parametrize("transpose", [False, True])
def test_labels_join_by_id_and_name_what_is_left(transpose, labels, write, tmp_path):
    lines = ["Name,Nr,a,b", *(f"jam{i} Peak area,{i},{a},{b}" for i, (a, b, _) in enumerate(NUMBERS))]
    path = write(turned(lines) if transpose else lines)
    dataset = load_dataset(path, labels=labels, target="Fruit", group="Farm")
    assert dataset.target["Fruit"].tolist() == ["fig"] * 5 + ["plum"] * 6 and list(dataset.inputs) == ["a", "b"]
    assert dataset.group_names[:2].tolist() == ["f1", "f2"] and len(samples(path, dataset).rows) == 12
    assert "labels lack ('jam0 Peak area')" in (notes := " ".join(dataset.notes)) and "1 label: 'jam12'" in notes
    assert load_test(path, dataset).target.equals(dataset.target)
    dataset.source.save(tmp_path / "saved/jam.toml")
    assert Source.of(tmp_path / "saved/jam.toml").labels == str(labels)


def test_labels_that_cannot_be_joined(labels, write):
    with pytest.raises(EvoANNError, match="No sample"):
        load_dataset(write(["Name,a", "x,1.5", "y,2.5"]), labels=labels, target="Fruit")
    twice = write([*labels.read_text().split(), "13,jam1,plum,f1"], "twice.csv")
    with pytest.raises(EvoANNError, match="'jam1' more than one 'Fruit'"):
        load_dataset(write(["Name,a", "jam1,1.5", "jam2,2.5"]), labels=twice, target="Fruit")
