"""The chromosome of a dense network: its inputs, layers, training and weights."""

from dataclasses import dataclass, field, fields, replace
from itertools import pairwise
from typing import Any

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


@dataclass(frozen=True)
class Genome:
    """A network's inputs, structure, training and weights. Two genomes are equal when all but their weights are."""

    mask: tuple[int, ...] | None = None  # the inputs used, by position; None is all of them
    coding: str = "standard"
    target_coding: str = "standard"
    hidden: tuple[int, ...] = ()
    activations: tuple[str, ...] = ()
    trainer: str = "adam"
    epochs: int = 100
    batch_size: int = 32
    learning_rate: float = 0.01
    weight_decay: float = 0.0
    sparsity: float = 0.0
    dropout: float = 0.0
    noise: float = 0.0
    weights: tuple[Weights, ...] = field(default=(), compare=False, repr=False)  # for each fold; none starts afresh

    def genes(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in GENES}

    @classmethod
    def from_genes(cls, genes: dict[str, Any]) -> "Genome":
        return cls(**{name: tuple(value) if isinstance(value, list) else value for name, value in genes.items()})  # type: ignore[arg-type]

    def without_weights(self) -> "Genome":
        return replace(self, weights=())

    def inputs(self, count: int) -> tuple[int, ...]:
        """The positions of the inputs used, in a table that has `count`."""
        return tuple(range(count)) if self.mask is None else self.mask

    @property
    def structure(self) -> str:
        """The hidden layers in a few words, such as '64-32 silu'."""
        on_logs = " on the log target" if self.target_coding == "log" else ""
        if not self.hidden:
            return "linear" + on_logs
        kinds = self.activations[:1] if len(set(self.activations)) == 1 else self.activations
        return "-".join(map(str, self.hidden)) + " " + "/".join(kinds) + on_logs


GENES = tuple(each.name for each in fields(Genome) if each.name != "weights")
