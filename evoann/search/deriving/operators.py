"""The genetic operators on expressions."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from random import Random
from typing import TypeVar

from evoann.model.derived import ARITHMETIC, Expression, Operation, operands

T = TypeVar("T")

OPERATORS = tuple(ARITHMETIC)
MAX_OPERANDS = 5  # a longer expression is no marker that a person can read
GROWTH_ODDS = 5  # beside 1 for each other mutation, since the right operand is one among many
TOP_CHANCE = 0.5  # that a change is made at the top of an expression, and not further down
CROSSOVER_CHANCE = 0.4  # that a new operand is a part of another parent, and not any input
DESCENT_CHANCE = 0.85  # at each level of that parent: most parts that fit are single inputs
SWAP_CHANCE = 0.3  # that a new operand comes first


@dataclass(frozen=True)
class Operators:
    inputs: Sequence[int]
    parents: Sequence[Expression]
    random: Random

    def child(self) -> Expression:
        parent = self._pick(self.parents)
        length = len(operands(parent))
        changes = [self._replaced, self._rejoined, self.rebuilt, self._shrunk] if length > 1 else []
        changes += [self._grown] * GROWTH_ODDS if length < MAX_OPERANDS else []
        return self._pick(changes)(parent)

    def at_random(self) -> Expression:
        return self._tree(self.random.choices(self.inputs, k=self.random.randint(2, MAX_OPERANDS)))

    def rebuilt(self, expression: Expression) -> Expression:
        return self._tree(operands(expression))

    def _grown(self, part: Expression) -> Expression:
        if isinstance(part, Operation) and self.random.random() > TOP_CHANCE:
            return self._on_one_side(part, self._grown)
        return self._joined(part, self._operand())

    def _shrunk(self, expression: Expression) -> Expression:
        return self._pick(list(without_an_operand(expression)))

    def _replaced(self, part: Expression) -> Expression:
        return self._on_one_side(part, self._replaced) if isinstance(part, Operation) else self._operand()

    def _rejoined(self, part: Expression) -> Expression:
        """With one operator drawn anew."""
        if not isinstance(part, Operation):
            return part
        if self.random.random() > TOP_CHANCE:
            return self._on_one_side(part, self._rejoined)
        return self._joined(part.left, part.right)

    def _on_one_side(self, part: Operation, change: Callable[[Expression], Expression]) -> Operation:
        left, operator, right = part
        if self.random.getrandbits(1):
            return Operation(change(left), operator, right)
        return Operation(left, operator, change(right))

    def _operand(self) -> Expression:
        if self.random.random() > CROSSOVER_CHANCE:
            return self._pick(self.inputs)
        part = self._pick(self.parents)
        while isinstance(part, Operation) and self.random.random() < DESCENT_CHANCE:
            part = self._pick((part.left, part.right))
        return part

    def _joined(self, part: Expression, new: Expression) -> Operation:
        operator = self._pick(OPERATORS)
        is_swapped = operator in "-/" and self.random.random() < SWAP_CHANCE
        return Operation(new, operator, part) if is_swapped else Operation(part, operator, new)

    def _tree(self, inputs: Sequence[int]) -> Expression:
        parts: list[Expression] = list(inputs)
        while len(parts) > 1:
            first = parts.pop(self._pick(range(len(parts))))
            place = self._pick(range(len(parts)))
            parts[place] = self._joined(first, parts[place])
        return parts[0]

    def _pick(self, choices: Sequence[T]) -> T:
        """`Random.choice` takes two more calls of Python, for each of thousands of children."""
        return choices[int(self.random.random() * len(choices))]


def without_an_operand(expression: Expression) -> Iterator[Expression]:
    if not isinstance(expression, Operation):
        return
    left, operator, right = expression
    if not isinstance(left, Operation):
        yield right
    if not isinstance(right, Operation):
        yield left
    yield from (Operation(each, operator, right) for each in without_an_operand(left))
    yield from (Operation(left, operator, each) for each in without_an_operand(right))
