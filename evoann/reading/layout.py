"""Finds the table in a grid: its header, and the rows that are samples."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import pyarrow as pa

from evoann.errors import EvoANNError
from evoann.reading.cells import COMMA, POINT, TEXT, VALUE, WORD, array, scan
from evoann.reading.conventions import Conventions
from evoann.reading.files import read_grid
from evoann.reading.grid import HEAD, MAX_COLUMNS, Grid
from evoann.reading.remarks import remark_rows
from evoann.reading.sheet import Sheet, decimal_mark
from evoann.reading.source import Source
from evoann.reading.spelling import key, tidy
from evoann.wording import listed

MARKS = {"point": POINT, "comma": COMMA}


def open_sheet(source: Source, expected: Collection[str] = (), conventions: Conventions | None = None) -> Sheet:
    """The samples in a file, under their column names.

    The `expected` names help to find the sheet and the header. The `conventions` of the table that a model
    was trained on settle what this file leaves open.
    """
    wanted = {key(name) for name in (*expected, *source.target, source.id, source.group) if name}
    grid = read_grid(source, wanted, conventions.sheet if conventions else None)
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
    sheet = _below_header(grid, name, wanted, source.decimal == "comma" or was_comma)
    sheet = replace(sheet, transposed=transpose, worksheet=grid.worksheet)
    if (remarks := remark_rows(sheet, set(map(key, expected)))).any():
        sheet.notes.append(f"Left out units, notes or totals: {sheet.places(remarks)}.")
        sheet = sheet.only(~remarks)
    if not len(sheet):
        raise EvoANNError(f"{name} has a header but no rows of data below it.")
    _refuse_long_rows(sheet, grid)
    _settle_decimal(sheet, source, grid.separator, was_comma)
    return _with_cut(sheet, source)


def _names_run_down(grid: Grid, wanted: set[str]) -> bool:
    """Whether a column holds more of the wanted names than any row does."""

    def found(cells: Sequence[str | None]) -> int:
        return len(wanted.intersection(map(key, cells)))

    across = found(grid.names or [])
    for row in range(0 if grid.names else min(HEAD, len(grid.columns[0]))):
        if 2 * (across := max(across, found(grid.row(row)))) > len(wanted):
            break
    if 2 * across > len(wanted):
        return False
    texts = [column.slice(0, MAX_COLUMNS) for column in grid.columns[:3] if column.type == TEXT]
    return any(found(column.unique().to_pylist()) > across for column in texts)


def _below_header(grid: Grid, file: str, wanted: set[str], marks: bool) -> Sheet:
    header, start = (None, 0) if grid.names else _header(grid, wanted)
    names = [tidy(name) for name in grid.names or (grid.row(header) if header is not None else [])]
    has_header = bool(names)
    if not has_header:
        grid.notes.append("There is no header, so the columns are called column1, column2 and so on.")
    elif header:
        grid.notes.append(f"Left out what comes before the header, which is line {header + 1}.")
    if header is not None and _lacks_first_name(grid, header):
        names = ["", *names[:-1]]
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
    sheet.has_header = has_header
    filled = flags.max(axis=0) > 0
    # A row of NA is a sample that was not measured; a row of nothing is no sample.
    if (empty := np.flatnonzero(~filled)).size:
        for column in cells:
            if column.type == TEXT and (part := column.take(empty)).null_count < len(empty):
                filled[empty] |= [bool(tidy(text)) for text in part.to_pylist()]
    return sheet.only(filled | is_parquet)


def _header(grid: Grid, wanted: set[str]) -> tuple[int | None, int]:
    """The header's position, if there is one, and the position after it."""
    head = [column.slice(0, HEAD) for column in grid.columns[:300]]
    values, flags = (each.T for each in scan(head))
    texts = np.array([column.to_pylist() for column in head], object).T
    words, numbers = flags == WORD, flags & VALUE > 0
    filled = np.array([[bool(text and text.strip()) for text in row] for row in texts]).sum(axis=1)
    if not filled.any():
        return None, 0
    wide = np.flatnonzero(2 * filled > np.quantile(filled[filled > 0], 0.75)).tolist()
    later = wide[max(1, len(wide) // 3) :] or wide
    numeric = numbers[later].any(axis=0) & (numbers[later].sum(axis=0) >= words[later].sum(axis=0))

    def recurs(row: int) -> bool:
        """Whether a word in it comes again among the data, as labels do and names do not."""
        others = texts[min(row + 1, first) :]
        others = others[(others != texts[row]).sum(axis=1) > filled[row] // 4]
        return bool(((others == texts[row]).any(axis=0) & words[row] & ~numeric).any())

    def is_data(row: int) -> bool:
        if not numeric.any():
            return row != wide[0] and filled[row] <= filled[wide[0]]
        return numbers[row, numeric].sum() > words[row, numeric].sum()

    @cache
    def names_wanted(row: int) -> int:
        return len(wanted.intersection(map(key, grid.row(row)))) if wanted else 0

    first = next((row for row in wide if is_data(row)), wide[-1] + 1)
    candidates = [row for row in wide if row < first]
    if first in wide and not recurs(first):
        # Wavelengths or masses make a header of numbers.
        others = [row for row in wide if row > first]
        is_axis = _is_axis(values[first, numeric]) and not any(_is_axis(values[row, numeric]) for row in others[:3])
        repeating = any(0 < len(set(texts[others, at])) <= len(others) / 3 for at in np.flatnonzero(words[first]))
        if not candidates and (is_axis or repeating or words[first, numeric].any()):
            candidates = [first]
    # The names that were asked for outweigh all this.
    if not any(names_wanted(row) == len(wanted) for row in candidates):
        rows = range(min(first + (1 if candidates else 10), len(filled)))
        # Below an instrument's settings, the header is where the rows grow wider.
        wider = np.flatnonzero(filled[1:] > np.maximum.accumulate(filled)[:-1]) + 1
        candidates += [
            row for row in (*rows, *wider.tolist()) if filled[row] > 1 and names_wanted(row) and not recurs(row)
        ]
    if not candidates:
        return None, wide[0]
    best = max(candidates, key=lambda row: (names_wanted(row), len(set(texts[row, words[row]])), -row))
    return best, best + 1


def _is_axis(values: np.ndarray) -> bool:
    steps = np.diff(values[np.isfinite(values)])
    ordered = (steps > 0).all() or (steps < 0).all()
    return bool(ordered and (len(steps) >= 7 or (len(steps) >= 2 and np.allclose(steps, steps[0]))))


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
    taken, times, distinct = set(names), Counter[str](), []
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
        if (beyond := array(column.is_valid())[sheet.rows - 1]).any():
            at = int(beyond.argmax())
            raise EvoANNError(
                f"{sheet.file}, row {sheet.rows[at]}: {fields[at]} cells, where there are {width} columns. Put quotes "
                f"around a cell that holds {grid.separator!r}, or name the extra column."
            )
    if (short := sheet.rows[fields < min(width, fields.max())]).size:
        sheet.notes.append(f"Rows that end early lack their last values: row {listed(short.tolist())}.")


def _settle_decimal(sheet: Sheet, source: Source, separator: str | None, was_comma: bool) -> None:
    seen = int(np.bitwise_or.reduce(sheet.seen))
    if source.decimal:
        sheet.decimal, sheet.decimal_is_given = MARKS[source.decimal], True
    elif not seen & COMMA and not (was_comma and separator != ","):
        sheet.decimal = POINT
    elif shown := decimal_mark(sheet.flags):
        sheet.decimal = shown
    elif was_comma or (separator == ";" and not seen & POINT):
        sheet.decimal = COMMA
    if sheet.decimal == COMMA and seen & COMMA:
        sheet.notes.append("Numbers have a decimal comma.")


def _with_cut(sheet: Sheet, source: Source) -> Sheet:
    cut = source.cut
    if not cut or cut.name in sheet.names or (column := sheet.spellings.find(cut.column)) is None:
        return sheet
    measured = sheet.numbers(column)
    labels = np.full(len(sheet.cells[0]), None, object)
    labels[sheet.positions] = np.take(cut.labels, measured > cut.above)
    labels[sheet.positions[np.isnan(measured)]] = None
    cells = pa.chunked_array([pa.array(labels, TEXT)])
    values, flags = scan([cells.take(sheet.positions)])
    sheet.notes.append(f"{cut.name!r} is {cut.labels[1]!r} where {cut.column!r} is above {cut.above:g}.")
    return replace(
        sheet,
        names=[*sheet.names, cut.name],
        cells=[*sheet.cells, cells],
        values=np.vstack([sheet.values, values]),
        flags=np.vstack([sheet.flags, flags]),
    )
