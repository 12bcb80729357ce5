"""Files as people save them: each must read as the clean one does, or be refused with the cause."""

import zipfile

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from evoann.errors import EvoANNError
from evoann.reading import delimited, files, grid, load_dataset, read_table

CLEAN = [
    ["Sample", "Fe", "Zn", "site", "Origin"],
    ["S1", "1.25", "1200", "north", "home"],
    ["S2", "2.5", "3400", "south", "home"],
    ["S3", "-0.5", "150", "north", "abroad"],
    ["S4", "4.75", "980", "south", "abroad"],
    ["S5", "3.5", "2200", "north", "home"],
    ["S6", "0.25", "640", "south", "abroad"],
]
HEADER, BODY = CLEAN[0], CLEAN[1:]


def text(rows, separator=","):
    return "".join(separator.join(row) + "\n" for row in rows)


def write_book(path, **sheets):
    with xlsxwriter.Workbook(path, {"strings_to_numbers": True}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return path


@pytest.fixture
def save(tmp_path):
    def write(content, encoding="utf-8"):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode(encoding) if isinstance(content, str) else content)
        return path

    return write


def assert_clean(data):
    assert list(data.inputs.columns) == ["Fe", "Zn", "site"]
    assert data.inputs["Fe"].tolist() == [float(row[1]) for row in BODY]
    assert data.inputs["Zn"].tolist() == [float(row[2]) for row in BODY]
    assert data.inputs["site"].tolist() == [row[3] for row in BODY]
    assert data.target["Origin"].tolist() == [row[4] for row in BODY]
    assert data.ids.tolist() == [row[0] for row in BODY]


