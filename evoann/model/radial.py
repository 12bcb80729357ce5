"""Radial units, which answer a row by its distance from their centres; and a network of them with a linear term."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

NEGLIGIBLE = -60.0  # logs below this change no sum, and their denormal products would slow every later step


def with_squares(points: np.ndarray) -> np.ndarray:
    """Rows [x, |x|², 1]. Their product with `as_centres` gives all squared distances at once."""
    return np.column_stack([points, np.vecdot(points, points), np.ones(len(points), points.dtype)])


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
class RadialNetwork:
    """With no centres, it is a linear model."""

    shape: str
    scales: np.ndarray  # a coded row is multiplied by these before its distances are taken
    centres: np.ndarray  # [units, coded columns], scaled likewise. None is a training row
    unit_weights: np.ndarray  # [units, outputs]
    linear_weights: np.ndarray  # [coded columns + 1, outputs], with the bias last

    @property
    def size(self) -> int:
        return self.centres.size + self.unit_weights.size + self.linear_weights.size

    @cached_property
    def _centres(self) -> np.ndarray:
        return as_centres(self.centres.astype(np.float64)).T

    def forward(self, coded: np.ndarray) -> np.ndarray:
        outputs = coded @ self.linear_weights[:-1] + self.linear_weights[-1]
        if len(self.centres):
            squares = with_squares(coded * self.scales) @ self._centres
            outputs += UNIT_SHAPES[self.shape](np.maximum(squares, 0, out=squares)) @ self.unit_weights
        return outputs
