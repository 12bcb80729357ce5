"""The chromosome, and the record of its evaluation."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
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

    def afresh(self) -> "Genome":
        """Without weights."""
        return replace(self, weights=())

    def inputs(self, count: int) -> tuple[int, ...]:
        """The positions of the inputs used, in a table that has `count`."""
        return tuple(range(count)) if self.mask is None else self.mask

    @property
    def structure(self) -> str:
        """The hidden layers in a few words, such as '64-32 silu'."""
        if not self.hidden:
            return "linear"
        kinds = self.activations[:1] if len(set(self.activations)) == 1 else self.activations
        return "-".join(map(str, self.hidden)) + " " + "/".join(kinds)


GENES = tuple(each.name for each in fields(Genome) if each.name != "weights")


@dataclass(frozen=True)
class Evaluation:
    """What selection, the journal, resuming and the report know of one candidate."""

    id: int
    parents: tuple[int, ...]
    operator: str
    inherited: bool  # whether it began from its parents' weights
    genome: Genome
    status: str = "pending"  # then "ok", "dropped" (after a poor start) or "failed"
    fitness: float | None = None  # the metric on validation rows, turned so that lower is better
    fold_losses: tuple[float, ...] = ()  # log loss, or RMSE of the standardised targets
    n_inputs: int = 0
    n_weights: int = 0
    seconds: float = field(default=0.0, compare=False)  # spent on it
    elapsed: float = field(default=0.0, compare=False)  # since its search began
    error: str = ""
    founder: int | None = None  # where it inherited: the ancestor whose weights began afresh
    networks: tuple[Weights, ...] = field(default=(), compare=False, repr=False)  # trained, for each fold
    predictions: np.ndarray | None = field(default=None, compare=False, repr=False)  # of each fold's validation rows

    @cached_property
    def rank(self) -> tuple[float, float]:
        """Sorts the best first. The smooth loss breaks the many ties of a metric such as accuracy."""
        return (np.inf, np.inf) if self.fitness is None else (self.fitness, sum(self.fold_losses))

    @property
    def lineage(self) -> int:
        """Shared by evaluations whose weights descend from one fresh start."""
        return self.id if self.founder is None else self.founder

    def light(self) -> "Evaluation":
        """Without weights or predictions, as the history keeps it."""
        return replace(self, genome=self.genome.afresh(), networks=(), predictions=None)

    def to_record(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _RECORDED} | {"genome": self.genome.genes()}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Evaluation":
        converted: dict[str, Any] = {name: tuple(record[name]) for name in ("parents", "fold_losses")}
        converted["genome"] = Genome.from_genes(record["genome"])
        return cls(**record | converted)


_RECORDED = tuple(each.name for each in fields(Evaluation) if each.name not in ("genome", "networks", "predictions"))
