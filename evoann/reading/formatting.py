"""The formatting of a worksheet that changes what its cells mean, and that calamine does not give."""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

Cell = tuple[int, int]  # Row and column, from 0.

_BUILT_IN_PERCENTAGES = {"9": "0%", "10": "0.00%"}  # by their numbers in xlsx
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
        # An xlsb workbook has no such part.
        has_styles = "xl/styles.xml" in archive.namelist()
        return Formatting(list(_xlsx_percentages(archive, worksheet)) if has_styles else [], [])


def _shows_percent(number_format: str) -> bool:
    """A sign in quotes, or after a backslash, is only text beside the number."""
    return "%" in re.sub(r'"[^"]*"|\\.', "", number_format)


def _xlsx_percentages(archive: zipfile.ZipFile, worksheet: str) -> Iterator[Cell]:
    """From the XML itself: openpyxl refuses a whole workbook for one font or fill that is not to the standard."""
    styles = _percent_styles(archive)
    if not styles:
        return
    from xlsxwriter.utility import xl_cell_to_rowcol

    row = -1
    with archive.open(_worksheet_part(archive, worksheet)) as part:
        for _, element in ElementTree.iterparse(part):
            if element.tag.rpartition("}")[2] != "row":
                continue
            # A row or a cell with no address follows the one before it.
            row, column = int(element.get("r", row + 2)) - 1, -1
            for cell in element.iterfind("{*}c"):
                column = xl_cell_to_rowcol(cell.attrib["r"])[1] if "r" in cell.attrib else column + 1
                if cell.get("s", "0") in styles and len(cell):
                    yield row, column
            element.clear()


def _percent_styles(archive: zipfile.ZipFile) -> set[str]:
    """Their numbers, as cells cite them."""
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    own = {each.get("numFmtId"): each.get("formatCode", "") for each in styles.iterfind("{*}numFmts/{*}numFmt")}
    formats = _BUILT_IN_PERCENTAGES | own
    used = [formats.get(each.get("numFmtId"), "") for each in styles.iterfind("{*}cellXfs/{*}xf")]
    return {str(number) for number, each in enumerate(used) if _shows_percent(each)}


def _worksheet_part(archive: zipfile.ZipFile, worksheet: str) -> str:
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind("{*}sheets/{*}sheet")
    sheet = next(each for each in sheets if each.get("name") == worksheet)
    link = next(value for name, value in sheet.items() if name.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
    return posixpath.join("/xl", target).lstrip("/")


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
            height = _count(cell, "rows-spanned")
            width = _count(cell, "columns-spanned")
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