SAVED = {
    "clean": text(CLEAN),
    "tabs": text(CLEAN, "\t"),
    "bars": text(CLEAN, "|"),
    "aligned with spaces": text(CLEAN, "   "),
    "spaces after commas": text(CLEAN, ", "),
    "quoted after spaces": text([[f'"{cell}"' for cell in row] for row in CLEAN], ", "),
    "decimal commas": text(CLEAN, ";").replace(".", ","),
    "thousands points": text(CLEAN, ";").replace(".", ",").replace("1200", "1.200"),
    "thousands commas": text(CLEAN).replace("1200", '"1,200"'),
    "thousands spaces": text(CLEAN).replace("1200", "1\xa0200"),
    "typographic minus": text(CLEAN).replace("-0.5", "−0.5"),
    "full-width digits": text(CLEAN).replace("150", "１５０"),
    "byte-order mark": "\ufeff" + text(CLEAN),
    "windows line ends": text(CLEAN).replace("\n", "\r\n"),
    "mac line ends": text(CLEAN).replace("\n", "\r"),
    "no last line end": text(CLEAN).rstrip(),
    "title": "Garlic, spring 2024\n\n" + text(CLEAN),
    "export details": "sep=,\nOperator:,Ana,Samples:,6\nMethod:,ICP-MS\n\n" + text(CLEAN),
    "group names": ",Elements,Elements,Place,Place\n" + text(CLEAN),
    "units": text([HEADER, ["", "mg/kg", "mg/kg", "", ""], *BODY]),
    "units of every column": text([HEADER, ["-", "mg/kg", "µg/g", "text", "class"], *BODY]),
    "limits": text(
        [HEADER, ["Units", "ppm", "ppm", "", ""], ["LOD", "0.1", "5", "", ""], ["N", "6", "6", "", ""], *BODY]
    ),
    "dashes for units": text([HEADER, ["", "-", "-", "", ""], *BODY]),
    "instrument settings": "".join(f"Setting {n},{n}.5\n" for n in range(4)) + text(CLEAN),
    "summary rows": text([*CLEAN, ["Mean", "1.96", "1428", "", ""], ["SD", "2", "1190", "", ""]]),
    "unnamed total": text([*CLEAN, ["", "11.75", "8570", "", ""]]),
    "footnote": text(CLEAN) + "\n* measured twice\n",
    "header again": text([HEADER, *BODY[:3], HEADER, *BODY[3:]]),
    "blank rows and columns": text([["", *row[:2], "", *row[2:], ""] for row in CLEAN]).replace(
        "\n,S3", "\n\n,,,\n,S3"
    ),
    "stray spaces and case": text(CLEAN).replace("Origin", "Origin ").replace("2200,north,home", "2200,NORTH , Home"),
    "row names from R": text([HEADER[1:], *BODY]),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_saved_file_reads_as_the_clean_one(save, content):
    assert_clean(load_dataset(save(content), target="origin"))
    assert read_table(save(content))["Fe"].tolist() == [float(row[1]) for row in BODY]


@pytest.mark.parametrize(
    ("name", "label", "encoding"),
    [
        ("铁", "酱油", "gbk"),
        ("铁", "酱油", "utf-8"),
        ("铁", "酱油", "utf-16"),
        ("Fe µg/g", "Müller", "cp1252"),
        ("Concentração µg·g-¹", "Hämeenpää", "cp1252"),
        ("T °C", "Café", "cp1252"),
        ("δ13C ‰", "Gië Fîbô", "utf-8"),
    ],
)
def test_encodings(save, name, label, encoding):
    data = load_dataset(save(text(CLEAN).replace("Fe", name).replace("home", label), encoding), target="Origin")
    assert (data.inputs.columns[0], data.target["Origin"][0]) == (name, label)


@pytest.mark.parametrize(("name", "label"), [("Fe", "醬油"), ("鐵含量", "臺灣"), ("噁唑", "产地")])
def test_rare_chinese_is_read_with_its_encoding_given(save, name, label):
    path = save(text(CLEAN).replace("Fe", name).replace("home", label), "gbk")
    assert any("--encoding" in note for note in load_dataset(path, target="Origin").notes)
    assert load_dataset(path, target="Origin", encoding="gbk").target["Origin"][0] == label


def test_encoding_can_be_given(save):
    path = save(text(CLEAN).replace("home", "дома"), "cp1251")
    assert load_dataset(path, target="Origin", encoding="cp1251").target["Origin"][0] == "дома"
    for wrong in ("utf-8", "klingon"):
        with pytest.raises(EvoANNError, match=wrong):
            load_dataset(path, target="Origin", encoding=wrong)


def test_rows_are_numbered_as_in_the_file(save):
    content = "Title\n\n" + text(CLEAN).replace("\nS3", "\n\nS3")
    assert load_dataset(save(content), target="Origin").rows.tolist() == [4, 5, 7, 8, 9, 10]


def test_no_header(save):
    data = load_dataset(save(text(BODY)), target="column5")
    assert data.inputs["column2"].tolist() == [float(row[1]) for row in BODY]
    assert read_table(save("1,2.5,3\n4,5,1\n7,2,9\n")).shape == (3, 3)
    with pytest.raises(EvoANNError, match="no header"):
        load_dataset(save(text(BODY)), target="home")


def test_wavelengths_are_a_header(save):
    spectra = pd.DataFrame(np.random.default_rng(0).random((6, 9)), columns=range(400, 418, 2))
    assert list(read_table(save(spectra.to_csv(index=False))).columns) == list(map(str, spectra.columns))


def test_samples_in_columns(save):
    path = save(text(zip(*CLEAN, strict=True)))
    assert_clean(load_dataset(path, target="Origin", transpose=True))
    with pytest.raises(EvoANNError, match="--transpose"):
        load_dataset(path, target="Origin")


def test_a_label_row_is_not_taken_for_the_header(save):
    peaks = "".join(f"peak{n},{n}.5,{n}.25,1.{n},2.{n}\n" for n in range(20))
    with pytest.raises(EvoANNError, match="--transpose"):
        load_dataset(save("Sample,A1,A2,B1,B2\nLabel,a,a,b,b\n" + peaks), target="Label")


def test_workbooks(tmp_path):
    notes = [["Read me"], ["Origin", "where it grew"]]
    assert_clean(load_dataset(write_book(tmp_path / "a.xlsx", Notes=notes, Data=CLEAN), target="Origin"))
    two = write_book(tmp_path / "b.xlsx", Garlic=CLEAN, Apple=CLEAN[:4])
    assert_clean(load_dataset(two, target="Origin", sheet="garlic"))
    with pytest.raises(EvoANNError, match=r"'Garlic', 'Apple'.*--sheet"):
        load_dataset(two, target="Origin")
    with pytest.raises(EvoANNError, match="Did you mean 'Apple'"):
        load_dataset(two, target="Origin", sheet="Appel")


def test_a_merged_label_belongs_to_all_its_rows(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["Fe", 1.5, 2.5, 0.5, 4.5])
        sheet.write(0, 1, "Origin")
        sheet.merge_range(1, 1, 2, 1, "home")
        sheet.merge_range(3, 1, 4, 1, "abroad")
    labels = load_dataset(tmp_path / "a.xlsx", target="Origin").target["Origin"]
    assert labels.tolist() == ["home", "home", "abroad", "abroad"]


def test_a_stored_number_is_not_thousands_among_typed_commas(tmp_path):
    path = write_book(tmp_path / "a.xlsx", Data=[["a", "b"], [1.234, "2,5"], [2.345, "3,5"]])
    assert read_table(path).to_numpy().tolist() == [[1.234, 2.5], [2.345, 3.5]]


def test_parquet(tmp_path):
    frame = pd.DataFrame(BODY, columns=HEADER).astype({"Fe": "float32", "Zn": int, "site": "category"})
    frame.to_parquet(tmp_path / "a.parquet")
    assert_clean(load_dataset(tmp_path / "a.parquet", target="Origin"))


@pytest.mark.parametrize("cell", ["", "NA", "n/a", "NaN", "#N/A", "#DIV/0!", "-", "?", "null", " "])
def test_missing(save, cell):
    assert np.isnan(load_dataset(save(text(CLEAN).replace("3400", cell)), target="Origin").inputs["Zn"][1])


@pytest.mark.parametrize("cell", ["<LOD", "< 0.05", "n.d.", "ND", "<LOQ", "BDL", "≤0.1", "not detected", "未检出"])
def test_non_detects_are_low(save, cell):
    data = load_dataset(save(text(CLEAN).replace("1.25", cell)), target="Origin")
    assert data.inputs["Fe"].tolist()[:2] == [-np.inf, 2.5]
    assert any("1 non-detect" in note for note in data.notes)


@pytest.mark.parametrize("row", [1, 2, 6])
@pytest.mark.parametrize("cell", ["about 5", "1.2.3", ">100", "10³", "inf", "-Infinity", "1e999", "5%", "LOD"])
def test_a_cell_that_is_no_number_is_named(save, row, cell):
    with pytest.raises(EvoANNError, match=f"row {row + 1}, column 'Zn'"):
        load_dataset(save(text(CLEAN).replace(f",{CLEAN[row][2]},", f",{cell},")), target="Origin")


@pytest.mark.parametrize("suffix", [" mg", " ± 0.1 (n=3)"])
def test_a_column_of_numbers_with_units_is_not_taken_for_ids(save, suffix):
    with pytest.raises(EvoANNError, match="row 2, column 'Fe'"):
        load_dataset(save("Fe,y\n" + "".join(f"{n}.5{suffix},{n % 2}\n" for n in range(12))), target="y")


def test_a_long_preamble_of_numbers(save):
    assert_clean(load_dataset(save("".join(f"Setting {n},{n}.5\n" for n in range(60)) + text(CLEAN)), target="Origin"))


def test_an_ambiguous_mark_is_asked_for(save):
    path = save('a,y\n"1,200",x\n"3,400",y\n')
    with pytest.raises(EvoANNError, match=r"row 2.*'1,200'.*--decimal"):
        read_table(path)
    assert read_table(path, decimal="point")["a"].tolist() == [1200, 3400]
    assert read_table(path, decimal="comma")["a"].tolist() == [1.2, 3.4]


def test_ranges_and_none_are_categories(save):
    frame = read_table(save("x,savings,zone,sign\n1,<100,NA,+\n5,none,EU,-\n2,>=1000,AS,+\n"))
    assert frame.iloc[:, 1:].to_numpy().tolist() == [["<100", "NA", "+"], ["none", "EU", "-"], [">=1000", "AS", "+"]]


def test_average_is_an_answer_in_a_column_of_categories(save):
    content = "rating,x\naverage,1.5\ngood,2\npoor,3\ngood,1\npoor,7\ngood,4\naverage,2.5\n"
    assert len(read_table(save(content))) == 7


def test_repeated_names(save):
    path = save("Fe,Fe,FE,y,y\n1.5,2,3,a,a\n4,5.5,6,b,b\n")
    assert list(read_table(path).columns) == ["Fe", "Fe (2)", "FE", "y", "y (2)"]
    with pytest.raises(EvoANNError, match="more than one column called 'y'"):
        load_dataset(path, target="y")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        ("\n \n", "no data"),
        (text([HEADER]), "no rows"),
        (text(CLEAN).replace("Origin", "Origins"), "Did you mean 'Origins'"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not a table"),
        ('{"Origin": [1, 2]}', "not a table"),
        ("<!DOCTYPE html><p>Sign in</p>", "not a table"),
        (b"PK\x03\x04 cut short", "cannot be read as a workbook"),
        (b"PAR1 cut short", "Parquet"),
        (text(CLEAN).replace("2.5", "2,5"), "row 3: 6 cells"),
        (text(CLEAN).replace("S2", '"S2'), "row 3.*quote"),
        (text(CLEAN).replace("south,home", 'south,"home'), "row 3.*quote"),
    ],
)
def test_refusals_name_the_cause(save, content, message):
    with pytest.raises(EvoANNError, match=message):
        load_dataset(save(content), target="Origin")


