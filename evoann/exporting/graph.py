"""The onnx format. All arithmetic is in float64: float32 cannot tell 1e12 from 1e12 + 1000."""

import json
from functools import partial, reduce
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from evoann.model.coding import Coding
from evoann.model.ensemble import Member, Model, SparseMember
from evoann.model.sparse import BIAS, LINEAR, PRODUCT, unit_source

OPSETS, IR_VERSION = {"": 17, "ai.onnx.ml": 2}, 8  # what runtimes have read since 2022
Operand = str | float | np.ndarray  # a value's name, or a constant


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def __call__(self, operator: str, *operands: Operand, output: str = "", **attributes: Any) -> str:
        """Add a node, and give the name of its result."""
        inputs = [each if isinstance(each, str) else self._constant(each) for each in operands]
        output = output or f"{operator.lower()}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def _constant(self, value: float | np.ndarray) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"constant{len(self.constants)}"))
        return self.constants[-1].name

    def double(self, value: Operand) -> str:
        return self("Cast", value, to=TensorProto.DOUBLE)

    def columns(self, matrix: str, positions: np.ndarray) -> str:
        return self("Gather", matrix, positions.astype(np.int64), axis=1)


def onnx_model(model: Model, about: dict[str, Any]) -> onnx.ModelProto:
    """Its inputs are `numbers` and `categories`, each only if needed; the metadata names their columns."""
    graph, schema, outputs = _Graph(), model.schema, model.outputs
    numeric, categorical = (np.flatnonzero(model.support_ & (schema.categorical == kind)) for kind in (False, True))
    position = np.zeros(len(schema.names), np.int64)
    position[np.concatenate([numeric, categorical])] = np.arange(len(numeric) + len(categorical))
    parts = ["numbers"] if len(numeric) else []
    parts += [_level_numbers(graph, column, schema.levels[i] or ()) for column, i in enumerate(categorical)]
    values = graph("Concat", *parts, axis=1)
    coded = {coding: _code(graph, coding, values, position) for coding in model.codings}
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


def _level_numbers(graph: _Graph, column: int, levels: tuple[str, ...]) -> str:
    texts = graph.columns("categories", np.array([column]))
    known: dict[str, Any] = {
        "keys_strings": levels or [""],
        "values_floats": np.arange(len(levels), dtype=float).tolist() or [np.nan],
    }
    return graph.double(graph("LabelEncoder", texts, domain="ai.onnx.ml", default_float=np.nan, **known))


def _code(graph: _Graph, coding: Coding, values: str, position: np.ndarray) -> str:
    parts = []
    if len(coding.numeric):
        z = _scale(graph, coding, graph.columns(values, position[coding.numeric]))
        parts.append(graph("MatMul", z, coding.projection) if coding.projection.size else z)
        if len(coding.bin_source):
            bins = graph("Mul", graph("Sub", graph.columns(z, coding.bin_source), coding.bin_middle), coding.bin_slope)
            parts.append(graph("Clip", bins, -1.0, 1.0))
    if len(coding.flag_input):
        flagged, for_gaps = graph.columns(values, position[coding.flag_input]), coding.flag_level < 0
        equal = graph("Equal", flagged, np.where(for_gaps, np.nan, coding.flag_level))
        parts.append(graph.double(graph("Or", equal, graph("And", graph("IsNaN", flagged), for_gaps))))
    return graph("Concat", *parts, axis=1)


def _scale(graph: _Graph, coding: Coding, z: str) -> str:
    z = graph("Where", graph("IsNaN", z), coding.fill, graph("Where", graph("Equal", z, -np.inf), coding.floor, z))
    if (bent := coding.knee > 0).any():
        z = graph("Where", bent, _asinh(graph, graph("Div", z, np.where(bent, coding.knee, 1))), z)
    z = graph("Clip", graph("Mul", graph("Sub", z, coding.center), coding.gain), -coding.limit, coding.limit)
    if coding.soft:
        z = graph("Div", z, graph("Sqrt", graph("Add", graph("Div", graph("Mul", z, z), coding.soft**2), 1.0)))
    return z


def _asinh(graph: _Graph, x: str) -> str:
    """onnxruntime has Asinh for float32 only."""
    size = graph("Min", graph("Abs", x), 1e150)
    root = graph("Sqrt", graph("Add", graph("Mul", size, size), 1.0))
    return graph("Mul", graph("Sign", x), graph("Log", graph("Add", size, root)))


def _sparse(graph: _Graph, member: SparseMember, coded: str) -> str:
    network = member.network
    zeros = graph("MatMul", coded, np.zeros((len(network.columns), 1)))
    values = {BIAS: graph("Add", zeros, 1.0)} | {at: graph.columns(coded, np.array([at])) for at in network.columns}
    for node, (activation, links) in enumerate(zip(network.activations, network.links, strict=True)):
        within, between = ("Add", "Mul") if activation == PRODUCT else ("Mul", "Add")
        total = reduce(partial(graph, between), [graph(within, values[at], weight) for at, weight in links.items()])
        values[unit_source(node)] = _activate(graph, activation, total)
    outputs = [values[unit_source(node)] for node in range(network.n_units, len(network.activations))]
    return graph("Concat", *[zeros] * member.two_classes, *outputs, axis=1)


def _dense(graph: _Graph, member: Member, values: str) -> str:
    for depth, layer in enumerate(member.weights.layers):
        values = graph("Add", graph("MatMul", values, graph.double(layer[:, :-1].T)), graph.double(layer[:, -1]))
        if depth < len(member.activations):
            values = _activate(graph, member.activations[depth], values)
    return values


def _forward(graph: _Graph, member: Member | SparseMember, coded: str) -> str:
    values = _dense(graph, member, coded) if isinstance(member, Member) else _sparse(graph, member, coded)
    if logarithm := member.logarithm:
        logs = graph("Add", graph("Mul", values, logarithm.scale), logarithm.center)
        logs = graph("Max", graph("Min", logs, logarithm.ceiling), -logarithm.ceiling)
        twice_sinh = graph("Sub", graph("Exp", logs), graph("Exp", graph("Neg", logs)))  # Sinh has no float64
        return graph("Add", graph("Mul", twice_sinh, logarithm.gain / 2), logarithm.offset)
    return values


def _activate(graph: _Graph, name: str, z: str) -> str:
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


def _results(graph: _Graph, model: Model, total: str) -> list[onnx.ValueInfoProto]:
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
