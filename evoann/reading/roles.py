"""Columns that should not be inputs: ids, counters, dates, constants, free text, and other names for the target."""

import re

import numpy as np
import pandas as pd

from evoann.reading.cells import NON_DETECT, NUMBER, WORD, matches
from evoann.reading.sheet import Sheet

ID, COUNTER, DATE, CONSTANT, EMPTY, FREE_TEXT = "an id", "a row counter", "a date", "constant", "empty", "free text"
NEVER_DETECTED = "never detected"

_THING = r"(sample|specimen|lab|row|record|serial|case|subject|patient|probe|muestra)"
_ID_NAME = re.compile(
    rf"id|.* id|id .*|{_THING} ?(id|name|no|nr|num|number|code|#)?|uuid|barcode|unnamed \d+|index level \d+"
    r"|.*(序号|编号)|样[品本](号|名称?)?"
)
_MAYBE_ID_NAME = re.compile(r"#|no|nr|n|num|number|index|idx|obs|run|order|name|code|column1")
_QUANTITY = re.compile(
    r"\b(dos(e|age)|time|days?|hours?|h|min(utes)?|weeks?|months?|years?|age|temp\w*|conc\w*|level|ph|depth|cycles?"
    r"|amount|mass|weight|volume|length|speed|rate|count|[mµμu]?g|m?l|ppm)\b|%|剂量|时间|温度|浓度"
)
_DATE_NAME = re.compile(r"\b(date|datum|fecha|timestamp|datetime)\b|日期")
_NOTE_NAME = re.compile(r"(notes?|comments?|remarks?|description|备注)")
_CODE_NAME = re.compile(r"\b(code|class|group|label|category|type)\b|代码|编码")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = (
    rf"^\s*(\d{{4}}[-/.年]\d\d?[-/.月]\d\d?|\d\d?[-/.] ?\d\d?[-/.] ?(\d\d|\d{{4}})\b|\d\d?[ -]{_MONTH}[ -,]+\d\d"
    rf"|{_MONTH}[ -]\d\d?\b|{_MONTH} \d{{4}}|(19|20)\d\d-\d\d\s*$|\d\d?:\d\d:\d\d)"
)


def words_of(name: str) -> str:
    """A column's name as lower-case words: SampleID gives "sample id"."""
    return " ".join(re.sub(r"(?<=[a-z])(?=[A-Z][A-Za-z])|[_.:()\[\]/-]", " ", name).casefold().split())


def why_no_input(sheet: Sheet, column: int, unfiltered: Sheet, classes: np.ndarray | None) -> str | None:
    """Why a column is not an input by default. `unfiltered` still has the rows left out, which a counter counts."""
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
    if not varies and not seen & WORD and np.fmin.reduce(values) == np.fmax.reduce(values):
        return CONSTANT
    if _DATE_NAME.search(name) and np.fmin.reduce(values) > 20_000:  # A spreadsheet's day number, or 20240131.
        return DATE
    if name.startswith("sample") and _ID_NAME.fullmatch(name):  # Even as 1.1, 1.2, 2.1.
        return ID
    if seen & NON_DETECT or not is_whole(values):
        return None
    if _ID_NAME.fullmatch(name):
        return ID
    if _QUANTITY.search(name) or seen & WORD:
        return None
    named = bool(_MAYBE_ID_NAME.fullmatch(name)) and (name != "column1" or sheet.has_header)
    counts = _counts_rows(unfiltered.values[column], named, column == 0) or _counts_rows(values, named, column == 0)
    return COUNTER if counts or (classes is not None and _counts_within(values, classes, named)) else None


def is_whole(values: np.ndarray) -> bool:
    """Whether no value has decimals. The first few nearly always settle it."""
    return not any(each % 1 > 0 for each in values[:8].tolist()) and not (np.floor(values) < values).any()


