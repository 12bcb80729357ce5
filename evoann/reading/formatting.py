"""The formatting of a worksheet that changes what its cells mean, and that calamine does not give."""

import io
import re
import zipfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

Cell = tuple[int, int]  # Row and column, from 0.

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"


class Formatting(NamedTuple):
    percentages: list[Cell]  # These show 20.9%, and hold 0.209.
    merged: list[tuple[Cell, Cell]]  # The corners of each range. Only OpenDocument's are needed.


def read_formatting(path: Path, worksheet: str) -> Formatting:
    if not zipfile.is_zipfile(path):
        return Formatting(list(_xls_percentages(path, worksheet)), [])
    with zipfile.ZipFile(path) as archive:
        if "content.xml" in archive.namelist():
            return _opendocument(archive.read("content.xml"), worksheet)
        styles = archive.read("xl/styles.xml") if "xl/styles.xml" in archive.namelist() else b""
    # openpyxl is slow, so it reads only a workbook that has such a format. Those numbered 9 and 10 are built in.
    has_percentages = re.search(rb'numFmtId="(9|10)"|formatCode="[^"]*%', styles)
    return Formatting(list(_xlsx_percentages(path, worksheet)) if has_percentages else [], [])


def _shows_percent(number_format: str) -> bool:
    """A sign in quotes, or after a backslash, is only text beside the number."""
    return "%" in re.sub(r'"[^"]*"|\\.', "", number_format)


def _xlsx_percentages(path: Path, worksheet: str) -> Iterator[Cell]:
    import openpyxl

    with path.open("rb") as file:
        sheet = openpyxl.load_workbook(file, read_only=True, data_only=True)[worksheet]
        sheet.reset_dimensions()  # Some programs write them wrongly.
        for cells in sheet.iter_rows():
            for cell in cells:
                if cell.value is not None and _shows_percent(cell.number_format):
                    yield cell.row - 1, cell.column - 1


def _xls_percentages(path: Path, worksheet: str) -> Iterator[Cell]:
    import xlrd

    book = xlrd.open_workbook(path, formatting_info=True, logfile=io.StringIO())
    formats = {key for key, each in book.format_map.items() if _shows_percent(each.format_str or "")}
    sheet = book.sheet_by_name(worksheet)
    for row, column in product(range(sheet.nrows), range(sheet.ncols)):
        if book.xf_list[sheet.cell_xf_index(row, column)].format_key in formats:
            yield row, column


def _opendocument(content: bytes, worksheet: str) -> Formatting:
    found = Formatting([], [])
    tables = ElementTree.fromstring(content).iter(_TABLE + "table")
    table = next(each for each in tables if each.get(_TABLE + "name") == worksheet)
    for rows, row in _numbered(table.iter(_TABLE + "table-row"), "rows"):
        for columns, cell in _numbered(iter(row), "columns"):
            if cell.get(_VALUE_TYPE) == "percentage":
                found.percentages.extend(product(rows, columns))
            height, width = _count(cell, "rows-spanned"), _count(cell, "columns-spanned")
            if height > 1 or width > 1:
                found.merged.append(((rows[0], columns[0]), (rows[0] + height - 1, columns[0] + width - 1)))
    return found


def _numbered(elements: Iterator[ElementTree.Element], kind: str) -> Iterator[tuple[range, ElementTree.Element]]:
    """One element may stand for several equal rows or cells."""
    start = 0
    for element in elements:
        stop = start + _count(element, f"{kind}-repeated")
        yield range(start, stop), element
        start = stop


def _count(element: ElementTree.Element, what: str) -> int:
    return int(element.get(f"{_TABLE}number-{what}", 1))
