"""What each cell holds: a number, a non-detect, a word or nothing. Whole blocks of cells are read at once."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evoann.data.cell_text import MISSING_NUMBER, NON_DETECT_PATTERN

TEXT = pa.large_string()
# Arrow's own pool claims memory in huge pages, which can double the time of a process's first large read.
POOL = pa.system_memory_pool()
# A cell's flags. A missing value has none.
NUMBER, NON_DETECT, WORD, PERCENT = 1, 2, 4, 8
POINT, COMMA = 16, 32  # The number's decimal mark.
UNSURE = 64  # That mark may instead separate thousands, as in 1,234.
WITH_ERROR = 128  # As in 47.04 ± 0.56.
VALUE = NUMBER | NON_DETECT
# Follows a number that a workbook stored as one, so that its point is never taken for a thousands mark.
STORED = "\u2060"

_EXPONENT = r"(e[+-]?\d+)?$"
_ERROR = r" ?(±|\+/-) ?[\d.,]+ ?(%|[a-z]{0,3})$"  # Letters after it mark the groups that differ.
# Patterns, and how each is written plainly. Ledgers put a minus behind the number, or the number in brackets.
_RESPELLINGS = (
    (_ERROR, ""),
    (r" ?%$", ""),
    (r"^[−–] ?", "-"),
    (r"^\+", ""),
    (r"^([\d.,' ]*\d)[-−]$", r"-\1"),
    (r"^\(([\d.,' ]*[.,]\d+)\)$", r"-\1"),
)
_BLOCK = 1 << 18


def scan(columns: Sequence[pa.ChunkedArray], marks: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """The values and flags of equally long columns, both shaped (columns, rows).

    Decimal marks matter only where commas are about, so they are flagged only then, or when `marks` asks.
    """
    rows = len(columns[0])
    values = np.empty((len(columns), rows))
    flags = np.empty((len(columns), rows), np.uint8)
    # Columns that begin alike go together, so that one column of labels does not slow down its neighbours.
    kinds: dict[tuple[pa.DataType, bool], list[int]] = defaultdict(list)
    for at, column in enumerate(columns):
        kinds[column.type, rows > 0 and str(column[0].as_py() or "")[:1].isalpha()].append(at)
    step = max(1, _BLOCK // max(rows, 1))
    for (kind, wordy), alike in kinds.items():
        for block in (alike[start : start + step] for start in range(0, len(alike), step)):
            if len(block) == 1:
                _read(columns[block[0]], values[block[0]], flags[block[0]], marks, wordy)
                continue
            cells = pa.chunked_array([chunk for at in block for chunk in columns[at].chunks], kind).combine_chunks()
            read = np.empty(len(cells)), np.empty(len(cells), np.uint8)
            _read(pa.chunked_array([cells]), *read, marks, wordy)
            values[block], flags[block] = (each.reshape(len(block), rows) for each in read)
    if not marks and np.bitwise_or.reduce(flags, axis=None) & COMMA:
        return scan(columns, marks=True)
    return values, flags


def matches(cells: pa.Array | pa.ChunkedArray, pattern: str) -> np.ndarray:
    return array(pc.match_substring_regex(cells, pattern, ignore_case=True).fill_null(False))


def array(cells: pa.Array | pa.ChunkedArray) -> np.ndarray:
    return cells.to_numpy(zero_copy_only=False)


def _read(cells: pa.ChunkedArray, values: np.ndarray, flags: np.ndarray, marks: bool, wordy: bool) -> None:
    """Fills in `values` and `flags` by the quickest way that the cells allow."""
    if not len(cells):
        return
    if not (marks and cells.type == TEXT):
        with suppress(pa.ArrowInvalid):
            cells.slice(0, 64).cast(pa.float64(), safe=False)  # Arrow is slow to give up on a long column of words.
            numbers = pc.cast(cells, pa.float64(), safe=False, memory_pool=POOL)
            np.concatenate([array(chunk) for chunk in numbers.chunks], out=values)
            np.equal(values, values, out=flags.view(bool))
            return
    if wordy:
        encoded = cells.dictionary_encode(null_encoding="encode").combine_chunks()
        values[:], flags[:] = (each[array(encoded.indices)] for each in _spelt(encoded.dictionary))
    else:
        values[:], flags[:] = _spelt(cells.combine_chunks())


def _spelt(cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Everyday numbers directly, and each other spelling once, however often it comes."""
    values = np.full(len(cells), np.nan)
    flags = np.zeros(len(cells), np.uint8)
    cells = pc.ascii_trim_whitespace(cells)
    everyday = matches(cells, r"^-?\d+([.,]\d+)?" + _EXPONENT)
    values[everyday], flags[everyday] = _numbers(cells.filter(everyday))
    rest = ~everyday & array(cells.is_valid())
    if rest.any():
        encoded = cells.filter(rest).dictionary_encode()
        values[rest], flags[rest] = (each[array(encoded.indices)] for each in _unusual(encoded.dictionary))
    return values, flags


