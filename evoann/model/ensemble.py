"""A finished model: input codings and an ensemble of networks. It predicts with NumPy alone."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from evoann.errors import EvoANNError
from evoann.model.activations import ACTIVATIONS, sharpen, softmax
from evoann.model.coding import Coding
from evoann.model.genome import Weights
from evoann.model.logarithm import Logarithm
from evoann.model.schema import Schema
from evoann.model.sparse import SparseNetwork
from evoann.model.table import Outputs

BLOCK_CELLS = 2**18  # of the widest layer at once: memory stays bounded, and in cache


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


def _above_ones(units: int, rows: int) -> np.ndarray:
    """Room for a layer's values, then a row of ones: the product adds the bias, and saves a pass."""
    values = np.empty((units + 1, rows))
    values[-1] = 1
    return values


@dataclass(frozen=True, eq=False)
class Model:
    """The members' predictions, averaged by share; class probabilities are then raised to `sharpness`."""

    schema: Schema
    outputs: Outputs
    members: tuple[Member | SparseMember, ...]
    sharpness: float = 1.0

    @property
    def classes_(self) -> np.ndarray | None:
        return self.outputs.classes

    @cached_property
    def support_(self) -> np.ndarray:
        """For each input of the training table, whether the model needs it."""
        support = np.zeros(len(self.schema.names), bool)
        for coding in self.codings:
            support[coding.numeric] = support[coding.flag_input] = True
        return support

    @property
    def inputs(self) -> list[str]:
        """The names of the inputs that the model needs."""
        return [self.schema.names[i] for i in np.flatnonzero(self.support_)]

    @property
    def codings(self) -> list[Coding]:
        return list(dict.fromkeys(member.coding for member in self.members))

    @property
    def n_weights(self) -> int:
        return sum(member.size for member in self.members)

    @property
    def sparse(self) -> SparseMember | None:
        """Its one member, if it is a small network."""
        return first if isinstance(first := self.members[0], SparseMember) else None

    def predict(self, X: Any) -> np.ndarray:
        """Labels, or values. X is any data frame with the needed inputs, or an array with all of them."""
        values = self.evaluate(self.matrix(X))
        if self.outputs.classes is not None:
            return self.outputs.classes[values.argmax(axis=1)]
        return values[:, 0] if values.shape[1] == 1 else values

    def predict_proba(self, X: Any) -> np.ndarray:
        """A column for each of `classes_`."""
        if self.outputs.classes is None:
            raise EvoANNError("This is a regression model, so it has no class probabilities. Use predict.")
        return self.evaluate(self.matrix(X))

    def matrix(self, X: Any) -> np.ndarray:
        return self.schema.matrix(X, np.flatnonzero(self.support_).tolist())

    def evaluate(self, values: np.ndarray) -> np.ndarray:
        """From the schema's matrix to probabilities or target values, [rows, outputs]."""
        out = np.empty((len(values), self.outputs.count))
        for start in range(0, len(values), step := self._block_rows):
            out[start : start + step] = self._evaluate_block(np.asfortranarray(values[start : start + step]))
        return out

    @cached_property
    def _block_rows(self) -> int:
        widest = max(member.width for member in self.members)
        return max(64, BLOCK_CELLS // max(widest, len(self.schema.names)))

    def _evaluate_block(self, values: np.ndarray) -> np.ndarray:
        lasts = np.empty((self.outputs.count, len(self.members), len(values)))
        for coding in self.codings:
            coded = coding.apply(values)
            for number, member in enumerate(self.members):
                if member.coding is coding:
                    lasts[:, number] = member.forward(coded).T
        shares = np.array([member.share for member in self.members])
        if self.outputs.classes is None:
            return self.outputs.restore((shares @ lasts).T)
        return sharpen((shares @ softmax(lasts.transpose(1, 2, 0)).transpose(2, 0, 1)).T, self.sharpness)

    def layer_tables(self, member: Member, unit_name: str = "h{layer}.{unit}") -> list[pd.DataFrame]:
        """A member's weights: for each layer, a row for each unit, a column for what feeds it, and the bias last."""
        sources, tables = member.coding.labels(self.schema.names, self.schema.levels), []
        for number, layer in enumerate(member.weights.layers, 1):
            if number < len(member.weights.layers):
                units = [unit_name.format(layer=number, unit=unit + 1) for unit in range(len(layer))]
            else:
                units = self.outputs.labels
            tables.append(pd.DataFrame(layer, units, [*sources, "(bias)"]))
            sources = units
        return tables

    def to_arrays(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """The model as JSON-safe facts and plain arrays."""
        codings, classes = self.codings, self.outputs.classes
        arrays = {
            f"member{i}": member.weights.flat() for i, member in enumerate(self.members) if isinstance(member, Member)
        }
        for i, member in enumerate(self.members):
            arrays |= {
                f"member{i}.{name}": each for name, each in (vars(member.logarithm) if member.logarithm else {}).items()
            }
        for i, coding in enumerate(codings):
            arrays |= {f"coding{i}.{name}": getattr(coding, name) for name in _CODING_ARRAYS}
        facts = {
            "schema": {"names": self.schema.names, "levels": self.schema.levels},
            "outputs": vars(self.outputs) | {"classes": None if classes is None else classes.tolist()},
            "sharpness": self.sharpness,
            "codings": [{"name": coding.name, "soft": coding.soft, "limit": coding.limit} for coding in codings],
            "members": [
                {
                    "genome": member.genome,
                    "share": member.share,
                    "coding": codings.index(member.coding),
                }
                | (
                    {"activations": member.activations, "units": [len(layer) for layer in member.weights.layers]}
                    if isinstance(member, Member)
                    else {"network": member.network.to_record(), "two_classes": member.two_classes}
                )
                for member in self.members
            ],
        }
        return facts, arrays

    @classmethod
    def from_arrays(cls, facts: dict[str, Any], arrays: dict[str, np.ndarray]) -> "Model":
        codings = [
            Coding(**each, **{name: arrays[f"coding{i}.{name}"] for name in _CODING_ARRAYS})  # type: ignore[arg-type]
            for i, each in enumerate(facts["codings"])
        ]
        members: list[Member | SparseMember] = []
        for i, each in enumerate(facts["members"]):
            coding = codings[each["coding"]]
            steps = {step.name: arrays.get(f"member{i}.{step.name}") for step in fields(Logarithm)}
            logarithm = Logarithm(**steps) if steps["scale"] is not None else None  # type: ignore[arg-type]
            if "network" in each:
                network = SparseNetwork.from_record(each["network"])
                members.append(
                    SparseMember(each["genome"], each["share"], coding, network, each["two_classes"], logarithm)
                )
                continue
            weights = Weights.from_flat(coding.columns, each["units"], arrays[f"member{i}"])
            members.append(
                Member(each["genome"], each["share"], coding, tuple(each["activations"]), weights, logarithm)
            )
        inputs, out = facts["schema"], facts["outputs"]
        schema = Schema(
            tuple(inputs["names"]), tuple(None if each is None else tuple(each) for each in inputs["levels"])
        )
        classes = None if out["classes"] is None else np.array(out["classes"])
        outputs = Outputs(
            tuple(out["names"]), classes, *(tuple(out.get(name, ())) for name in ("center", "scale", "never_negative"))
        )
        return cls(schema, outputs, tuple(members), facts["sharpness"])


_CODING_ARRAYS = [each.name for each in fields(Coding) if each.name not in ("name", "soft", "limit")]
