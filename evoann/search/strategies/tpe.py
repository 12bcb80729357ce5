"""Optuna's tree-structured Parzen estimator, on the same scales that the other strategies sample."""

from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from evoann.model.genome import NUMERIC_GENES, Genome
from evoann.model.pretreatment import Treatment
from evoann.search.history import Evaluation, Population
from evoann.search.operators.variation import Variation
from evoann.search.optuna_log import quiet_optuna
from evoann.search.space import radial_genome, shape_of
from evoann.search.strategies.base import Proposal

DENSE = "dense"  # a kind of network, beside the radial shapes
UNSCORED_FITNESS = 1e300  # TPE ignores a failed trial, so it is told a finite value that is worse than any other


class TPE:
    def __init__(self, variation: Variation) -> None:
        space, masks = variation.space, variation.masks
        self.space, self.masks, self.variation = space, masks, variation
        self.scaled = [gene for gene in ("width", *NUMERIC_GENES) if len(set(getattr(space, gene))) > 1]
        self.distributions: dict[str, BaseDistribution] = {
            "coding": CategoricalDistribution(space.codings),
            "activation": CategoricalDistribution(space.activations),
            "trainer": CategoricalDistribution(space.trainers),
            "depth": IntDistribution(*space.depth),
            **{gene: FloatDistribution(0, 1) for gene in self.scaled},
        }
        if len(space.target_codings) > 1:
            self.distributions["target_coding"] = CategoricalDistribution(space.target_codings)
        if masks.rankings:
            self.distributions["ranking"] = CategoricalDistribution(range(len(masks.rankings)))
            self.distributions["inputs"] = IntDistribution(1, masks.cap)
        if space.radial:
            self.distributions["kind"] = CategoricalDistribution((DENSE, *space.radial))
            self.distributions["scale_spread"] = FloatDistribution(0, 1)
        if treatments := variation.treatments:
            self.distributions |= {
                "scatter": CategoricalDistribution(space.scatter),
                "derivative": IntDistribution(*space.derivative),
                "smoothed": CategoricalDistribution((False, True)),
                "window": FloatDistribution(0, 1),
                "scaled": CategoricalDistribution(space.scaled),
                "all_bands": CategoricalDistribution((False, True)),
                **{end: IntDistribution(0, treatments.spectrum.n_bands - 1) for end in ("first_band", "last_band")},
            }
        with quiet_optuna():
            self.study = optuna.create_study(direction="minimize")

    def ask(self, number: int, population: Population, rng: np.random.Generator) -> Proposal | None:
        # A sampler seeded for each candidate has no state to save. The asked trial is withdrawn, and
        # `tell` adds what was really trained, which may have been cut down to fit its allowance.
        seed = int(rng.integers(2**31))
        self.study.sampler = optuna.samplers.TPESampler(seed=seed, multivariate=True, constant_liar=False)
        trial = self.study.ask(self.distributions)
        chosen, space = trial.params, self.space
        self.study.tell(trial, state=optuna.trial.TrialState.FAIL)
        genome = Genome(
            mask=self.masks.top(chosen.get("ranking", 0), chosen.get("inputs")),
            coding=chosen["coding"],
            target_coding=chosen.get("target_coding", space.target_codings[0]),
            hidden=(space.value("width", chosen.get("width", 0)),) * chosen["depth"],
            activations=(chosen["activation"],) * chosen["depth"],
            trainer=chosen["trainer"],
            **{gene: space.value(gene, chosen.get(gene, 0)) for gene in NUMERIC_GENES},
        )
        if chosen.get("kind", DENSE) != DENSE:
            genome = radial_genome(
                genome, chosen["kind"], space.centres, space.value("scale_spread", chosen["scale_spread"])
            )
        if self.variation.treatments:
            first, last = sorted((chosen["first_band"], chosen["last_band"]))
            window = space.value("window", chosen["window"]) if chosen["derivative"] or chosen["smoothed"] else 0
            bands = None if chosen["all_bands"] else tuple(range(first, last + 1))
            genome = genome.treated(Treatment(chosen["scatter"], chosen["derivative"], window, chosen["scaled"], bands))
        return Proposal(self.variation.admit(genome), "optuna")

    def tell(self, evaluation: Evaluation) -> None:
        own, space = self.variation.admit(evaluation.genome), self.space
        # A radial genome has no dense genes, so it is told with the usual ones.
        genome = space.admit(Genome(own.mask, own.coding, own.target_coding)) if own.is_radial else own
        values = genome.genes() | {"width": genome.hidden[0] if genome.hidden else round(space.value("width", 0.5))}
        chosen: dict[str, Any] = {gene: min(space.position(gene, values[gene]), 1) for gene in self.scaled}
        chosen |= {gene: values[gene] for gene in ("coding", "target_coding", "trainer") if gene in self.distributions}
        chosen["depth"] = len(genome.hidden)
        chosen["activation"] = (genome.activations or space.activations)[0]
        if self.masks.rankings:
            size = len(genome.inputs(self.masks.count))
            matches = [self.masks.top(ranking, size) == genome.mask for ranking in range(len(self.masks.rankings))]
            chosen |= {"inputs": size, "ranking": int(np.argmax(matches))}
        if space.radial:
            spread = space.position("scale_spread", own.scale_spread) if own.is_radial else 0.5
            chosen |= {"kind": shape_of(own) if own.is_radial else DENSE, "scale_spread": min(spread, 1)}
        if treatments := self.variation.treatments:
            bands = own.bands or range(treatments.spectrum.n_bands)
            chosen |= {"scatter": own.scatter, "derivative": own.derivative, "scaled": own.scaled}
            chosen |= {"smoothed": bool(own.window), "window": min(space.position("window", own.window), 1)}
            chosen |= {"all_bands": not own.bands, "first_band": bands[0], "last_band": bands[-1]}
        value = UNSCORED_FITNESS if evaluation.fitness is None else evaluation.fitness
        self.study.add_trial(optuna.trial.create_trial(params=chosen, distributions=self.distributions, value=value))
