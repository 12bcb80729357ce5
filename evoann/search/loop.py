"""The one loop: ask, evaluate, tell.

Candidate n is chosen knowing only results up to n - window, and seeded from (seed, n). Results are told in id order.
So a window of candidates is always in flight, yet workers, clocks and restarts cannot change what is found.
"""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from evoann.genome import Evaluation, Genome
from evoann.search import effort
from evoann.search.fitness import Job, Stopped
from evoann.search.masks import Masks
from evoann.search.population import Population, bars, survivors
from evoann.search.problem import Problem
from evoann.search.strategies import Proposal, make_strategy
from evoann.search.variation import Variation, resized
from evoann.search.workers import Submit
from evoann.settings import Settings
from evoann.state import State

ASK, TRAIN = range(2)


class Loop:
    def __init__(self, problem: Problem, settings: Settings, seed: tuple[int, ...], state: State) -> None:
        self.problem, self.settings, self.seed, self.state = problem, settings, seed, state
        self.cap = min(settings.max_features or problem.n_inputs, problem.n_inputs)
        self.space = space = effort.fit_space(settings.space, problem, self.cap)
        # A large table affords few evaluations, so each should learn from more of the last.
        self.window = max(1, space.parallel // 2) if problem.large else space.parallel
        self.masks = Masks(problem.n_inputs, self.cap, state.rankings, settings.objective == "size")
        self.consensus = self.masks.top()
        self.strategy = make_strategy(
            settings.strategy, Variation(space, self.masks, min(len(problem.validation_y), len(problem.rows)))
        )
        self.starts = [] if settings.strategy == "grid" else self._starting_genomes()
        # Poor first folds say nothing about a small genome's place on the front, or about a user's own metric.
        self.races = space.drop_early and settings.objective == "loss" and not callable(settings.metric)
        self.told = 0
        self.pace = 1.0  # real seconds for each nominal one

    def _starting_genomes(self) -> list[Genome]:
        genomes = [replace(start.genome(), mask=self.consensus) for start in self.space.start]
        if self.masks.any_size:
            sizes = sorted({self.masks.size_at(step / 6) for step in range(6)}, reverse=True)
            genomes += [replace(genome, mask=self.masks.top(0, size)) for genome in genomes[:2] for size in sizes]
        elif self.masks.rankings:
            genomes += [
                replace(genome, mask=self.masks.top(i))
                for genome in genomes[:2]
                for i in range(1, len(self.masks.rankings))
            ]
        earlier = [genome for genome in self.settings.starts if len(genome.inputs(self.masks.count)) <= self.cap]
        return list(dict.fromkeys(map(self.space.admit, earlier + genomes)))

    def run(
        self, submit: Submit, ahead: bool, limit: float, deadline: Callable[[], float], on_result: Callable[[], None]
    ) -> None:
        """Until the history holds `limit` evaluations, or the next would pass the deadline."""
        history, flying = self.state.history, deque[tuple[Callable[[], Evaluation], float]]()
        began = time.monotonic() - (history[-1].elapsed if history else 0)
        while True:
            while len(flying) < (self.window if ahead else 1) and (number := len(history) + len(flying)) < limit:
                job = self._job(number)
                nominal = (
                    len(self.problem.folds) * effort.cost(job.candidate.genome, self.problem, self.space) if job else 0
                )
                if job and time.monotonic() + 0.7 * self.pace * nominal < deadline():
                    flying.append((submit(job, nominal, deadline()), nominal))
                else:
                    limit = number
            if not flying:
                return
            wait, nominal = flying.popleft()
            try:
                evaluation = wait()
            except Stopped:
                return
            if evaluation.status == "ok":
                self.pace += 0.2 * (min(evaluation.seconds / nominal, 3) - self.pace)
            self.record(replace(evaluation, elapsed=round(time.monotonic() - began, 4)))
            on_result()

    def record(self, evaluation: Evaluation) -> None:
        state, population = self.state, self.state.population
        if evaluation.status == "ok":
            population = survivors(
                (*population, evaluation), self.space.population, self.settings.objective, self.consensus
            )
        # One statement, so that Ctrl-C cannot fall between the two.
        state.history[len(state.history) :], state.populations = (
            [evaluation.light()],
            [*state.populations, population][-self.window :],
        )

    def _job(self, number: int) -> Job | None:
        state, known = self.state, number - self.window + 1
        while self.told < known:
            self.strategy.tell(state.history[self.told])
            self.told += 1
        population = state.populations[known - len(state.history) - 1] if known > 0 else ()
        rng = np.random.default_rng((*self.seed, ASK, number))
        if (proposal := self._propose(number, population, rng)) is None:
            return None
        genome, limit = proposal.genome, effort.allowance(number, self.problem, self.space)
        if proposal.operator != "grid":
            genome = effort.afford(genome, limit, self.problem, self.space)
        founder = state.history[proposal.parents[0]].lineage if genome.weights else None
        candidate = Evaluation(
            number, proposal.parents, proposal.operator, bool(genome.weights), resized(genome, rng), founder=founder
        )
        racing = self.races and proposal.operator not in ("start", "grid")
        return Job(candidate, self.space.weights, (*self.seed, TRAIN, number), bars(population) if racing else ())

    def _propose(self, number: int, population: Population, rng: np.random.Generator) -> Proposal | None:
        if self.state.history and self.state.history[0].operator == "fallback":
            number -= 1
        if number < len(self.starts):
            return Proposal(self.starts[number], "start")
        return self.strategy.ask(number, population, rng)

    def fall_back(self) -> None:
        """Score the quickest model there is, whatever the clock says."""
        rows = len(self.problem.folds[0].train)
        genome = Genome(self.consensus, epochs=int(np.clip(4000 // rows, 1, 30)), learning_rate=0.02, weight_decay=0.3)
        job = Job(Evaluation(0, (), "fallback", False, genome), "inherited", (*self.seed, TRAIN, 0))
        self.record(job(self.problem, lambda: None))
