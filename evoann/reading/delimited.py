"""Text files: commas, semicolons, tabs, bars or spaces between the cells."""

import csv
import io
import re
from collections import Counter
from pathlib import Path

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from evoann.errors import EvoANNError
from evoann.reading.cells import TEXT, array
from evoann.reading.clean import read_clean
from evoann.reading.grid import HEAD, MAX_CELLS, MAX_ROWS, Grid, check_size
from evoann.reading.source import Source

_SEPARATORS = ("\t", ";", "|", ",", " ")
_UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]
# A table has few words to judge by. Among all code pages, the µ of µg is taken for a Korean or Urdu letter.
_CODE_PAGES = ["cp1252", "cp1250", "cp1251", "gb18030", "cp932"]
_NUMBER = re.compile(r"-?[\d.,]*\d")
_PLAIN_LINE = re.compile(rb"(?m)^[\x01-\x09\x0b-\x7f]*\n")
_SAMPLE = 1 << 22
LONG_FILE = 1 << 20


def read_delimited(source: Source, usual_encoding: str | None) -> Grid:
    path = source.path
    _refuse_too_long(path)
    data, encoding = _utf8(path, source.encoding, usual_encoding)
    head = _first_lines(data)
    has_quotes = data.find(b'"') >= 0
    if re.match(r"\s*(\{|\[\s*[\[{]|<[?!]|<html|<table|%PDF)", head, re.IGNORECASE) or _is_binary(head[:4096]):
        raise _not_a_table(path)
    try:
        separator, width = _separator(list(io.StringIO(head, newline=None)))
        check_size(path.name, 1, width)
        if separator == " ":
            data = re.sub(rb"(?m)^ +| +(?=\r?$)|(?<= ) +", b"", data)
        grid = None
        if len(data) > LONG_FILE and width < 1000 and separator != " " and not source.header:
            first_rows = _parse(head.encode(), separator, width, has_quotes, path.name)
            grid = read_clean(pa.py_buffer(data), first_rows, source, has_quotes)
        grid = grid or _parse(data, separator, width, has_quotes, path.name)
        check_size(path.name, len(grid.columns[0]) - 1, width)
    except (csv.Error, pa.ArrowInvalid):
        raise EvoANNError(
            f'{path.name} cannot be split into cells. Look for a quote (") that is never closed.'
        ) from None
    if has_quotes:
        _refuse_open_quote(grid, separator, width, path.name)
    if encoding.lower() not in _UNICODE and not source.encoding:
        grid.notes.append(f"The text was guessed to be {encoding}. If names look wrong, set --encoding.")
    return grid


def _refuse_too_long(path: Path) -> None:
    """Counts lines in a stream, so that a table past the limits is never held in memory."""
    size = path.stat().st_size
    if size < MAX_ROWS:
        return
    with path.open("rb") as file:
        first = file.read(_SAMPLE).splitlines()[:HEAD]
        width = 1 + max(int(np.median([line.count(mark) for line in first])) for mark in b"\t;,")
        likely = size / (1 + np.mean([len(line) for line in first]))
        if 4 * likely < MAX_ROWS and 4 * likely * width < MAX_CELLS:
            return
        file.seek(0)
        lines = 0
        while block := file.read(_SAMPLE):
            lines += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
            check_size(path.name, lines - 1, width)


def _utf8(path: Path, given: str | None, usual: str | None) -> tuple[bytes, str]:
    """The file's text, and its encoding: the `given` one, or else the library's guess."""
    data = path.read_bytes()
    likely = [*_UNICODE, *([usual] if usual else _CODE_PAGES)]
    # Lines of plain ASCII fit every encoding, and would outvote the few words that do not.
    telling = data if given or data.isascii() else _PLAIN_LINE.sub(b"", data)
    encoding = given or chardet.detect(telling, max_bytes=len(data), include_encodings=likely)["encoding"]
    if not encoding:
        raise _not_a_table(path)
    try:
        return data.decode(encoding).removeprefix("\ufeff").encode(), encoding
    except LookupError:
        raise EvoANNError(f"There is no encoding {encoding!r}. Try utf-8, utf-16, gbk or cp1252.") from None
    except UnicodeError:
        raise EvoANNError(f"{path.name} is not {encoding} text. Give another --encoding.") from None


