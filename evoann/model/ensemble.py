"""A finished model: input codings and an ensemble of networks. It predicts with NumPy alone."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from hashlib import sha1
from itertools import compress
from typing import Annotated, Any, Literal, cast

import numpy as np
import pandas as pd
from pydantic import AfterValidator

from evoann.data.schema import Schema
from evoann.data.spectrum import Spectrum
from evoann.data.table import Outputs
from evoann.errors import EvoANNError
from evoann.model.activations import sharpen, softmax
from evoann.model.coding import Coding
from evoann.model.derived import Operation, in_names
from evoann.model.logarithm import Logarithm
from evoann.model.pretreatment import UNTREATED, Treatment
from evoann.model.steps import BY_KIND, Network, Step, apply_all
from evoann.plain import is_array, replaced, to_plain

BLOCK_CELLS = 2**18  # of the widest layer at once: memory stays bounded, and in cache
MIN_BLOCK_ROWS = 16  # with fewer, reading the weights again for each block costs more than the cache saves


@dataclass(frozen=True, eq=False)
class Member:
    """One network of a model, with its coding and its share."""

    genome: int  # the id of the evaluation that it came from
    share: float
    coding: Coding
    steps: tuple[Annotated[Step, *BY_KIND], ...]  # the network, and then any that its outputs take

    @property
    def network(self) -> Network:
        return cast(Network, self.steps[0])

    @property
    def logarithm(self) -> Logarithm | None:
        """Where it learnt the logs of the targets."""
        return next((step for step in self.steps if isinstance(step, Logarithm)), None)


def sharing_codings(members: Iterable[Member]) -> tuple[Member, ...]:
    """Equal codings, as from a file or from different workers, become one. Prediction then applies each once."""
    shared: dict[str, Coding] = {}

    def canonical(coding: Coding) -> Coding:
        plain = replaced(to_plain(coding), is_array, lambda array: sha1(array.tobytes()).hexdigest())
        return shared.setdefault(repr(plain), coding)

    return tuple(replace(member, coding=canonical(member.coding)) for member in members)


@dataclass(frozen=True, eq=False)
class Model:
    """The members' predictions, averaged by share; class probabilities are then raised to `sharpness`."""

    schema: Schema
    outputs: Outputs
    members: Annotated[tuple[Member, ...], AfterValidator(sharing_codings)]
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

    @property
    def expressions(self) -> tuple[Operation, ...]:
        """The derived inputs that any of its networks reads."""
        return tuple(dict.fromkeys(each for coding in self.codings for each in coding.expressions.values()))

    @property
    def derived(self) -> list[str]:
        """Those, in the inputs' own names."""
        return [in_names(each, self.schema.names) for each in self.expressions]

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
        return sum(member.network.size for member in self.members)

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
        step = self.block_rows
        order: Literal["F", "C"] = "F" if step > values.shape[1] else "C"  # NumPy is quick along the longer side
        for start in range(0, len(values), step):
            out[start : start + step] = self.apply(np.asarray(values[start : start + step], order=order))
        return out

    @cached_property
    def block_rows(self) -> int:
        widths = [width for each in self.members for width in (len(each.coding.columns), *each.network.layers)]
        return max(MIN_BLOCK_ROWS, BLOCK_CELLS // max(len(self.schema.names), *widths))

    def apply(self, values: np.ndarray) -> np.ndarray:
        """As `evaluate`, for all the rows at once. Exports record this."""
        classify = self.outputs.classes is not None
        parts = []
        for coding in self.codings:
            coded = coding.apply(values)
            for member in self.members:
                if member.coding is coding:
                    outputs = apply_all(member.steps, coded)
                    parts.append(member.share * (softmax(outputs) if classify else outputs))
        mean = reduce(np.add, parts)
        return sharpen(mean, self.sharpness) if classify else self.outputs.restore(mean)

    def tables(self, member: Member) -> list[pd.DataFrame]:
        return member.network.tables(member.coding.labels(self.schema), self.outputs.labels)
