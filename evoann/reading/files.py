"""Opens a file of any of the formats."""

import zipfile
from collections.abc import Collection
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from evoann.data.cell_text import Spellings, key, tidy
from evoann.errors import EvoANNError, suggest
from evoann.reading.cells import NUMBER, STORED, TEXT, scan
from evoann.reading.delimited import read_delimited
from evoann.reading.formatting import Cell, read_formatting
from evoann.reading.grid import HEAD, MAX_BYTES, Grid, check_size
from evoann.reading.source import Conventions, Source
from evoann.wording import listed

MAX_WORKBOOK_CELLS = 60_000_000
_ZIP, _OLE, _PARQUET = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1"


def read_grid(source: Source, wanted: Collection[str], trained: Conventions | None) -> Grid:
    """The file's cells. The keys of the `wanted` columns, then the `trained` sheet, choose among a workbook's."""
    path = source.path
    if not path.is_file():
        raise EvoANNError(f"{path} is a folder. Name a table in it." if path.is_dir() else f"There is no file {path}.")
    _check_bytes(path.name, path.stat().st_size)
    with path.open("rb") as file:
        start = file.read(4)
    if not start:
        raise EvoANNError(f"{path.name} is empty. Save or export it again.")
    if start in (_ZIP, _OLE):
        return _read_workbook(source, wanted, trained.sheet if trained else None)
    if source.sheet:
        raise EvoANNError(f"{path.name} is not a workbook, so it has no sheets. Leave out --sheet.")
    if start == _PARQUET:
        return _read_parquet(source)
    return read_delimited(source, trained.source.get("encoding") if trained else None)


def _check_bytes(name: str, size: int) -> None:
    if size > MAX_BYTES:
        raise EvoANNError(f"{name} holds more than {MAX_BYTES // 10**9} GB, which is the limit. Save a part of it.")


def _read_parquet(source: Source) -> Grid:
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(source.path) as file:
            check_size(source.path.name, file.metadata.num_rows, file.metadata.num_columns)
            table = file.read()
        columns = [_from_parquet(column) for column in table.columns]
        return Grid(columns, names=table.column_names, categorical=_categorical_names(table.schema))
    except (pa.ArrowException, OSError) as error:
        raise EvoANNError(f"{source.path.name} is not a flat Parquet table ({error}). Export it again.") from None


def _categorical_names(schema: pa.Schema) -> frozenset[str]:
    """Arrow gives categories that are numbers back as plain numbers, but pandas has noted what they were."""
    noted = (schema.pandas_metadata or {}).get("columns", [])
    names = [each["field_name"] for each in noted if each["pandas_type"] == "categorical"]
    return frozenset(map(tidy, [*names, *(each.name for each in schema if pa.types.is_dictionary(each.type))]))


def _from_parquet(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return column
    return pc.utf8_capitalize(column.cast(TEXT)) if pa.types.is_boolean(column.type) else column.cast(TEXT)


def _read_workbook(source: Source, wanted: Collection[str], usual_sheet: str | None) -> Grid:
    from python_calamine import CalamineError, CalamineWorkbook

    name = source.path.name
    try:
        is_opendocument = False
        if zipfile.is_zipfile(source.path):
            with zipfile.ZipFile(source.path) as archive:
                _check_bytes(name, sum(member.file_size for member in archive.infolist()))
                is_opendocument = "mimetype" in archive.namelist()
        with source.path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        chosen = _sheet_name(book, source, wanted, usual_sheet)
        sheet = book.get_sheet_by_name(chosen, load_merged_cells=not is_opendocument)
        check_size(name, sheet.total_height, sheet.total_width, MAX_WORKBOOK_CELLS)
        cells = sheet.to_python(skip_empty_area=False)
        percentages, merged = ([], []) if source.format2_rules else read_formatting(source.path, chosen)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise EvoANNError(
            f"{name} cannot be read as a workbook ({error}). Save it again as xlsx or CSV, with no password."
        ) from None
    _write_percent_signs(cells, percentages)
    rows = _texts(cells)
    _fill_merged(rows, merged if is_opendocument else sheet.merged_cell_ranges or [], source.transpose)
    grid = Grid.of_rows(rows)
    grid.worksheet = sheet.name
    if len(book.sheet_names) > 1:
        grid.notes.append(f"Read the sheet {sheet.name!r}.")
    return grid


def _write_percent_signs(cells: list[list[Any]], percentages: list[Cell]) -> None:
    """As the spreadsheet shows them, and as it saves them in a text file."""
    for row, column in percentages:
        if row < len(cells) and column < len(cells[row]) and type(cells[row][column]) in (float, int):
            cells[row][column] = f"{100 * cells[row][column]:.15g}%"


def _fill_merged(rows: list[list[str]], ranges: list[tuple[Cell, Cell]], transpose: bool) -> None:
    """A label merged over several samples belongs to each of them."""
    for (top, left), (bottom, right) in ranges:
        if top < len(rows) and left < len(rows[top]):
            for row in rows[top : top + 1 if transpose else bottom + 1]:
                span = slice(left, right + 1 if transpose else left + 1)
                row[span] = [rows[top][left]] * len(row[span])


def _sheet_name(book: Any, source: Source, wanted: Collection[str], usual: str | None) -> str:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    names = [each.name for each in sheets]
    if source.sheet:
        found = Spellings(names).find(source.sheet)
        if found is not None:
            return names[found]
        raise EvoANNError(f"{source.path.name} has no sheet {source.sheet!r}. {suggest(source.sheet, names)}")
    names = [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible] or names
    if len(names) > 1:
        promise = {
            name: _promise(book.get_sheet_by_name(name, load_merged_cells=False), wanted, source.transpose)
            for name in names
        }
        names = [name for name in names if promise[name] == max(promise.values())]
    if usual and usual in names:
        return usual
    if len(names) == 1:
        return names[0]
    raise EvoANNError(f"{source.path.name} has several sheets: {listed(names, 30)}. Choose one with --sheet.")


def _promise(sheet: Any, wanted: Collection[str], transpose: bool) -> tuple[bool, int, bool]:
    """Ranks a sheet as the one meant: it has numbers, it has the wanted columns, it has anything."""
    rows = _texts(sheet.to_python(nrows=None if transpose else HEAD))
    if len(rows) < 2 or len(rows[0]) < 2:
        return False, 0, bool(rows)
    lines = list(zip(*rows, strict=True))[:HEAD] if transpose else rows
    found = max(len({key(cell) for cell in line}.intersection(wanted)) for line in lines)
    return bool((scan(Grid.of_rows(rows).columns)[1] & NUMBER).any()), found, True


def _texts(rows: list[list[Any]]) -> list[list[str]]:
    return [[_number(cell) if type(cell) is float else str(cell) for cell in row] for row in rows]


def _number(value: float) -> str:
    text = repr(value).removesuffix(".0")
    return text + STORED if text[-4:-3] == "." else text
