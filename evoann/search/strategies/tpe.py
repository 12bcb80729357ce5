"""Optuna's tree-structured Parzen estimator, on the same genes and scales that the other strategies sample."""

import warnings
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from evoann.families.genes import Sampler
from evoann.families.genome import Genome
from evoann.search.history import Evaluation, Population
from evoann.search.libraries import quiet_optuna
from evoann.search.space import SearchSpace
from evoann.search.strategies.base import Proposal, Strategy
from evoann.search.variation import Variation

T = TypeVar("T")

UNSCORED_FITNESS = 1e300  # TPE ignores a failed trial, so it is told a finite value that is worse than any other


class _OptunaSampler(Sampler):
    """A genome is asked only for the genes that it has, so the space is conditional."""

    def value(self, space: SearchSpace, key: str, current: float) -> Any:
        low, high = getattr(space, key)
        return low if low == high else super().value(space, key, current)


@dataclass
class _Asking(_OptunaSampler):
    trial: optuna.Trial

    def choice(self, name: str, choices: Sequence[T], current: T, odds: Sequence[float] = ()) -> T:
        return cast(T, self.trial.suggest_categorical(name, cast(Any, tuple(choices))))

    def integer(self, name: str, low: int, high: int, current: int) -> int:
        return self.trial.suggest_int(name, low, high)

    def position(self, name: str, current: float) -> float:
        return self.trial.suggest_float(name, 0, 1)


@dataclass
class _Telling(_OptunaSampler):
    """Notes the genes that a genome has, as the parameters of a trial."""

    params: dict[str, Any] = field(default_factory=dict)
    distributions: dict[str, BaseDistribution] = field(default_factory=dict)

    def choice(self, name: str, choices: Sequence[T], current: T, odds: Sequence[float] = ()) -> T:
        return self._note(name, CategoricalDistribution(cast(Any, choices)), current)

    def integer(self, name: str, low: int, high: int, current: int) -> int:
        return self._note(name, IntDistribution(low, high), current)

    def position(self, name: str, current: float) -> float:
        return self._note(name, FloatDistribution(0, 1), min(current, 1))

    def _note(self, name: str, distribution: BaseDistribution, value: T) -> T:
        self.params[name] = value
        self.distributions[name] = distribution
        return value


class TPE(Strategy):
    def __init__(self, variation: Variation) -> None:
        super().__init__(variation)
        # Optuna advises `group` for a conditional space, and warns of it too.
        warnings.filterwarnings("ignore", "Argument ``group``", optuna.exceptions.ExperimentalWarning)
        with quiet_optuna():
            self.study = optuna.create_study(direction="minimize")
        self.running = deque[int]()  # the numbers of the trials that await their results

    def ask(self, number: int, population: Population, rng: np.random.Generator) -> Proposal | None:
        # A sampler seeded for each candidate has no state to save. The asked trial is withdrawn, and
        # `announce` adds what is really trained, which may have been cut down to fit its allowance.
        seed = int(rng.integers(2**31))
        self.study.sampler = optuna.samplers.TPESampler(seed=seed, multivariate=True, group=True, constant_liar=True)
        trial = self.study.ask()
        genome = self.variation.sample(_Asking(trial))
        self.study.tell(trial, state=optuna.trial.TrialState.FAIL)
        return Proposal(genome, "optuna")

    def announce(self, genome: Genome) -> None:
        """Results lag. Until one comes, the constant liar takes it for a poor one, and so looks elsewhere."""
        told = _Telling()
        self.variation.sample(told, self.variation.admit(genome))
        running = optuna.trial.TrialState.RUNNING
        self.running.append(len(self.study.get_trials(deepcopy=False)))
        self.study.add_trial(
            optuna.trial.create_trial(state=running, params=told.params, distributions=told.distributions)
        )

    def tell(self, evaluation: Evaluation) -> None:
        with quiet_optuna():
            self.study.tell(
                self.running.popleft(), UNSCORED_FITNESS if evaluation.fitness is None else evaluation.fitness
            )