def _numbers(cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Numbers with at most one mark, which is read as the decimal one."""
    point, comma = (array(pc.find_substring(cells, mark)) for mark in ".,")
    values = array((pc.replace_substring(cells, ",", ".") if (comma >= 0).any() else cells).cast(pa.float64()))
    flags = (NUMBER + POINT * (point >= 0) + COMMA * (comma >= 0)).astype(np.uint8)
    three_places = np.flatnonzero(array(pc.binary_length(cells)) - np.maximum(point, comma) == 4)
    flags[three_places[matches(cells.take(three_places), r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$")]] |= UNSURE
    return values, flags


def _unusual(cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    values = np.full(len(cells), np.nan)
    flags = np.full(len(cells), WORD, np.uint8)
    # Codes such as S-01 are passed over quickly. So are superscripts, or 10³ would be normalised to 103.
    open_ = np.flatnonzero(~matches(cells, r"^[a-z][\w -]*\d$") & ~matches(cells, "[²³¹⁰-⁹]"))
    text = cells.take(open_)
    stored = array(pc.ends_with(text, STORED))
    text = pc.utf8_trim(pc.utf8_lower(pc.utf8_normalize(text, "NFKC")), " \t\r\n\0\"'\u200b\ufeff" + STORED)
    flags[open_[array(pc.is_in(text, pa.array(MISSING_NUMBER, TEXT)))]] = 0
    low = open_[matches(text, NON_DETECT_PATTERN)]
    values[low], flags[low] = -np.inf, NON_DETECT
    if not matches(text, r"\d|inf").any():
        return values, flags

    percent = array(pc.ends_with(text, "%"))
    with_error = matches(text, _ERROR)
    for pattern, plainly in _RESPELLINGS:
        text = pc.replace_substring_regex(text, pattern, plainly)
    for pattern, thousands, mark in (
        (r"^-?((\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|inf|infinity)$", "", 0),
        (r"^-?[1-9]\d{0,2}([ '’]\d{3})+([.,]\d+)?$", "[ '’]", 0),
        (r"^-?[1-9]\d{0,2}(,\d{3})+(,\d{3}|\.\d+)$", ",", POINT),
        (r"^-?[1-9]\d{0,2}(\.\d{3})+(\.\d{3}|,\d+)$", r"\.", COMMA),
    ):
        found = matches(text, pattern)
        if found.any():
            digits = pc.replace_substring_regex(text.filter(found), thousands, "") if thousands else text.filter(found)
            values[open_[found]], flags[open_[found]] = _numbers(digits)
            flags[open_[found]] |= mark
    flags[open_[stored]] &= NUMBER
    is_number = flags[open_] & NUMBER > 0
    flags[open_[with_error & is_number]] |= WITH_ERROR
    shares = open_[percent & is_number]
    flags[shares] = flags[shares] & ~np.uint8(UNSURE) | PERCENT
    return values, flags
