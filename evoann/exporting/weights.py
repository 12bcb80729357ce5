"""The csv format: every number of a model, one to a row, in the order that they are used."""

from collections.abc import Iterator
from itertools import chain, compress

import numpy as np
import pandas as pd

from evoann.data.cell_text import numbers_among
from evoann.model.ensemble import Member, Model
from evoann.model.steps import Numbers

PART_ROWS = 100_000
COLUMNS = {
    "network": "Int64",
    "genome": "Int64",
    "step": "string",
    "layer": "Int64",
    "activation": "string",
    "from": "string",
    "to": "string",
    "value": "float64",
}

Cells = dict[str, np.ndarray]  # of some rows, by column


def weight_tables(model: Model) -> Iterator[pd.DataFrame]:
    """In parts of about PART_ROWS, since a wide table's model has tens of millions."""
    waiting, rows = list[Cells](), 0
    for cells in _all_cells(model):
        if rows >= PART_ROWS:
            yield _table(waiting)
            waiting, rows = [], 0
        waiting.append(cells)
        rows += len(cells["value"])
    yield _table(waiting)


def is_ascii(model: Model) -> bool:
    """Whether all that its tables name is."""
    labels = (label for coding in model.codings for label in coding.labels(model.schema))
    return all(text.isascii() for text in chain(model.inputs, model.outputs.labels, labels))


def _table(parts: list[Cells]) -> pd.DataFrame:
    return pd.DataFrame(
        {name: pd.Series(np.concatenate([each[name] for each in parts]), dtype=kind) for name, kind in COLUMNS.items()}
    )


def _all_cells(model: Model) -> Iterator[Cells]:
    yield from _cells(Numbers("gap code", numbers_among(model.schema.gap_codes)))
    for network, member in enumerate(model.members, 1):
        for numbers in _of_member(member, model):
            yield from _cells(numbers, network, member.genome)
    for numbers in _of_outputs(model):
        yield from _cells(numbers)


def _cells(numbers: Numbers, network: int | None = None, genome: int | None = None) -> Iterator[Cells]:
    step, values, source, to, layer, activation = numbers
    fields = network, genome, step, layer, activation, source, to, values
    columns = {
        name: np.broadcast_to(np.asarray(cells, object if kind == "string" else float), len(values))
        for (name, kind), cells in zip(COLUMNS.items(), fields, strict=True)
    }
    for start in range(0, len(values), PART_ROWS):
        yield {name: cells[start : start + PART_ROWS] for name, cells in columns.items()}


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
