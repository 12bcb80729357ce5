"""The genetic operators on dense genomes. Weights follow the structure, fold by fold."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from evoann.families.dense import weights
from evoann.families.genes import another, pick
from evoann.families.genome import Mutation, has_free_genes, mutate_genes

if TYPE_CHECKING:
    from evoann.families.dense.genome import DenseGenome
    from evoann.search.space import SearchSpace
    from evoann.search.variation import Variation

WIDTH_FACTORS = (0.5, 0.7, 1.5, 2.0)  # a smaller change of width is lost in the noise of training
WIDTH_MULTIPLE = 4  # wide layers keep to multiples of the kernel's block of rows
NARROW_WIDTH = 16  # below this single units matter, so a layer takes any width
NARROW_STEP_SHARES = (0.3, 1)  # and moves only part of the way to the factor, on a log scale
WHOLE_NETWORK_CHANCE = 0.5  # that a new width or activation applies to every layer, and not to one
REMOVE_LAYER_CHANCE = 0.5  # as likely as adding one, so that depth does not drift
PERTURBATIONS = (0.02, 0.4)  # the share of each weight that noise replaces; training repairs the damage
GRADIENT_FREE_PERTURBATIONS = (0.02, 0.1)  # without gradients, repair is slow
CHILD_WIDTH_SHARES = (0.5, 1)  # of the parents' units together: from their mean width to all of them


def resize_layer(genome: "DenseGenome", variation: "Variation", rng: np.random.Generator) -> "DenseGenome":
    """Training fits the weights to the new widths."""
    space, factor = variation.space, pick(WIDTH_FACTORS, rng)
    chosen = rng.integers(len(genome.hidden))
    everywhere = space.same_width or rng.random() < WHOLE_NETWORK_CHANCE

    def scaled(width: int) -> int:
        if width < NARROW_WIDTH:
            wanted = round(width * factor ** rng.uniform(*NARROW_STEP_SHARES))
        else:
            wanted = WIDTH_MULTIPLE * round(width * factor / WIDTH_MULTIPLE)
        if wanted == width:
            wanted += 1 if factor > 1 else -1
        return space.clamp("width", wanted)

    hidden = tuple(scaled(width) if everywhere or i == chosen else width for i, width in enumerate(genome.hidden))
    return replace(genome, hidden=hidden[:1] * len(hidden) if space.same_width else hidden)


def change_depth(genome: "DenseGenome", variation: "Variation", rng: np.random.Generator) -> "DenseGenome":
    space, depth = variation.space, len(genome.hidden)
    fewest, most = space.depth
    if depth > fewest and (depth == most or rng.random() < REMOVE_LAYER_CHANCE):
        return replace(genome, hidden=genome.hidden[:-1], weights=tuple(map(weights.remove_layer, genome.weights)))
    width = genome.hidden[-1] if depth else space.value("width", rng.random())
    activations = genome.activations or (pick(space.activations, rng),)
    deeper = tuple(weights.add_layer(each, width, rng) for each in genome.weights)
    return replace(genome, hidden=(*genome.hidden, width), activations=activations, weights=deeper)


def change_activation(genome: "DenseGenome", variation: "Variation", rng: np.random.Generator) -> "DenseGenome":
    chosen = rng.integers(len(genome.hidden))
    everywhere = rng.random() < WHOLE_NETWORK_CHANCE
    new = another(variation.space.activations, genome.activations[chosen], rng)
    activations = tuple(new if everywhere or i == chosen else old for i, old in enumerate(genome.activations))
    return replace(genome, activations=activations)


def perturb(genome: "DenseGenome", variation: "Variation", rng: np.random.Generator) -> "DenseGenome":
    strength = rng.uniform(*(GRADIENT_FREE_PERTURBATIONS if variation.space.weights == "evolved" else PERTURBATIONS))
    return replace(genome, weights=tuple(weights.perturb(each, strength, rng) for each in genome.weights))


def cross_layers(
    first: "DenseGenome", second: "DenseGenome", space: "SearchSpace", rng: np.random.Generator
) -> "DenseGenome":
    """The first, with whole units from both where their activations match; or else with the layers of either."""
    if first.activations != second.activations or not (first.weights and second.weights):
        either = pick((first, second), rng)
        return replace(first, hidden=either.hidden, activations=either.activations, weights=either.weights)
    part = rng.uniform(*CHILD_WIDTH_SHARES)
    shares = []  # for each layer, how many units come from each parent
    for mine, theirs in zip(first.hidden, second.hidden, strict=True):
        width = space.clamp("width", round(part * (mine + theirs)))
        own = min(mine, max(width - theirs, round(width * mine / (mine + theirs))))
        shares.append((own, width - own))
    pairs = zip(first.weights, second.weights, strict=True)
    crossed = tuple(weights.cross(*pair, tuple(shares)) for pair in pairs)
    return replace(first, hidden=tuple(map(sum, shares)), weights=crossed)


def _has_a_choice_of(key: str, needs_a_layer: bool = True) -> Callable[["DenseGenome", "Variation"], bool]:
    def can_change(genome: "DenseGenome", variation: "Variation") -> bool:
        return variation.space.varies(key) and bool(genome.hidden or not needs_a_layer)

    return can_change


MUTATIONS = {
    "training": Mutation(mutate_genes, "training settings changed", has_free_genes),
    "units": Mutation(resize_layer, "a layer resized", _has_a_choice_of("width")),
    "layers": Mutation(change_depth, "a layer added or removed", _has_a_choice_of("depth", needs_a_layer=False)),
    "activation": Mutation(change_activation, "unit type changed", _has_a_choice_of("activations")),
    "weights": Mutation(perturb, "weights nudged"),
}
