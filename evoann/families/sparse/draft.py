"""A sparse network in the making, which the operators edit."""

from dataclasses import dataclass
from typing import Any, Union

import numpy as np

from evoann.families.sparse.network import BIAS, LINEAR, SparseNetwork, unit_source

Source = Union[int, "Node"]  # a coded column, BIAS, or a unit


@dataclass(eq=False, slots=True)
class Node:
    activation: str
    links: dict[Source, float]


def constant(outputs: int) -> list[Node]:
    return [Node(LINEAR, {BIAS: 0.0}) for _ in range(outputs)]


def draft(network: SparseNetwork, weights: np.ndarray | None = None) -> list[Node]:
    nodes = [Node(activation, {}) for activation in network.activations]
    values = (network.weights if weights is None else weights).tolist()
    for node, source, weight in zip(network.nodes, network.sources, values, strict=True):
        nodes[node].links[source if source >= BIAS else nodes[unit_source(source)]] = weight
    return nodes


def finish(nodes: list[Node]) -> SparseNetwork:
    """Without the units that reach no output."""
    needed: set[Source] = set()
    kept = []
    for node in reversed(nodes):
        if node.activation == LINEAR or node in needed:
            kept.append(node)
            needed.update(node.links)
    kept.reverse()
    number: dict[Source, Any] = {node: unit_source(place) for place, node in enumerate(kept)}
    return SparseNetwork(
        tuple([node.activation for node in kept]),
        tuple([place for place, node in enumerate(kept) for _ in node.links]),
        tuple([number.get(source, source) for node in kept for source in node.links]),
        np.array([weight for node in kept for weight in node.links.values()]),
    )
