"""A model is a list of steps. Each is written once, in NumPy, and every export is made from that.

`exporting/tracing.py` runs a step on a stand-in for its rows, and records the NumPy calls. So a step treats all rows
alike: it may branch on its own fields, but neither on the values that it is given nor on how many rows there are.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from evoann.plain import by_kind

BIAS_LABEL = "(bias)"
_KINDS: dict[str, type] = {}


class Numbers(NamedTuple):
    """Rows of the CSV export. Each field but `values` has one cell that all rows share, or one for each."""

    step: str
    values: Any
    source: Any = None
    to: Any = None
    layer: int | None = None
    activation: str | None = None

    @classmethod
    def matrix(
        cls, step: str, matrix: np.ndarray, sources: Sequence[str], targets: Sequence[str], **where: Any
    ) -> "Numbers":
        """Of a matrix [targets, sources]."""
        every_source = np.tile(np.array(sources, object), len(targets))
        every_target = np.repeat(np.array(targets, object), len(sources))
        return cls(step, matrix.ravel(), every_source, every_target, **where)


class Step(ABC):
    """A frozen dataclass. It is saved as its fields and the name of its class, so that name is part of the format."""

    kind: ClassVar[str]

    def __init_subclass__(cls) -> None:
        cls.kind = cls.__name__
        _KINDS[cls.kind] = cls

    @abstractmethod
    def apply(self, values: np.ndarray, /) -> np.ndarray:
        """From [rows, columns] to [rows, columns]. It leaves `values` as they are."""

    @abstractmethod
    def numbers(self, inputs: Sequence[str], outputs: Sequence[str], /) -> Iterator[Numbers]:
        """All that it has learnt, given the names of the columns that it reads and of those that it gives."""


class Network(Step):
    """From coded columns to logits, or to standardised targets."""

    @property
    @abstractmethod
    def size(self) -> int:
        """Its weights and biases."""

    @property
    def layers(self) -> tuple[int, ...]:
        """The units in each hidden layer."""
        return ()

    def tables(self, inputs: Sequence[str], outputs: Sequence[str]) -> list[pd.DataFrame]:
        """For a reader, each layer's weights: a row for each unit, a column for what feeds it, and the bias last."""
        layers = defaultdict(list)
        for each in self.numbers(inputs, outputs):
            sources = BIAS_LABEL if each.source is None else each.source
            layers[each.layer].append(pd.DataFrame({"to": each.to, "from": sources, "value": each.values}))
        tables = [pd.concat(parts).pivot_table("value", "to", "from", sort=False) for parts in layers.values()]
        return [
            each.reindex(columns=[*each.columns.drop(BIAS_LABEL, "ignore"), BIAS_LABEL], fill_value=0.0)
            for each in tables
        ]

    def as_linear(self) -> np.ndarray | None:
        """Its weights as [coded columns + 1, outputs], with the bias last, if it is just a weighted sum."""
        return None

    def input_scales(self) -> np.ndarray | None:
        """How much each coded column counts, if the network has a number for that."""
        return None


BY_KIND = by_kind(_KINDS)  # annotates a field that may hold any step


def apply_all(steps: Iterable[Step], values: np.ndarray) -> np.ndarray:
    for step in steps:
        values = step.apply(values)
    return values


def is_traced(values: Any) -> bool:
    """Whether an export is recording the step, which must then take no short cuts."""
    return not isinstance(values, np.ndarray)


def has_gaps(values: np.ndarray) -> bool:
    """Or non-detects. An export must be ready for both."""
    return is_traced(values) or not np.isfinite(values).all()
