"""The one loop: ask, evaluate, tell.

Candidate n is chosen knowing only results up to n - window, and seeded from (seed, n). Results are told in id order.
So a window of candidates is always in flight, yet workers, clocks and restarts cannot change what is found.
"""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from evoann.families.dense.genome import DenseGenome
from evoann.families.genome import Genome
from evoann.search.deadline import Stopped, never_stop
from evoann.search.fitness import EvaluationTask
from evoann.search.history import Evaluation, Population, State
from evoann.search.plan import Plan, allowance
from evoann.search.selection import drop_thresholds
from evoann.search.settings import Stream
from evoann.search.space import load_space
from evoann.search.strategies import strategy_class
from evoann.search.strategies.base import Proposal
from evoann.search.variation import Variation
from evoann.search.workers import Submit

FIRST_CANDIDATES = 8  # are scored before derived inputs are looked for: enough for a fair ensemble
OPTIMISM = 0.7  # a candidate is begun if this share of its expected time is left, since many are dropped early
PACE_SMOOTHING = 0.2  # so that about the last five evaluations set the expected time
MAX_PACE = 3  # one stalled evaluation must not end the search

FALLBACK = DenseGenome(learning_rate=0.02, weight_decay=0.3)  # linear, and safe on any table
FALLBACK_ROW_VISITS = 4000  # about a millisecond of training
MAX_FALLBACK_EPOCHS = 30  # a tiny table's linear model has settled by then


class Loop:
    def __init__(self, plan: Plan, state: State, seed: tuple[int, ...], earlier: tuple[Genome, ...]) -> None:
        """The genomes of an `earlier` run are tried before the space's own."""
        self.plan, self.state, self.seed = plan, state, seed
        self.problem, self.eras, self.window = plan.problem, plan.eras, plan.window
        self.space = plan.space.model_copy(update={"start": ()})  # it travels with each task
        self.variation = plan.variation(state.rankings)
        self.strategy = strategy_class(plan.strategy)(self.variation)
        self.starts = [] if plan.strategy == "grid" else _starting_genomes(self.variation, earlier, plan.starts)
        # Poor first folds say nothing about a user's own metric.
        self.drops_early = plan.space.drop_early and not callable(plan.problem.metric)
        self.told = 0  # how many evaluations the strategy knows of
        self.announced = 0  # and how many candidates, scored or not
        self.asked: dict[int, Genome] = {}  # those in flight
        self.pace = 1.0  # real seconds for each estimated one

    def run(
        self,
        submit: Submit,
        workers: int,
        most: Callable[[], float],
        deadline: Callable[[], float],
        on_result: Callable[[], object],
    ) -> None:
        """Until the history holds the `most` evaluations, or the next would pass the deadline."""
        history, in_flight = self.state.history, deque[tuple[Callable[[], Evaluation], float]]()
        capacity = self.window if workers > 1 else 1
        began = time.monotonic() - (history[-1].elapsed if history else 0)
        limit = most()
        while len(history) < most():
            while len(in_flight) < capacity and len(history) + len(in_flight) < limit:
                number = len(history) + len(in_flight)
                task = self.ask(number)
                seconds = self._estimated_seconds(task.candidate.genome) if task else 0
                if task and time.monotonic() + OPTIMISM * self.pace * seconds < deadline():
                    in_flight.append((submit(task, deadline()), seconds))
                else:
                    limit = number
            if not in_flight:
                return
            wait, seconds = in_flight.popleft()
            try:
                evaluation = wait()
            except Stopped:
                return
            if evaluation.status == "ok":
                self.pace += PACE_SMOOTHING * (min(evaluation.seconds / seconds, MAX_PACE) - self.pace)
            self.record(replace(evaluation, elapsed=round(time.monotonic() - began, 4)))
            on_result()

    def ask(self, number: int) -> EvaluationTask | None:
        """The task that evaluates candidate `number`, or None when the space is used up."""
        population = self.eras.contemporaries(self._catch_up(number), number)
        rng = np.random.default_rng((*self.seed, Stream.ASK, number))
        proposal = self._propose(number, population, rng)
        if proposal is None:
            return None
        genome, operator, parents = proposal
        if self.state.derived:
            genome = replace(genome, derived=self.state.derived)
        if operator not in ("grid", "given"):
            limit = allowance(number % self.eras.length, self.problem, self.space)
            genome = genome.cut_to_fit(limit, self.problem, self.space)
        inherited = bool(genome.weights)
        candidate = Evaluation(number, parents, operator, inherited, genome)
        self.asked[number] = genome
        may_drop = self.drops_early and operator not in ("start", "grid")
        thresholds = drop_thresholds(population, type(genome)) if may_drop else ()
        return EvaluationTask(candidate, self.space, (*self.seed, Stream.TRAIN, number), thresholds)

    def record(self, evaluation: Evaluation) -> None:
        state, population = self.state, self.state.population
        if evaluation.status == "ok":
            population = self.eras.survivors(population, evaluation, self.space.population, self.space.evolution.elite)
        entry, populations = evaluation.without_arrays(), [*state.populations, population][-self.window :]
        self.asked.pop(evaluation.id, None)
        # One statement with no call in it, so that Ctrl-C cannot fall between the two changes.
        state.history[evaluation.id :], state.populations = [entry], populations

    def fall_back(self) -> None:
        """Score the quickest model there is, whatever the clock says."""
        epochs = int(np.clip(FALLBACK_ROW_VISITS // self.problem.training_rows, 1, MAX_FALLBACK_EPOCHS))
        candidate = Evaluation(
            0, (), "fallback", False, replace(FALLBACK, mask=self.variation.masks.top(), epochs=epochs)
        )
        self.record(EvaluationTask(candidate, load_space(), (*self.seed, Stream.TRAIN, 0))(self.problem, never_stop))

    def _catch_up(self, number: int) -> Population:
        """Tell the strategy all that candidate `number` may know, and give the population as it was then."""
        history, known = self.state.history, number - self.window + 1
        for id in range(self.announced, number):
            self.strategy.announce(history[id].genome if id < len(history) else self.asked[id])
            self.announced += 1
        while self.told < known:
            self.strategy.tell(history[self.told])
            self.told += 1
        return self.state.populations[known - len(history) - 1] if known > 0 else ()

    def _propose(self, number: int, population: Population, rng: np.random.Generator) -> Proposal | None:
        if self.plan.given:
            return None if number else Proposal(self.plan.given, "given")
        number = (number - self.state.began_with_fallback) % self.eras.length
        if self.state.derived and number >= FIRST_CANDIDATES:  # the first starts get another try, with those
            number -= FIRST_CANDIDATES
        if number < len(self.starts):
            start, leading = self.starts[number], population[0].genome.treatment if population else None
            if treatments := self.variation.treatments:
                start = start.treated(treatments.starting(start.treatment, leading))
            return Proposal(start, "start")
        return self.strategy.ask(number, population, rng)

    def _estimated_seconds(self, genome: Genome) -> float:
        return len(self.problem.folds) * genome.cost(self.problem, self.space)


def _starting_genomes(variation: Variation, earlier: tuple[Genome, ...], own: list[Genome]) -> list[Genome]:
    genomes = [*filter(variation.space.offers, earlier), *own]
    return list(dict.fromkeys(variation.admit(replace(each, mask=variation.masks.top())) for each in genomes))
