"""The target: which rows have one, whether it holds classes, and its labels as they were typed."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd

from evoann.data.cell_text import Spellings, key
from evoann.errors import EvoANNError, suggest
from evoann.reading.cells import NON_DETECT, NUMBER, WORD, matches
from evoann.reading.counters import is_whole
from evoann.reading.roles import names_quantity, words_of
from evoann.reading.sheet import Sheet
from evoann.wording import counted

MAX_NUMBERED_CLASSES = 10
MIN_STANDARDS_SPAN = 4  # The highest of four standards is at least this many times the lowest.
_SCORE_NAME = re.compile(r"\b(quality|score|rating|count|points)\b|评分|得分")
_CLASS_NAME = re.compile(r"\b(class|category|label|type|variety|cultivar|species)(e?s)?\b|类别")


def rows_named(sheet: Sheet, rule: str, option: str, strict: bool = True) -> np.ndarray:
    """The rows that COL=VALUE or row=N names. When `strict`, naming none is taken for a slip."""
    name, value = column_and_value(sheet, rule, option)
    if sheet.means_row_number(name):
        found = sheet.rows == (int(value) if value.strip().isdecimal() else 0)
        if not found.any():
            samples = sheet.places(np.ones(len(sheet), bool))
            raise EvoANNError(f"{option} {rule!r} names no sample. Those of {sheet.file} are in {samples}.")
        return found
    if not strict and sheet.spellings.find(name) is None:
        return np.zeros(len(sheet), bool)
    column = sheet.column(name, option)
    codes, texts = pd.factorize(sheet.ids(column))
    exact = Spellings(texts).find(value) if len(value.strip()) == 2 and len(set(key(value))) == 1 else None
    found = codes == exact if exact is not None else np.array([key(text) == key(value) for text in texts])[codes]
    if strict and not found.any():
        raise EvoANNError(f"No row has {value!r} in {sheet.names[column]!r} ({option}). {suggest(value, texts)}")
    return found


def column_and_value(sheet: Sheet, rule: str, option: str) -> tuple[str, str]:
    """Either may hold an equals sign of its own."""
    splits = [(rule[:at], rule[at + 1 :]) for at, letter in enumerate(rule) if letter == "="]
    if not splits:
        raise EvoANNError(f"{option} takes COL=VALUE, such as 'Label=QC', not {rule!r}.")
    return next((each for each in splits if sheet.spellings.find(each[0]) is not None), splits[0])


def without_excluded(sheet: Sheet, exclude: tuple[str, ...], strict: bool = True) -> Sheet:
    excluded = np.zeros(len(sheet), bool)
    for rule in exclude:
        found = rows_named(sheet, rule, "--exclude", strict)
        if found.any():
            sheet.note_omission(found, f"{counted(found.sum(), 'row')} {_rule_words(sheet, rule)}")
        excluded |= found
    if excluded.all():
        raise EvoANNError(f"--exclude leaves no rows of {sheet.file}.")
    return sheet.only(~excluded)


def _rule_words(sheet: Sheet, rule: str) -> str:
    name, value = column_and_value(sheet, rule, "--exclude")
    if sheet.means_row_number(name):
        return "by request"
    return f"where {sheet.names[sheet.column(name, '--exclude')]!r} is {value!r}"


def with_targets(sheet: Sheet, columns: list[int], task: str | None) -> Sheet:
    """Leaves out the rows that lack a target."""
    known = np.ones(len(sheet), bool)
    for column in columns:
        is_measured = task != "classification" and sheet.seen[column] & (NUMBER | WORD) == NUMBER
        known &= sheet.flags[column] > 0 if is_measured else sheet.labels(column, quietly=True).codes >= 0
    names = " or ".join(repr(sheet.names[column]) for column in columns)
    if not known.any():
        raise EvoANNError(f"No row of {sheet.file} has a value for {names}. Choose a --target that is filled in.")
    if not known.all():
        sheet.note_omission(~known, f"{counted((~known).sum(), 'row')} with no {names}")
    return sheet.only(known)


def choose_task(sheet: Sheet, columns: list[int]) -> str:
    task, reason = ("regression", "there are several targets") if len(columns) > 1 else _task(sheet, columns[0])
    other = "classification" if task == "regression" else "regression"
    can_change = len(columns) == 1 and not sheet.seen[columns[0]] & WORD and is_whole(sheet.values[columns[0]])
    if can_change:
        sheet.notes.append(f"The task is {task}: {reason}. --task {other} changes that.")
    return task


def _task(sheet: Sheet, column: int) -> tuple[str, str]:
    name = sheet.names[column]
    if not sheet.is_numeric(column) or not sheet.seen[column] & NUMBER:
        return "classification", f"{name!r} holds labels"
    if not sheet.seen[column] & WORD:
        return _task_of_numbers(sheet, column, sheet.values[column])
    numbers = sheet.values[column, sheet.flags[column] != WORD]
    if not is_whole(numbers) or _task_of_numbers(sheet, column, numbers)[0] == "regression":
        sheet.numbers(column, ", leave its row out with --exclude, or pass --task classification if it is a label")
    return "classification", f"{name!r} holds labels and numbered classes"


def _task_of_numbers(sheet: Sheet, column: int, values: np.ndarray) -> tuple[str, str]:
    name = sheet.names[column]
    distinct = len(pd.unique(values))
    if distinct <= 2:
        return "classification", f"{name!r} has only {counted(distinct, 'value')}"
    if not is_whole(values):
        return "regression", f"{name!r} holds numbers with decimals"
    if matches(sheet.text(column).unique(), r"^\s*0\d").any():
        return "classification", f"{name!r} holds codes with leading zeros"
    whole = f"{name!r} has {distinct:,} different whole numbers"
    if 2 * distinct > len(values) and distinct > 3:
        return "regression", f"{whole} in {len(values):,} rows"
    if _SCORE_NAME.search(words_of(name)) and distinct >= 5:
        return "regression", f"{whole} and is named as a score"
    is_named_class = _CLASS_NAME.search(words_of(name))
    # Codes count up, or are of one length. Standards and doses climb in steps from near zero.
    climbs = np.ptp(values) >= 2 * distinct and values.max() >= MIN_STANDARDS_SPAN * values.min()
    if distinct > 3 and not is_named_class and (climbs or names_quantity(name)):
        return "regression", f"{whole}, which are amounts and no codes"
    if distinct <= MAX_NUMBERED_CLASSES:
        return "classification", f"{whole}, and up to {MAX_NUMBERED_CLASSES} are taken for classes"
    if is_named_class and distinct <= 100 and np.ptp(values) < distinct:
        return "classification", f"{whole} in a row and is named as a class"
    return "regression", f"{whole}, more than {MAX_NUMBERED_CLASSES}"


def read_target(sheet: Sheet, columns: list[int], task: str) -> pd.DataFrame:
    if task != "classification" or not columns:
        return sheet.frame({sheet.names[column]: measured(sheet, column) for column in columns})
    if len(columns) > 1:
        raise EvoANNError("Classification takes one --target. Search for each in turn.")
    name, labels = sheet.names[columns[0]], sheet.labels(columns[0])
    if len(labels.categories) > max(5, 0.9 * len(sheet)):
        fix = (
            "For a measurement, pass --task regression." if sheet.is_numeric(columns[0]) else "Choose another --target."
        )
        raise EvoANNError(
            f"{name!r} has {len(labels.categories):,} different values in {len(sheet):,} rows, so they are "
            f"not classes. {fix} If the samples are in columns, add --transpose."
        )
    return typed(labels).to_frame(name)


def measured(sheet: Sheet, column: int) -> np.ndarray:
    """A target for regression."""
    values = sheet.numbers(column, ", or pass --task classification if it is a label")
    if sheet.seen[column] & NON_DETECT:
        raise EvoANNError(
            f"{sheet.cell(column, int(np.isinf(values).argmax()))} is a non-detect, and a target needs a value. "
            "Give it one, or leave such rows out with --exclude COL=VALUE."
        )
    return values


def typed(labels: pd.Categorical) -> pd.Series:
    """Labels as int, float or bool where that changes no label's spelling, and as text otherwise."""
    texts = list(labels.categories)
    for kind in (int, float, {"True": True, "False": False}.__getitem__):
        with suppress(ValueError, KeyError):
            values = np.array([kind(text) for text in texts])
            if values.dtype != object and list(map(str, values.tolist())) == texts and np.isfinite(values).all():
                return pd.Series(values[labels.codes])
    return pd.Series(labels.categories.take(labels.codes))
