"""Joins, categories, dates, formatted cells and axes are read as they were meant. All tables are simulated."""

import runpy
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
import xlwt
from test_export import assert_same, run_onnx
from test_questions import answers, folder, linear, saved  # noqa: F401

import evoann
from evoann import EvoANNError, EvoANNRegressor, load_dataset, read_table
from evoann.model.pretreatment import Pretreatment, Treatment
from evoann.reading import read_samples

pytestmark = pytest.mark.usefixtures("no_reports", "few_folds")
QUICK = {"n_evaluations": 4, "n_jobs": 1}


def measured(ids, name="Sample"):
    return saved(linear(len(ids)).drop(columns="y").assign(**{name: ids})[[name, *"abc"]])


def test_a_join_prefers_one_name_and_asks_between_others():
    numbers = [*range(1, 4), *range(5, 22)]
    labels = pd.DataFrame({"No": range(1, 21), "Sample": numbers, "y": np.array(numbers) + 0.5})
    joined = load_dataset(measured(range(1, 22)), labels=saved(labels, "labels.csv"), target="y")
    assert joined.target.y.tolist() == labels.y.tolist() and joined.omissions == [
        "Left out 1 sample that the labels lack ('4'): row 5."
    ]
    options = {"labels": saved(labels.rename(columns={"Sample": "Tube"}), "labels.csv"), "target": "y"}
    assert answers("t.csv", **options) == [["--id Sample --labels-id No", "--id Sample --labels-id Tube"]]
    assert load_dataset("t.csv", labels_id="Tube", **options).target.equals(joined.target)


@pytest.mark.parametrize(
    ("own", "theirs"), [("0{}", "{}"), ("{}", "00{}"), ("X{}.A", "{}-A"), ("S{}_2", "S{}"), ("lot.{}", "lot {}")]
)
@pytest.mark.parametrize("name", ["Sample", ""])
def test_ids_match_however_a_program_respelt_them(own, theirs, name):
    numbers = np.random.default_rng(0).permutation(20) + 101
    labels = pd.DataFrame({"Sample": [theirs.format(each) for each in sorted(numbers)], "y": np.sort(numbers) + 0.5})
    data = load_dataset(
        measured([own.format(each) for each in numbers], name), labels=saved(labels, "l.csv"), target="y"
    )
    assert data.target.y.tolist() == (numbers + 0.5).tolist() and list(data.inputs) == ["a", "b", "c"]


def test_id_row_joins_row_by_row():
    table = linear()
    path, options = saved(table.drop(columns="y")), {"labels": saved(table[["y"]], "y.csv"), "target": "y"}
    with pytest.raises(EvoANNError, match="--id row"):
        load_dataset(path, **options)
    run = evoann.run_search(path, id="row", n_evaluations=1, **options)
    assert run.held_out().y[:, 0].tolist() == table.y.tolist() and len(evoann.predict(run, path)) == len(table)
    assert evoann.resume(run.folder, n_evaluations=2).finished
    with pytest.raises(EvoANNError, match="40 samples and its labels have 39"):
        load_dataset(path, id="row", labels=saved(table[["y"]][1:], "y.csv"), target="y")


def test_declared_categories_stay_categories():
    table = linear(60).assign(line=pd.Categorical(np.arange(60) % 12 + 1))
    table.to_parquet("t.parquet")
    assert load_dataset("t.parquet", target="y").inputs.line.dtype == "category"
    run = evoann.run_search(table, target="y", n_evaluations=1)
    assert len(run.model().schema.levels[-1]) == 12
    assert evoann.predict(run, table).prediction.tolist() == evoann.predict(run, saved(table)).prediction.tolist()


def dated():
    table = linear(60).assign(day=pd.Timestamp("2023-01-01") + pd.to_timedelta(np.arange(60) * 37 % 700, "D"))
    return table.assign(y=table.y + table.day.dt.day_of_year / 20 + 365 / 20 * (table.day.dt.year - 2023))


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y %H:%M", "%d-%b-%Y", "%Y%m%d"])
def test_a_kept_date_is_a_number_in_time(form):
    table = dated()
    path = saved(table.assign(day=table.day.dt.strftime(form).where(table.index != 7)))
    assert load_dataset(path, target="y").left_out == {"day": "a date"}
    data = load_dataset(path, target="y", keep="day")
    days = (table.day - pd.Timestamp("1899-12-30")).dt.days.where(table.index != 7)
    np.testing.assert_array_equal(data.inputs.day, days)
    one = saved(table[:1].assign(day=pd.Timestamp("2023-02-03").strftime(form)), "one.csv")
    assert read_samples(one, data.conventions, ["day"]).inputs.day.tolist() == [44960]


