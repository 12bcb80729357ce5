"""A short cut for long, clean text files: their measurements are parsed straight into numbers, never held as text."""

import numpy as np
import pyarrow as pa
import pyarrow.csv

from evoann.data.cell_text import key
from evoann.reading.cells import COMMA, NUMBER, POINT, POOL, TEXT, UNSURE, WORD, scan
from evoann.reading.grid import Grid
from evoann.reading.source import Source


def read_clean(data: pa.Buffer, head: Grid, source: Source, has_quotes: bool) -> Grid | None:
    """The table, if its first rows and then all the others are clean. Any doubt leaves it to the general reader."""
    values, flags = scan(head.columns, marks=True)
    if source.decimal == "comma" or (flags[:, 0] != WORD).any() or (flags & COMMA).any():
        return None
    names, values, flags = head.row(0), values[:, 1:], flags[:, 1:]
    if len(set(names)) < len(names) or not set(map(key, source.target)) <= set(map(key, names)):
        return None  # These may be group names, above a header of wavelengths.
    measured = ((flags & ~np.uint8(POINT | UNSURE)) <= NUMBER).all(axis=1) & (flags == NUMBER | POINT).any(axis=1)
    # Labels and ids keep their spelling, even when they look like 1.10.
    spelt = {key(name) for name in (source.id, source.group, names[0])}
    types = {
        str(at): pa.float64() if measured[at] and len(set(values[at])) > 10 and key(name) not in spelt else TEXT
        for at, name in enumerate(names)
    }
    if pa.float64() not in types.values():
        return None
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=list(types), skip_rows_after_names=1, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=head.separator, newlines_in_values=has_quotes, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=types, null_values=[""], strings_can_be_null=True),
            memory_pool=POOL,
        )
    except pa.ArrowInvalid:
        return None
    return Grid(table.columns, names=names, separator=head.separator)
