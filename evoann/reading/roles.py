"""Columns that are certainly no inputs: ids, named counters, dates, constants and free text."""

import re

import numpy as np
import pandas as pd

from evoann.data.dates import LAST_DAY_NUMBER, date_formats
from evoann.reading.cells import NON_DETECT, NUMBER, WORD, matches
from evoann.reading.counters import is_whole
from evoann.reading.sheet import Sheet

ID, COUNTER, DATE, CONSTANT, EMPTY, FREE_TEXT = "an id", "a row counter", "a date", "constant", "empty", "free text"
NEVER_DETECTED, DESIGN_LAYOUT = "never detected", "part of a design's layout"
CODED_COPY = "a factor again, in coded units"
MAX_FEW_LEVELS = 12  # so many texts are categories, however short the table

_THING = r"(sample|specimen|lab|row|record|serial|case|subject|patient|probe|muestra)"
_ID_NAME = re.compile(
    rf"id|.* id|id .*|{_THING} ?(id|name|no|nr|num|number|code|#)?|uuid|.*bar ?code|unnamed \d+|index level \d+"
    r"|.*(序号|编号)|样[品本](号|名称?)?"
)
_COUNTER_NAME = re.compile(r"no|nr|n°|#|num|number|index|std|run( no| number)?|.*order")
_QUANTITY = re.compile(
    r"\b(dos(e|age)|time|days?|hours?|h|min(utes)?|weeks?|months?|years?|age|temp\w*|conc\w*|level|ph|depth|cycles?"
    r"|amount|mass|weight|volume|length|speed|rate|count|[mµμu]?g|m?l|ppm)\b|%|剂量|时间|温度|浓度"
)
_DATE_NAME = re.compile(r"\b(date|datum|fecha|timestamp|datetime)\b|日期")
_NOTE_NAME = re.compile(r"(notes?|comments?|remarks?|description|备注)")
# What Minitab and Design-Expert write beside the run order. By their values these are coded factors.
_LAYOUT_NAME = re.compile(r"pt type|center pt|space type|build type")
_REPLICATE_NAME = re.compile(r"(rep|replicate|replication|repeat)( no| nr| number| #)?")
_BLOCK_NAME = re.compile(r"blocks?")


def words_of(name: str) -> str:
    """A column's name as lower-case words: SampleID gives "sample id"."""
    return " ".join(re.sub(r"(?<=[a-z])(?=[A-Z][A-Za-z])|[_.:()\[\]/-]", " ", name).casefold().split())


def names_samples(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(words_of(name)))


def names_quantity(name: str) -> bool:
    return bool(_QUANTITY.search(words_of(name)))


def names_block(name: str) -> bool:
    """A design's block shifts the response, so it is fitted as a category. But nobody can set it."""
    return bool(_BLOCK_NAME.fullmatch(words_of(name)))


def holds_day_numbers(sheet: Sheet, column: int) -> bool:
    """Numbers under a date's name, such as a spreadsheet's day numbers, or 240131."""
    return bool(_DATE_NAME.search(words_of(sheet.names[column])) and np.fmin.reduce(sheet.values[column]) > 20_000)


def no_inputs(sheet: Sheet, columns: list[int]) -> dict[int, str]:
    """Those of the `columns` that are no inputs by default, and why."""
    reasons = {column: _why_no_input(sheet, column) for column in columns}
    if COUNTER in reasons.values():
        layout = [column for column in columns if _LAYOUT_NAME.fullmatch(words_of(sheet.names[column]))]
        reasons |= {column: reasons[column] or DESIGN_LAYOUT for column in layout}
    return {column: reason for column, reason in reasons.items() if reason}


def typed_date_formats(sheet: Sheet, column: int) -> list[str]:
    """Those in which each of its cells is a date: text such as 31.01.2024, or digits such as 20240131."""
    values, seen = sheet.values[column], sheet.seen[column]
    if not seen & WORD and not (seen & NUMBER and is_whole(values) and np.nanmin(values) >= LAST_DAY_NUMBER):
        return []
    filled = sheet.text(column).filter(sheet.flags[column] > 0)
    if not date_formats([filled[0].as_py().strip()]):
        return []
    return date_formats([text.strip() for text in filled.unique().to_pylist()])


def _why_no_input(sheet: Sheet, column: int) -> str | None:
    seen, name = sheet.seen[column], words_of(sheet.names[column])
    if not seen:
        return EMPTY
    if seen == NON_DETECT:
        return NEVER_DETECTED
    if not sheet.is_numeric(column):
        return _why_not_text(sheet, column, name)
    values = sheet.values[column]
    varies = values[0] < values[-1] or values[0] > values[-1]
    if not varies and not seen & WORD and values.min() == values.max():  # A 1 or a blank is an answer.
        return CONSTANT
    if holds_day_numbers(sheet, column):
        return DATE
    if name.startswith("sample") and _ID_NAME.fullmatch(name):  # Even as 1.1, 1.2, 2.1.
        return ID
    if seen & NON_DETECT or not is_whole(values):
        return None
    if _ID_NAME.fullmatch(name):
        return ID
    if _REPLICATE_NAME.fullmatch(name):
        return DESIGN_LAYOUT
    if seen & WORD:
        return ID if _counts_with_suffixes(sheet, column) else None
    if typed_date_formats(sheet, column):
        return DATE
    if sheet.has_header and name == "column1":  # With no name, it holds the row names of R or pandas.
        return COUNTER if len(pd.unique(values)) == len(values) else None
    return COUNTER if _COUNTER_NAME.fullmatch(name) and _counts(values) else None


def _counts(values: np.ndarray) -> bool:
    """As 1 to n does, in any order; or with gaps, as long as the numbers fill half of their range."""
    numbers = values[~np.isnan(values)]
    return len(pd.unique(numbers)) == len(numbers) and bool(np.ptp(numbers) < 2 * len(numbers))


def _counts_with_suffixes(sheet: Sheet, column: int) -> bool:
    """As 01, 02, 03rim does."""
    leading = pd.to_numeric(sheet.ids(column).str.extract(r"^(\d{1,15})")[0]).to_numpy(float)
    return bool(sheet.seen[column] & NUMBER and np.isfinite(leading).all()) and _counts(leading)


def _why_not_text(sheet: Sheet, column: int, name: str) -> str | None:
    text = sheet.text(column).filter(sheet.flags[column] > 0)
    levels = text.unique()
    if len(levels) == 1:
        # A tick in some rows and nothing in the others is an answer.
        return CONSTANT if len(text) == len(sheet) else FREE_TEXT if _NOTE_NAME.fullmatch(name) else None
    if typed_date_formats(sheet, column):
        return DATE
    if _NOTE_NAME.fullmatch(name):
        return FREE_TEXT
    if _ID_NAME.fullmatch(name):
        return ID
    if len(levels) == len(text) > 3 or len(levels) > max(MAX_FEW_LEVELS, len(text) / 2):
        sentences = matches(levels[:200], r"(\S+\s+){3}").mean() > 0.5
        return ID if not sentences and 2 * len(text) > len(sheet) else FREE_TEXT
    return None


def holds_codes(sheet: Sheet, column: int) -> bool:
    """Whole numbers with leading zeros, such as 007, which would be lost as numbers."""
    values = sheet.values[column]
    if sheet.seen[column] != NUMBER or not is_whole(values):
        return False
    return bool(matches(sheet.text(column), r"^\s*0\d").any())
