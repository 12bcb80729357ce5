"""Sampling a genome, and varying how it reads its inputs, whatever its family."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from evoann.families import FAMILIES
from evoann.families.genes import Sampler, another
from evoann.families.genome import Genome, Mutation
from evoann.model.pretreatment import UNTREATED
from evoann.search.masks import Masks, input_strengths
from evoann.search.space import TREATMENT_GENES, SearchSpace
from evoann.search.treatments import Treatments

G = TypeVar("G", bound=Genome)

INPUT_FACTOR_UNDER_CAP = 7  # on that mutation's odds: the choice of inputs is then part of what the user asked for


@dataclass(frozen=True)
class Variation:
    """What one search may draw and change."""

    space: SearchSpace
    masks: Masks
    odds: Mapping[str, float]  # of each family in the space, by its kind
    treatments: Treatments | None = None  # where there is a spectrum

    def family(self, sampler: Sampler, current: str = "") -> type[Genome]:
        return FAMILIES[sampler.choice("kind", list(self.odds), current, list(self.odds.values()))]

    def sample(self, sampler: Sampler, current: Genome | None = None) -> Genome:
        """The one walk through all genes. It serves random search, and Optuna's asking and telling."""
        family = self.family(sampler, current.kind if current else "")
        genome = current or family()
        genes: dict[str, Any] = {
            "mask": self.masks.sample(sampler, genome.mask),
            "coding": sampler.choice(f"{family.kind} coding", family.codings(self.space), genome.coding),
            "target_coding": sampler.choice("target_coding", self.space.target_codings, genome.target_coding),
        }
        if self.treatments:
            genes |= self.treatments.sample(sampler, genome.treatment)._asdict()
        for name, distribution in family.searched().items():
            genes[name] = distribution.draw(self.space, sampler, getattr(genome, name))
        return family(**genes)

    def admit(self, genome: Genome) -> Genome:
        """The nearest that this search may try, without weights."""
        treatment = self.treatments.admit(genome.treatment) if self.treatments else UNTREATED
        return genome.admitted(self.space).treated(treatment)

    def mutation_odds(self, genome: Genome) -> dict[str, float]:
        """Of those that are turned on, and can change something in this genome."""
        possible = [name for name, each in mutations_of(type(genome)).items() if each.can_change(genome, self)]
        odds = {name: getattr(self.space.evolution, name) for name in (*possible, "random")}
        if self.masks.rankings and "inputs" in odds:
            odds["inputs"] *= INPUT_FACTOR_UNDER_CAP
        return {name: each for name, each in odds.items() if each}

    def cross_inputs(self, first: G, second: G, rng: np.random.Generator) -> G:
        """The first, with inputs and bands from both."""
        child = replace(first, mask=self.masks.cross(first.mask, second.mask, rng))
        if self.treatments:
            return child.treated(self.treatments.cross(first.treatment, second.treatment, rng))
        return child


def _change_coding(genome: Genome, variation: Variation, rng: np.random.Generator) -> Genome:
    return replace(genome, coding=another(genome.codings(variation.space), genome.coding, rng))


def _change_target_coding(genome: Genome, variation: Variation, rng: np.random.Generator) -> Genome:
    return replace(genome, target_coding=another(variation.space.target_codings, genome.target_coding, rng))


def _change_inputs(genome: Genome, variation: Variation, rng: np.random.Generator) -> Genome:
    return replace(genome, mask=variation.masks.mutate(genome.mask, rng))


def _change_pretreatment(genome: Genome, variation: Variation, rng: np.random.Generator) -> Genome:
    assert variation.treatments
    return genome.treated(variation.treatments.mutate(genome.treatment, rng))


def _change_bands(genome: Genome, variation: Variation, rng: np.random.Generator) -> Genome:
    assert variation.treatments
    strengths = input_strengths(genome.weights, variation.masks.count)
    return genome.treated(variation.treatments.mutate_bands(genome.treatment, strengths, rng))


def _selects_inputs(_: Genome, variation: Variation) -> bool:
    """A spectrum has bands instead."""
    is_wanted = variation.space.select_inputs or bool(variation.masks.rankings)
    return is_wanted and variation.masks.count > 1 and not variation.treatments


def _has_free_treatment(_: Genome, variation: Variation) -> bool:
    return bool(variation.treatments) and any(map(variation.space.varies, TREATMENT_GENES))


_INPUT_MUTATIONS = {
    "coding": Mutation(_change_coding, "input scaling changed", lambda genome, each: genome.codings(each.space)[1:]),
    "target_coding": Mutation(
        _change_target_coding, "target on or off logs", lambda _, each: each.space.target_codings[1:]
    ),
    "inputs": Mutation(_change_inputs, "inputs added or removed", _selects_inputs),
    "pretreatment": Mutation(_change_pretreatment, "pretreatment changed", _has_free_treatment),
    "bands": Mutation(
        _change_bands, "bands added or removed", lambda _, each: each.treatments and each.space.select_bands
    ),
}


def mutations_of(family: type[Genome]) -> dict[str, Mutation]:
    return {**family.mutations, **_INPUT_MUTATIONS}
