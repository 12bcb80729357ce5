"""The chromosome of a sparse network: single links with their weights, and units with their own activations."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from evoann.model.ensemble import Model
from evoann.model.steps import Network, Numbers, Step
from evoann.plain import ListedArray
from evoann.wording import counted, facts_html

BIAS = -1
LINEAR, PRODUCT = "linear", "product"
# What a unit does to the weighted sum of its links. A product multiplies its two sources, each plus its link's weight.
UNIT_FUNCTIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    LINEAR: lambda z: z,
    "tanh": np.tanh,
    "softplus": lambda z: np.logaddexp(0, z),
    "gauss": lambda z: np.exp(-z * z),
    "square": np.square,
}
NODE_KINDS = (*UNIT_FUNCTIONS, PRODUCT)


def unit_source(unit: int) -> int:
    """The source that stands for a unit; and, given that source, the unit."""
    return -2 - unit


@dataclass(frozen=True, eq=False)
class SparseNetwork(Network):
    """Its nodes are the hidden units, each fed only by earlier ones, and then the linear outputs.

    Links are in the order of their nodes. A source is a coded column from 0, BIAS, or a `unit_source`.
    """

    activations: tuple[str, ...]  # of each node
    nodes: tuple[int, ...]  # that each link leads to
    sources: tuple[int, ...]
    weights: ListedArray

    @property
    def size(self) -> int:
        """Its weights and biases."""
        return len(self.sources)

    @property
    def n_units(self) -> int:
        return self.activations.index(LINEAR)

    @property
    def unit_names(self) -> list[str]:
        return [f"h{unit + 1}" for unit in range(self.n_units)]

    @cached_property
    def columns(self) -> list[int]:
        """The coded columns that it reads."""
        return sorted({source for source in self.sources if source >= 0})

    @cached_property
    def links(self) -> list[dict[int, float]]:
        """For each node, the weight of each of its sources."""
        links: list[dict[int, float]] = [{} for _ in self.activations]
        for node, source, weight in zip(self.nodes, self.sources, self.weights.tolist(), strict=True):
            links[node][source] = weight
        return links

    @property
    def structure(self) -> str:
        """The units in a few words, such as '2 tanh, 1 product'."""
        units = self.activations[: self.n_units]
        return ", ".join(f"{units.count(kind)} {kind}" for kind in NODE_KINDS if kind in units) or LINEAR

    def _repr_html_(self) -> str:
        units = self.unit_names
        names = self.source_names([f"x{column + 1}" for column in range(max(self.columns, default=0) + 1)], units)
        nodes = [*units, *(f"output {output + 1}" for output in range(len(self.activations) - self.n_units))]
        links: dict[str, list[str]] = {}
        for node, name, weight in zip(self.nodes, names, self.weights, strict=True):
            links.setdefault(f"{nodes[node]} ({self.activations[node]})", []).append(f"{name or 'bias'}: {weight:.3g}")
        return facts_html(
            f"Sparse network of {counted(self.size, 'weight')}, with inputs numbered as in its formula",
            {node: ", ".join(each) for node, each in links.items()},
        )

    def source_names(self, columns: Sequence[str], units: Sequence[str]) -> list[str | None]:
        """Of each link. A bias has none."""
        return [columns[at] if at >= 0 else None if at == BIAS else units[unit_source(at)] for at in self.sources]

    def with_weights(self, weights: np.ndarray) -> "SparseNetwork":
        return SparseNetwork(self.activations, self.nodes, self.sources, weights)

    def apply(self, coded: np.ndarray) -> np.ndarray:
        values = {column: coded[:, column : column + 1] for column in self.columns}
        values[BIAS] = np.ones_like(coded[:, :1])
        for node, (activation, links) in enumerate(zip(self.activations, self.links, strict=True)):
            if activation == PRODUCT:
                first, second = (values[source] + weight for source, weight in links.items())
                values[unit_source(node)] = first * second
            else:
                total = reduce(np.add, (weight * values[source] for source, weight in links.items()))
                values[unit_source(node)] = UNIT_FUNCTIONS[activation](total)
        return np.hstack([values[unit_source(node)] for node in range(self.n_units, len(self.activations))])

    def numbers(self, inputs: Sequence[str], outputs: Sequence[str]) -> Iterator[Numbers]:
        nodes = [*(f"unit {unit + 1}" for unit in range(self.n_units)), *self.output_names(outputs)]
        links = zip(self.nodes, self.source_names(inputs, nodes), self.weights, strict=True)
        for node, source, weight in links:
            activation = self.activations[node]
            step = "offset" if activation == PRODUCT else "bias" if source is None else "weight"
            yield Numbers(step, [weight], source, nodes[node], activation=activation)

    def output_names(self, outputs: Sequence[str]) -> Sequence[str]:
        """Of two classes, it has an output for the second alone."""
        return outputs[self.n_units - len(self.activations) :]


@dataclass(frozen=True, eq=False)
class FirstClass(Step):
    """Puts the first class's logit, which is 0, before the second's."""

    def apply(self, logits: np.ndarray) -> np.ndarray:
        return np.hstack([np.zeros_like(logits), logits])

    def numbers(self, inputs: Sequence[str], outputs: Sequence[str]) -> Iterator[Numbers]:
        yield from ()


def is_small(model: Model) -> bool:
    """Whether the model is one sparse network."""
    return isinstance(model.members[0].network, SparseNetwork)


def small_network(model: Model) -> SparseNetwork:
    network = model.members[0].network
    assert isinstance(network, SparseNetwork)
    return network
