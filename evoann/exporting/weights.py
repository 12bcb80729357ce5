"""The csv format: every number of a model, one to a row, in the order that they are used."""

from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from evoann.data.cell_text import numbers_among
from evoann.model.ensemble import Member, Model
from evoann.model.steps import Numbers

# Each column's type, and the field of `Numbers` that fills it.
COLUMNS = {
    "step": ("string", "step"),
    "layer": ("Int64", "layer"),
    "activation": ("string", "activation"),
    "from": ("string", "source"),
    "to": ("string", "to"),
    "value": ("float64", "values"),
}


def weight_table(model: Model) -> pd.DataFrame:
    codes = numbers_among(model.schema.gap_codes)
    parts: list[tuple[int | None, int | None, Numbers]] = [(None, None, Numbers("gap code", codes))]
    parts += [
        (network, member.genome, numbers)
        for network, member in enumerate(model.members, 1)
        for numbers in _of_member(member, model)
    ]
    parts += [(None, None, numbers) for numbers in _of_outputs(model)]
    networks, genomes, every = zip(*parts, strict=True)
    lengths = [len(numbers.values) for numbers in every]
    columns = {"network": _column(networks, lengths, "Int64"), "genome": _column(genomes, lengths, "Int64")}
    for name, (kind, attribute) in COLUMNS.items():
        columns[name] = _column([getattr(numbers, attribute) for numbers in every], lengths, kind)
    return pd.DataFrame(columns)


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


def _column(parts: Sequence[Any], lengths: list[int], kind: str) -> pd.Series:
    held = object if kind == "string" else float
    cells = [np.broadcast_to(np.asarray(part, held), length) for part, length in zip(parts, lengths, strict=True)]
    return pd.Series(np.concatenate(cells), dtype=kind)
