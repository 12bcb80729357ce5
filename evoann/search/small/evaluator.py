"""The evaluator of sparse networks, which every strategy shares."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from evoann.families.sparse.draft import constant, draft, finish
from evoann.families.sparse.network import SparseNetwork
from evoann.families.sparse.operators import Parent, without_link
from evoann.families.sparse.training import Derivatives
from evoann.search.small.population import Individual
from evoann.search.small.teacher import Objective

STEPS = 4  # of training, for a network that starts from trained weights
PRUNED_STEPS = 2  # after a link has gone, since the other weights have made up for it already
MIN_PRUNING_COST = 0.7  # a link is taken to cost at least this share of its saliency
OVERFLOWED_LOSS = 1e30  # in place of a loss that overflowed: NaN cannot be ranked
Goal = Callable[[int], float]  # from a size to the loss that is worth reaching


@dataclass(frozen=True, eq=False)
class Evaluator:
    objective: Objective
    max_weights: int
    max_inputs: int

    def n_inputs(self, network: SparseNetwork) -> int:
        return len({self.objective.examples.inputs[column] for column in network.columns})

    def fits(self, network: SparseNetwork) -> bool:
        has_room = self.max_inputs >= self.max_weights or self.n_inputs(network) <= self.max_inputs
        return has_room and network.size <= self.max_weights

    def trained(
        self, network: SparseNetwork, steps: int = STEPS, goal: Goal = lambda _: math.inf
    ) -> tuple[SparseNetwork, float] | None:
        """With its training loss; or None if it misses the goal. One that has outgrown a limit is pruned to fit."""
        examples = self.objective.examples
        while True:
            wanted = goal(min(network.size, self.max_weights))
            network, loss = examples.train(network, steps, wanted)
            if not loss < wanted:
                return None
            if self.fits(network):
                return network, loss
            grown = Parent(network, examples)
            links = grown.dispensable()
            if not links:
                return None
            if loss + MIN_PRUNING_COST * grown.derivatives.saliencies[links[0]] * examples.scale / 2 > wanted:
                return None
            network, steps = without_link(grown, links[0]), PRUNED_STEPS

    def validated(
        self, id: int, parents: tuple[int, ...], operator: str, network: SparseNetwork, loss: float
    ) -> Individual:
        validation = loss + self.objective.examples.optimism(network)
        validation = validation if math.isfinite(validation) else OVERFLOWED_LOSS
        return Individual(
            id,
            parents,
            operator,
            network,
            loss,
            validation,
            self.objective.fitness(validation, network.size, self.n_inputs(network)),
        )

    def founders(self) -> Iterator[Individual]:
        """Linear networks of every size, numbered from 0. The first is a constant."""
        examples = self.objective.examples
        first = self.validated(0, (), "start", *examples.train(finish(constant(examples.outputs)), 3 * STEPS))
        for last in self._forward_selection(first):
            yield last
        yield from self._pruned_category(first, last.id + 1)

    def _forward_selection(self, last: Individual) -> Iterator[Individual]:
        examples = self.objective.examples
        yield last
        while last.network.size < self.max_weights:
            output = last.id % examples.outputs
            for source in Parent(last.network, examples).promising(output, output):
                nodes = draft(last.network)
                nodes[output].links[source] = 0.0
                network = finish(nodes)
                if self.fits(network):
                    break
            else:
                return
            last = self.validated(last.id + 1, (last.id,), "add link", *examples.train(network, STEPS))
            yield last

    def _pruned_category(self, first: Individual, id: int) -> Iterator[Individual]:
        """All levels of the most promising category, and then ever fewer. One level at a time would hardly show it."""
        examples, inputs = self.objective.examples, np.array(self.objective.examples.inputs)
        levels = np.bincount(inputs)
        gains = Derivatives(first.network, examples).gains(0, -1)
        fitting = (levels > 2) & ((levels + 1) * examples.outputs <= self.max_weights)
        if not fitting.any():
            return
        columns = np.flatnonzero(inputs == np.argmax(fitting * (1 + np.bincount(inputs, gains)))).tolist()
        nodes = draft(first.network)
        for node in nodes:
            node.links |= dict.fromkeys(columns, 0.0)
        last = self.validated(id, (first.id,), "add levels", *examples.train(finish(nodes), 3 * STEPS))
        while True:
            parent = Parent(last.network, examples)
            links = parent.dispensable()
            if len(links) <= 1:
                return
            yield last
            smaller = examples.train(without_link(parent, links[0]), 3 * STEPS)
            last = self.validated(last.id + 1, (last.id,), "remove link", *smaller)
