"""The networks of a model: dense, radial or sparse, each with its coding and its share."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from evoann.model.activations import ACTIVATIONS
from evoann.model.coding import Coding
from evoann.model.genome import Weights
from evoann.model.logarithm import Logarithm
from evoann.model.radial import RadialNetwork
from evoann.model.sparse import SparseNetwork

Stored = tuple[dict[str, Any], dict[str, np.ndarray]]  # JSON-safe facts, and plain arrays
_RADIAL_ARRAYS = [each.name for each in fields(RadialNetwork) if each.name != "shape"]


@dataclass(frozen=True, eq=False)
class Member:
    genome: int  # the id of the evaluation that it came from
    share: float
    coding: Coding
    activations: tuple[str, ...]
    weights: Weights
    logarithm: Logarithm | None = None  # where it learnt the logs of the targets

    @property
    def size(self) -> int:
        return self.weights.size

    @property
    def width(self) -> int:
        return max(max(layer.shape) for layer in self.weights.layers)

    @cached_property
    def _layers(self) -> list[np.ndarray]:
        return [layer.astype(np.float64) for layer in self.weights.layers]

    def forward(self, coded: np.ndarray) -> np.ndarray:
        """[rows, coded columns] to [rows, outputs]: logits, or standardised targets."""
        values = _above_ones(*coded.T.shape)
        values[:-1] = coded.T
        for layer, activation in zip(self._layers, self.activations, strict=False):
            below, values = values, _above_ones(len(layer), len(coded))
            values[:-1] = ACTIVATIONS[activation](np.matmul(layer, below, out=values[:-1]))
        outputs = (self._layers[-1] @ values).T
        return self.logarithm.invert(outputs) if self.logarithm else outputs

    def stored(self) -> Stored:
        units = [len(layer) for layer in self.weights.layers]
        return {"activations": self.activations, "units": units}, {"": self.weights.flat()}


@dataclass(frozen=True, eq=False)
class RadialMember:
    genome: int
    share: float
    coding: Coding
    network: RadialNetwork
    logarithm: Logarithm | None = None

    @property
    def size(self) -> int:
        return self.network.size

    @property
    def width(self) -> int:
        return max(self.network.centres.shape)

    def forward(self, coded: np.ndarray) -> np.ndarray:
        outputs = self.network.forward(coded)
        return self.logarithm.invert(outputs) if self.logarithm else outputs

    def stored(self) -> Stored:
        return {"shape": self.network.shape}, {name: getattr(self.network, name) for name in _RADIAL_ARRAYS}


@dataclass(frozen=True, eq=False)
class SparseMember:
    genome: int
    share: float
    coding: Coding  # of just the columns that it reads
    network: SparseNetwork
    two_classes: bool  # its one output is then the second class's logit, and the first has 0
    logarithm: Logarithm | None = None

    @property
    def size(self) -> int:
        return self.network.size

    width = size

    def forward(self, coded: np.ndarray) -> np.ndarray:
        outputs = self.network.forward(coded)
        if self.two_classes:
            return np.hstack([np.zeros_like(outputs), outputs])
        return self.logarithm.invert(outputs) if self.logarithm else outputs

    def stored(self) -> Stored:
        return {"network": self.network.to_record(), "two_classes": self.two_classes}, {}


AnyMember = Member | RadialMember | SparseMember


def restore_member(facts: dict[str, Any], arrays: dict[str, np.ndarray], coding: Coding) -> AnyMember:
    """From what `stored` gave, with the genome and the share among the facts, and any logarithm among the arrays."""
    own = facts["genome"], facts["share"], coding
    logarithm = Logarithm(*(arrays[step.name] for step in fields(Logarithm))) if "ceiling" in arrays else None
    if "network" in facts:
        return SparseMember(*own, SparseNetwork.from_record(facts["network"]), facts["two_classes"], logarithm)
    if "shape" in facts:
        return RadialMember(*own, RadialNetwork(facts["shape"], *(arrays[name] for name in _RADIAL_ARRAYS)), logarithm)
    weights = Weights.from_flat(coding.columns, facts["units"], arrays[""])
    return Member(*own, tuple(facts["activations"]), weights, logarithm)


def _above_ones(units: int, rows: int) -> np.ndarray:
    """Room for a layer's values, then a row of ones: the product adds the bias, and saves a pass."""
    values = np.empty((units + 1, rows))
    values[-1] = 1
    return values
