"""A trained dense network."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from evoann.model.activations import ACTIVATIONS
from evoann.model.steps import BIAS_LABEL, Network, Numbers


@dataclass(frozen=True, eq=False)
class DenseNetwork(Network):
    activations: tuple[str, ...]  # of each hidden layer
    weights: tuple[np.ndarray, ...]  # float32 [units, inputs + 1] for each layer, with the bias last

    @property
    def size(self) -> int:
        return sum(layer.size for layer in self.weights)

    @property
    def layers(self) -> tuple[int, ...]:
        return tuple(len(layer) for layer in self.weights[:-1])

    def apply(self, values: np.ndarray) -> np.ndarray:
        for depth, layer in enumerate(self.weights):
            values = np.matmul(values, layer[:, :-1].T, order="F")  # NumPy is quick along the many rows
            values += layer[:, -1]
            if depth < len(self.activations):
                values = ACTIVATIONS[self.activations[depth]](values)
        return values

    def tables(
        self, inputs: Sequence[str], outputs: Sequence[str], unit_name: str = "h{layer}.{unit}"
    ) -> list[pd.DataFrame]:
        hidden = [
            [unit_name.format(layer=layer, unit=unit + 1) for unit in range(width)]
            for layer, width in enumerate(self.layers, 1)
        ]
        names = pairwise([inputs, *hidden, outputs])
        return [
            pd.DataFrame(layer, list(units), [*sources, BIAS_LABEL])
            for layer, (sources, units) in zip(self.weights, names, strict=True)
        ]

    def numbers(self, inputs: Sequence[str], outputs: Sequence[str]) -> Iterator[Numbers]:
        tables = self.tables(inputs, outputs, "unit {layer}.{unit}")
        for layer, (table, activation) in enumerate(zip(tables, (*self.activations, "linear"), strict=True), 1):
            weights = table.to_numpy()
            units = list(table.index)
            sources = list(table.columns[:-1])
            yield Numbers.matrix("weight", weights[:, :-1], sources, units, layer=layer, activation=activation)
            yield Numbers("bias", weights[:, -1], None, units, layer, activation)
