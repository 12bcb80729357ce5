"""The genetic operators on whole dense genomes. Weights follow the structure, fold by fold."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from evoann.model.coding import Components, parse_coding
from evoann.model.genome import NUMERIC_GENES, Genome, Weights
from evoann.search.operators import dense_weights
from evoann.search.operators.inputs import InputVariation
from evoann.search.selection import another, pick

GENE_MUTATION_CHANCE = 0.4  # for each training gene: about three move at once, since they act together
GENE_STEP = 0.2  # the deviation of a move, as a share of the gene's range
WIDTH_FACTORS = (0.5, 0.7, 1.5, 2.0)  # a smaller change of width is lost in the noise of training
WIDTH_MULTIPLE = 4  # wide layers keep to multiples of the kernel's block of rows
NARROW_WIDTH = 16  # below this single units matter, so a layer takes any width
NARROW_STEP_SHARES = (0.3, 1)  # and moves only part of the way to the factor, on a log scale
WHOLE_NETWORK_CHANCE = 0.5  # that a new width or activation applies to every layer, and not to one
REMOVE_LAYER_CHANCE = 0.5  # as likely as adding one, so that depth does not drift
PERTURBATIONS = (0.02, 0.4)  # the share of each weight that noise replaces; training repairs the damage
GRADIENT_FREE_PERTURBATIONS = (0.02, 0.1)  # without gradients, repair is slow
BLEND_REACH = 0.25  # a child's gene may lie this far beyond its parents' (BLX-α), or crossover would only contract
CHILD_WIDTH_SHARES = (0.5, 1)  # of the parents' units together: from their mean width to all of them


def _each_fold(genome: Genome, change: Callable[[Weights], Weights]) -> tuple[Weights, ...]:
    return tuple(map(change, genome.weights))


class DenseVariation(InputVariation):
    """Every operator gives a genome inside the space."""

    def sample(self, rng: np.random.Generator) -> Genome:
        space = self.space
        genome = self.sample_inputs(rng)
        depth = int(rng.integers(space.depth[0], space.depth[1] + 1))
        return replace(
            genome,
            hidden=(space.value("width", rng.random()),) * depth,
            activations=(pick(space.activations, rng),) * depth,
            trainer=pick(space.trainers, rng),
            **{gene: space.value(gene, rng.random()) for gene in NUMERIC_GENES},
        )

    def training(self, genome: Genome, rng: np.random.Generator) -> Genome:
        space, genes = self.space, {}
        for gene in [gene for gene in NUMERIC_GENES if rng.random() < GENE_MUTATION_CHANCE]:
            genes[gene] = space.value(gene, space.position(gene, getattr(genome, gene)) + GENE_STEP * rng.normal())
        trainer = pick(space.trainers, rng) if rng.random() < GENE_MUTATION_CHANCE / 2 else genome.trainer
        return replace(genome, trainer=trainer, **genes)

    def units(self, genome: Genome, rng: np.random.Generator) -> Genome:
        if not genome.hidden:
            return self.layers(genome, rng)
        factor, chosen = pick(WIDTH_FACTORS, rng), rng.integers(len(genome.hidden))
        everywhere = self.space.same_width or rng.random() < WHOLE_NETWORK_CHANCE

        def scaled(width: int) -> int:
            if width < NARROW_WIDTH:
                wanted = round(width * factor ** rng.uniform(*NARROW_STEP_SHARES))
            else:
                wanted = WIDTH_MULTIPLE * round(width * factor / WIDTH_MULTIPLE)
            if wanted == width:
                wanted += 1 if factor > 1 else -1
            return self.space.clamp("width", wanted)

        hidden = tuple(scaled(width) if everywhere or i == chosen else width for i, width in enumerate(genome.hidden))
        return replace(genome, hidden=hidden[:1] * len(hidden) if self.space.same_width else hidden)

    def layers(self, genome: Genome, rng: np.random.Generator) -> Genome:
        depth, (fewest, most) = len(genome.hidden), self.space.depth
        if depth > fewest and (depth == most or rng.random() < REMOVE_LAYER_CHANCE):
            weights = _each_fold(genome, dense_weights.remove_layer)
            return replace(genome, hidden=genome.hidden[:-1], activations=genome.activations[:-1], weights=weights)
        if depth == most:
            return genome
        width = genome.hidden[-1] if depth else self.space.value("width", rng.random())
        activation = genome.activations[-1] if depth else pick(self.space.activations, rng)
        weights = _each_fold(genome, lambda each: dense_weights.add_layer(each, width, rng))
        return replace(
            genome, hidden=(*genome.hidden, width), activations=(*genome.activations, activation), weights=weights
        )

    def activation(self, genome: Genome, rng: np.random.Generator) -> Genome:
        if not genome.hidden:
            return self.layers(genome, rng)
        chosen, everywhere = rng.integers(len(genome.hidden)), rng.random() < WHOLE_NETWORK_CHANCE
        new = another(self.space.activations, genome.activations[chosen], rng)
        return replace(
            genome,
            activations=tuple(new if everywhere or i == chosen else old for i, old in enumerate(genome.activations)),
        )

    def weights(self, genome: Genome, rng: np.random.Generator) -> Genome:
        strength = rng.uniform(*(GRADIENT_FREE_PERTURBATIONS if self.space.weights == "evolved" else PERTURBATIONS))
        return replace(genome, weights=_each_fold(genome, lambda each: dense_weights.perturb(each, strength, rng)))

    def crossover(self, first: Genome, second: Genome, rng: np.random.Generator) -> Genome:
        """Each training gene from between the parents', and whole units from both where their activations match."""
        space, genes = self.space, {}
        for gene in NUMERIC_GENES:
            mine, theirs = (space.position(gene, getattr(parent, gene)) for parent in (first, second))
            genes[gene] = space.value(gene, mine + rng.uniform(-BLEND_REACH, 1 + BLEND_REACH) * (theirs - mine))
        child = replace(self.cross_inputs(first, second, rng), **genes)
        if first.activations != second.activations or not (first.weights and second.weights):
            shape = pick((first, second), rng)
            return replace(child, hidden=shape.hidden, activations=shape.activations, weights=shape.weights)
        part = rng.uniform(*CHILD_WIDTH_SHARES)
        shares = []  # for each layer, how many units come from each parent
        for mine, theirs in zip(first.hidden, second.hidden, strict=True):
            width = space.clamp("width", round(part * (mine + theirs)))
            own = min(mine, max(width - theirs, round(width * mine / (mine + theirs))))
            shares.append((own, width - own))
        pairs = zip(first.weights, second.weights, strict=True)
        weights = tuple(dense_weights.cross(*pair, tuple(shares)) for pair in pairs)
        return replace(child, hidden=tuple(map(sum, shares)), weights=weights)

    def can_inherit(self, parent: Genome, child: Genome) -> bool:
        """Components mean something else after any change of inputs, and bins under another number of them."""
        if parent.coding != child.coding and all(each.coding.startswith("bins") for each in (parent, child)):
            return False
        if any(parse_coding(each.coding)[0].expansion is Components for each in (parent, child)):
            same_inputs = parent.coding_genes == child.coding_genes
        else:
            same_inputs = len({each.treatment._replace(bands=None) for each in (parent, child)}) == 1
        return same_inputs and parent.target_coding == child.target_coding

    def can_share_weights(self, first: Genome, second: Genome) -> bool:
        is_alike = (first.activations, first.coding, False) == (second.activations, second.coding, second.is_radial)
        return is_alike and self.can_inherit(first, second)