@pytest.mark.parametrize(
    "last", ["S,1.5,7,a", "S,,7,", "\nS,1.5,7,a", "S,<LOD,7,a", "S,1.5", "Total,9,9,", "S,inf,7,a", 'S,1,7,"a\nT,1,7,a']
)
def test_the_short_cut_for_long_files_changes_nothing(save, monkeypatch, last):
    path = save("id,x,code,y\n" + "".join(f"S{n},{n / 7},0{n % 3},{'ab'[n % 2]}\n" for n in range(150)) + last)

    def outcome():
        try:
            data = load_dataset(path, target="y")
        except EvoANNError as error:
            return str(error)
        return data.inputs.to_csv(), data.rows.tolist(), data.notes, read_table(path).to_csv()

    general = outcome()
    monkeypatch.setattr(delimited, "LONG_FILE", 0)
    assert outcome() == general


def test_limits(save, tmp_path, monkeypatch):
    with pytest.raises(EvoANNError, match="200,000 columns"):
        read_table(save("a," * 200_001 + "\n" + "1," * 200_001))
    monkeypatch.setattr(grid, "MAX_ROWS", 100)
    monkeypatch.setattr(delimited, "MAX_ROWS", 100)
    monkeypatch.setattr(delimited, "_parse", None)  # It must be refused before it is parsed.
    with pytest.raises(EvoANNError, match="100 rows"):
        read_table(save("a,b\n" + "1,2\n" * 101))
    monkeypatch.setattr(files, "MAX_BYTES", 10_000)
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", " " * 20_000)
    with pytest.raises(EvoANNError, match="the limit"):
        read_table(tmp_path / "a.xlsx")


@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=8),
    st.sampled_from([(",", "."), ("\t", "."), (";", "."), (";", ",")]),
)
def test_numbers_are_read_exactly(tmp_path_factory, values, dialect):
    path = tmp_path_factory.getbasetemp() / "numbers.csv"
    rows = [["x", "y"], *([repr(value).replace(".", dialect[1]), "a"] for value in values)]
    path.write_text(text(rows, dialect[0]), encoding="utf-8")
    assert read_table(path)["x"].tolist() == values


@given(st.text(',;\t"\n\r .-<1a', max_size=40))
def test_any_text_is_read_or_refused(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(content.encode())
    try:
        assert len(read_table(path)) > 0
    except EvoANNError as error:
        assert "any.csv" in str(error)
