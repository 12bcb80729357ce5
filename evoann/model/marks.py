"""Marks by which a table's rows can be known again, without holding them.

A row's mark is one byte for each of a few cells, from a hash of the rounded value. So it outlasts a new order, more or
fewer rows and columns, and a corrected cell.
"""

import base64
from zlib import crc32

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, model_validator

from evoann.model.ensemble import Model
from evoann.model.spelling import Spellings, key
from evoann.model.table import Outputs, Table

MARKED_INPUTS, MAX_MARKED_ROWS = 8, 1000
SAME_SHARE = 0.75  # rows are the same if more than this share of their cells is
DIGITS = (2, 3, 4, 6)  # the fewest that tell the samples apart are used, since those best outlast rounding
DISTINCT_SHARE = 0.5  # for that, no two may share more than this
ENOUGH_MARKED_ROWS = 10  # expected among a part of a large table, for it to be missed once in 20,000 times
BLOCK_ROWS = 4096


class Marks(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    rows: int = Field(ge=1)  # of the whole table
    columns: tuple[str, ...] = Field(min_length=2)  # some inputs, and then a target
    digits: int = Field(ge=1, le=17)
    marks: str = Field(min_length=1)  # base64 of [rows, columns]

    @model_validator(mode="after")
    def _is_whole(self) -> "Marks":
        if len(base64.b64decode(self.marks, validate=True)) % len(self.columns):
            raise ValueError("its marks were changed. Save the genome again")
        return self

    @classmethod
    def of(cls, model: Model, values: np.ndarray, y: np.ndarray, units: np.ndarray, rows: int) -> "Marks":
        """Of a sample of a table's `rows`. The model's own inputs come first, since any table for it has them."""
        kept = np.random.default_rng(0).permutation(len(y))[:MAX_MARKED_ROWS]
        used, unused = np.flatnonzero(model.support_), np.flatnonzero(~model.support_)
        inputs = [*_spread(used, MARKED_INPUTS), *_spread(unused, MARKED_INPUTS - len(used))]
        cells = [_cells(values[kept, i], model.schema.levels[i]) for i in inputs] + [_target(model.outputs, y[kept], 0)]
        for digits in DIGITS:
            marks = _marks(cells, digits)
            if not (_shares(marks, marks) > DISTINCT_SHARE)[units[kept, None] != units[kept]].any():
                break
        names = (*(model.schema.names[i] for i in inputs), model.outputs.names[0])
        return cls(rows=rows, columns=names, digits=digits, marks=base64.b64encode(marks.tobytes()).decode())

    def may_be_in(self, table: Table) -> bool:
        """Also where that cannot be ruled out."""
        theirs = np.frombuffer(base64.b64decode(self.marks), np.uint8).reshape(-1, len(self.columns))
        found, inputs = {}, Spellings(table.schema.names)
        for at, name in enumerate(self.columns[:-1]):
            if (i := inputs.find(name)) is not None:
                found[at] = _cells(table.values[:, i], table.schema.levels[i])
        is_thin = len(theirs) < self.rows and len(table.y) * len(theirs) < ENOUGH_MARKED_ROWS * self.rows
        if not found or is_thin:
            return True
        is_alike = self._are_alike(theirs, found)
        # Another experiment may have the same settings, and then only its response tells it apart.
        if is_alike and table.designed and (i := Spellings(table.outputs.names).find(self.columns[-1])) is not None:
            found[len(self.columns) - 1] = _target(table.outputs, table.y, i)
            return self._are_alike(theirs, found, 1 - 1e-6)
        return is_alike

    def _are_alike(self, theirs: np.ndarray, cells: dict[int, np.ndarray], share: float = SAME_SHARE) -> bool:
        ours, theirs = _marks(list(cells.values()), self.digits), theirs[:, list(cells)]
        blocks = (ours[start : start + BLOCK_ROWS] for start in range(0, len(ours), BLOCK_ROWS))
        return any((_shares(block, theirs) > share).any() for block in blocks)


def _spread(positions: np.ndarray, count: int) -> list[int]:
    """Evenly, since neighbours are often alike."""
    return positions[np.linspace(0, len(positions) - 1, max(min(count, len(positions)), 0)).astype(int)].tolist()


def _cells(column: np.ndarray, levels: tuple[str, ...] | None) -> np.ndarray:
    return column if levels is None else np.array([*map(key, levels), ""])[np.nan_to_num(column, nan=-1).astype(int)]


def _target(outputs: Outputs, y: np.ndarray, target: int) -> np.ndarray:
    return y[:, target] if outputs.classes is None else _cells(y, tuple(outputs.labels))


def _marks(cells: list[np.ndarray], digits: int) -> np.ndarray:
    def column(values: np.ndarray) -> np.ndarray:
        codes, distinct = pd.factorize(values, use_na_sentinel=False)
        texts = (each if isinstance(each, str) else f"{each + 0.0:.{digits}g}" for each in distinct.tolist())
        return np.array([crc32(text.encode()) % 256 for text in texts], np.uint8)[codes]

    return np.column_stack([column(each) for each in cells])


def _shares(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For each pair of rows, the share of their cells that are the same."""
    same = np.zeros((len(first), len(second)), np.uint8)
    for one, other in zip(first.T, second.T, strict=True):
        same += one[:, None] == other
    return same / np.float32(first.shape[1])
