"""Radial units, which answer a row by its distance from their centres; and a network of them with a linear term."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from evoann.model.steps import BIAS_LABEL, Network, Numbers

NEGLIGIBLE = -60.0  # logs below this change no sum, and their denormal products would slow every later step


def with_squares(points: np.ndarray) -> np.ndarray:
    """Rows [x, |x|², 1]. Their product with `as_centres` gives all squared distances at once."""
    squares = np.vecdot(points, points)[:, None]
    return np.hstack([points, squares, np.ones_like(squares)])


def as_centres(points: np.ndarray) -> np.ndarray:
    """Rows [-2c, 1, |c|²]."""
    return np.column_stack([-2 * points, np.ones(len(points), points.dtype), np.vecdot(points, points)])


def squared_distances(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    squares = with_squares(points) @ as_centres(centres).T
    return np.maximum(squares, 0, out=squares)


def answers(logs: np.ndarray) -> np.ndarray:
    """The units' answers, written over their logs."""
    return np.exp(np.clip(logs, NEGLIGIBLE, 0.0, out=logs), out=logs)


def _matern(squares: np.ndarray) -> np.ndarray:
    distances = np.sqrt(squares, out=squares)
    falls = answers(-distances)
    distances += 1
    return np.multiply(falls, distances, out=falls)


# From squared distances, which each may overwrite. A Gaussian is smooth, a Laplace unit has a sharp peak, and a
# Matérn unit (of order 3/2) lies between them.
UNIT_SHAPES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "gauss": lambda squares: answers(np.negative(squares, out=squares)),
    "matern": _matern,
    "laplace": lambda squares: answers(np.negative(np.sqrt(squares, out=squares), out=squares)),
}


@dataclass(frozen=True, eq=False)
class RadialNetwork(Network):
    """With no centres, it is a linear model."""

    shape: str
    scales: np.ndarray  # a coded row is multiplied by these before its distances are taken
    centres: np.ndarray  # [units, coded columns], scaled likewise. None is a training row
    unit_weights: np.ndarray  # [units, outputs]
    linear_weights: np.ndarray  # [coded columns + 1, outputs], with the bias last

    @property
    def size(self) -> int:
        return self.centres.size + self.unit_weights.size + self.linear_weights.size

    @property
    def layers(self) -> tuple[int, ...]:
        return (len(self.centres),) if len(self.centres) else ()

    @cached_property
    def _centres(self) -> np.ndarray:
        return as_centres(self.centres.astype(np.float64)).T

    def apply(self, coded: np.ndarray) -> np.ndarray:
        outputs = coded @ self.linear_weights[:-1] + self.linear_weights[-1]
        if len(self.centres):
            squares = with_squares(coded * self.scales) @ self._centres
            outputs += UNIT_SHAPES[self.shape](np.maximum(squares, 0, out=squares)) @ self.unit_weights
        return outputs

    def as_linear(self) -> np.ndarray | None:
        return None if len(self.centres) else self.linear_weights

    def input_scales(self) -> np.ndarray:
        return self.scales

    def tables(self, inputs: Sequence[str], outputs: Sequence[str]) -> list[pd.DataFrame]:
        """The units' centres in the coded columns, if it has units; and then the output weights."""
        units = [f"h{unit + 1}" for unit in range(len(self.centres))]
        weights = np.vstack([self.unit_weights, self.linear_weights]).T
        last = pd.DataFrame(weights, list(outputs), [*units, *inputs, BIAS_LABEL])
        return [pd.DataFrame(self.centres / self.scales, units, list(inputs)), last] if units else [last]

    def numbers(self, inputs: Sequence[str], outputs: Sequence[str]) -> Iterator[Numbers]:
        units = [f"unit {unit + 1}" for unit in range(len(self.centres))]
        if units:
            yield Numbers("scale", self.scales, inputs)
            yield Numbers.matrix("unit centre", self.centres, inputs, units, activation=self.shape)
        weights = np.vstack([self.linear_weights[:-1], self.unit_weights]).T
        yield Numbers.matrix("weight", weights, [*inputs, *units], outputs, layer=1, activation="linear")
        yield Numbers("bias", self.linear_weights[-1], None, outputs, 1, "linear")
