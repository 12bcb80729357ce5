"""The stages of a search. Each reads what the earlier ones left in the `Search`, and carries on if it was stopped."""

import math
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from evoann.search.budget import SMALL_TABLE_EVALUATIONS, SmallWork, SpentBudget, default_evaluations
from evoann.search.deadline import Stopped, until
from evoann.search.deriving.confirming import Deriving
from evoann.search.ensemble import RefitTask
from evoann.search.loop import FIRST_CANDIDATES, Loop
from evoann.search.screening import screen
from evoann.search.settings import SMALL_WEIGHTS, Stream
from evoann.search.small.evolution import Evolution
from evoann.search.small.population import EvolutionRecord
from evoann.search.workers import Submit, Threads

if TYPE_CHECKING:
    from evoann.search.search import Search

# How a time budget is divided.
MAX_SCREENING_SHARE = 0.4  # evolution must keep the larger part
DERIVING_SHARE = 0.06  # for breeding each derived input
LAST_DERIVING_SHARE = 0.6  # one that is found later would come too late for the ensemble
MAX_REFIT_SHARE = 0.25  # a network that misses its refit is still usable
ONE_REFIT_FOLDS = 2  # a genome that has one network for all folds is refitted in about the time of so many
REFIT_LEADERS = 6  # whose times stand for those of the ensemble's members
REFIT_ROW_FACTOR = 1.25  # a refit trains on all rows, where a fold has four fifths
SMALL_EFFORT = 0.25  # beside an ensemble, in the evaluations that a small network would get as the model


class Session(NamedTuple):
    """What a stage works with, while a search runs."""

    threads: Threads
    submit: Submit
    on_result: Callable[[], object]


Stage = Callable[["Search", Session], None]


def screen_inputs(search: "Search", session: Session) -> None:
    """Rank the inputs, where the search must choose among them."""
    state, problem = search.state, search.plan.problem
    if state.history or search.plan.max_inputs == problem.n_inputs:
        return
    check = until(search.began + MAX_SCREENING_SHARE * search.ensemble_seconds, also=session.threads.check)
    rounds = screen(problem, (*search.seed, Stream.SCREENING), check)
    with suppress(Stopped):
        for done, rankings in enumerate(
            islice(rounds, search.replayed.screening_rounds if search.replayed else None), 1
        ):
            state.screening_rounds, state.rankings = done, rankings


def derive_inputs(search: "Search", session: Session) -> None:
    """Score the first candidates, and look for sums and ratios in what they leave unexplained."""
    state, plan = search.state, search.plan
    if not plan.space.derived or state.derived is not None or len(state.history) > FIRST_CANDIDATES:
        return
    evolve(search, session, FIRST_CANDIDATES)
    if not FIRST_CANDIDATES == len(state.history) < search.max_evaluations or not state.population:
        return
    if search.replayed and search.replayed.derived is not None:
        state.derived = search.replayed.derived
        return
    check = until(search.began + LAST_DERIVING_SHARE * search.ensemble_seconds, also=session.threads.check)
    deriving = Deriving(plan, state.population, (*search.seed, Stream.DERIVING), check)
    with suppress(Stopped):
        deriving.run(DERIVING_SHARE * search.ensemble_seconds)
    state.derived = deriving.kept


def evolve(search: "Search", session: Session, most: float = math.inf) -> None:
    loop = Loop(search.plan, search.state, search.seed, search.settings.starts)

    def deadline() -> float:
        refitting = _refit_seconds(search) / min(session.threads.count, loop.window)
        return search.ensemble_end - min(refitting, MAX_REFIT_SHARE * search.ensemble_seconds)

    if search.replayed and search.replayed.fallback and not search.state.history:
        loop.fall_back()
    loop.run(
        session.submit, session.threads.count, lambda: min(search.evaluation_limit, most), deadline, session.on_result
    )
    if not search.state.history:
        loop.fall_back()
        session.on_result()


EVOLUTION: list[Stage] = [screen_inputs, derive_inputs, evolve]  # all that a search's `State` comes from


def _refit_seconds(search: "Search") -> float:
    """What refitting the ensemble would take on one worker."""
    seconds = [
        each.seconds / len(each.fold_losses)
        for each in search.state.population[:REFIT_LEADERS]
        for _ in range(len(each.networks) or ONE_REFIT_FOLDS)
    ]
    return REFIT_ROW_FACTOR * sum(seconds) * min(search.plan.space.ensemble / max(len(seconds), 1), 1)


def refit(search: "Search", session: Session) -> None:
    """Choose the ensemble, and train its networks on all rows: as many as time allows, in order."""
    state, problem, ensemble = search.state, search.plan.problem, search.choose_ensemble()
    space = search.plan.space.model_copy(update={"start": ()})
    waits, refitted = [], []
    for place, each in enumerate(ensemble.members[: search.replayed.refits if search.replayed else None]):
        task = RefitTask(each, space, (*search.seed, Stream.REFIT, place))
        waits.append(session.submit(task, search.ensemble_end))
    with suppress(Stopped):
        for wait in waits:
            refitted.append(wait())
    problem.release()
    search.ensemble = ensemble.model(refitted)
    search.ensemble_work = SpentBudget(
        rows=state.rows,
        screening_rounds=state.screening_rounds,
        evaluations=len(state.history),
        refits=len(refitted),
        fallback=state.began_with_fallback,
        failed_refits=refitted.count(None),
        derived=state.derived or (),
    )


def distil(search: "Search", session: Session) -> None:
    """Evolve the small network, with the ensemble as its teacher."""
    search.evolution = search.evolution or _evolution(search)

    def on_generation() -> None:
        session.threads.check()
        session.on_result()

    search.evolution.run(search.end, on_generation)


def _evolution(search: "Search") -> Evolution:
    assert search.ensemble
    evolution = search.new_evolution(search.ensemble)
    goal = _small_goal(search, evolution)
    if search.saved and search.saved.columns == evolution.columns and _can_carry_on(search, search.saved, goal):
        evolution = Evolution(evolution.teacher, search.settings, search.saved)
    evolution.goal = goal
    return evolution


def _small_goal(search: "Search", evolution: Evolution) -> SmallWork:
    settings, budget, problem = search.settings, search.budget, search.plan.problem
    if isinstance(budget, SpentBudget) and budget.small:
        return budget.small
    usual = default_evaluations(len(problem.rows))
    evaluations = budget.evaluations or (usual if search.end == math.inf else math.inf)
    if search.stops_early:
        evaluations = len(search.state.history)
    evaluations *= SMALL_TABLE_EVALUATIONS / usual  # a child costs the same on a table of any size
    if not settings.only_small:  # but much more with the weights of many outputs
        evaluations *= SMALL_EFFORT * (SMALL_WEIGHTS / settings.weight_limit(problem.outputs)) ** 1.5
    return evolution.work_of(evaluations)


def _can_carry_on(search: "Search", saved: EvolutionRecord, goal: SmallWork) -> bool:
    settings = search.settings
    has_lost_its_study = settings.only_small and settings.strategy == "optuna"
    if settings.genome or has_lost_its_study or saved.teacher != search.ensemble_work:
        return False
    is_on_the_way = saved.work.trial == goal.trial and saved.work.generations <= goal.generations
    return is_on_the_way or search.end < math.inf
