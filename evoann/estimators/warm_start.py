"""Carrying an estimator's search on from its last fit."""

import warnings
from dataclasses import dataclass, replace

import numpy as np

from evoann.data.table import Table
from evoann.search.budget import Budget, default_evaluations
from evoann.search.history import State
from evoann.search.search import Search, should_begin_again
from evoann.search.settings import Settings
from evoann.search.small.population import EvolutionRecord


@dataclass(frozen=True, eq=False)
class LastSearch:
    rows: np.ndarray
    fingerprint: str  # of the table
    settings: Settings
    evaluations: int | None  # that it was to reach
    state: State
    evolution: EvolutionRecord | None

    @classmethod
    def of(cls, search: Search, table: Table) -> "LastSearch":
        evaluations, evolution = search.budget.evaluations, search.checkpoint().small
        return cls(search.rows, table.fingerprint(), search.settings, evaluations, search.state, evolution)


def next_search(table: Table, rows: np.ndarray, settings: Settings, budget: Budget, last: LastSearch | None) -> Search:
    """Weights and fitness belong to their folds, so a search of other rows or settings takes over structures alone."""
    if last is None:
        return Search(table, rows, settings, budget)
    if (
        (last.fingerprint, last.settings) != (table.fingerprint(), _like(settings, last.settings))
        or not np.array_equal(last.rows, rows)
        or should_begin_again(last.state, budget, len(rows), table.values.shape[1])
    ):
        return Search(table, rows, replace(settings, starts=last.state.best_structures()), budget)
    done = max(last.evaluations or 0, len(last.state.history)) if settings.only_small else len(last.state.history)
    if budget.evaluations and budget.evaluations <= done:
        warnings.warn(f"n_evaluations is the total, and {done} are done. Raise it to search further.", stacklevel=3)
    elif not (budget.evaluations or budget.seconds):
        budget = Budget(done + default_evaluations(len(rows), settings.space.evaluations))
    return Search(table, rows, last.settings, budget, last.state, saved=last.evolution)


def _like(settings: Settings, last: Settings) -> Settings:
    """A search keeps the seed and the starts that it began with."""
    return replace(settings, seed=last.seed, starts=last.starts)
