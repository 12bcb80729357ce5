"""The genetic operators on whole genomes. Weights follow the structure, fold by fold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from evoann.genome import Genome, Weights
from evoann.search import weight_operators
from evoann.search.masks import Masks
from evoann.space import NUMERIC_GENES, SearchSpace

T = TypeVar("T")


def pick(choices: Sequence[T], rng: np.random.Generator) -> T:
    return choices[int(rng.integers(len(choices)))]


def _another(choices: Sequence[T], current: T, rng: np.random.Generator) -> T:
    return pick([choice for choice in choices if choice != current] or [current], rng)


def _each_fold(genome: Genome, change: Callable[[Weights], Weights]) -> tuple[Weights, ...]:
    return tuple(map(change, genome.weights))


def resized(genome: Genome, rng: np.random.Generator) -> Genome:
    """With weights that fit the widths in its genes."""
    return replace(genome, weights=_each_fold(genome, lambda each: weight_operators.resize(each, genome.hidden, rng)))


@dataclass(frozen=True)
class Variation:
    """Every operator gives a genome inside the space, once `resized` has fitted its weights to its widths."""

    space: SearchSpace
    masks: Masks
    rows: int = 100  # that score a candidate

    def sample(self, rng: np.random.Generator) -> Genome:
        space = self.space
        depth = int(rng.integers(space.depth[0], space.depth[1] + 1))
        return Genome(
            mask=self.masks.sample(rng),
            coding=pick(space.codings, rng),
            hidden=(space.value("width", rng.random()),) * depth,
            activations=(pick(space.activations, rng),) * depth,
            trainer=pick(space.trainers, rng),
            **{gene: space.value(gene, rng.random()) for gene in NUMERIC_GENES},
        )

    def training(self, genome: Genome, rng: np.random.Generator, share: float = 0.4) -> Genome:
        space = self.space
        moved = [gene for gene in NUMERIC_GENES if rng.random() < share]
        genes = {
            gene: space.value(gene, space.position(gene, getattr(genome, gene)) + 0.2 * rng.normal()) for gene in moved
        }
        trainer = pick(space.trainers, rng) if rng.random() < share / 2 else genome.trainer
        return replace(genome, trainer=trainer, **genes)

    def units(self, genome: Genome, rng: np.random.Generator) -> Genome:
        if not genome.hidden:
            return self.layers(genome, rng)
        factor, chosen = pick((0.5, 0.7, 1.5, 2.0), rng), rng.integers(len(genome.hidden))
        everywhere = self.space.same_width or rng.random() < 0.5

        def scaled(width: int) -> int:
            wanted = round(width * factor ** rng.uniform(0.3, 1)) if width < 16 else 4 * round(width * factor / 4)
            return self.space.clamp("width", wanted if wanted != width else width + (1 if factor > 1 else -1))

        hidden = tuple(scaled(width) if everywhere or i == chosen else width for i, width in enumerate(genome.hidden))
        return replace(genome, hidden=hidden[:1] * len(hidden) if self.space.same_width else hidden)

    def layers(self, genome: Genome, rng: np.random.Generator) -> Genome:
        depth, (fewest, most) = len(genome.hidden), self.space.depth
        if depth > fewest and (depth == most or rng.random() < 0.5):
            weights = _each_fold(genome, weight_operators.remove_layer)
            return replace(genome, hidden=genome.hidden[:-1], activations=genome.activations[:-1], weights=weights)
        if depth == most:
            return genome
        width = genome.hidden[-1] if depth else self.space.value("width", rng.random())
        activation = genome.activations[-1] if depth else pick(self.space.activations, rng)
        weights = _each_fold(genome, lambda each: weight_operators.add_layer(each, width, rng))
        return replace(
            genome, hidden=(*genome.hidden, width), activations=(*genome.activations, activation), weights=weights
        )

    def activation(self, genome: Genome, rng: np.random.Generator) -> Genome:
        if not genome.hidden:
            return self.layers(genome, rng)
        chosen, everywhere = rng.integers(len(genome.hidden)), rng.random() < 0.5
        new = _another(self.space.activations, genome.activations[chosen], rng)
        return replace(
            genome,
            activations=tuple(new if everywhere or i == chosen else old for i, old in enumerate(genome.activations)),
        )

    def coding(self, genome: Genome, rng: np.random.Generator) -> Genome:
        return replace(genome, coding=_another(self.space.codings, genome.coding, rng))

    def inputs(self, genome: Genome, rng: np.random.Generator) -> Genome:
        return replace(genome, mask=self.masks.mutate(genome.mask, genome.weights, rng))

    def weights(self, genome: Genome, rng: np.random.Generator) -> Genome:
        strength = rng.uniform(0.02, 0.1 if self.space.weights == "evolved" else 0.4)
        return replace(genome, weights=_each_fold(genome, lambda each: weight_operators.perturb(each, strength, rng)))

    def crossover(self, first: Genome, second: Genome, rng: np.random.Generator) -> Genome:
        """Each training gene from between the parents', and whole units from both where their depths match."""
        space, genes = self.space, {}
        for gene in NUMERIC_GENES:
            mine, theirs = (space.position(gene, getattr(parent, gene)) for parent in (first, second))
            genes[gene] = space.value(gene, mine + rng.uniform(-0.25, 1.25) * (theirs - mine))
        child = replace(first, mask=self.masks.cross(first.mask, second.mask, rng), **genes)
        if len(first.hidden) != len(second.hidden) or not (first.weights and second.weights):
            shape = pick((first, second), rng)
            return replace(child, hidden=shape.hidden, activations=shape.activations, weights=shape.weights)
        part = rng.uniform(0.5, 1)
        shares = []
        for mine, theirs in zip(first.hidden, second.hidden, strict=True):
            width = space.clamp("width", round(part * (mine + theirs)))
            own = min(mine, max(width - theirs, round(width * mine / (mine + theirs))))
            shares.append((own, width - own))
        pairs = zip(first.weights, second.weights, strict=True)
        weights = tuple(weight_operators.cross(*pair, tuple(shares)) for pair in pairs)
        return replace(child, hidden=tuple(map(sum, shares)), weights=weights)
