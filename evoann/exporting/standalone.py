"""A model exported by evoann. It needs only NumPy.

    predict(X)        labels, or values
    predict_proba(X)  a column for each of FACTS["outputs"]["classes"]

X is any data frame, a dict of columns or a list of dicts, with the names in FACTS["inputs"]; or rows of values in that
order, or in the order of all the training table's inputs. A category is given by its text, a date as one or as
2024-01-31, and 8% as 8 or "8%". A gap is None, NaN, "" or one of FACTS["schema"]["gap_codes"]. A non-detect is -inf,
"n.d." or such as "<0.1".
"""

from __future__ import annotations

import base64
import io
import re
from datetime import datetime, timedelta
from functools import cache
from typing import Any

import numpy as np

from evoann.data.cell_text import MISSING, Spellings, is_gap_code, level_text, numbers_among, read_number

DAY_ZERO = datetime(1899, 12, 30)


def predict(X: Any) -> np.ndarray:
    values, classes = _evaluate(X), FACTS["outputs"]["classes"]
    if classes is not None:
        return np.array(classes)[values.argmax(axis=1)]
    return values[:, 0] if values.shape[1] == 1 else values


def predict_proba(X: Any) -> np.ndarray:
    if FACTS["outputs"]["classes"] is None:
        raise ValueError("This is a regression model, so it has no class probabilities. Use predict.")
    return _evaluate(X)


def _evaluate(X: Any) -> np.ndarray:
    values, step = _matrix(X), FACTS["block_rows"]
    return np.vstack([_apply(values[start : start + step], _arrays()) for start in range(0, len(values) or 1, step)])


def _matrix(X: Any) -> np.ndarray:
    """A column for each input of the training table: numbers, or the positions of levels."""
    columns, schema = _columns(X), FACTS["schema"]
    others = [name for name in columns if name not in schema["names"]]
    spellings = Spellings(others)
    for name in set(FACTS["inputs"]).difference(columns):
        found = spellings.find(name)
        if found is not None:
            columns[name] = columns[others[found]]
    absent = [name for name in FACTS["inputs"] if name not in columns]
    if absent:
        raise ValueError(f"The table lacks the inputs {absent}. Add them, under those names.")
    needed = {name: np.atleast_1d(np.asarray(columns[name])) for name in FACTS["inputs"]}
    values = np.full((max(map(len, needed.values())), len(schema["names"])), np.nan, order="F")
    for i, name in enumerate(schema["names"]):
        if name in needed and schema["levels"][i] is None:
            values[:, i] = _numbers(needed[name], name)
        elif name in needed:
            values[:, i] = _positions(np.atleast_1d(np.asarray(columns[name], object)), schema["levels"][i])
    return values


def _columns(X: Any) -> dict[str, Any]:
    if hasattr(X, "items"):
        return {str(name): column for name, column in X.items()}
    # Arrow, polars and the like; and NumPy's record arrays.
    names = getattr(X, "column_names", None) or getattr(X, "columns", None)
    names = names or getattr(getattr(X, "dtype", None), "names", None)
    if names:
        return {name: X[name] for name in names}
    if len(X) and isinstance(X[0], dict):
        return {str(name): [row.get(name) for row in X] for name in {name for row in X for name in row}}
    rows = np.atleast_2d(X if isinstance(X, np.ndarray) else np.array(X, object))
    for names in (FACTS["inputs"], FACTS["schema"]["names"]):
        if rows.shape[1:] == (len(names),):
            return {name: rows[:, i] for i, name in enumerate(names)}
    raise ValueError(f"Expected rows of {len(FACTS['inputs'])} inputs, got an array of shape {rows.shape}.")


def _positions(column: np.ndarray, levels: list[str]) -> np.ndarray:
    texts = [level_text(cell) for cell in column]
    known = Spellings(levels)
    positions = {text: known.find(text) for text in set(texts)}
    return np.array([positions[text] for text in texts], float)


def _numbers(column: np.ndarray, name: str) -> np.ndarray:
    schema = FACTS["schema"]
    codes = schema["gap_codes"]
    if name in schema["dates"]:
        column = np.array([_day_number(cell, schema["dates"][name]) for cell in column])
    elif column.dtype.kind in "mM":
        raise ValueError(f"Input {name!r} holds dates or times. Turn it into numbers.")
    elif column.dtype.kind not in "biuf":
        try:
            column = np.array([read_number(cell, codes, schema["one_percent"].get(name)) for cell in column.tolist()])
        except ValueError as error:
            raise ValueError(f"Input {name!r} is numeric, but {error}. Correct that value.") from None
    if (column == np.inf).any():
        raise ValueError(f"Input {name!r} holds infinity. Give a number, or NaN for a missing value.")
    return np.where(np.isin(column, numbers_among(codes)), np.nan, column) if codes else column


def _day_number(cell: Any, form: str) -> float:
    """As a spreadsheet counts them, from a date, a day number, or text in the training table's format or in ISO's."""
    text = level_text(cell).strip()
    if text.lower() in (*MISSING, "nat") or is_gap_code(cell, FACTS["schema"]["gap_codes"]):
        return np.nan
    if re.fullmatch(r"\d{1,6}(\.\d+)?", text):
        return float(text)
    try:
        date = datetime.strptime(text.zfill(8) if text.isdecimal() else text, form)
    except ValueError:
        date = datetime.fromisoformat(text)
    return (date.replace(tzinfo=None) - (date.utcoffset() or timedelta()) - DAY_ZERO) / timedelta(days=1)


@cache
def _arrays() -> list[np.ndarray]:
    with np.load(io.BytesIO(base64.b64decode(ARRAYS)), allow_pickle=False) as archive:
        return [archive[name] for name in archive.files]


# The model: its arithmetic, its facts, and its numbers as a NumPy .npz file in base 64.
_apply: Any = None
FACTS: dict[str, Any] = {}
ARRAYS = """"""
