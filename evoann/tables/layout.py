"""Finds the table in a grid: its header, and the rows that are samples."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import pyarrow as pa

from evoann.errors import EvoANNError
from evoann.tables.cells import COMMA, POINT, TEXT, VALUE, WORD, array, scan
from evoann.tables.files import read_grid
from evoann.tables.grid import HEAD, MAX_COLUMNS, Grid
from evoann.tables.remarks import remark_rows
from evoann.tables.source import Source
from evoann.tables.spelling import key, tidy
from evoann.tables.table import Table, decimal_mark
from evoann.wording import listed

MARKS = {"point": POINT, "comma": COMMA}


def open_table(source: Source, expected: Collection[str] = (), earlier: dict | None = None) -> Table:
    """The samples in a file, under their column names.

    The `expected` names help to find the sheet and the header. `earlier` is the reading of the table that a model
    was trained on: it settles what this file leaves open.
    """
    wanted = {key(name) for name in (*expected, *source.target, source.id, source.group) if name}
    grid = read_grid(source, wanted, earlier["sheet"] if earlier else None)
    name = source.path.name
    if not any(column.null_count < len(column) for column in grid.columns):
        raise EvoANNError(f"{name} has no data. Save or export it again.")
    transpose = source.transpose or (earlier is not None and _names_run_down(grid, set(map(key, earlier["names"]))))
    if transpose:
        grid = grid.transposed()
        grid.notes.append("Each column of the file is a sample.")
    table = _below_header(grid, name, wanted, source.decimal == "comma" or bool(earlier and earlier["comma"]))
    table = replace(table, transposed=transpose, sheet=grid.sheet)
    if (remarks := remark_rows(table, set(map(key, expected)))).any():
        table.notes.append(f"Left out units, notes or totals: {table.places(remarks)}.")
        table = table.only(~remarks)
    if not len(table):
        raise EvoANNError(f"{name} has a header but no rows of data below it.")
    _refuse_long_rows(table, grid)
    _settle_decimal(table, source, grid.separator, bool(earlier and earlier["comma"]))
    return _with_cut(table, source)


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


def _below_header(grid: Grid, file: str, wanted: set[str], marks: bool) -> Table:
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
    table = Table(file, names, cells, np.arange(values.shape[1]), first_row, values, flags, grid.notes)
    table.has_header = has_header
    filled = flags.max(axis=0) > 0
    # A row of NA is a sample that was not measured; a row of nothing is no sample.
    if (empty := np.flatnonzero(~filled)).size:
        for column in cells:
            if column.type == TEXT and (part := column.take(empty)).null_count < len(empty):
                filled[empty] |= [bool(tidy(text)) for text in part.to_pylist()]
    return table.only(filled | is_parquet)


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


def _refuse_long_rows(table: Table, grid: Grid) -> None:
    """A cell too many, or too few, moves the others under the wrong names."""
    if grid.fields is None or grid.fields.min() == grid.fields.max():
        return
    fields = grid.fields[table.rows - 1]
    width = grid.fields[table.first_row - 2] if table.has_header else int(np.median(fields))
    for column in grid.columns[width:]:
        if (beyond := array(column.is_valid())[table.rows - 1]).any():
            at = int(beyond.argmax())
            raise EvoANNError(
                f"{table.file}, row {table.rows[at]}: {fields[at]} cells, where there are {width} columns. Put quotes "
                f"around a cell that holds {grid.separator!r}, or name the extra column."
            )
    if (short := table.rows[fields < min(width, fields.max())]).size:
        table.notes.append(f"Rows that end early lack their last values: row {listed(short.tolist())}.")


def _settle_decimal(table: Table, source: Source, separator: str | None, was_comma: bool) -> None:
    seen = int(np.bitwise_or.reduce(table.seen))
    if source.decimal:
        table.decimal, table.decimal_is_given = MARKS[source.decimal], True
    elif not seen & COMMA and not (was_comma and separator != ","):
        table.decimal = POINT
    elif shown := decimal_mark(table.flags):
        table.decimal = shown
    elif was_comma or (separator == ";" and not seen & POINT):
        table.decimal = COMMA
    if table.decimal == COMMA and seen & COMMA:
        table.notes.append("Numbers have a decimal comma.")


def _with_cut(table: Table, source: Source) -> Table:
    cut = source.cut
    if not cut or cut.name in table.names or (column := table.spellings.find(cut.column)) is None:
        return table
    measured = table.numbers(column)
    labels = np.full(len(table.cells[0]), None, object)
    labels[table.positions] = np.take(cut.labels, measured > cut.above)
    labels[table.positions[np.isnan(measured)]] = None
    cells = pa.chunked_array([pa.array(labels, TEXT)])
    values, flags = scan([cells.take(table.positions)])
    table.notes.append(f"{cut.name!r} is {cut.labels[1]!r} where {cut.column!r} is above {cut.above:g}.")
    return replace(
        table,
        names=[*table.names, cut.name],
        cells=[*table.cells, cells],
        values=np.vstack([table.values, values]),
        flags=np.vstack([table.flags, flags]),
    )
