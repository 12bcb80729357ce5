"""Recording a model's arithmetic, by running its steps on a stand-in for the rows.

NumPy hands every call on the stand-in to it (NEP 13 and NEP 18). An export then writes the calls, and knows no steps.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from evoann.errors import EvoANNError
from evoann.model.ensemble import Model
from evoann.plain import replaced

EXAMPLE_ROWS = 2
_FOR_SPEED = ("out", "order")  # options that change no result


@dataclass(frozen=True, eq=False)
class Value:
    """A model's inputs, or the result of a call."""

    number: int
    example: np.ndarray  # with its type, and all its sides but the rows


@dataclass(frozen=True, eq=False)
class Call:
    function: str  # by its name in NumPy
    arguments: list[Any]  # each a Value, a constant, or a list of those
    options: dict[str, Any]
    result: Value


@dataclass(frozen=True, eq=False)
class Program:
    inputs: Value
    calls: list[Call]
    result: Value


def trace(model: Model) -> Program:
    """From the schema's matrix to probabilities or target values."""
    inputs = Value(0, np.zeros((EXAMPLE_ROWS, len(model.schema.names))))
    calls = list[Call]()
    with np.errstate(all="ignore"):
        result = model.apply(cast(np.ndarray, Traced(inputs, calls)))
    return Program(inputs, calls, cast(Traced, result).value)


def cannot_write(format: str, what: str) -> EvoANNError:
    return EvoANNError(f"The {format} format cannot write {what}, which this model needs. Choose another format.")


class Traced(NDArrayOperatorsMixin):
    """Stands in for an array. Its `value` changes where the array would be changed in place."""

    def __init__(self, value: Value, calls: list[Call]) -> None:
        self.value, self.calls = value, calls

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *arguments: Any, **options: Any) -> "Traced":
        if method != "__call__":
            return NotImplemented
        return self._record(ufunc, arguments, options)

    def __array_function__(self, function: Callable[..., Any], types: Any, arguments: Any, options: Any) -> "Traced":
        return self._record(function, arguments, options)

    def __bool__(self) -> bool:
        raise TypeError("A step may not branch on the values that it is given. Use np.where.")

    def __array__(self, *_: Any, **__: Any) -> np.ndarray:
        raise TypeError("An export cannot record this call. Use a function of NumPy that takes any kind of array.")

    def __getitem__(self, key: tuple[slice, Any]) -> "Traced":
        rows, columns = key
        if rows != slice(None):
            raise TypeError("A step may not choose among its rows.")
        if columns is None:
            return self._record(np.expand_dims, [self], {"axis": 1})
        return self._record(np.take, [self, np.arange(self.shape[1])[columns]], {"axis": 1})

    def __setitem__(self, key: tuple[slice, Any], new: "Traced") -> None:
        width = self.shape[1]
        places = np.arange(width)
        places[key[1]] = width + np.arange(new.shape[1])
        self.value = self._record(np.hstack, [[self, new]], {})[key[0], places].value

    @property
    def shape(self) -> tuple[Any, ...]:
        return (None, *self.value.example.shape[1:])

    def copy(self, order: str = "K") -> "Traced":
        return Traced(self.value, self.calls)

    def astype(self, kind: type[np.float64], order: str = "K") -> "Traced":
        return self.copy() if self.value.example.dtype == kind else self * kind(1)

    def sum(self, **options: Any) -> "Traced":
        return self._record(np.sum, [self], options)

    def mean(self, **options: Any) -> "Traced":
        return self._record(np.mean, [self], options)

    def max(self, **options: Any) -> "Traced":
        return self._record(np.max, [self], options)

    def _record(self, function: Callable[..., Any], arguments: Any, options: dict[str, Any]) -> "Traced":
        values = replaced(arguments, lambda each: isinstance(each, Traced), lambda each: each.value)
        examples = replaced(values, is_value, lambda each: each.example)
        kept = {name: option for name, option in options.items() if name not in _FOR_SPEED}
        result = Value(len(self.calls) + 1, function(*examples, **kept))
        self.calls.append(Call(function.__name__, values, kept, result))
        out = options.get("out")
        if out is None:
            return Traced(result, self.calls)
        changed = out[0] if isinstance(out, tuple) else out
        changed.value = result
        return changed


def is_value(argument: Any) -> bool:
    return isinstance(argument, Value)