def test_a_kept_date_that_could_be_read_two_ways_is_refused():
    with pytest.raises(EvoANNError, match="day or the month first"):
        load_dataset(saved(linear().assign(day=["01/02/2024", "03/04/2024"] * 20)), target="y", keep="day")


@pytest.mark.parametrize(
    "given",
    [lambda day: day, lambda day: day.dt.date, lambda day: day.dt.strftime("%d/%m/%Y"), lambda day: day.astype(str)],
)
def test_an_estimators_date_is_a_number_in_time_in_the_export_too(given):
    table = dated()
    y, inputs = table.pop("y"), table.assign(day=given(table.day))
    estimator = EvoANNRegressor(random_state=0, **QUICK).fit(inputs[:40], y[:40])
    assert estimator.score(inputs[40:], y[40:]) > 0.95
    export = runpy.run_path(evoann.export(estimator, "python", "model.py"))["predict"]
    for predict, rows in ((estimator.predict, table), (export, table), (export, inputs)):
        np.testing.assert_allclose(predict(rows), estimator.predict(inputs))


def write_xlsx(path):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write_row(1, 1, ["soil", "fat", "salt"])
        sheet.merge_range(2, 1, 3, 1, "clay")
        sheet.write_column(2, 2, [0.209, 0.07], book.add_format({"num_format": "0.0%"}))
        sheet.write_column(2, 3, [1.5, 2.5], book.add_format({"num_format": '0.0"%"'}))


def write_xls(path):
    sheet = (book := xlwt.Workbook()).add_sheet("data")
    for column, name in enumerate(["soil", "fat", "salt"], 1):
        sheet.write(1, column, name)
    sheet.write_merge(2, 3, 1, 1, "clay")
    for row, fat, salt in ((2, 0.209, 1.5), (3, 0.07, 2.5)):
        sheet.write(row, 2, fat, xlwt.easyxf(num_format_str="0.0%"))
        sheet.write(row, 3, salt)
    book.save(path)


def write_ods(path):
    def cell(kind, value, more=""):
        return f'<table:table-cell office:value-type="{kind}" office:value="{value}" {more}/>'

    def text(words, more=""):
        return f'<table:table-cell office:value-type="string" {more}><text:p>{words}</text:p></table:table-cell>'

    rows = [
        "",
        text("soil") + text("fat") + text("salt"),
        text("clay", 'table:number-rows-spanned="2"') + cell("percentage", 0.209) + cell("float", 1.5),
        "<table:covered-table-cell/>" + cell("percentage", 0.07) + cell("float", 2.5),
    ]
    blank = '<table:table-cell table:number-columns-repeated="2"/>'
    body = "".join(f"<table:table-row>{blank}{row}</table:table-row>" for row in rows)
    spaces = [
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table", "text")
    ]
    content = (
        f"<office:document-content {' '.join(spaces)}><office:body><office:spreadsheet>"
        f'<table:table table:name="data">{body}</table:table>'
        "</office:spreadsheet></office:body></office:document-content>"
    )
    with zipfile.ZipFile(Path(__file__).parent / "fixtures/made-up.ods") as model, zipfile.ZipFile(path, "w") as book:
        for name in model.namelist():
            book.writestr(name, content if name == "content.xml" else model.read(name))


@pytest.mark.parametrize(("path", "write"), [("t.xlsx", write_xlsx), ("t.xls", write_xls), ("t.ods", write_ods)])
def test_percent_formats_and_merged_cells_read_as_they_show(path, write):
    write(path)
    assert read_table(path).to_dict("list") == {"soil": ["clay", "clay"], "fat": [20.9, 7], "salt": [1.5, 2.5]}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b'<family val="2"/>', b'<family val="34"/>'),
        (b'<fill><patternFill patternType="none"/></fill>', b"<fill/>"),
        (b'Target="worksheets/', b'Target="/xl/worksheets/'),
        (b'<c r="C3"', b"<c"),
    ],
)
def test_percent_formats_are_read_as_other_programs_save_them(old, new):
    write_xlsx("plain.xlsx")
    with zipfile.ZipFile("plain.xlsx") as plain, zipfile.ZipFile("t.xlsx", "w") as book:
        assert any(old in plain.read(name) for name in plain.namelist())
        for name in plain.namelist():
            book.writestr(name, plain.read(name).replace(old, new))
    assert read_table("t.xlsx").fat.tolist() == [20.9, 7]


