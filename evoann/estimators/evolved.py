"""The search as scikit-learn estimators."""

import time
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from evoann.errors import EvoANNError, suggest
from evoann.estimators.base import ModelClassifier, ModelEstimator, ModelRegressor
from evoann.model.ensemble import Model
from evoann.model.slips import find_slips, slip_notes, warn_of_slips
from evoann.model.spelling import column_range
from evoann.model.table import Table
from evoann.search.history import best_within, history_frame
from evoann.search.selection import front
from evoann.search.settings import Budget, Metric, Settings
from evoann.search.warmup import warm_up
from evoann.search.whole import WholeSearch
from evoann.search.workers import make_workers


class _EvoANN(ModelEstimator):
    def __init__(
        self,
        *,
        time_budget: float | None = None,
        n_evaluations: int | None = None,
        strategy: str = "genetic",
        search_space: Any = None,
        max_features: int | None = None,
        max_weights: int | None = None,
        metric: Metric | None = None,
        objective: str = "loss",
        spectrum: str | None = None,
        independent: bool = False,
        as_typed: bool = False,
        n_jobs: int | None = -1,
        client: Any = None,
        random_state: Any = None,
    ) -> None:
        self.time_budget = time_budget
        self.n_evaluations = n_evaluations
        self.strategy = strategy
        self.search_space = search_space
        self.max_features = max_features
        self.max_weights = max_weights
        self.metric = metric
        self.objective = objective
        self.spectrum = spectrum
        self.independent = independent
        self.as_typed = as_typed
        self.n_jobs = n_jobs
        self.client = client
        self.random_state = random_state

    def __sklearn_clone__(self) -> Self:
        """A Dask client cannot be copied, so clones share it."""
        return BaseEstimator.__sklearn_clone__(copy(self).set_params(client=None)).set_params(client=self.client)

    def __getstate__(self) -> dict[str, Any]:
        """Nor can it be pickled, so its scheduler's address stands in."""
        scheduler = getattr(self.client, "scheduler", None)
        return super().__getstate__() | {"client": getattr(scheduler, "address", self.client)}

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Search on these rows. Replicates, and rows that share a value of `groups`, always share a fold."""
        budget = Budget(self.n_evaluations, self.time_budget)
        settings = Settings.checked(
            self._task,
            space=self.search_space,
            metric=self.metric,
            strategy=self.strategy,
            objective=self.objective,
            max_features=self.max_features,
            max_weights=self.max_weights,
            seed=self._seed(),
        )
        with make_workers(self.n_jobs, self.client) as workers:
            warm_up(settings.strategy, settings.is_sparse)
            began = time.monotonic()
            inputs, target = self._training_data(X, y)
            spectrum = self._named_spectrum()
            table = Table.build(inputs, target, self._task, groups, (), self.independent, spectrum)
            self.groups_ = table.units
            table, rows = (table, np.arange(len(table.y))) if self.as_typed else _without_slips(table)
            search = WholeSearch(table, rows, settings.suited_to(table), budget.after(time.monotonic() - began))
            # After Ctrl-C in a notebook, the best so far stays usable.
            model, _ = search.run(workers, on_interrupt=lambda _: self._keep(search, search.model_so_far()))
        return self._keep(search, model)

    def _named_spectrum(self) -> range | None:
        if self.spectrum is None:
            return None
        names = list(getattr(self, "feature_names_in_", [f"x{i}" for i in range(self.n_features_in_)]))

        def refuse(name: str, _: str) -> None:
            raise EvoANNError(f"X has no column {name!r}, which spectrum names. {suggest(name, names)}")

        text = str(self.spectrum)
        return range(0) if text.strip().lower() == "none" else column_range(text, names, "spectrum", refuse)

    def _keep(self, search: WholeSearch, model: Model) -> Self:
        self.model_, self.support_ = model, model.support_
        if model.sparse and (evolution := search.evolution):
            self.best_genome_: Any = model.sparse.network
            self.best_model_, self.best_fitness_ = model, evolution.fittest().loss
            self.history_ = pd.DataFrame(evolution.population.logbook)
            self.front_ = pd.DataFrame(evolution.front())
            return self
        best, history = best_within(search.state.population, model.support_), search.state.history
        self.best_genome_, self.best_fitness_ = best.genome, best.rank[0]
        self.best_model_ = search.genome_model(best)
        self.history_ = history_frame(history, search.settings.space.population)
        self.front_ = self.history_.iloc[[each.id for each in front(history)]].reset_index(drop=True)
        return self


def _without_slips(table: Table) -> tuple[Table, np.ndarray]:
    """With a gap for each slip in an input; and the rows that have none in their target."""
    numeric, classify = np.flatnonzero(~table.schema.categorical), table.outputs.classes is not None
    columns = [table.values[:, i] for i in numeric] + ([] if classify else list(table.y.T))
    names = [*(table.schema.names[i] for i in numeric), *table.outputs.names]
    slips, kept, cells = find_slips(columns, table.y if classify else None), np.ones(len(table.y), bool), []
    values = table.values.copy() if slips else table.values
    for at, rows in slips.items():
        cells.append((f"Row {rows[0]}, column {names[at]!r}: {columns[at][rows[0]]:g}", len(rows), at >= len(numeric)))
        if at < len(numeric):
            values[rows, numeric[at]] = np.nan
        else:
            kept[rows] = False
    warn_of_slips(slip_notes(cells, "set as_typed=True"))
    return replace(table, values=values), np.flatnonzero(kept)


_DOC = """

    Parameters
    ----------
    time_budget : seconds for the whole fit.
    n_evaluations : candidates to try. With neither budget, 150 (40 from 2,500 rows); with both, whichever ends first.
    strategy : "genetic", "optuna", "random" or "grid".
    search_space : a built-in name, the path of a TOML file, or a dict of its keys.
    max_features : the most inputs that the whole final model may need.
    max_weights : the model is then one sparse network, with at most this many weights and biases.
    metric : the fitness: {metrics}; or a function (y, {predicted}) -> loss.
    objective : "loss", or "size" to keep one small network, and in `front_` the best of each size.
    spectrum : "FIRST:LAST", the columns of a spectrum by name or by number from 1; or "none". By default, looked for.
    independent : whether the rows are known to be separate samples, so that no replicates are looked for.
    as_typed : whether to keep values that look like slips, such as -999 or a target 100 times too large.
    n_jobs : threads; -1 is all cores. Without a time budget it never changes the result.
    client : a Dask client, or a scheduler's address, to evaluate on a cluster.
    random_state : the seed.

    Attributes
    ----------
    model_ : the ensemble that predicts, or the small network.
    best_genome_, best_model_ : the best genome among the ensemble's inputs, and a model of it alone.
    best_fitness_ : its validation fitness, lower being better. The search chose it, so it flatters: do not publish it.
    history_, front_ : DataFrames of every evaluation, and of the front of fitness against size.
    groups_ : for each training row, a number that it shares with its copies, replicates and group.
    support_ : for each input, whether the model needs it.
"""


class EvoANNClassifier(_EvoANN, ModelClassifier):
    __doc__ = "Evolves an ensemble of neural networks that predicts a class." + _DOC.format(
        metrics='"log_loss" (default), "accuracy", "balanced_accuracy" or "auc"', predicted="probabilities"
    )


class EvoANNRegressor(_EvoANN, ModelRegressor):
    __doc__ = "Evolves an ensemble of neural networks that predicts one or several numbers." + _DOC.format(
        metrics='"rmse" (default), "mae" or "r2"', predicted="predicted"
    )
