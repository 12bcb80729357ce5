"""The genetic operators on radial genomes. A child inherits input scales and width, and learns on from them."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from evoann.model.genome import Genome, Weights
from evoann.search.operators.inputs import InputVariation
from evoann.search.selection import another, pick
from evoann.search.space import RADIAL_STEPS, radial_genome, shape_of

SPREAD_STEP = 0.3  # the deviation of a move, as a share of the gene's range
INHERITED_STEPS = 5  # of learning, from a parent's scales
CONTRASTS = (0.5, 1, 1.5)  # powers of the scales: towards equal ones, or further from them
WIDTH_STEP = 0.6  # the deviation of the logs of the sharpness, the linear term and the noise, in a mutation


def _with_logs(weights: Weights, change: Callable[[np.ndarray], np.ndarray]) -> Weights:
    return Weights.from_flat(weights.columns, (1, 1), np.exp(change(np.log(weights.flat())), dtype=np.float32))


class RadialVariation(InputVariation):
    """Its operators have the names of the dense ones that they stand for."""

    @property
    def codings(self) -> tuple[str, ...]:
        return self.space.radial_codings

    def sample(self, rng: np.random.Generator) -> Genome:
        space, genome = self.space, self.sample_inputs(rng)
        return radial_genome(genome, pick(space.radial, rng), space.centres, space.value("scale_spread", rng.random()))

    def training(self, genome: Genome, rng: np.random.Generator) -> Genome:
        position = self.space.position("scale_spread", genome.scale_spread) + SPREAD_STEP * rng.normal()
        return replace(genome, scale_spread=self.space.value("scale_spread", position))

    def activation(self, genome: Genome, rng: np.random.Generator) -> Genome:
        shape = another(self.space.radial, shape_of(genome), rng)
        return replace(radial_genome(genome, shape, self.space.centres, genome.scale_spread), weights=genome.weights)

    def weights(self, genome: Genome, rng: np.random.Generator) -> Genome:
        """The same change in every fold, with no learning after it, so that validation alone judges it."""
        contrast, steps = pick(CONTRASTS, rng), WIDTH_STEP * rng.normal(size=3)

        def change(logs: np.ndarray) -> np.ndarray:
            return np.r_[logs[:-3] * contrast, logs[-3:] + steps]

        return replace(genome, epochs=0, weights=tuple(_with_logs(each, change) for each in genome.weights))

    def crossover(self, first: Genome, second: Genome, rng: np.random.Generator) -> Genome:
        """Either's shape, and scales from between theirs."""
        spread, share = (first.scale_spread * second.scale_spread) ** 0.5, rng.random()
        shape = shape_of(pick((first, second), rng))
        child = radial_genome(self.cross_inputs(first, second, rng), shape, self.space.centres, float(f"{spread:.3g}"))

        def blend(mine: Weights, theirs: Weights) -> Weights:
            other = theirs.aligned(mine.columns).flat()
            return _with_logs(
                mine, lambda logs: logs + share * (np.log(np.where(other > 0, other, np.exp(logs))) - logs)
            )

        return replace(child, weights=tuple(map(blend, first.weights, second.weights)))

    def can_inherit(self, parent: Genome, child: Genome) -> bool:
        """Any scales are a fair start for learning."""
        return True

    def can_share_weights(self, first: Genome, second: Genome) -> bool:
        return second.is_radial and first.coding == second.coding


def with_steps(child: Genome, operator: str) -> Genome:
    """As much learning as a radial child needs."""
    if not child.is_radial or (child.weights and operator == "weights"):
        return child
    return replace(child, epochs=INHERITED_STEPS if child.weights else RADIAL_STEPS)
