"""Optuna's tree-structured Parzen estimator, on the same scales that the other strategies sample."""

from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from evoann.model.genome import Genome
from evoann.search.history import Evaluation, Population
from evoann.search.operators.dense import Variation
from evoann.search.optuna_log import quiet_optuna
from evoann.search.space import NUMERIC_GENES
from evoann.search.strategies.base import Proposal

UNSCORED_FITNESS = 1e300  # TPE ignores a failed trial, so it is told a finite value that is worse than any other


class TPE:
    def __init__(self, variation: Variation, scored_rows: int) -> None:
        space, masks = variation.space, variation.masks
        self.space, self.masks = space, masks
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
        return Proposal(genome, "optuna")

    def tell(self, evaluation: Evaluation) -> None:
        genome, space = self.space.admit(evaluation.genome), self.space
        values = genome.genes() | {"width": genome.hidden[0] if genome.hidden else round(space.value("width", 0.5))}
        chosen: dict[str, Any] = {gene: min(space.position(gene, values[gene]), 1) for gene in self.scaled}
        chosen |= {gene: values[gene] for gene in ("coding", "target_coding", "trainer") if gene in self.distributions}
        chosen["depth"] = len(genome.hidden)
        chosen["activation"] = (genome.activations or space.activations)[0]
        if self.masks.rankings:
            size = len(genome.inputs(self.masks.count))
            matches = [self.masks.top(ranking, size) == genome.mask for ranking in range(len(self.masks.rankings))]
            chosen |= {"inputs": size, "ranking": int(np.argmax(matches))}
        value = UNSCORED_FITNESS if evaluation.fitness is None else evaluation.fitness
        self.study.add_trial(optuna.trial.create_trial(params=chosen, distributions=self.distributions, value=value))