def is_id(sheet: Sheet, column: int, reason: str | None) -> int:
    """How well a column that is no input names the samples: 0 for not at all."""
    return {ID: 2 + names_samples(sheet.names[column]), COUNTER: 1}.get(reason or "", 0)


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
    if _ID_NAME.fullmatch(name) or (_MAYBE_ID_NAME.fullmatch(name) and len(levels) == len(sheet)):
        return ID
    if len(levels) == len(text) > 3 or len(levels) > max(12, len(text) / 2):
        sentences = matches(levels[:200], r"(\S+\s+){3}").mean() > 0.5
        return ID if not sentences and 10 * len(levels) >= 9 * len(sheet) else FREE_TEXT
    return None


def _counts_rows(values: np.ndarray, named: bool, first: bool) -> bool:
    """Whole numbers that never repeat and leave few gaps. A measurement, sorted or not, has ties or gaps."""
    span = values.max() - values.min() + 1
    if len(values) <= span <= 1.25 * len(values) or (named and span >= len(values)):
        if len(np.unique(values)) < len(values):
            return False
        in_order = bool((np.diff(values) > 0).all())
        if named:
            return in_order or span <= 1.25 * len(values)
        from_one = values.min() in (0, 1)
        return (len(values) >= 20 and (from_one or first)) or (len(values) >= 8 and first and from_one and in_order)
    return False


def _counts_within(values: np.ndarray, classes: np.ndarray, named: bool) -> bool:
    """1, 2, 3 … afresh in each class. With classes of one size that is also how a designed dose looks."""
    sizes = np.bincount(classes)
    if values.min() != 1 or values.max() != sizes.max() or not (named or sizes.min() < sizes.max() >= 10):
        return False
    return np.array_equal(values[np.lexsort((values, classes))], np.concatenate([np.arange(n) + 1 for n in sizes]))


def renames(name: str, column: np.ndarray | pd.Categorical, target: np.ndarray, classes: np.ndarray | None) -> bool:
    """Whether a column is the target again: a copy, or labels or codes each of which goes with one target value."""
    if isinstance(column, np.ndarray):
        if classes is None:
            return column[0] == target[0] and np.array_equal(column, target)
        if not is_whole(column):
            return False
        most = 50 if (named := _CODE_NAME.search(words_of(name))) else classes.max() + 1
        codes, levels = pd.factorize(column)
        if len(levels) > most or np.isinf(levels).any() or not (named or len(levels) == most):
            return False
    else:
        codes = column.codes.astype(np.int64)
        if classes is not None and _decides_but_for_one_class(codes + 1, classes):
            return True
    outcome = pd.factorize(target)[0] if classes is None else classes
    return _decides(codes + 1, outcome) or _decides(codes[codes >= 0], outcome[codes >= 0])


def _decides_but_for_one_class(codes: np.ndarray, classes: np.ndarray) -> bool:
    """Countries that split home from abroad, blurred only by a smallest class of unknowns or QC samples."""
    sizes = np.bincount(classes)
    rest = classes != sizes.argmin()
    return len(sizes) > 2 and _decides(codes[rest], classes[rest]) and len(np.unique(codes[rest])) >= len(sizes)


def _decides(codes: np.ndarray, outcome: np.ndarray) -> bool:
    """Each code has one outcome, and so many rows agree that chance would do it less than once in a hundred."""
    if not len(codes):
        return False
    of_code = np.zeros(codes.max() + 1, np.int64)
    of_code[codes] = outcome
    if (of_code[codes] != outcome).any():
        return False
    shares = np.bincount(outcome) / len(outcome)
    repeats = np.maximum(np.bincount(codes) - 1, 0)
    return bool(repeats @ np.log(np.where(repeats > 0, shares[of_code], 1)) < np.log(0.01))


def names_samples(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(words_of(name)))


def holds_codes(sheet: Sheet, column: int) -> bool:
    """Whole numbers with leading zeros, such as 007, which would be lost as numbers."""
    values = sheet.values[column]
    if sheet.seen[column] != NUMBER or not is_whole(values):
        return False
    return bool(matches(sheet.text(column), r"^\s*0\d").any())
