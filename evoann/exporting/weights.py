"""The csv format: every number of a model, one to a row, in the order that they are used."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from evoann.model.ensemble import Model
from evoann.model.members import AnyMember, Member, RadialMember, SparseMember
from evoann.model.pretreatment import Pretreatment
from evoann.model.sparse import BIAS, PRODUCT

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
Rows = dict[str, Any]  # for each column, one cell that all the rows share, or one for each


def weight_table(model: Model) -> pd.DataFrame:
    outputs, results = model.outputs, model.outputs.labels
    parts = [
        part | {"network": number, "genome": member.genome}
        for number, member in enumerate(model.members, 1)
        for part in _network(member, model)
    ]
    if outputs.classes is None:
        parts += [_rows("output scale", outputs.scale, to=results), _rows("output center", outputs.center, to=results)]
        floored = outputs.floor == 0
        parts.append(_rows("output floor", outputs.floor[floored], to=np.array(results, object)[floored]))
    else:
        parts.append(_rows("sharpness", [model.sharpness]))
    return pd.DataFrame({name: _column(parts, name, kind) for name, kind in COLUMNS.items()})


def _network(member: AnyMember, model: Model) -> Iterator[Rows]:
    coding, names = member.coding, np.array(model.schema.names, object)
    inputs, labels = names[coding.numeric], coding.labels(model.schema.names, model.schema.levels)
    if coding.pretreatment:
        yield from _pretreatment(coding.pretreatment, names)
    each_input = {"fill": coding.fill, "non-detect": coding.floor, "knee": coding.knee, "center": coding.center}
    for step, values in (each_input | {"gain": coding.gain}).items():
        yield _rows(step, values, inputs)
    yield from (_rows("limit", [coding.limit]), _rows("soft", [coding.soft]))
    flags_start = len(labels) - len(coding.flag_input)
    products_start = flags_start - len(coding.pairs[0])
    bins_start = products_start - len(coding.bin_source)
    if coding.projection.size:
        yield _matrix("projection", coding.projection.T, inputs.tolist(), labels[:bins_start])
    for step, values in (("bin middle", coding.bin_middle), ("bin slope", coding.bin_slope)):
        yield _rows(step, values, inputs[coding.bin_source], labels[bins_start:products_start])
    for factors in coding.pairs:
        yield _rows("factor", np.ones(len(factors)), inputs[factors], labels[products_start:flags_start])
    yield _rows("flag", np.ones(len(coding.flag_input)), names[coding.flag_input], labels[flags_start:])
    if isinstance(member, Member):
        yield from _layers(member, model)
    else:
        yield from _radial(member, model, labels) if isinstance(member, RadialMember) else _links(member, model, labels)
    for step, values in (vars(member.logarithm) if member.logarithm else {}).items():
        yield _rows(f"log {step}", values, to=model.outputs.labels)
    yield _rows("share", [member.share])


def _pretreatment(pretreatment: Pretreatment, names: np.ndarray) -> Iterator[Rows]:
    points = names[pretreatment.spectrum.columns]
    yield _rows("reference", pretreatment.reference, points)
    yield _rows("spectrum non-detect", pretreatment.floor, points)
    if pretreatment.treatment.scatter != "none":
        yield _rows(pretreatment.treatment.scatter, [1])
    holes = list(pretreatment.spectrum.holes)
    yield _rows("hole", np.ones(len(holes)), points[holes])
    yield _rows("filter", pretreatment.filter)


def _radial(member: RadialMember, model: Model, columns: list[str]) -> Iterator[Rows]:
    network, outputs = member.network, model.outputs.labels
    if units := [f"unit {unit + 1}" for unit in range(len(network.centres))]:
        yield _rows("scale", network.scales, columns)
        yield _matrix("unit centre", network.centres, columns, units) | {"activation": network.shape}
    weights = np.vstack([network.linear_weights[:-1], network.unit_weights]).T
    yield _matrix("weight", weights, [*columns, *units], outputs) | {"layer": 1, "activation": "linear"}
    yield _rows("bias", network.linear_weights[-1], to=outputs) | {"layer": 1, "activation": "linear"}


def _layers(member: Member, model: Model) -> Iterator[Rows]:
    layers = zip(model.layer_tables(member, "unit {layer}.{unit}"), (*member.activations, "linear"), strict=True)
    for number, (table, activation) in enumerate(layers, 1):
        weights, units, where = table.to_numpy(), list(table.index), {"layer": number, "activation": activation}
        yield _matrix("weight", weights[:, :-1], list(table.columns[:-1]), units) | where
        yield _rows("bias", weights[:, -1], to=units) | where


def _links(member: SparseMember, model: Model, columns: list[str]) -> Iterator[Rows]:
    network = member.network
    nodes = [*(f"unit {unit + 1}" for unit in range(network.n_units)), *model.outputs.labels[member.two_classes :]]
    names = network.source_names(columns, nodes)
    for node, source, name, weight in zip(network.nodes, network.sources, names, network.weights, strict=True):
        step = "offset" if network.activations[node] == PRODUCT else "bias" if source == BIAS else "weight"
        yield _rows(step, [weight], name, nodes[node]) | {"activation": network.activations[node]}


def _matrix(step: str, matrix: np.ndarray, sources: Sequence[str], targets: Sequence[str]) -> Rows:
    """The matrix is [targets, sources]."""
    every_source = np.tile(np.array(sources, object), len(targets))
    return _rows(step, matrix.ravel(), every_source, np.repeat(np.array(targets, object), len(sources)))


def _rows(step: str, values: Any, source: Any = None, to: Any = None) -> Rows:
    return {"step": step, "from": source, "to": to, "value": np.asarray(values, np.float64)}


def _column(parts: list[Rows], name: str, kind: str) -> pd.Series:
    held = object if kind == "string" else float
    cells = [np.broadcast_to(np.asarray(part.get(name), held), len(part["value"])) for part in parts]
    return pd.Series(np.concatenate(cells), dtype=kind)
