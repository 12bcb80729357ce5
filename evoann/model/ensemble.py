"""A finished model: input codings and an ensemble of networks. It predicts with NumPy alone."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, Literal

import numpy as np
import pandas as pd

from evoann.data.schema import Schema
from evoann.data.spectrum import Spectrum
from evoann.data.table import Outputs
from evoann.errors import EvoANNError
from evoann.model.activations import sharpen, softmax
from evoann.model.coding import Coding
from evoann.model.members import AnyMember, Member, RadialMember, SparseMember, restore_member
from evoann.model.pretreatment import UNTREATED, Treatment

BLOCK_CELLS = 2**18  # of the widest layer at once: memory stays bounded, and in cache
MIN_BLOCK_ROWS = 16  # with fewer, reading the weights again for each block costs more than the cache saves


@dataclass(frozen=True, eq=False)
class Model:
    """The members' predictions, averaged by share; class probabilities are then raised to `sharpness`."""

    schema: Schema
    outputs: Outputs
    members: tuple[AnyMember, ...]
    sharpness: float = 1.0

    @property
    def classes_(self) -> np.ndarray | None:
        return self.outputs.classes

    @cached_property
    def support_(self) -> np.ndarray:
        """For each input of the training table, whether the model needs it."""
        support = np.zeros(len(self.schema.names), bool)
        for coding in self.codings:
            support[coding.inputs] = True
        return support

    @property
    def inputs(self) -> list[str]:
        """The names of the inputs that the model needs."""
        return list(self._inputs)

    @cached_property
    def _inputs(self) -> tuple[str, ...]:
        return tuple(compress(self.schema.names, self.support_))

    def whole(self, spectrum: Spectrum | None) -> Spectrum | None:
        """The spectrum, if the model reads all of it."""
        return spectrum if spectrum and self.support_[spectrum.columns].all() else None

    def part(self, genome: int) -> "Model | None":
        """The networks of one genome, if it has any."""
        own = [each for each in self.members if each.genome == genome]
        total = sum(each.share for each in own)
        return replace(self, members=tuple(replace(each, share=each.share / total) for each in own)) if own else None

    @property
    def codings(self) -> list[Coding]:
        return list(dict.fromkeys(member.coding for member in self.members))

    @property
    def treatments(self) -> dict[Treatment, float]:
        """Each treatment's share of the model, the largest first."""
        shares: dict[Treatment, float] = defaultdict(float)
        for member in self.members:
            pretreatment = member.coding.pretreatment
            shares[pretreatment.treatment if pretreatment else UNTREATED] += member.share
        return dict(sorted(shares.items(), key=lambda each: -each[1]))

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
        return self.schema.matrix(X, np.flatnonzero(self.support_))

    def evaluate(self, values: np.ndarray) -> np.ndarray:
        """From the schema's matrix to probabilities or target values, [rows, outputs]."""
        out = np.empty((len(values), self.outputs.count))
        step = self._block_rows
        order: Literal["F", "C"] = "F" if step > values.shape[1] else "C"  # NumPy is quick along the longer side
        for start in range(0, len(values), step):
            out[start : start + step] = self._evaluate_block(np.asarray(values[start : start + step], order=order))
        return out

    @cached_property
    def _block_rows(self) -> int:
        widest = max(member.width for member in self.members)
        return max(MIN_BLOCK_ROWS, BLOCK_CELLS // max(widest, len(self.schema.names)))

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

    def radial_tables(self, member: RadialMember) -> list[pd.DataFrame]:
        """The units' centres in the coded columns, if it has units; then the output weights, with the bias last."""
        network, columns = member.network, member.coding.labels(self.schema.names, self.schema.levels)
        units = [f"h{unit + 1}" for unit in range(len(network.centres))]
        weights = np.vstack([network.unit_weights, network.linear_weights]).T
        centres = [pd.DataFrame(network.centres / network.scales, units, columns)] if units else []
        return [*centres, pd.DataFrame(weights, self.outputs.labels, [*units, *columns, "(bias)"])]

    def to_arrays(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """The model as JSON-safe facts and plain arrays."""
        codings, classes, arrays = self.codings, self.outputs.classes, {}

        def keep(owner: str, own: dict[str, np.ndarray]) -> None:
            arrays.update({f"{owner}.{name}".removesuffix("."): each for name, each in own.items()})

        facts: dict[str, Any] = {
            "schema": {"names": self.schema.names, "levels": self.schema.levels, "dates": self.schema.dates},
            "outputs": vars(self.outputs) | {"classes": None if classes is None else classes.tolist()},
            "sharpness": self.sharpness,
            "codings": [],
            "members": [],
        }
        for number, coding in enumerate(codings):
            its_facts, its_arrays = coding.to_arrays()
            facts["codings"].append(its_facts)
            keep(f"coding{number}", its_arrays)
        for number, member in enumerate(self.members):
            its_facts, its_arrays = member.stored()
            place = {"genome": member.genome, "share": member.share, "coding": codings.index(member.coding)}
            facts["members"].append(place | its_facts)
            keep(f"member{number}", its_arrays | (vars(member.logarithm) if member.logarithm else {}))
        return facts, arrays

    @classmethod
    def from_arrays(cls, facts: dict[str, Any], arrays: dict[str, np.ndarray]) -> "Model":
        owned: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
        for key, array in arrays.items():
            owner, _, name = key.partition(".")
            owned[owner][name] = array
        codings = [Coding.from_arrays(each, owned[f"coding{i}"]) for i, each in enumerate(facts["codings"])]
        members = [
            restore_member(each, owned[f"member{i}"], codings[each["coding"]])
            for i, each in enumerate(facts["members"])
        ]
        inputs, out = facts["schema"], facts["outputs"]
        levels = tuple(None if each is None else tuple(each) for each in inputs["levels"])
        schema = Schema(tuple(inputs["names"]), levels, inputs.get("dates", {}))
        classes = None if out["classes"] is None else np.array(out["classes"])
        outputs = Outputs(
            tuple(out["names"]), classes, *(tuple(out.get(name, ())) for name in ("center", "scale", "never_negative"))
        )
        return cls(schema, outputs, tuple(members), facts["sharpness"])
