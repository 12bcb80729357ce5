"""Derived inputs: sums, differences, products and ratios of measured ones."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from evoann.data.schema import Schema
from evoann.model.steps import Numbers, Step

Operator = Literal["+", "-", "*", "/"]


class Operation(NamedTuple):
    left: "int | Operation"
    operator: Operator
    right: "int | Operation"


Expression = int | Operation  # a number is an input's position

ARITHMETIC: dict[Operator, Callable[[Any, Any], Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": lambda left, right: left / right * (right / right),  # 0 / 0 is a gap, and is far quicker than np.where
}
PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2}
LARGEST = 1e38  # about the most that the trainers' float32 holds; a larger value counts as a gap


def operands(expression: Expression) -> list[int]:
    if isinstance(expression, Operation):
        return operands(expression.left) + operands(expression.right)
    return [expression]


def needs_only(expression: Expression, inputs: np.ndarray) -> bool:
    return bool(np.isin(operands(expression), inputs).all())


def calculate(expression: Expression, column: Callable[[int], np.ndarray]) -> np.ndarray:
    """A gap or a zero divisor gives a gap."""
    if isinstance(expression, Operation):
        left, operator, right = expression
        return ARITHMETIC[operator](calculate(left, column), calculate(right, column))
    return column(expression)


def spelled(expression: Expression, name: Callable[[int], str], least_precedence: int = 0) -> str:
    """With the brackets that keep the order of the arithmetic."""
    if not isinstance(expression, Operation):
        return name(expression)
    left, operator, right = expression
    precedence = PRECEDENCE[operator]
    text = f"{spelled(left, name, precedence)} {operator} {spelled(right, name, precedence + 1)}"
    return f"({text})" if precedence < least_precedence else text


def in_names(expression: Expression, names: Sequence[str]) -> str:
    return spelled(expression, lambda input: f"[{names[input]}]")


def extended(schema: Schema, expressions: Sequence[Operation]) -> Schema:
    """With the derived inputs after its own."""
    names = tuple(in_names(each, schema.names) for each in expressions)
    return replace(schema, names=schema.names + names, levels=schema.levels + (None,) * len(names))


def finite_or_gap(values: np.ndarray) -> np.ndarray:
    """A non-detect has no value to calculate with."""
    return np.where(np.abs(values) < LARGEST, values, np.nan)


@dataclass(frozen=True, eq=False)
class Derived(Step):
    """Adds a column for each expression, after all the inputs.

    A divisor may come near zero in a sample that looks ordinary. So each is held within its range in training.
    """

    first: int  # the position of the first new column
    expressions: tuple[Operation, ...]
    lowest: np.ndarray
    highest: np.ndarray

    @classmethod
    def fit(cls, expressions: tuple[Operation, ...], values: np.ndarray) -> "Derived":
        bounds = np.full(len(expressions), LARGEST)
        unbounded = cls(values.shape[1], expressions, -bounds, bounds)
        results = unbounded.apply(values)[:, unbounded.first :]
        lowest, highest = (np.nan_to_num(extreme.reduce(results)) for extreme in (np.fmin, np.fmax))
        return replace(unbounded, lowest=lowest, highest=highest)

    @np.errstate(all="ignore")
    def apply(self, values: np.ndarray) -> np.ndarray:
        results = np.hstack([calculate(each, lambda i: finite_or_gap(values[:, [i]])) for each in self.expressions])
        held = np.clip(results, self.lowest, self.highest)
        return np.hstack([values, np.where(np.abs(results) < LARGEST, held, np.nan)])

    def numbers(self, inputs: Sequence[str], outputs: Sequence[str]) -> Iterator[Numbers]:
        texts = self.names(inputs)[self.first :]
        yield Numbers("derived lowest", self.lowest, texts)
        yield Numbers("derived highest", self.highest, texts)

    def names(self, inputs: Sequence[str]) -> tuple[str, ...]:
        """Of all the columns that it gives."""
        return (*inputs, *(in_names(each, inputs) for each in self.expressions))