def test_errors_and_a_minus_behind_are_read():
    cells = ["47.04 ± 0.56", "47.5±0.1ab", "3.5 +/- 0.2", "27.5-", "12-", "0.25"]
    data = load_dataset(saved(pd.DataFrame({"x": cells, "y": cells[::-1]})), target="y")
    assert data.inputs.x.tolist() == data.target.y.tolist()[::-1] == [47.04, 47.5, 3.5, -27.5, -12, 0.25]
    assert any("before each ±" in note for note in data.notes)


def test_an_alignment_export_has_numbered_classes_and_a_blank():
    areas = np.random.default_rng(0).integers(200, 2000, (4, 9))
    lines = [
        ",,Class,1,1,1,1,2,2,2,2,blank",
        ",,Injection order," + ",".join(map(str, range(1, 10))),
        "Peak,Name,Fragments," + ",".join(f"inj{n}" for n in range(9)),
        *(f"{n},Unknown,4{n}.1:20 55.2:310," + ",".join(map(str, row)) for n, row in enumerate(areas)),
    ]
    Path("peaks.csv").write_text("\n".join(lines), encoding="utf-8")
    data = load_dataset("peaks.csv", transpose=True, target="Class")
    assert list(data.inputs) == ["0", "1", "2", "3"] and set(data.target.Class) == {"1", "2", "blank"}


def test_one_accented_word_among_plain_lines():
    Path("t.csv").write_text("Nr;Fett;Größe\n" + "1;0.5;a\n2;7.5;b\n" * 6, encoding="cp1252")
    assert "Größe" in read_table("t.csv")


def spectra(axis):
    rng = np.random.default_rng(0)
    slope, height = rng.normal(size=(2, 30, 1))
    values = slope * axis / 1000 + height * np.exp(-(((axis - 1000) / 60) ** 2))
    return pd.DataFrame(values, columns=axis.astype(str)).assign(y=height + rng.normal(0, 0.05, (30, 1)))


def test_an_axis_that_was_sorted_as_text_is_put_in_order():
    table = spectra(np.arange(800, 1700, 15))
    data = load_dataset(saved(table.sort_index(axis=1)), target="y")
    assert list(data.inputs) == list(table)[:-1] and len(data.table.spectrum) == 60


def test_no_filter_crosses_a_hole_in_the_axis():
    axis = np.r_[800:1300:10, 1400:1430:10, 1500:1800:10]
    table = spectra(axis)
    spectrum = load_dataset(saved(table), target="y").table.spectrum
    assert spectrum.holes == (50, 53)
    line = axis[None] / 10
    slopes = Pretreatment.fit(spectrum, Treatment(derivative=1, window=7), line).treated(line, np.arange(len(axis)))[0]
    np.testing.assert_allclose(np.delete(slopes, [50, 51, 52]), 1)
    assert np.abs(slopes).max() < 1.01
    y = table.pop("y")
    estimator = EvoANNRegressor(random_state=0, n_evaluations=12, n_jobs=1).fit(table, y)
    assert any(treatment.window for treatment in estimator.model_.treatments)
    table.iloc[::3, 49] = np.nan
    exported = runpy.run_path(evoann.export(estimator, "python", "model.py"))["predict"](table)
    np.testing.assert_allclose(exported, estimator.predict(table), atol=1e-8)
    assert_same(estimator.model_, table, *run_onnx(evoann.export(estimator, "onnx", "model.onnx"), table))


def test_a_shifted_axis_gets_advice_that_makes_sense():
    data = load_dataset(saved(spectra(np.arange(800, 1700, 15))), target="y")
    shifted = spectra(np.arange(800, 1700, 15) + 0.02)
    advice = r"nearest to '800' is '800.02'.*interpolate"
    with pytest.raises(EvoANNError, match=advice):
        read_samples(saved(shifted), data.conventions, list(data.inputs))
    with pytest.raises(EvoANNError, match=advice):
        data.table.schema.matrix(shifted)
