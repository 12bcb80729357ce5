"""The genetic operators on how a genome reads its inputs, whatever kind of network it is."""

from dataclasses import dataclass, replace

import numpy as np

from evoann.model.genome import Genome
from evoann.search.operators.masks import Masks, input_strengths
from evoann.search.operators.spectral import Treatments
from evoann.search.selection import another, pick
from evoann.search.space import SearchSpace


@dataclass(frozen=True)
class InputVariation:
    space: SearchSpace
    masks: Masks
    treatments: Treatments | None = None  # where there is a spectrum

    @property
    def codings(self) -> tuple[str, ...]:
        return self.space.codings

    def sample_inputs(self, rng: np.random.Generator) -> Genome:
        genome = Genome(self.masks.sample(rng), pick(self.codings, rng), pick(self.space.target_codings, rng))
        return genome.treated(self.treatments.sample(rng)) if self.treatments else genome

    def coding(self, genome: Genome, rng: np.random.Generator) -> Genome:
        return replace(genome, coding=another(self.codings, genome.coding, rng))

    def target_coding(self, genome: Genome, rng: np.random.Generator) -> Genome:
        return replace(genome, target_coding=another(self.space.target_codings, genome.target_coding, rng))

    def inputs(self, genome: Genome, rng: np.random.Generator) -> Genome:
        return replace(genome, mask=self.masks.mutate(genome.mask, rng))

    def pretreatment(self, genome: Genome, rng: np.random.Generator) -> Genome:
        assert self.treatments
        return genome.treated(self.treatments.mutate(genome.treatment, rng))

    def bands(self, genome: Genome, rng: np.random.Generator) -> Genome:
        assert self.treatments
        strengths = input_strengths(genome.weights, self.masks.count)
        return genome.treated(self.treatments.mutate_bands(genome.treatment, strengths, rng))

    def cross_inputs(self, first: Genome, second: Genome, rng: np.random.Generator) -> Genome:
        """The first, with inputs and bands from both."""
        child = replace(first, mask=self.masks.cross(first.mask, second.mask, rng))
        return (
            child.treated(self.treatments.cross(first.treatment, second.treatment, rng)) if self.treatments else child
        )
