"""Mutation and crossover of sparse networks. A child starts as close to its parent as it can, weights and all."""

import math
from collections.abc import Sequence
from functools import cached_property
from random import Random
from typing import TypeVar

import numpy as np

from evoann.families.sparse.draft import Node, Source, draft, finish
from evoann.families.sparse.network import BIAS, LINEAR, NODE_KINDS, PRODUCT, SparseNetwork, unit_source
from evoann.families.sparse.training import Derivatives, Examples

T = TypeVar("T")

ACTIVATIONS = tuple(kind for kind in NODE_KINDS if kind not in (LINEAR, PRODUCT))
FAINT = 0.02  # a new unit's outgoing weight: the child starts as good as its parent, yet the unit has a gradient
FIRST_CHOICE = 0.3  # the chance of taking the most promising link, and else the next
MAX_RANKED = 20  # later ones would hardly ever be taken
UNIT_LINK_CHANCE = 0.6  # that a new link leads to a hidden unit, and not to an output
USED_SOURCE_CHANCE = 0.6  # that a new unit reads what the network reads already
NESTING_CHANCE = 0.2  # that a new unit reads a unit, and again that it feeds one
SHARPNESSES = (0.5, 1.0, 2.5)  # of a new unit's weights: from a gentle bend to a step


class Parent:
    """A network, with what its derivatives say of the links that it could gain or lose. Its children share that."""

    def __init__(self, network: SparseNetwork, examples: Examples) -> None:
        self.network, self.examples = network, examples
        self._promising: dict[tuple[int, int], list[int]] = {}

    @cached_property
    def derivatives(self) -> Derivatives:
        return Derivatives(self.network, self.examples)

    def promising(self, output: int, node: int) -> list[int]:
        """The sources that the node lacks, the best for this output first."""
        if (output, node) not in self._promising:
            network, columns = self.network, len(self.examples.x)
            gains = self.derivatives.gains(output, node if node < network.n_units else -1)[: columns + node]
            best = np.argsort(-gains, kind="stable")[: network.size + MAX_RANKED].tolist()
            sources = [at if at < columns else unit_source(at - columns) for at in best]
            self._promising[output, node] = [each for each in sources if each not in network.links[node]]
        return self._promising[output, node]

    def dispensable(self) -> list[int]:
        """The links that may go, the cheapest first. A unit goes with its last outgoing link."""
        network, units = self.network, self.network.n_units
        fan_in, fan_out = [0] * len(network.activations), [0] * units
        for node, source in zip(network.nodes, network.sources, strict=True):
            fan_in[node] += 1
            if source < BIAS:
                fan_out[unit_source(source)] += 1
        costs = dict(enumerate(self.derivatives.saliencies.tolist()))
        for link, (node, source) in enumerate(zip(network.nodes, network.sources, strict=True)):
            if source == BIAS or (node < units and fan_in[node] <= 2):
                del costs[link]
            elif source < BIAS and fan_out[unit := unit_source(source)] == 1:
                costs[link] /= 1 + fan_in[unit]  # for each weight that it frees
        return sorted(costs, key=costs.__getitem__)


def _among_first(ranked: Sequence[T], random: Random, chance: float = FIRST_CHOICE) -> T:
    return ranked[int(random.expovariate(-math.log1p(-chance))) % len(ranked)]


def _source(nodes: list[Node], source: int) -> Source:
    return source if source >= BIAS else nodes[unit_source(source)]


def without_link(parent: Parent, link: int) -> SparseNetwork:
    network = parent.network
    nodes = draft(network, parent.derivatives.without(link))
    del nodes[network.nodes[link]].links[_source(nodes, network.sources[link])]
    return finish(nodes)


def remove_link(parent: Parent, random: Random) -> SparseNetwork | None:
    return without_link(parent, _among_first(links, random)) if (links := parent.dispensable()) else None


def add_link(parent: Parent, random: Random) -> SparseNetwork | None:
    network, output = parent.network, random.randrange(parent.examples.outputs)
    node = network.n_units + output
    if network.n_units and random.random() < UNIT_LINK_CHANCE:
        node = random.randrange(network.n_units)
    if network.activations[node] == PRODUCT or not (sources := parent.promising(output, node)):
        return None
    nodes = draft(network)
    nodes[node].links[_source(nodes, _among_first(sources, random))] = 0.0
    return finish(nodes)


def replace_link(parent: Parent, random: Random) -> SparseNetwork | None:
    """Another source takes a link's place."""
    smaller = remove_link(parent, random)
    if not smaller:
        return None
    return add_link(Parent(smaller, parent.examples), random)


