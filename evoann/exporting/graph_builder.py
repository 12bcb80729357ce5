"""An ONNX graph in the making."""

from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

Operand = str | float | np.ndarray  # a value's name, or a constant


class Graph:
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
