"""One evolution of a small network, within its budget.

A short trial on the labels comes first. If a few weights explain them better than the teacher does, the search keeps
to the labels. Otherwise the teacher takes over, whose predictions have no noise for a long search to fit.
"""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from random import Random
from typing import Any

import numpy as np

from evoann.model.ensemble import Model
from evoann.search.budget import SmallWork, SpentBudget
from evoann.search.ranking import minimising, pareto_front
from evoann.search.settings import Settings
from evoann.search.small.evaluator import Evaluator
from evoann.search.small.population import EvolutionRecord, Individual, Population, rank
from evoann.search.small.rounding import as_model
from evoann.search.small.strategies import SparseGenetic, SparseRandom, SparseTPE
from evoann.search.small.teacher import Objective, Teacher

STRATEGIES: dict[str, type[SparseGenetic] | type[SparseRandom]] = {
    "genetic": SparseGenetic,
    "random": SparseRandom,
    "optuna": SparseTPE,
}
# The trial's share of the budget, and the most generations that it takes. Among many columns there is more to find.
TRIAL_SHARE, WIDE_TRIAL_SHARE, WIDE_COLUMNS, MAX_TRIAL_GENERATIONS = 0.08, 0.3, 50, 600
CLEAR_LEAD = 0.8  # the share of the teacher's loss to get under, since a search flatters what it chooses
EXACT_LEAD = 0.3  # with so little of it left, a network has found the rule, whatever its weights cost
SETTLING_STEPS = 12  # before a network is held against its teacher: the weights of a sharp rule grow slowly
SIZE_TOLERANCE = 0.04  # in fitness: 2% of the RMSE, or 0.02 in log loss
FINISHING_SECONDS = 0.06  # for a last look at the labels, and the model


