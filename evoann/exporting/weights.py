"""The csv format: every number of a model, one to a row, in the order that they are used."""

from collections.abc import Iterator
from itertools import chain, compress
from typing import Any

import numpy as np
import pandas as pd

from evoann.data.cell_text import numbers_among
from evoann.model.ensemble import Member, Model
from evoann.model.steps import Numbers

PART_ROWS = 100_000
# Each column's type, and the field of `Numbers` that fills it.
COLUMNS = {
    "step": ("string", "step"),
    "layer": ("Int64", "layer"),
    "activation": ("string", "activation"),
    "from": ("string", "source"),
    "to": ("string", "to"),
    "value": ("float64", "values"),
}


def weight_tables(model: Model) -> Iterator[pd.DataFrame]:
    """In parts, since a wide table's model has tens of millions of rows."""
    yield from _tables(Numbers("gap code", numbers_among(model.schema.gap_codes)))
    for network, member in enumerate(model.members, 1):
        for numbers in _of_member(member, model):
            yield from _tables(numbers, network, member.genome)
    for numbers in _of_outputs(model):
        yield from _tables(numbers)


def is_ascii(model: Model) -> bool:
    """Whether all that its tables name is."""
    labels = (label for coding in model.codings for label in coding.labels(model.schema))
    return all(text.isascii() for text in chain(model.inputs, model.outputs.labels, labels))


def _tables(numbers: Numbers, network: int | None = None, genome: int | None = None) -> Iterator[pd.DataFrame]:
    fields: dict[str, tuple[str, Any]] = {"network": ("Int64", network), "genome": ("Int64", genome)}
    fields |= {name: (kind, getattr(numbers, attribute)) for name, (kind, attribute) in COLUMNS.items()}
    length = len(numbers.values)
    for start in range(0, length, PART_ROWS):
        part = slice(start, start + PART_ROWS)
        yield pd.DataFrame({name: _column(cells, length, part, kind) for name, (kind, cells) in fields.items()})


def _of_member(member: Member, model: Model) -> Iterator[Numbers]:
    columns, outputs = member.coding.labels(model.schema), model.outputs.labels
    yield from member.coding.numbers(model.schema.names, columns)
    for step in member.steps:
        yield from step.numbers(columns, outputs)
        columns = outputs
    yield Numbers("share", [member.share])


def _of_outputs(model: Model) -> Iterator[Numbers]:
    outputs = model.outputs
    if outputs.classes is not None:
        yield Numbers("sharpness", [model.sharpness])
        return
    floored = outputs.floor == 0
    yield Numbers("output scale", outputs.scale, to=outputs.labels)
    yield Numbers("output center", outputs.center, to=outputs.labels)
    yield Numbers("output floor", outputs.floor[floored], to=list(compress(outputs.labels, floored)))


def _column(cells: Any, length: int, part: slice, kind: str) -> pd.Series:
    held = np.asarray(cells, object if kind == "string" else float)
    return pd.Series(np.broadcast_to(held, length)[part], dtype=kind)
