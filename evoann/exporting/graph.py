"""The onnx format. All arithmetic is in float64: float32 cannot tell 1e12 from 1e12 + 1000."""

import json
from functools import partial, reduce
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper

from evoann.exporting.graph_builder import Graph
from evoann.exporting.graph_coding import coded_columns
from evoann.model.ensemble import Model
from evoann.model.members import AnyMember, Member, RadialMember, SparseMember
from evoann.model.radial import RadialNetwork
from evoann.model.sparse import BIAS, LINEAR, PRODUCT, unit_source

OPSETS, IR_VERSION = {"": 17, "ai.onnx.ml": 2}, 8  # what runtimes have read since 2022


def onnx_model(model: Model, about: dict[str, Any]) -> onnx.ModelProto:
    """Its inputs are `numbers` and `categories`, each only if needed; the metadata names their columns."""
    graph, schema, outputs = Graph(), model.schema, model.outputs
    numeric, categorical = (np.flatnonzero(model.support_ & (schema.categorical == kind)) for kind in (False, True))
    position = np.zeros(len(schema.names), np.int64)
    position[np.concatenate([numeric, categorical])] = np.arange(len(numeric) + len(categorical))
    parts = ["numbers"] if len(numeric) else []
    parts += [_level_numbers(graph, column, schema.levels[i] or ()) for column, i in enumerate(categorical)]
    values = graph("Concat", *parts, axis=1)
    coded = {coding: coded_columns(graph, coding, values, position) for coding in model.codings}
    lasts = [_forward(graph, member, coded[member.coding]) for member in model.members]
    if outputs.classes is not None:
        lasts = [graph("Softmax", last, axis=1) for last in lasts]
    shares = [graph("Mul", last, float(member.share)) for last, member in zip(lasts, model.members, strict=True)]
    results = _results(graph, model, reduce(lambda total, each: graph("Add", total, each), shares))
    kinds = {"numbers": (TensorProto.DOUBLE, numeric), "categories": (TensorProto.STRING, categorical)}
    inputs = [_tensor(name, kind, len(which)) for name, (kind, which) in kinds.items() if len(which)]
    proto = helper.make_model(
        helper.make_graph(graph.nodes, "evoann", inputs, results, graph.constants),
        opset_imports=[helper.make_opsetid(*each) for each in OPSETS.items() if len(categorical) or not each[0]],
        ir_version=IR_VERSION,
        producer_name="evoann",
        producer_version=about["evoann"],
        doc_string="The metadata names each input's columns, as JSON. A gap is NaN or empty text; a non-detect, -inf.",
    )
    facts = {name: [schema.names[i] for i in which] for name, (_, which) in kinds.items()}
    facts |= {"targets": list(outputs.names)} | (
        {} if outputs.classes is None else {"classes": outputs.classes.tolist()}
    )
    described = facts | {"about": about}
    helper.set_model_props(
        proto, {key: json.dumps(each, ensure_ascii=False, default=str) for key, each in described.items()}
    )
    return proto


def _tensor(name: str, kind: int, *columns: int) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, kind, ["rows", *columns])


def _level_numbers(graph: Graph, column: int, levels: tuple[str, ...]) -> str:
    texts = graph.columns("categories", np.array([column]))
    known: dict[str, Any] = {
        "keys_strings": levels or [""],
        "values_floats": np.arange(len(levels), dtype=float).tolist() or [np.nan],
    }
    return graph.double(graph("LabelEncoder", texts, domain="ai.onnx.ml", default_float=np.nan, **known))


def _sparse(graph: Graph, member: SparseMember, coded: str) -> str:
    network = member.network
    zeros = graph("MatMul", coded, np.zeros((len(network.columns), 1)))
    values = {BIAS: graph("Add", zeros, 1.0)} | {at: graph.columns(coded, np.array([at])) for at in network.columns}
    for node, (activation, links) in enumerate(zip(network.activations, network.links, strict=True)):
        within, between = ("Add", "Mul") if activation == PRODUCT else ("Mul", "Add")
        total = reduce(partial(graph, between), [graph(within, values[at], weight) for at, weight in links.items()])
        values[unit_source(node)] = _activate(graph, activation, total)
    outputs = [values[unit_source(node)] for node in range(network.n_units, len(network.activations))]
    return graph("Concat", *[zeros] * member.two_classes, *outputs, axis=1)


