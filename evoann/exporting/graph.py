"""The onnx format. All arithmetic is in float64: float32 cannot tell 1e12 from 1e12 + 1000."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from evoann.data.cell_text import numbers_among
from evoann.exporting.spellings import level_patterns
from evoann.exporting.tracing import Call, Program, Value, cannot_write, trace
from evoann.model.ensemble import Model

# Each with its version of the file format. Runtimes have read the first since 2022, and patterns of text since 2024.
OPSET_FOR_NUMBERS, OPSET_FOR_CATEGORIES = (17, 8), (20, 9)
FIRST_OPSET_WITH_AXES_AS_INPUT = 18

Operand = str | float | np.ndarray  # a value's name, or a constant


class Graph:
    def __init__(self, opset: int) -> None:
        self.opset = opset
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def __call__(self, operator: str, *operands: Operand, output: str = "", **attributes: Any) -> str:
        """Add a node, and give the name of its result."""
        inputs = [each if isinstance(each, str) else self._constant(each) for each in operands]
        output = output or f"{operator.lower()}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def double(self, value: Operand) -> str:
        return self("Cast", value, to=TensorProto.DOUBLE)

    def reduced(self, operator: str, value: str, axis: int, keepdims: bool) -> str:
        if self.opset < FIRST_OPSET_WITH_AXES_AS_INPUT:
            return self(operator, value, axes=[axis], keepdims=keepdims)
        return self(operator, value, np.array([axis]), keepdims=keepdims)

    def _constant(self, value: float | np.ndarray) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"constant{len(self.constants)}"))
        return self.constants[-1].name


def _matmul(graph: Graph, left: str, right: Operand) -> str:
    if np.ndim(right) == 1:
        return graph("Squeeze", graph("MatMul", left, np.expand_dims(right, 1)), np.array([-1]))
    return graph("MatMul", left, right)


# onnxruntime has the next two for float32 only.


def _sinh(graph: Graph, x: str) -> str:
    return graph("Div", graph("Sub", graph("Exp", x), graph("Exp", graph("Neg", x))), 2.0)


def _logaddexp(graph: Graph, x: Operand, y: Operand) -> str:
    smaller = graph("Exp", graph("Neg", graph("Abs", graph("Sub", x, y))))
    return graph("Add", graph("Max", x, y), graph("Log", graph("Add", smaller, 1.0)))


# How each function of NumPy is written: as one operator, or by a function of the graph and the call's arguments.
FUNCTIONS: dict[str, str | Callable[..., str]] = {
    "add": "Add",
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "negative": "Neg",
    "absolute": "Abs",
    "maximum": "Max",
    "minimum": "Min",
    "exp": "Exp",
    "log": "Log",
    "sqrt": "Sqrt",
    "tanh": "Tanh",
    "equal": "Equal",
    "greater": "Greater",
    "less": "Less",
    "isnan": "IsNaN",
    "invert": "Not",
    "bitwise_and": "And",
    "bitwise_or": "Or",
    "where": "Where",
    "matmul": _matmul,
    "sign": "Sign",
    "sinh": _sinh,
    "logaddexp": _logaddexp,
    "square": lambda graph, x: graph("Mul", x, x),
    "clip": lambda graph, x, low, high: graph("Min", graph("Max", x, low), high),
    "vecdot": lambda graph, x, y: graph("ReduceSum", graph("Mul", x, y), np.array([-1]), keepdims=0),
    "einsum": lambda graph, equation, *operands: graph("Einsum", *operands, equation=equation),
    "sum": lambda graph, x, axis, keepdims=False: graph("ReduceSum", x, np.array([axis]), keepdims=keepdims),
    "mean": lambda graph, x, axis, keepdims=False: graph.reduced("ReduceMean", x, axis, keepdims),
    "max": lambda graph, x, axis, keepdims=False: graph.reduced("ReduceMax", x, axis, keepdims),
    "take": lambda graph, x, places, axis: graph("Gather", x, places, axis=axis),
    "hstack": lambda graph, parts: graph("Concat", *parts, axis=1),
    "expand_dims": lambda graph, x, axis: graph("Unsqueeze", x, np.array([axis])),
    "zeros_like": lambda graph, x: graph("Expand", 0.0, graph("Shape", x)),
    "ones_like": lambda graph, x: graph("Expand", 1.0, graph("Shape", x)),
}
# NumPy converts its arguments unasked, and ONNX does not. So all become float64, but for those in these places.
UNCONVERTED = {"where": (0,), "take": (1,), "einsum": (0,), "invert": (0,), "bitwise_and": (0, 1), "bitwise_or": (0, 1)}


def onnx_model(model: Model, about: dict[str, Any]) -> onnx.ModelProto:
    """Its inputs are `numbers` and `categories`, each only if needed; the metadata names their columns."""
    schema, outputs = model.schema, model.outputs
    numeric = np.flatnonzero(model.support_ & ~schema.categorical)
    categorical = np.flatnonzero(model.support_ & schema.categorical)
    opset, ir_version = OPSET_FOR_CATEGORIES if len(categorical) else OPSET_FOR_NUMBERS
    graph = Graph(opset)
    parts = [_without_codes(graph, "numbers", schema.gap_codes)] if len(numeric) else []
    parts += [_level_numbers(graph, column, schema.levels[i] or ()) for column, i in enumerate(categorical)]
    places = np.zeros(len(schema.names), np.int64)  # no step reads an input that is not needed
    places[np.r_[numeric, categorical]] = np.arange(len(numeric) + len(categorical))
    values = graph("Gather", graph("Concat", *parts, axis=1), places, axis=1)
    results = _results(graph, model, _write(graph, trace(model), values))

    kinds = {"numbers": (TensorProto.DOUBLE, numeric), "categories": (TensorProto.STRING, categorical)}
    inputs = [_tensor(name, kind, len(which)) for name, (kind, which) in kinds.items() if len(which)]
    proto = helper.make_model(
        helper.make_graph(graph.nodes, "evoann", inputs, results, graph.constants),
        opset_imports=[helper.make_opsetid("", opset)],
        ir_version=ir_version,
        producer_name="evoann",
        producer_version=about["evoann"],
        doc_string="The metadata names each input's columns, as JSON. A gap is NaN or empty text; a non-detect, -inf.",
    )
    facts: dict[str, Any] = {name: [schema.names[i] for i in which] for name, (_, which) in kinds.items()}
    facts |= {"targets": list(outputs.names), "gap_codes": schema.gap_codes, "about": about}
    if outputs.classes is not None:
        facts["classes"] = outputs.classes.tolist()
    helper.set_model_props(
        proto, {key: json.dumps(each, ensure_ascii=False, default=str) for key, each in facts.items()}
    )
    return proto


def _write(graph: Graph, program: Program, inputs: str) -> str:
    """Gives the name of the program's result."""
    names = {program.inputs: inputs}
    for call in program.calls:
        if call.function not in FUNCTIONS:
            raise cannot_write("onnx", f"the function {call.function}")
        writer, operands = FUNCTIONS[call.function], _operands(graph, call, names)
        if isinstance(writer, str):
            names[call.result] = graph(writer, *operands, **call.options)
        else:
            names[call.result] = writer(graph, *operands, **call.options)
    return names[program.result]


