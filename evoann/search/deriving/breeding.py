"""Genetic programming of expressions.

What counts is how much one explains of the ensemble's errors. But a part of a good expression seldom explains any,
since the networks have learnt what comes easily. So half of the population competes to explain the target itself.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from random import Random

import numpy as np
from deap import tools

from evoann.model.derived import Expression, Operation, operands
from evoann.search.deriving.gain import CONSTANT, ENSEMBLE, MODELS, Residuals
from evoann.search.deriving.operators import MAX_OPERANDS, Operators, without_an_operand
from evoann.search.ranking import Ranked, minimising

SURVIVORS = 4  # of each length, for each model. Short ones keep their places, since the long grow from them
CHILDREN = 250  # in a generation
# So many generations without a better expression end the search: few, until it has a clear gain to perfect.
PATIENCE, PATIENCE_AFTER_A_FIND = 6, 16
CLEAR_GAIN = 30
MAX_GENERATIONS = 60
NEARLY_ALL = 0.95  # of what the ensemble explains: bins lose the rest


class Breeding:
    """An expression's fitness is its gain, less a `price` for each operand."""

    def __init__(self, residuals: Residuals, price: float, random: Random, is_genetic: bool) -> None:
        self.residuals, self.price, self.random, self.is_genetic = residuals, price, random, is_genetic
        self.inputs = list(residuals.columns)
        self.fitnesses: dict[Expression, list[float]] = {}  # of all that were tried, for each model
        self.niches: dict[tuple[int, int], list[Ranked[Expression]]] = defaultdict(list)  # by model and length

    def generations(self) -> Iterator[bool]:
        """Before each, it yields whether it has found a clear gain."""
        self.admit([*self.inputs, *self._contrasts()])
        stalled, record = 0, self._best_fitnesses()
        for _ in range(MAX_GENERATIONS):
            has_found = self.is_promising(record.tolist(), CLEAR_GAIN)
            if stalled >= (PATIENCE_AFTER_A_FIND if has_found else PATIENCE):
                return
            yield has_found
            self.admit(self._children(has_found))
            stalled += 1
            best = self._best_fitnesses()
            if any(best > record + self.price):
                stalled, record = 0, best

    def is_promising(self, fitnesses: Sequence[float], least: float = 0) -> bool:
        """Whether it explains some of the ensemble's errors, or by itself about as much as the whole ensemble."""
        return fitnesses[ENSEMBLE] > least or fitnesses[CONSTANT] > max(NEARLY_ALL * self.residuals.explained, least)

    def admit(self, expressions: Sequence[Expression]) -> None:
        length_of = {each: len(operands(each)) for each in expressions if each not in self.fitnesses}
        new = [each for each, length in length_of.items() if length <= MAX_OPERANDS]
        if not new:
            return
        lengths = np.array([length_of[each] for each in new])
        fitnesses = self.residuals.gains(new) - self.price * lengths[:, None]
        self.fitnesses.update(zip(new, fitnesses.tolist(), strict=True))
        for model in MODELS:
            order = np.argsort(-fitnesses[:, model], kind="stable")
            for length in set(lengths.tolist()):
                fittest = order[lengths[order] == length][:SURVIVORS]
                rivals = [minimising(new[at], -fitnesses[at, model]) for at in fittest]
                self.niches[model, length] = _survivors(self.niches[model, length] + rivals)

    def fittest(self, model: int, longest: int = MAX_OPERANDS) -> Expression:
        rivals = [each for length in range(1, longest + 1) for each in self.niches[model, length]]
        return tools.selBest(rivals, 1)[0].item

    def shorter(self, expression: Expression, model: int) -> Expression:
        """The fittest with fewer operands."""
        self.admit(list(without_an_operand(expression)))
        return self.fittest(model, len(operands(expression)) - 1)

    def _best_fitnesses(self) -> np.ndarray:
        return np.array([self.fitnesses[self.fittest(model)][model] for model in MODELS])

    def _children(self, has_found: bool) -> list[Expression]:
        """After a find, half are the leaders' operands in new trees: their best form may be several steps away."""
        operators = Operators(self.inputs, self._parents(), self.random)
        if not self.is_genetic:
            return [operators.at_random() for _ in range(CHILDREN)]
        leaders = [self.fittest(model, longest) for model in MODELS for longest in (MAX_OPERANDS - 1, MAX_OPERANDS)]
        rebuilt = [operators.rebuilt(each) for each in leaders * (CHILDREN // 2 // len(leaders)) if has_found]
        return rebuilt + [operators.child() for _ in range(CHILDREN - len(rebuilt))]

    def _parents(self) -> list[Expression]:
        """Selection by rank: each is listed the more often, the higher it stands in its niche."""
        ranked = [(rank, each.item) for niche in self.niches.values() for rank, each in enumerate(niche, 1)]
        return [parent for rank, parent in ranked for _ in range(SURVIVORS // rank)]

    def _contrasts(self) -> list[Expression]:
        """Each input against the one most like it. Networks barely see the little in which two such differ."""
        ranks = np.array([column.argsort().argsort() for column in self.residuals.columns.values()])
        likeness = np.corrcoef(ranks)
        np.fill_diagonal(likeness, -np.inf)
        pairs = zip(self.inputs, likeness.argmax(axis=1).tolist(), strict=True)
        return [Operation(input, operator, self.inputs[other]) for input, other in pairs for operator in ("-", "/")]


def _survivors(rivals: list[Ranked[Expression]]) -> list[Ranked[Expression]]:
    """Of those with the same operands, only the fittest."""
    distinct: dict[frozenset[int], Ranked[Expression]] = {}
    for each in tools.selBest(rivals, len(rivals)):
        distinct.setdefault(frozenset(operands(each.item)), each)
    return list(distinct.values())[:SURVIVORS]