def _dense(graph: Graph, member: Member, values: str) -> str:
    for depth, layer in enumerate(member.weights.layers):
        values = graph("Add", graph("MatMul", values, graph.double(layer[:, :-1].T)), graph.double(layer[:, -1]))
        if depth < len(member.activations):
            values = _activate(graph, member.activations[depth], values)
    return values


def _radial(graph: Graph, network: RadialNetwork, coded: str) -> str:
    outputs = graph("Add", graph("MatMul", coded, network.linear_weights[:-1]), network.linear_weights[-1])
    if not len(network.centres):
        return outputs
    scaled, lengths = graph("Mul", coded, network.scales), np.square(network.centres, dtype=np.float64).sum(axis=1)
    products = graph("MatMul", graph("Mul", scaled, -2.0), graph.double(network.centres.T))
    squares = graph(
        "Max", graph("Add", graph("Add", products, lengths), graph("ReduceSumSquare", scaled, axes=[1])), 0.0
    )
    falls = squares if network.shape == "gauss" else graph("Sqrt", squares)
    answers = graph("Exp", graph("Neg", falls))
    answers = graph("Mul", answers, graph("Add", falls, 1.0)) if network.shape == "matern" else answers
    return graph("Add", outputs, graph("MatMul", answers, network.unit_weights))


def _forward(graph: Graph, member: AnyMember, coded: str) -> str:
    if isinstance(member, RadialMember):
        values = _radial(graph, member.network, coded)
    else:
        values = _dense(graph, member, coded) if isinstance(member, Member) else _sparse(graph, member, coded)
    if logarithm := member.logarithm:
        logs = graph("Add", graph("Mul", values, logarithm.scale), logarithm.center)
        logs = graph("Max", graph("Min", logs, logarithm.ceiling), -logarithm.ceiling)
        twice_sinh = graph("Sub", graph("Exp", logs), graph("Exp", graph("Neg", logs)))  # Sinh has no float64
        return graph("Add", graph("Mul", twice_sinh, logarithm.gain / 2), logarithm.offset)
    return values


def _activate(graph: Graph, name: str, z: str) -> str:
    if name in (LINEAR, PRODUCT):
        return z
    if name in ("square", "gauss"):
        return graph("Mul", z, z) if name == "square" else graph("Exp", graph("Neg", graph("Mul", z, z)))
    if name == "softplus":  # onnxruntime's has no float64
        return graph(
            "Add", graph("Max", z, 0.0), graph("Log", graph("Add", graph("Exp", graph("Neg", graph("Abs", z))), 1.0))
        )
    if name in ("relu", "tanh"):
        return graph(name.title(), z)
    # Not Sigmoid: onnxruntime fuses it with a product into an operator that has no float64.
    gate = graph("Add", graph("Mul", graph("Tanh", graph("Mul", z, 0.5)), 0.5), 0.5)
    return gate if name == "logistic" else graph("Mul", z, gate)


def _results(graph: Graph, model: Model, total: str) -> list[onnx.ValueInfoProto]:
    outputs = model.outputs
    if outputs.classes is None:
        values = graph("Add", graph("Mul", total, np.array(outputs.scale)), np.array(outputs.center))
        graph("Max", values, outputs.floor, output="prediction")
        return [_tensor("prediction", TensorProto.DOUBLE, outputs.count)]
    logits = graph("Mul", graph("Log", graph("Max", total, 1e-30)), float(model.sharpness))
    best = graph("ArgMax", graph("Softmax", logits, axis=1, output="probabilities"), axis=1, keepdims=0)
    labels = np.array(outputs.classes.tolist())
    labels = labels if labels.dtype.kind in "biuf" else np.array([str(label) for label in outputs.classes], object)
    graph("Gather", labels, best, output="prediction")
    kind = helper.np_dtype_to_tensor_dtype(labels.dtype)
    return [_tensor("prediction", kind), _tensor("probabilities", TensorProto.DOUBLE, outputs.count)]
