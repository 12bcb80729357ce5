"""Weights that a parent can hand on to a child, even one that reads other columns."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np


@dataclass(frozen=True, eq=False)
class Weights:
    """One network's weights. Nothing changes them in place."""

    columns: np.ndarray  # the key of each coded column that feeds the first layer
    layers: tuple[np.ndarray, ...]  # float32 [units, inputs + 1]: a row is a whole unit, with its bias last

    @classmethod
    def from_flat(cls, columns: np.ndarray, units: tuple[int, ...], flat: np.ndarray) -> "Weights":
        layers, start = [], 0
        for below, count in pairwise((len(columns), *units)):
            layers.append(flat[start : start + count * (below + 1)].reshape(count, below + 1))
            start += count * (below + 1)
        return cls(columns, tuple(layers))

    def flat(self) -> np.ndarray:
        return np.concatenate([layer.ravel() for layer in self.layers], dtype=np.float32)

    @property
    def size(self) -> int:
        return sum(layer.size for layer in self.layers)

    def aligned(self, columns: np.ndarray) -> "Weights":
        """The same network fed by other columns: those it knew keep their weights, and new ones start at zero."""
        if np.array_equal(columns, self.columns):
            return self
        _, new, old = np.intersect1d(columns, self.columns, assume_unique=True, return_indices=True)
        first = np.zeros((len(self.layers[0]), len(columns) + 1), np.float32)
        first[:, new], first[:, -1] = self.layers[0][:, old], self.layers[0][:, -1]
        return Weights(columns, (first, *self.layers[1:]))
