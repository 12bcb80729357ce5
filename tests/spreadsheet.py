"""Types samples into an exported workbook, and calculates its formulas."""

import re
from typing import NamedTuple
from unittest import mock

import formualizer
import openpyxl
import pandas as pd

import evoann
from evoann.exporting.workbook import HEADING_ROW


class Percent(NamedTuple):
    """As a spreadsheet keeps a typed 8%: 0.08, in a percent format."""

    shown: float


def calculated(source, samples, path):
    """The sheet Predict as a frame, with None for an error. `samples` has a column for each input."""
    with mock.patch("evoann.exporting.workbook.ROWS", len(samples)):
        book = openpyxl.load_workbook(evoann.export(source, "excel", path, overwrite=True))
    sheet = book["Predict"]
    headings = [cell.value for cell in sheet[HEADING_ROW]]
    rows = range(HEADING_ROW + 1, HEADING_ROW + 1 + len(samples))
    for name in set(samples).intersection(headings):
        for row, value in zip(rows, samples[name].tolist(), strict=True):
            _type(sheet.cell(row, headings.index(name) + 1), value)

    def format_code(call):
        return '"P1"' if "%" in sheet[call[1]].number_format else '"G"'

    for cell in (cell for row in rows for cell in sheet[row] if cell.data_type == "f"):
        cell.value = re.sub(r'CELL\("format", (\w+)\)', format_code, cell.value)  # which this engine lacks
    book.save(path)
    engine = formualizer.load_workbook(str(path))
    cells = [[engine.evaluate_cell("Predict", row, at + 1) for at in range(len(headings))] for row in rows]
    return pd.DataFrame([[None if isinstance(cell, dict) else cell for cell in row] for row in cells], columns=headings)


def _type(cell, value):
    if isinstance(value, Percent):
        cell.value, cell.number_format = value.shown / 100, "0.0%"
    elif isinstance(value, str):
        cell.value = value
        cell.data_type = "s"
    elif not pd.isna(value):
        cell.value = value
