"""One whole search within its budget: screen the inputs, evolve, and build the model."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from evoann.data.table import Table
from evoann.errors import EvoANNError
from evoann.genome import Evaluation
from evoann.model import Member, Model
from evoann.search import effort, ensemble
from evoann.search.fitness import Stopped
from evoann.search.loop import Loop
from evoann.search.problem import LARGE_ROWS, Problem
from evoann.search.screening import screen
from evoann.search.workers import Submit, Workers, single_blas_thread, until
from evoann.settings import Budget, Settings, Work
from evoann.state import State

FOLDS, SCREENING, ENSEMBLE, REFIT = range(2, 6)  # streams of randomness, after the loop's two
SCREENING_SHARE, REFIT_SHARE = 0.4, 0.25  # the most of a time budget that each may take


def default_evaluations(rows: int) -> int:
    return 150 if rows < LARGE_ROWS else 40


@dataclass
class Search:
    """A search of some `rows` of a table. `number` tells it from the run's other searches, in its seeds."""

    table: Table
    rows: np.ndarray
    settings: Settings
    state: State
    number: int = 0

    def run(
        self, budget: Budget | Work, workers: Workers, on_result: Callable[[], None] = lambda: None
    ) -> tuple[Model, Work]:
        """Carry on from `state`. Given the Work that an earlier search returned, repeat that search exactly."""
        began, state = time.monotonic(), self.state
        replay = budget if isinstance(budget, Work) else None
        seconds = budget.seconds if isinstance(budget, Budget) and budget.seconds else math.inf
        limit = budget.evaluations or (math.inf if seconds < math.inf else default_evaluations(len(self.rows)))
        if not state.history:
            state.rows = replay.rows if replay else self._affordable_rows(seconds)
        with single_blas_thread():
            self._set_up()
            if not state.history:
                self._screen(replay.screening_rounds if replay else None, began + SCREENING_SHARE * seconds)
            self.loop = loop = Loop(self.problem, self.settings, self._seed(), state)
            if replay and replay.fallback and not state.history:
                loop.fall_back()
            end = began + seconds - min(0.01 + 0.005 * seconds, 0.2 * seconds) if seconds < math.inf else math.inf
            parallel = min(workers.count, loop.window)
            with workers.on(self.problem) as submit:
                most = REFIT_SHARE * seconds
                loop.run(
                    submit,
                    workers.count > 1,
                    limit,
                    lambda: end - min(self._refit_seconds() / parallel, most),
                    on_result,
                )
                if not state.history:
                    loop.fall_back()
                    on_result()
                seats, sharpness = self._seats(self._candidates())
                members = self._refit(seats[: replay.refits] if replay else seats, submit, end)
            self.problem.release()
            model = self._model(members, seats[len(members) :], sharpness)
        fallback = state.history[0].operator == "fallback"
        return model, Work(state.rows, state.screening_rounds, len(state.history), len(members), fallback)

    @property
    def ready(self) -> bool:
        """Whether `run` has come far enough for the methods below."""
        return hasattr(self, "loop")

    def model_so_far(self) -> Model:
        """The ensemble of the networks as they were validated. It trains nothing."""
        return self._model([], *self._seats(self._candidates()))

    def genome_model(self, evaluation: Evaluation) -> Model:
        """One genome alone: the mean of its folds' networks."""
        folds = len(evaluation.networks)
        return self._model([], [ensemble.Seat(evaluation, fold, 1 / folds) for fold in range(folds)], 1.0)

    def _seed(self, *stream: int) -> tuple[int, ...]:
        return (self.settings.seed, self.number, *stream)

    def _affordable_rows(self, seconds: float) -> int:
        rows = (seconds + 0.05) * min(40_000, 2e6 / len(self.table.schema.names))
        return int(min(len(self.rows), max(rows, 60)))

    def _set_up(self) -> None:
        rows, rng = self.rows, np.random.default_rng(self._seed(FOLDS))
        if self.state.rows < len(rows):
            rows = np.sort(rng.choice(rows, self.state.rows, replace=False))
        self.problem = Problem.build(self.table, rows, self.settings.metric, self.settings.space.folds, rng)

    def _screen(self, rounds: int | None, deadline: float) -> None:
        count = self.problem.n_inputs
        if self.settings.objective == "size" or (self.settings.max_features or count) < count:
            with suppress(Stopped):
                for done, rankings in enumerate(
                    islice(screen(self.problem, self._seed(SCREENING), until(deadline)), rounds)
                ):
                    self.state.screening_rounds, self.state.rankings = done + 1, rankings

    def _candidates(self) -> tuple[Evaluation, ...]:
        population = self.state.population
        if not population:
            raise EvoANNError(f"No candidate could be scored: {self.state.history[0].error.rstrip('.')}.")
        good = ensemble.as_good_as_best(population, self.problem.classify)
        if self.settings.objective == "size":
            return (min(good, key=lambda each: (each.n_inputs, each.n_weights)),)
        # A mask that wins by less than the noise would differ from fold to fold, so screening's own is preferred.
        consensus = self.loop.consensus
        if self.state.rankings and any(each.genome.mask == consensus for each in good):
            population = tuple(each for each in population if each.genome.mask == consensus)
        if self.settings.space.ensemble == 1:
            return population[:1]
        return ensemble.within_cap(population, self.loop.cap, self.problem.n_inputs)

    def _seats(self, population: tuple[Evaluation, ...]) -> tuple[list[ensemble.Seat], float]:
        problem = self.problem
        shares = ensemble.choose_shares(population, problem, np.random.default_rng(self._seed(ENSEMBLE)))
        size = 1 if self.settings.objective == "size" else self.settings.space.ensemble
        seats = ensemble.seat(population, shares, size, len(problem.folds))
        if not problem.classify:
            return seats, 1.0
        sharpness = ensemble.choose_sharpness(sum(seat.share * seat.evaluation.predictions for seat in seats), problem)  # type: ignore
        # Screening saw the validation rows, which flatters them: they may argue for less confidence, never more.
        return seats, min(sharpness, 1.0) if self.state.rankings else sharpness

    def _refit_seconds(self) -> float:
        leaders, folds = self.state.population[:6], len(self.problem.folds)
        seats = min(self.settings.space.ensemble, len(leaders) * folds)
        return 1.25 * seats * sum(each.seconds for each in leaders) / max(len(leaders), 1) / folds

    def _refit(self, seats: Sequence[ensemble.Seat], submit: Submit, deadline: float) -> list[Member]:
        """As many as time allows, in order."""
        space, members, waits = self.loop.space, [], []
        for i, seat in enumerate(seats):
            nominal = effort.cost(seat.evaluation.genome, self.problem, space)
            waits.append(submit(ensemble.Refit(seat, space.weights, self._seed(REFIT, i)), nominal, deadline))
        with suppress(Stopped):
            for wait in waits:
                members.append(wait())
        return members

    def _model(self, refitted: list[Member], seats: Sequence[ensemble.Seat], sharpness: float) -> Model:
        members = refitted + [seat.member(self.problem) for seat in seats]
        codings: dict[object, Member] = {}
        for i, member in enumerate(members):  # equal codings from different workers become one
            coding = member.coding
            key = (coding.name, *(array.tobytes() for array in vars(coding).values() if isinstance(array, np.ndarray)))
            members[i] = replace(member, coding=codings.setdefault(key, member).coding)
        return Model(self.problem.schema, self.problem.outputs, tuple(members), sharpness)
