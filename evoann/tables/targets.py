"""The target: which rows have one, whether it holds classes, and its labels as they were typed."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd

from evoann.errors import EvoANNError, suggest
from evoann.tables.cells import NON_DETECT, NUMBER, WORD, matches
from evoann.tables.roles import is_whole, words_of
from evoann.tables.spelling import Spellings, key
from evoann.tables.table import Table
from evoann.wording import counted

MOST_NUMBERED_CLASSES = 10
_SCORE_NAME = re.compile(r"\b(quality|score|rating|count|points)\b|评分|得分")
_CLASS_NAME = re.compile(r"\b(class|category|label|type|variety|cultivar|species)\b|类别")


def rows_named(table: Table, rule: str, option: str, strict: bool = True) -> np.ndarray:
    """The rows that COL=VALUE names. When `strict`, naming none is taken for a slip."""
    name, value = _column_and_value(table, rule, option)
    if not strict and table.spellings.find(name) is None:
        return np.zeros(len(table), bool)
    column = table.column(name, option)
    codes, texts = pd.factorize(table.ids(column))
    exact = Spellings(texts).find(value) if len(value.strip()) == 2 and len(set(key(value))) == 1 else None
    found = codes == exact if exact is not None else np.array([key(text) == key(value) for text in texts])[codes]
    if strict and not found.any():
        raise EvoANNError(f"No row has {value!r} in {table.names[column]!r} ({option}). {suggest(value, texts)}")
    return found


def _column_and_value(table: Table, rule: str, option: str) -> tuple[str, str]:
    """Either may hold an equals sign of its own."""
    splits = [(rule[:at], rule[at + 1 :]) for at, letter in enumerate(rule) if letter == "="]
    if not splits:
        raise EvoANNError(f"{option} takes COL=VALUE, such as 'Label=QC', not {rule!r}.")
    return next((each for each in splits if table.spellings.find(each[0]) is not None), splits[0])


def without_excluded(table: Table, exclude: tuple[str, ...], strict: bool = True) -> Table:
    excluded = np.zeros(len(table), bool)
    for rule in exclude:
        if (found := rows_named(table, rule, "--exclude", strict)).any():
            name, value = _column_and_value(table, rule, "--exclude")
            name = table.names[table.column(name, "--exclude")]
            table.notes.append(f"Left out {counted(found.sum(), 'row')} where {name!r} is {value!r}.")
        excluded |= found
    if excluded.all():
        raise EvoANNError(f"--exclude leaves no rows of {table.file}.")
    return table.only(~excluded)


def with_targets(table: Table, columns: list[int], task: str | None) -> Table:
    """Leaves out the rows that lack a target."""
    known = np.ones(len(table), bool)
    for column in columns:
        is_measured = task != "classification" and table.seen[column] & (NUMBER | WORD) == NUMBER
        known &= table.flags[column] > 0 if is_measured else table.labels(column, quietly=True).codes >= 0
    names = " or ".join(repr(table.names[column]) for column in columns)
    if not known.any():
        raise EvoANNError(f"No row of {table.file} has a value for {names}. Choose a --target that is filled in.")
    if not known.all():
        table.notes.append(f"Left out {counted((~known).sum(), 'row')} with no {names}: {table.places(~known)}.")
    return table.only(known)


def choose_task(table: Table, columns: list[int]) -> str:
    task, reason = ("regression", "there are several targets") if len(columns) > 1 else _task(table, columns[0])
    other = "classification" if task == "regression" else "regression"
    can_change = len(columns) == 1 and not table.seen[columns[0]] & WORD and is_whole(table.values[columns[0]])
    table.notes.append(f"The task is {task}: {reason}." + f" --task {other} changes that." * can_change)
    return task


def _task(table: Table, column: int) -> tuple[str, str]:
    name = table.names[column]
    if not table.is_numeric(column) or not table.seen[column] & NUMBER:
        return "classification", f"{name!r} holds labels"
    values = table.values[column]
    if table.seen[column] & WORD:
        table.numbers(column, ", leave its row out with --exclude, or pass --task classification if it is a label")
    distinct = len(pd.unique(values))
    if distinct <= 2:
        return "classification", f"{name!r} has only {counted(distinct, 'value')}"
    if not is_whole(values):
        return "regression", f"{name!r} holds numbers with decimals"
    if matches(table.text(column).unique(), r"^\s*0\d").any():
        return "classification", f"{name!r} holds codes with leading zeros"
    whole = f"{name!r} has {distinct:,} different whole numbers"
    if 2 * distinct > len(values) and distinct > 3:
        return "regression", f"{whole} in {len(values):,} rows"
    if _SCORE_NAME.search(words_of(name)) and distinct >= 5:
        return "regression", f"{whole} and is named as a score"
    if distinct <= MOST_NUMBERED_CLASSES:
        return "classification", f"{whole}, and up to {MOST_NUMBERED_CLASSES} are taken for classes"
    if _CLASS_NAME.search(words_of(name)) and distinct <= 100 and np.ptp(values) < distinct:
        return "classification", f"{whole} in a row and is named as a class"
    return "regression", f"{whole}, more than {MOST_NUMBERED_CLASSES}"


def measured(table: Table, column: int) -> np.ndarray:
    """A target for regression."""
    values = table.numbers(column, ", or pass --task classification if it is a label")
    if table.seen[column] & NON_DETECT:
        raise EvoANNError(
            f"{table.cell(column, int(np.isinf(values).argmax()))} is a non-detect, and a target needs a value. "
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