def _new_source(parent: Parent, random: Random) -> int:
    network = parent.network
    if network.n_units and random.random() < NESTING_CHANCE:
        return unit_source(random.randrange(network.n_units))
    if network.columns and random.random() < USED_SOURCE_CHANCE:
        return random.choice(network.columns)
    return random.randrange(len(parent.examples.x))


def _with_unit(parent: Parent, activation: str, links: dict[int, float], output: int, random: Random) -> SparseNetwork:
    """The new unit feeds the output, or now and then a later unit."""
    nodes, units = draft(parent.network), parent.network.n_units
    unit = Node(activation, {_source(nodes, source): weight for source, weight in links.items()})
    place = 1 + max(unit_source(min(links)), -1)
    later = [node for node in nodes[place:units] if node.activation != PRODUCT]
    fed = random.choice(later) if later and random.random() < NESTING_CHANCE else nodes[units + output]
    fed.links[unit] = FAINT
    nodes.insert(place, unit)
    return finish(nodes)


def add_unit(parent: Parent, random: Random) -> SparseNetwork:
    sharpness = random.choice(SHARPNESSES)
    links = {_new_source(parent, random): sharpness * random.choice((-1, 1)) for _ in range(random.randint(1, 2))}
    links[BIAS] = sharpness * random.gauss(0, 0.8)
    return _with_unit(parent, random.choice(ACTIVATIONS), links, random.randrange(parent.examples.outputs), random)


def add_product(parent: Parent, random: Random) -> SparseNetwork | None:
    """Of any source, and a column whose product with it follows the residuals."""
    first = _new_source(parent, random)
    output = random.randrange(parent.examples.outputs)
    values = parent.examples.x[first] if first >= 0 else parent.derivatives.unit_values[unit_source(first)]
    ranked = np.argsort(-parent.derivatives.interactions(output, values), kind="stable")[:MAX_RANKED].tolist()
    second = _among_first(ranked, random, 2 * FIRST_CHOICE)
    if second == first:
        return _with_unit(parent, "square", {first: 1.0, BIAS: 0.0}, output, random)
    return _with_unit(parent, PRODUCT, {first: -float(values.mean()), second: 0.0}, output, random)


def change_activation(parent: Parent, random: Random) -> SparseNetwork | None:
    nodes = draft(parent.network)
    units = [node for node in nodes if node.activation in ACTIVATIONS]
    if not units:
        return None
    unit = random.choice(units)
    unit.activation = random.choice([each for each in ACTIVATIONS if each != unit.activation])
    return finish(nodes)


def bend(parent: Parent, random: Random) -> SparseNetwork | None:
    """An output's links move into a new unit, which at first passes their sum on almost as it is."""
    nodes, units = draft(parent.network), parent.network.n_units
    output = random.choice(nodes[units:])
    share = random.choice((0.5, 1))
    moved = [source for source in output.links if source != BIAS and random.random() < share]
    if not moved:
        return None
    activation, gain = random.choice((("tanh", 1.0), ("softplus", 0.5)))
    slope = random.choice((-0.6, 0.6))
    unit = Node(activation, {source: slope * output.links.pop(source) for source in moved} | {BIAS: 0.0})
    output.links[unit] = 1 / slope / gain
    output.links[BIAS] -= output.links[unit] * np.log(2) * (activation == "softplus")
    nodes.insert(units, unit)
    return finish(nodes)


def keep_training(parent: Parent, random: Random) -> SparseNetwork:
    return parent.network


def crossover(parent: Parent, mate: SparseNetwork, random: Random) -> SparseNetwork | None:
    """A whole unit of the mate, with the units that feed it, joins the parent's or takes the place of one."""
    mine = draft(parent.network)
    theirs = draft(mate)
    units = parent.network.n_units
    output = random.randrange(parent.examples.outputs)
    offered = [source for source in theirs[mate.n_units + output].links if isinstance(source, Node)]
    own_kinds = [(node.activation, set(node.links)) for node in mine]
    offered = [unit for unit in offered if (unit.activation, set(unit.links)) not in own_kinds]
    if not offered:
        return None
    unit, links = random.choice(offered), mine[units + output].links
    links[unit] = FAINT
    own = [source for source in links if isinstance(source, Node) and source is not unit]
    if (own) and random.random() < 0.5:
        del links[random.choice(own)]
        links[unit] = theirs[mate.n_units + output].links[unit]
    return finish([*theirs[: mate.n_units], *mine])


# Each with its odds.
MUTATIONS = {
    "add link": (add_link, 4),
    "remove link": (remove_link, 2),
    "replace link": (replace_link, 1.5),
    "add unit": (add_unit, 3),
    "add product": (add_product, 1.5),
    "change activation": (change_activation, 0.7),
    "bend": (bend, 0.5),
    "keep training": (keep_training, 0.4),
}
CROSSOVER_ODDS = 2
