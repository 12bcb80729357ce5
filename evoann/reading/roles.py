"""Columns that should not be inputs: ids, counters, dates, constants and free text.

The values decide. A name settles only what values cannot: 1, 2, 3 … may be a counter, or a dose.
"""

import re

import numpy as np

from evoann.reading import bookkeeping
from evoann.reading.cells import NON_DETECT, NUMBER, WORD, matches
from evoann.reading.sheet import Sheet

ID, COUNTER, DATE, CONSTANT, EMPTY, FREE_TEXT = "an id", "a row counter", "a date", "constant", "empty", "free text"
NEVER_DETECTED, DESIGN_LAYOUT = "never detected", "part of a design's layout"

_THING = r"(sample|specimen|lab|row|record|serial|case|subject|patient|probe|muestra)"
_ID_NAME = re.compile(
    rf"id|.* id|id .*|{_THING} ?(id|name|no|nr|num|number|code|#)?|uuid|barcode|unnamed \d+|index level \d+"
    r"|.*(序号|编号)|样[品本](号|名称?)?"
)
_QUANTITY = re.compile(
    r"\b(dos(e|age)|time|days?|hours?|h|min(utes)?|weeks?|months?|years?|age|temp\w*|conc\w*|level|ph|depth|cycles?"
    r"|amount|mass|weight|volume|length|speed|rate|count|[mµμu]?g|m?l|ppm)\b|%|剂量|时间|温度|浓度"
)
_DATE_NAME = re.compile(r"\b(date|datum|fecha|timestamp|datetime)\b|日期")
_NOTE_NAME = re.compile(r"(notes?|comments?|remarks?|description|备注)")
# What Minitab and Design-Expert write beside the run order. By their values these are coded factors.
_LAYOUT_NAME = re.compile(r"pt type|center pt|blocks?|space type|build type")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = (
    rf"^\s*(\d{{4}}[-/.年]\d\d?[-/.月]\d\d?|\d\d?[-/.] ?\d\d?[-/.] ?(\d\d|\d{{4}})\b|\d\d?[ -]{_MONTH}[ -,]+\d\d"
    rf"|{_MONTH}[ -]\d\d?\b|{_MONTH} \d{{4}}|(19|20)\d\d-\d\d\s*$|\d\d?:\d\d:\d\d)"
)


def words_of(name: str) -> str:
    """A column's name as lower-case words: SampleID gives "sample id"."""
    return " ".join(re.sub(r"(?<=[a-z])(?=[A-Z][A-Za-z])|[_.:()\[\]/-]", " ", name).casefold().split())


def names_samples(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(words_of(name)))


def names_quantity(name: str) -> bool:
    return bool(_QUANTITY.search(words_of(name)))


def no_inputs(sheet: Sheet, columns: list[int], unfiltered: Sheet, classes: np.ndarray | None) -> dict[int, str]:
    """Those of the `columns` that are no inputs by default, and why. `unfiltered` still has the rows left out."""
    reasons = {column: _why_no_input(sheet, column, unfiltered, classes) for column in columns}
    if COUNTER in reasons.values():
        layout = [column for column in columns if _LAYOUT_NAME.fullmatch(words_of(sheet.names[column]))]
        reasons |= {column: reasons[column] or DESIGN_LAYOUT for column in layout}
    return {column: reason for column, reason in reasons.items() if reason}


def _why_no_input(sheet: Sheet, column: int, unfiltered: Sheet, classes: np.ndarray | None) -> str | None:
    seen = sheet.seen[column]
    if not seen:
        return EMPTY
    if seen == NON_DETECT:
        return NEVER_DETECTED
    name = words_of(sheet.names[column])
    if not sheet.is_numeric(column):
        return _why_not_text(sheet, column, name)
    values = sheet.values[column]
    varies = values[0] < values[-1] or values[0] > values[-1]
    if not varies and not seen & WORD and values.min() == values.max():  # A 1 or a blank is an answer.
        return CONSTANT
    if _DATE_NAME.search(name) and np.fmin.reduce(values) > 20_000:  # A spreadsheet's day number, or 20240131.
        return DATE
    could_count = classes is not None and seen == NUMBER and is_whole(values) and not _QUANTITY.search(name)
    if could_count and bookkeeping.count_within(values, np.asarray(classes)):
        return COUNTER  # Whatever its name, equal numbers in it are not one sample.
    if name.startswith("sample") and _ID_NAME.fullmatch(name):  # Even as 1.1, 1.2, 2.1.
        return ID
    if seen & NON_DETECT or not is_whole(values):
        return None
    if _ID_NAME.fullmatch(name):
        return ID
    if seen & WORD:  # 01, 02, 03rim
        leading = sheet.ids(column).str.extract(r"^(\d{1,15})")[0].astype(float).to_numpy()
        return ID if seen & NUMBER and np.isfinite(leading).all() and bookkeeping.count_rows(leading, 1) else None
    if bookkeeping.are_dates(values):
        return DATE
    if _QUANTITY.search(name):
        return None
    if bookkeeping.are_serial_numbers(values) or bookkeeping.number_samples(unfiltered.values[column]):
        return ID
    versions = [values] if unfiltered is sheet else [unfiltered.values[column], values]
    return COUNTER if any(bookkeeping.count_rows(each, len(sheet.names)) for each in versions) else None


def is_whole(values: np.ndarray) -> bool:
    """Whether no value has decimals. The first few nearly always settle it."""
    return not any(each % 1 > 0 for each in values[:8].tolist()) and not (np.floor(values) < values).any()


def _why_not_text(sheet: Sheet, column: int, name: str) -> str | None:
    text = sheet.text(column).filter(sheet.flags[column] > 0)
    levels = text.unique()
    if len(levels) == 1:
        # A tick in some rows and nothing in the others is an answer.
        return CONSTANT if len(text) == len(sheet) else FREE_TEXT if _NOTE_NAME.fullmatch(name) else None
    if matches(levels[:200], _DATE).mean() >= 0.8:
        return DATE
    if _NOTE_NAME.fullmatch(name):
        return FREE_TEXT
    if _ID_NAME.fullmatch(name):
        return ID
    if len(levels) == len(text) > 3 or len(levels) > max(12, len(text) / 2):
        sentences = matches(levels[:200], r"(\S+\s+){3}").mean() > 0.5
        return ID if not sentences and 2 * len(text) > len(sheet) else FREE_TEXT
    return None


def holds_codes(sheet: Sheet, column: int) -> bool:
    """Whole numbers with leading zeros, such as 007, which would be lost as numbers."""
    values = sheet.values[column]
    if sheet.seen[column] != NUMBER or not is_whole(values):
        return False
    return bool(matches(sheet.text(column), r"^\s*0\d").any())
