"""Finds the table in a grid: its header, and the rows that are samples."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from evoann.data.cell_text import key, tidy
from evoann.errors import EvoANNError
from evoann.reading.annotations import count_annotations
from evoann.reading.cells import COMMA, NUMBER, POINT, TEXT, UNSURE, WORD, array, scan
from evoann.reading.files import read_grid
from evoann.reading.grid import HEAD, MAX_COLUMNS, Grid
from evoann.reading.header import column_names, given_rows, guessed_rows, with_neighbours
from evoann.reading.remarks import without_remarks
from evoann.reading.sheet import Sheet, decimal_mark
from evoann.reading.source import Conventions, Source
from evoann.wording import listed

NEARLY_ALL = 0.9  # A row with this share of the training table's names is the header: look no further.
MARKS = {"point": POINT, "comma": COMMA}


def open_sheet(source: Source, expected: Collection[str] = (), conventions: Conventions | None = None) -> Sheet:
    """The samples in a file, under their column names.

    The `expected` names help to find the sheet and the header. The `conventions` of the table that a model
    was trained on settle what this file leaves open.
    """
    wanted = {key(name) for name in (*expected, *source.target, source.id, source.group) if name}
    grid = read_grid(source, wanted, conventions)
    name = source.path.name
    if not any(column.null_count < len(column) for column in grid.columns):
        raise EvoANNError(f"{name} has no data. Save or export it again.")
    transpose = source.transpose or (
        conventions is not None and _names_run_down(grid, set(map(key, conventions.names)))
    )
    if transpose:
        grid = grid.transposed()
        grid.notes.append("Each column of the file is a sample.")
    was_comma = bool(conventions and conventions.comma)
    header = _header_rows(grid, source, wanted, conventions.header_rows if conventions else ())
    blanked = grid.blank_out(source.missing, header.stop, by_value=not source.format2_rules)
    sheet = _below_header(grid, header, name, wanted, source.decimal == "comma" or was_comma, blanked)
    sheet = replace(
        sheet, transposed=transpose, worksheet=grid.worksheet, percent_as_fraction=source.percent_as_fraction
    )
    # A new sample may be unlike any other: that is for the domain check to say.
    is_header_known = source.header or conventions or source.has_plain_header
    annotations = (0, 0) if is_header_known else count_annotations(sheet, source)
    sheet = without_remarks(sheet, set(map(key, expected)), *annotations)
    if not len(sheet):
        raise EvoANNError(f"{name} has a header but no rows of data below it.")
    _refuse_long_rows(sheet, grid)
    _settle_decimal(sheet, source, grid.separator, was_comma)
    return with_cut(sheet, source)


def _names_run_down(grid: Grid, wanted: set[str]) -> bool:
    """Whether a column holds more of the wanted names than any row does."""

    def found(cells: Sequence[str | None]) -> int:
        return len(wanted.intersection(map(key, cells)))

    across = found(grid.names or [])
    for row in range(0 if grid.names else min(HEAD, len(grid.columns[0]))):
        across = max(across, found(grid.row(row)))
        if across > NEARLY_ALL * len(wanted):
            return False
    texts = [column.slice(0, MAX_COLUMNS) for column in grid.columns[:3] if column.type == TEXT]
    return any(found(column.unique().to_pylist()) > across for column in texts)


def _header_rows(grid: Grid, source: Source, wanted: set[str], known: Collection[str]) -> range:
    if grid.names:
        if source.header:
            raise EvoANNError(f"{source.path.name} stores its column names apart from its rows. Leave out --header.")
        return range(0)
    if source.header:
        return given_rows(source.header, grid)
    rows = guessed_rows(grid, wanted)
    return with_neighbours(rows, grid, known) if rows and not source.has_plain_header else rows


def _below_header(
    grid: Grid, header: range, file: str, wanted: set[str], marks: bool, blanked: dict[int, np.ndarray]
) -> Sheet:
    heading = [list(map(tidy, grid.names))] if grid.names else [grid.row(row) for row in header]
    start = header.stop
    if not heading:
        grid.notes.append("There is no header, so the columns are called column1, column2 and so on.")
    elif len(header) > 1:
        grid.notes.append(f"The header is lines {header.start + 1} to {start}.")
    elif header.start:
        grid.notes.append(f"Left out what comes before the header, which is line {start}.")
    if len(header) == 1 and _lacks_first_name(grid, header.start):
        heading = [["", *heading[0][:-1]]]
    names = column_names(heading, wanted) if heading else []
    cells = [column.slice(start) for column in grid.columns]
    values, flags = scan(cells, marks)
    names = names or [""] * len(cells)
    used = [at for at, filled in enumerate(flags.max(axis=1, initial=0)) if filled or names[at]]
    if not used:
        raise EvoANNError(f"{file} has no data. Save or export it again.")
    if len(used) < len(cells):
        values, flags, cells = values[used], flags[used], [cells[at] for at in used]
    names = _distinct([names[at] or f"column{at + 1}" for at in used], grid.notes, wanted, file)
    is_parquet = bool(grid.names and not grid.separator)
    first_row = 2 if grid.names and not is_parquet else start + 1
    sheet = Sheet(file, names, cells, np.arange(values.shape[1]), first_row, values, flags, grid.notes)
    sheet.has_header = bool(heading)
    sheet.heading = [[row[at] for at in used] for row in heading]
    sheet.categorical = grid.categorical
    sheet.declared_gaps = {
        name: blanked[at] - start + first_row for at, name in zip(used, names, strict=True) if at in blanked
    }
    filled = flags.max(axis=0) > 0
    empty = np.flatnonzero(~filled)
    # A row of NA is a sample that was not measured; a row of nothing is no sample.
    if empty.size:
        for column in cells:
            if column.type == TEXT and (part := column.take(empty)).null_count < len(empty):
                filled[empty] |= [bool(tidy(text)) for text in part.to_pylist()]
    return sheet.only(filled | is_parquet)


def _lacks_first_name(grid: Grid, header: int) -> bool:
    """R writes no name above its row names, so every row is one cell longer than the header."""
    if grid.fields is None or grid.fields[header] != len(grid.columns) - 1:
        return False
    first, last = (grid.columns[at].slice(header + 1).drop_null() for at in (0, -1))
    if not len(first) or len(first.unique()) < len(first) or 2 * len(last) < len(first):
        return False
    values, flags = scan([first])
    if (flags == WORD).all() or (len(first) > 3 and (np.diff(values) > 0).all()):
        grid.fields[header] += 1
    return grid.fields[header] == len(grid.columns)


def _distinct(names: list[str], notes: list[str], wanted: set[str], file: str) -> list[str]:
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if not repeated:
        return names
    taken = set(names)
    times = Counter[str]()
    distinct = []
    for name in names:
        times[name] += 1
        while times[name] > 1 and f"{name} ({times[name]})" in taken:
            times[name] += 1
        distinct.append(f"{name} ({times[name]})" if times[name] > 1 else name)
    for name in repeated:
        if key(name) in wanted and key(f"{name} (2)") not in wanted:
            raise EvoANNError(f"{file} has more than one column called {name!r}. Rename all but the one meant.")
    notes.append(f"Repeated column names were numbered, as in '{repeated[0]} (2)': {listed(repeated)}.")
    return distinct


def _refuse_long_rows(sheet: Sheet, grid: Grid) -> None:
    """A cell too many, or too few, moves the others under the wrong names."""
    if grid.fields is None or grid.fields.min() == grid.fields.max():
        return
    fields = grid.fields[sheet.rows - 1]
    width = grid.fields[sheet.first_row - 2] if sheet.has_header else int(np.median(fields))
    for column in grid.columns[width:]:
        beyond = array(column.is_valid())[sheet.rows - 1]
        if beyond.any():
            at = int(beyond.argmax())
            raise EvoANNError(
                f"{sheet.file}, row {sheet.rows[at]}: {fields[at]} cells, where there are {width} columns. Put quotes "
                f"around a cell that holds {grid.separator!r}, or name the extra column."
            )
    short = sheet.rows[fields < min(width, fields.max())]
    if short.size:
        sheet.notes.append(f"Rows that end early lack their last values: row {listed(short.tolist())}.")


def _settle_decimal(sheet: Sheet, source: Source, separator: str | None, was_comma: bool) -> None:
    seen = int(np.bitwise_or.reduce(sheet.seen))
    if source.decimal:
        sheet.decimal, sheet.decimal_is_given = MARKS[source.decimal], True
    elif not seen & COMMA and not (was_comma and separator != ","):
        sheet.decimal = 0 if separator not in (",", None) and _points_may_mark_thousands(sheet) else POINT
    elif shown := decimal_mark(sheet.flags):
        sheet.decimal = shown
    elif was_comma or (separator == ";" and not seen & POINT):
        sheet.decimal = COMMA
    if sheet.decimal == COMMA and seen & COMMA:
        sheet.notes.append("Numbers have a decimal comma.")


def _points_may_mark_thousands(sheet: Sheet) -> bool:
    """As with 950 beside 1.200, where no cell shows a decimal point. If so, the sheet's flags then show which."""
    if decimal_mark(scan([cells.take(sheet.positions[:HEAD]) for cells in sheet.cells[:HEAD]], True)[1]):
        return False
    flags = scan([cells.take(sheet.positions) for cells in sheet.cells], True)[1]
    beside_whole = ((flags == NUMBER) & (sheet.values != 0)).any(axis=1)
    if decimal_mark(flags) or not (flags[beside_whole] & UNSURE).any():
        return False
    sheet.flags = flags
    del sheet.seen
    return True


def with_cut(sheet: Sheet, source: Source) -> Sheet:
    cut = source.cut
    if not cut or cut.name in sheet.names or (column := sheet.spellings.find(cut.column)) is None:
        return sheet
    measured = sheet.numbers(column)
    labels = pa.array(np.take(cut.labels, measured > cut.above).astype(object), TEXT, mask=np.isnan(measured))
    sheet.notes.append(f"{cut.name!r} is {cut.labels[1]!r} where {cut.column!r} is above {cut.above:g}.")
    return sheet.with_columns({cut.name: labels})
