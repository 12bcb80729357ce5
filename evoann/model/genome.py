"""The chromosome of a dense or radial network: its inputs, their treatment, its layers, training and weights."""

from dataclasses import dataclass, field, fields, replace
from itertools import pairwise
from typing import Any

import numpy as np

from evoann.model.pretreatment import Treatment
from evoann.wording import counted, facts_html, in_prose

EXACT = "exact"  # the trainer of radial networks
NUMERIC_GENES = ("epochs", "batch_size", "learning_rate", "weight_decay", "sparsity", "dropout", "noise")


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
    """A network's inputs, structure, training and weights. Two genomes are equal when all but their weights are.

    A radial network has the EXACT trainer, and at most one layer, whose activation is the shape of its units. It
    learns its input scales and width in `epochs` steps on `batch_size` rows. Those are the weights that it hands on.
    """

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
    scale_spread: float = 0.0  # how far a radial network's input scales may differ, as a deviation of their logs
    scatter: str = "none"  # this and the next four make up the `Treatment` of a spectrum
    derivative: int = 0
    window: int = 0
    scaled: bool = True
    bands: tuple[int, ...] | None = None
    weights: tuple[Weights, ...] = field(default=(), compare=False, repr=False)  # for each fold; none starts afresh

    def _repr_html_(self) -> str:
        facts = {"inputs": "all" if self.mask is None else f"{len(self.mask):,}, at positions {in_prose(self.mask)}"}
        facts |= {"pretreatment": self.treatment.words, "coding": self.coding, "layers": self.structure}
        return facts_html("Genome", {name: fact for name, fact in facts.items() if fact} | self.training)

    @property
    def training(self) -> dict[str, Any]:
        """Its training genes, for a reader."""
        if self.is_radial:
            learning = f"{counted(self.epochs, 'step')} on at most {self.batch_size} rows"
            return {"scales learnt in": learning, "scale spread": self.scale_spread}
        return {gene.replace("_", " "): getattr(self, gene) for gene in ("trainer", *NUMERIC_GENES)}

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
    def is_radial(self) -> bool:
        return self.trainer == EXACT

    @property
    def treatment(self) -> Treatment:
        return Treatment(self.scatter, self.derivative, self.window, self.scaled, self.bands)

    @property
    def coding_genes(self) -> tuple[Any, ...]:
        """All that its coded columns depend on."""
        return self.coding, self.mask, self.treatment, self.target_coding if self.coding.startswith("pls") else None

    def treated(self, treatment: Treatment) -> "Genome":
        return replace(self, **treatment._asdict())

    def layer_units(self, outputs: int) -> tuple[int, ...]:
        """Of its `weights`. A radial network's hold its scales and sharpness, then its linear term and noise."""
        return (1, 1) if self.is_radial else (*self.hidden, outputs)

    @property
    def structure(self) -> str:
        """The hidden layers in a few words, such as '64-32 silu'."""
        on_logs = " on the log target" if self.target_coding == "log" else ""
        if not self.hidden:
            return "exact " * self.is_radial + "linear" + on_logs
        kinds = self.activations[:1] if len(set(self.activations)) == 1 else self.activations
        return "-".join(map(str, self.hidden)) + " " + "/".join(kinds) + " radial" * self.is_radial + on_logs


GENES = tuple(each.name for each in fields(Genome) if each.name != "weights")
