"""Finding derived inputs one at a time. Each is kept only if networks that read it predict validation rows better."""

import math
import time
from dataclasses import replace
from random import Random
from typing import NamedTuple, cast

import numpy as np

from evoann.families.dense.genome import DenseGenome
from evoann.families.genome import Genome
from evoann.model.derived import Expression, Operation, operands
from evoann.search.deadline import Check
from evoann.search.deriving.breeding import Breeding
from evoann.search.deriving.gain import MIN_VARIANCE, MODELS, Residuals
from evoann.search.deriving.operators import OPERATORS
from evoann.search.ensemble import choose_shares
from evoann.search.fitness import EvaluationTask
from evoann.search.history import Evaluation, Population
from evoann.search.plan import Plan, allowance
from evoann.search.space import load_space

MAX_ROWS = 1500  # on which expressions are scored; what needs more to show is too slight to matter
MAX_INPUTS = 200  # of a wider table, so many are drawn as operands
MIN_GAIN = 15  # in deviance, beyond the operands' price. Smaller gains are mostly nonsense
MIN_STANDARD_ERRORS = 3  # of that gain, so that it cannot rest on a few samples
MIN_PROBABILITY = 1e-3  # one confident mistake must not decide
TIME_FACTOR_AFTER_A_FIND = 3

# It can follow any curve in one input, and leave the others out.
PROBE = DenseGenome(
    coding="bins8", hidden=(32,), epochs=100, batch_size=64, learning_rate=0.03, weight_decay=0.1, sparsity=0.15
)
LINEAR = DenseGenome(trainer="lm", epochs=10, weight_decay=0.001)  # a sum is no find where a straight line does as well


class Trial(NamedTuple):
    """An expression, with the networks that were trained on it."""

    expression: Expression
    model: int  # for which it was bred
    networks: Population


class Deriving:
    def __init__(self, plan: Plan, population: Population, seed: tuple[int, ...], check: Check) -> None:
        self.plan, self.population, self.seed, self.check = plan, population, seed, check
        self.problem = problem = plan.problem
        self.leader = population[0].genome.afresh()
        self.probe = replace(PROBE, mask=self.leader.mask, target_coding=self.leader.target_coding)
        self.space = load_space()
        self.kept: tuple[Operation, ...] = ()
        rng = np.random.default_rng(seed)
        inputs = np.array(self.leader.inputs(problem.n_inputs))
        inputs = inputs[~problem.schema.categorical[inputs]]
        if problem.spectrum:
            inputs = inputs[~problem.spectrum.holds(inputs)]
        self.inputs = np.sort(rng.permutation(inputs)[:MAX_INPUTS])
        # Among the validation predictions, with each row once.
        self.places = rng.permutation(np.unique(problem.validation_rows, return_index=True)[1])[:MAX_ROWS]
        # Of an operand: the log of the number of ways to add one.
        self.price = math.log(len(OPERATORS) * max(len(self.inputs), 1))

    def run(self, seconds: float) -> None:
        """A round of breeding that finds nothing takes at most so many `seconds`."""
        while len(self.inputs) > 1 and len(self.kept) < self.plan.space.derived:
            self.check()
            trial = self._confirmed(self._bred(seconds))
            if not trial:
                return
            self.kept += (cast(Operation, trial.expression),)
            self.population += trial.networks

    def _bred(self, seconds: float) -> Breeding:
        began, rows = time.monotonic(), self.problem.validation_rows[self.places]
        residuals = Residuals.of(self.problem, rows, self.inputs, self._predictions(self.population)[self.places])
        breeding = Breeding(residuals, self.price, Random(f"{self.seed} {self.kept}"), self.plan.strategy == "genetic")
        for has_found in breeding.generations():
            self.check()
            if time.monotonic() - began > seconds * (TIME_FACTOR_AFTER_A_FIND if has_found else 1):
                break
        return breeding

    def _confirmed(self, breeding: Breeding) -> Trial | None:
        """The shortest expression that does as well as the best, unless that is just one input."""
        trials = [
            self._trial(expression, model)
            for expression, model in {breeding.fittest(model): model for model in MODELS}.items()
            if self._is_new(expression) and breeding.is_promising(breeding.fitnesses[expression])
        ]
        if not any(map(self._is_clear, trials)):
            return None
        # Any further network helps an ensemble, so it must also gain beside those that lack the expression.
        best = max(trials, key=self._fitness)
        for genome in (
            self.leader,
            self.probe,
            replace(LINEAR, mask=self.probe.mask),
            replace(LINEAR, mask=self._mask(best.expression)),
        ):
            self.population += self._trained(replace(genome, derived=self.kept))
        while self._is_clear(best) and self._is_new(best.expression):
            shorter = self._trial(breeding.shorter(best.expression, best.model), best.model)
            if self._fitness(shorter) < self._fitness(best):
                return best
            best = shorter
        return None

    def _is_new(self, expression: Expression) -> bool:
        """Whether it joins inputs that no one derived input joins already."""
        own = set(operands(expression))
        return len(own) > 1 and not any(own.issubset(operands(each)) for each in self.kept)

    def _trial(self, expression: Expression, model: int) -> Trial:
        """The best genome so far reads it beside all its inputs, and the probe beside its operands alone."""
        derived = (*self.kept, expression) if isinstance(expression, Operation) else self.kept
        beside_all = replace(self.leader, derived=derived)
        alone = replace(self.probe, derived=derived, mask=self._mask(expression))
        return Trial(expression, model, self._trained(beside_all) + self._trained(alone))

    def _mask(self, expression: Expression) -> tuple[int, ...]:
        return tuple(sorted({input for each in (*self.kept, expression) for input in operands(each)}))

    def _trained(self, genome: Genome) -> Population:
        """Empty if its training failed."""
        problem, space = self.problem, self.space
        genome = genome.as_start(problem, space).cut_to_fit(allowance(0, problem, space), problem, space)
        scored = EvaluationTask(Evaluation(0, (), "start", False, genome), space, self.seed)(problem, self.check)
        return (scored,) if scored.status == "ok" else ()

    def _fitness(self, trial: Trial) -> float:
        return self._gains(trial).sum() - self._price_of(trial)

    def _price_of(self, trial: Trial) -> float:
        return self.price * len(operands(trial.expression))

    def _is_clear(self, trial: Trial) -> bool:
        gains = self._gains(trial)
        is_large = gains.sum() - self._price_of(trial) > MIN_GAIN
        return is_large and gains.sum() > MIN_STANDARD_ERRORS * gains.std() * len(gains) ** 0.5

    def _gains(self, trial: Trial) -> np.ndarray:
        """In each sample's deviance, when the trial's networks may join the ensemble."""
        problem, rows = self.problem, self.problem.validation_rows
        y = problem.validation_y
        predictions = np.array([self._predictions(self.population + added) for added in ((), trial.networks)])
        if problem.classify:
            before, after = -2 * np.log(predictions[:, np.arange(len(y)), y] + MIN_PROBABILITY)
        else:
            squares = np.square(predictions - y)
            before, after = (squares / (squares[1].mean(axis=0) + MIN_VARIANCE)).sum(axis=2)
        samples = np.unique(problem.groups[rows], return_inverse=True)[1]
        return np.bincount(samples, (before - after) * problem.row_weights[rows]) / np.bincount(samples)

    def _predictions(self, population: Population) -> np.ndarray:
        shares = choose_shares(population, self.problem, np.random.default_rng(self.seed))
        return np.tensordot(shares, np.array([each.predictions for each in population]), 1)
