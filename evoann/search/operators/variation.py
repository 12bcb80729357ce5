"""All the operators of one search, by the kind of genome."""

import numpy as np

from evoann.data.spectrum import Spectrum
from evoann.model.genome import Genome
from evoann.model.pretreatment import UNTREATED
from evoann.search.operators.dense import DenseVariation
from evoann.search.operators.masks import Masks
from evoann.search.operators.radial import RadialVariation
from evoann.search.operators.spectral import Treatments
from evoann.search.space import SearchSpace


class Variation:
    def __init__(
        self, space: SearchSpace, masks: Masks, spectrum: Spectrum | None = None, radial_chance: float = 0
    ) -> None:
        self.space, self.masks, self.radial_chance = space, masks, radial_chance
        self.treatments = Treatments(space, spectrum) if spectrum else None
        self.dense = DenseVariation(space, masks, self.treatments)
        self.radial = RadialVariation(space, masks, self.treatments)

    def of(self, genome: Genome) -> DenseVariation | RadialVariation:
        return self.radial if genome.is_radial else self.dense

    def is_radial_turn(self, rng: np.random.Generator) -> bool:
        return bool(self.radial_chance) and rng.random() >= 1 - self.radial_chance

    def sample(self, rng: np.random.Generator) -> Genome:
        return (self.radial if self.is_radial_turn(rng) else self.dense).sample(rng)

    def admit(self, genome: Genome) -> Genome:
        """The nearest that this search may try, without weights."""
        return self.space.admit(genome).treated(
            self.treatments.admit(genome.treatment) if self.treatments else UNTREATED
        )