class Evolution:
    """It carries on from `saved`, which must have had the same teacher."""

    def __init__(self, teacher: Teacher, settings: Settings, saved: EvolutionRecord | None = None) -> None:
        self.teacher, self.settings = teacher, settings
        self.strategy = STRATEGIES[settings.strategy if settings.only_small else "genetic"]
        self.work = saved.work if saved else SmallWork()
        self.population = Population.restored(saved.population) if saved else Population()
        self.taught = saved.taught if saved else False
        self.goal = SmallWork()  # the work that it is to do
        self.finalists: list[Individual] = []

    @property
    def evaluations(self) -> int:
        generations = self.work.trial + self.work.generations
        return self.work.founders + generations * self.strategy.generation_size

    @property
    def columns(self) -> list[str]:
        """The names of those that its networks may read."""
        return self.teacher.coding.labels(self.teacher.problem.schema)

    def work_of(self, evaluations: float) -> SmallWork:
        """The work that takes about as long as so many of the ensemble's evaluations, which may be endless."""
        kind = self.strategy
        generations = min(evaluations * kind.children_per_evaluation / kind.generation_size, 1e12)
        trial = min(int(generations * self._trial_share), MAX_TRIAL_GENERATIONS)
        founders = 2 * self.settings.weight_limit(self.teacher.problem.outputs)
        return SmallWork(founders, trial, math.ceil(generations) - trial)

    @np.errstate(all="ignore")  # a child that overflows just fails
    def run(self, end: float, on_generation: Callable[[], object]) -> None:
        """Reach the `goal`, or as much as ends in time. A child takes less time than handing it to a worker would."""
        began = time.monotonic()
        taught = self.teacher.taught()
        end -= min(FINISHING_SECONDS, (end - began) / 5)
        if not self.population:
            self._try_the_labels(taught, end)
        evaluator = self._evaluator(taught if self.taught else self.teacher.labelled())
        strategy = self.strategy(evaluator, self.population)
        on_generation()
        while self.work.generations < self.goal.generations and time.monotonic() < end:
            self._generation(strategy, self.population)
            self.work = replace(self.work, generations=self.work.generations + 1)
            self.population.log(self.evaluations)
            on_generation()
        self._choose_finalists()

    def model(self, max_weights: float = math.inf) -> Model:
        """The fittest network of at most so many weights. The size objective's own is the smallest nearly as fit."""
        chosen = self.fittest(max_weights)
        return as_model(chosen.id, chosen.network, self.teacher)

    def fittest(self, max_weights: float = math.inf) -> Individual:
        """It reads an input at the least, so that there is something to inspect even where nothing can be learnt."""
        members = [each for each in self.population.members if each.network.columns]
        if self.settings.objective == "size" and max_weights == math.inf:
            tolerated = min(each.fitness for each in members) + SIZE_TOLERANCE
            return next(each for each in members if each.fitness <= tolerated)
        ranked = [*self.finalists, *sorted(members, key=lambda each: each.fitness)]
        return next(each for each in ranked if each.network.columns and each.network.size <= max_weights)

    def front(self) -> list[dict[str, Any]]:
        """The survivors that no other matches in validation loss, weights and inputs at once; the best first."""
        coding = self.teacher.coding
        rows = [
            {"id": each.id, "fitness": each.loss, "n_weights": each.network.size}
            | {"n_inputs": len(coding.only(np.array(each.network.columns, int)).inputs)}
            for each in self.population.members
        ]
        return pareto_front(minimising(row, row["fitness"], row["n_weights"], row["n_inputs"]) for row in rows)

    def record(self, teacher_work: SpentBudget) -> EvolutionRecord:
        is_finished = bool(self.finalists)
        return EvolutionRecord(
            teacher_work, self.work, self.evaluations, self.taught, is_finished, self.columns, self.population.saved()
        )

    @property
    def _trial_share(self) -> float:
        return WIDE_TRIAL_SHARE if len(self.teacher.input_of_column) > WIDE_COLUMNS else TRIAL_SHARE

    def _evaluator(self, objective: Objective) -> Evaluator:
        problem, settings = self.teacher.problem, self.settings
        max_weights = settings.weight_limit(problem.outputs)
        return Evaluator(objective, max_weights, settings.max_features or max_weights)

    def _try_the_labels(self, taught: Objective, end: float) -> None:
        """Leaves the founders of the main search in the population."""
        began = time.monotonic()
        evaluator = self._evaluator(self.teacher.labelled())
        trial = Population()
        for founder in islice(evaluator.founders(), self.goal.founders):
            trial.admit([founder])
            trial.ancestry[founder.id] = founder  # the next is its child, even if it did not survive
            self.work = SmallWork(founder.id + 1)
            if founder.id and time.monotonic() > began + (end - began) / 2:
                break
        strategy = self.strategy(evaluator, trial)
        trial.log(self.evaluations)
        while self.work.trial < self.goal.trial and time.monotonic() < began + self._trial_share * (end - began):
            self._generation(strategy, trial)
            self.work = replace(self.work, trial=self.work.trial + 1)
            trial.log(self.evaluations)
        settled = self._retrained([trial.best], evaluator.objective, SETTLING_STEPS)[0]
        self.taught = not self._beats_the_teacher(settled, evaluator.objective)
        if self.taught:
            founders = self._retrained(trial.best_of_each_size, taught, 2)
            trial = Population()
            trial.admit(replace(each, parents=(), operator="start") for each in founders)
            trial.log(self.evaluations)
        self.population = trial

    def _generation(self, strategy: SparseGenetic | SparseRandom, population: Population) -> None:
        """It depends on the seed and the population alone, so a saved population is enough to carry on."""
        population.admit(strategy.generation(self.evaluations, Random(f"{self.teacher.seed} {self.evaluations}")))

    def _beats_the_teacher(self, best: Individual, labelled: Objective) -> bool:
        teacher_loss = self.teacher.loss
        suffices = best.loss < EXACT_LEAD * teacher_loss
        if self.settings.objective == "size":  # the user wants the smallest that is about as good
            suffices = labelled.fitness(best.loss) < labelled.fitness(teacher_loss) + SIZE_TOLERANCE
        return (suffices and bool(best.network.columns)) or best.fitness < labelled.fitness(CLEAR_LEAD * teacher_loss)

    def _retrained(self, individuals: list[Individual], objective: Objective, steps: int) -> list[Individual]:
        """The fittest first."""
        evaluator = self._evaluator(objective)
        again = (
            evaluator.validated(each.id, each.parents, each.operator, *objective.examples.train(each.network, steps))
            for each in individuals
        )
        return sorted(again, key=rank)

    def _choose_finalists(self) -> None:
        """The teacher may have shown the way to a rule that the trial missed."""
        self.finalists = sorted(self.population.members, key=rank)
        if self.taught:
            labelled = self.teacher.labelled()
            on_labels = self._retrained(self.population.best_of_each_size, labelled, SETTLING_STEPS)
            if self._beats_the_teacher(on_labels[0], labelled):
                self.finalists = on_labels