def _operands(graph: Graph, call: Call, names: dict[Value, str]) -> list[Any]:
    def as_double(argument: Any) -> Any:
        if isinstance(argument, list):
            return [as_double(each) for each in argument]
        if isinstance(argument, Value):
            return names[argument] if argument.example.dtype == np.float64 else graph.double(names[argument])
        if np.ndim(argument) > 1 and argument.dtype == np.float32:  # weights, which take half the room as they are
            return graph.double(argument)
        return np.asarray(argument, np.float64)

    def as_it_is(argument: Any) -> Any:
        return names[argument] if isinstance(argument, Value) else argument

    unconverted = UNCONVERTED.get(call.function, ())
    return [as_it_is(each) if place in unconverted else as_double(each) for place, each in enumerate(call.arguments)]


def _tensor(name: str, kind: int, *columns: int) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, kind, ["rows", *columns])


def _without_codes(graph: Graph, numbers: str, gap_codes: tuple[str, ...]) -> str:
    for code in numbers_among(gap_codes):
        numbers = graph("Where", graph("Equal", numbers, code), np.nan, numbers)
    return numbers


def _level_numbers(graph: Graph, column: int, levels: tuple[str, ...]) -> str:
    texts = graph("Gather", "categories", np.array([column], np.int64), axis=1)
    numbers = graph("Expand", np.nan, graph("Shape", texts))
    for position, pattern in enumerate(level_patterns(levels)):
        numbers = graph("Where", graph("RegexFullMatch", texts, pattern=pattern), float(position), numbers)
    return numbers


def _results(graph: Graph, model: Model, values: str) -> list[onnx.ValueInfoProto]:
    outputs = model.outputs
    if outputs.classes is None:
        graph("Identity", values, output="prediction")
        return [_tensor("prediction", TensorProto.DOUBLE, outputs.count)]
    best = graph("ArgMax", graph("Identity", values, output="probabilities"), axis=1, keepdims=0)
    labels = np.array(outputs.classes.tolist())
    if labels.dtype.kind not in "biuf":
        labels = np.array([str(label) for label in outputs.classes], object)
    graph("Gather", labels, best, output="prediction")
    kind = helper.np_dtype_to_tensor_dtype(labels.dtype)
    return [_tensor("prediction", kind), _tensor("probabilities", TensorProto.DOUBLE, outputs.count)]