def _first_lines(data: bytes) -> str:
    """Enough whole lines to tell the separator: 64 kB of them, or a dozen of a wide table's."""
    end = 0
    for count, line_end in enumerate(re.finditer(rb"\r\n?|\n|\Z", data)):
        end = line_end.end()
        if count >= HEAD or (count >= 12 and end > 1 << 16):
            break
    return data[:end].decode("utf-8", "ignore")


def _is_binary(text: str) -> bool:
    return len(re.findall("[\x00-\x08\x0e-\x1a]", text)) > max(2, len(text) // 20)


def _not_a_table(path: Path) -> EvoANNError:
    return EvoANNError(
        f"{path.name} is not a table that can be read. Save it as CSV, xlsx or Parquet; if it is one, set --encoding."
    )


def _separator(lines: list[str]) -> tuple[str, int]:
    """The separator that gives the most lines one width, and that width. Commas come late: they may be decimal."""
    lines = [line for line in lines if line.strip()]
    if (
        len(lines) > 1
        and not re.search(r"[,;\t|]", lines[0])
        and all(re.fullmatch(r"-?\d+(,\d+)?\s*", each) for each in lines[1:])
    ):
        return ";", 1  # One column, perhaps with decimal commas.
    best, found = 0.0, (",", 1)
    for separator in _SEPARATORS:
        if (separator == " " and best) or not any(separator in line for line in lines):
            continue
        # Line by line, so that one open quote spoils one line.
        rows = (next(csv.reader([line.strip(" \n")], delimiter=separator, skipinitialspace=True)) for line in lines)
        try:
            widths = Counter(len(row) for row in rows if len(row) > 1)
        except csv.Error:  # One long cell: not this separator.
            continue
        width = max(widths, key=lambda each: (widths[each] * each, each), default=1)
        score = widths[width] + widths.total()
        if separator == " " and not re.search(r"\d +[-\d]|\d +\w+$", lines[-1].strip()):
            continue
        if score > 1.25 * best:
            best, found = score, (separator, width)
    return found


def _parse(data: bytes, separator: str, width: int, has_quotes: bool, name: str) -> Grid:
    """Arrow splits the lines of the usual width. The few others, such as titles, are put back in their places."""
    odd: dict[int, str] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        odd[row.number - 1] = row.text
        return "skip"

    names = [str(at) for at in range(width)]
    block = min(max(1 << 20, 4096 * width), 1 << 28)
    # With Arrow's own pool: each column reserves room for a whole block, which the system's pool would not give back.
    columns = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=block),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=has_quotes,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, TEXT), null_values=[""], strings_can_be_null=True, check_utf8=False
        ),
    ).columns
    regular = len(columns[0])
    fields = np.full(regular + len(odd), width)
    if odd:
        rows = [next(csv.reader([text], delimiter=separator, skipinitialspace=True), []) for text in odd.values()]
        fields[list(odd)] = [len(row) for row in rows]
        check_size(name, len(fields), fields.max())
        others = Grid.of_rows([*rows, [None] * width]).columns
        columns += [pa.chunked_array([pa.nulls(regular, TEXT)])] * (len(others) - width)
        order = np.insert(np.arange(regular), np.array(list(odd)) - np.arange(len(odd)), regular + np.arange(len(odd)))
        columns = [
            pa.chunked_array(column.chunks + other.chunks, TEXT).take(order)
            for column, other in zip(columns, others, strict=True)
        ]
    return Grid(columns, fields=fields, separator=separator)


def _refuse_open_quote(grid: Grid, separator: str, width: int, name: str) -> None:
    """A quote that is never closed swallows the rest of its row, and whole rows after it, into one cell."""
    cells = pa.chunked_array([chunk for each in grid.columns if each.type == TEXT for chunk in each.chunks], TEXT)
    for at in np.flatnonzero(array(pc.match_substring(cells, "\n").fill_null(False))):
        rows = [line.split(separator) for line in cells[at].as_py().splitlines()[1:]]
        if width > 1 and any(len(row) == width and any(map(_NUMBER.fullmatch, row)) for row in rows):
            row = at % len(grid.columns[0]) + 1 + bool(grid.names)
            raise EvoANNError(f'{name}, row {row}: a quote (") is not closed, and hides the next rows. Remove it.')
