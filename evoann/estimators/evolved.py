"""The search as scikit-learn estimators."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, check_is_fitted

from evoann.data.spelling import column_range
from evoann.data.table import Table
from evoann.errors import EvoANNError, suggest
from evoann.estimators.base import ModelClassifier, ModelEstimator, ModelRegressor
from evoann.estimators.warm_start import LastSearch, next_search
from evoann.families.sparse.network import is_small, small_network
from evoann.model.ensemble import Model
from evoann.prediction.basis import Basis
from evoann.progress import progress_bar
from evoann.runs.records import TrainingSample
from evoann.search.budget import Budget
from evoann.search.history import history_frame
from evoann.search.options import OPTIONS, SearchOptions
from evoann.search.plan import suited_to
from evoann.search.search import Search
from evoann.search.selection import front
from evoann.search.settings import Settings
from evoann.search.warmup import warm_up
from evoann.search.workers import make_executor


@dataclass(kw_only=True, eq=False, repr=False)
class _EvoANN(SearchOptions, ModelEstimator):
    spectrum: str | None = None
    independent: bool = False
    warm_start: bool = False
    verbose: int = 0
    n_jobs: int | None = -1
    client: Any = None
    random_state: Any = None

    def __sklearn_clone__(self) -> Self:
        """A Dask client cannot be copied, so clones share it."""
        return BaseEstimator.__sklearn_clone__(copy(self).set_params(client=None)).set_params(client=self.client)

    def __getstate__(self) -> dict[str, Any]:
        """Nor can it be pickled, so its scheduler's address stands in. A population is large, and seldom needed."""
        scheduler = getattr(self.client, "scheduler", None)
        state = super().__getstate__() | {"client": getattr(scheduler, "address", self.client)}
        return {name: each for name, each in state.items() if name != "_last_search" or self.warm_start}

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Search on these rows. Replicates, and rows that share a value of `groups`, always share a fold.

        `sample_weight` says how much each row counts, in training, in the fitness and in the choice of the ensemble.
        """
        budget = Budget(self.n_evaluations, self.time_budget)
        settings = Settings.of(self, self._task, self._seed(), for_estimator=True)
        with make_executor(self.n_jobs, self.client) as executor:
            warm_up(settings.strategy, settings.only_small)
            began = time.monotonic()
            inputs, target = self._training_data(X, y)
            spectrum = self._named_spectrum()
            table = Table.build(inputs, target, self._task, groups, (), self.independent, spectrum)
            self.groups_ = table.groups
            table, rows = _weighted(table, sample_weight)
            last = getattr(self, "_last_search", None) if self.warm_start else None
            search = next_search(table, rows, suited_to(table, settings), budget.after(time.monotonic() - began), last)
            (workers,) = executor.divided(1)
            with _watching(self.verbose) as show:
                # After Ctrl-C in a notebook, the best so far stays usable.
                model, _ = search.run(workers, show, lambda _: self._keep(search, search.model_so_far(), table, rows))
                show(search)
        return self._keep(search, model, table, rows)

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each input's share of the model's sensitivity. It is worked out when first asked for."""
        check_is_fitted(self, "model_")
        return self._basis.importances

    def _named_spectrum(self) -> range | None:
        if self.spectrum is None:
            return None
        names = list(getattr(self, "feature_names_in_", [f"x{i}" for i in range(self.n_features_in_)]))

        def refuse(name: str, _: str) -> None:
            raise EvoANNError(f"X has no column {name!r}, which spectrum names. {suggest(name, names)}")

        text = str(self.spectrum)
        return range(0) if text.strip().lower() == "none" else column_range(text, names, "spectrum", refuse)

    def _keep(self, search: Search, model: Model, table: Table, rows: np.ndarray) -> Self:
        self.model_, self.support_ = model, model.support_
        self.derived_ = model.derived
        self._basis = Basis(model, TrainingSample.of(table, rows), table.spectrum)
        self._last_search = LastSearch.of(search, table)
        if is_small(model) and (evolution := search.evolution):
            self.best_genome_: Any = small_network(model)
            self.best_model_, self.best_fitness_ = model, evolution.fittest().loss
            self.history_ = pd.DataFrame(evolution.population.logbook)
            self.front_ = pd.DataFrame(evolution.front())
            return self
        best, history = search.state.population[0], search.state.history
        self.best_genome_, self.best_fitness_ = best.genome, best.rank[0]
        self.best_model_ = search.genome_model(best)
        self.history_ = history_frame(history, search.settings.space.population)
        self.front_ = self.history_.iloc[[each.id for each in front(history)]].reset_index(drop=True)
        return self


@contextmanager
def _watching(verbose: int) -> Iterator[Callable[[Search], None]]:
    if not verbose:
        yield lambda _: None
        return
    with progress_bar("starting", lines=5) as show:
        yield lambda search: show(search.progress, search.progress_words)


def _weighted(table: Table, sample_weight: Any) -> tuple[Table, np.ndarray]:
    """The table with these weights, and the rows that have any."""
    rows = np.arange(len(table.y))
    if sample_weight is None:
        return table, rows
    weights = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != table.y.shape[:1]:
        raise EvoANNError(f"sample_weight has shape {weights.shape}. Give one number for each of {len(table.y)} rows.")
    if weights.min() < 0 or not len(rows := rows[weights[rows] > 0]):
        raise EvoANNError("sample_weight must have no negative weights, and must not be all zero. Correct it.")
    return replace(table, weights=weights) if np.ptp(weights[rows]) else table, rows


_DOC = """

    Parameters
    ----------
{options}
        A search space may also be a dict of its keys, and the metric {metrics}a function (y, {predicted}) -> loss.
    spectrum : "FIRST:LAST", the columns of a spectrum by name or by number from 1; or "none". By default, looked for.
    independent : whether the rows are known to be separate samples, so that no replicates are looked for.
    warm_start : whether a further fit carries on: to a higher n_evaluations in all, or for time_budget more seconds.
        On other rows, it begins a new search from the best structures of the last.
    verbose : whether to show progress: a bar in a terminal, and a few lines in a notebook.
    n_jobs : threads; -1 is all cores. Without a time budget it never changes the result.
    client : a Dask client, or a scheduler's address, to search on a cluster's worker.
    random_state : the seed.

    Attributes
    ----------
    model_ : the ensemble that predicts, or the small network.
    best_genome_, best_model_ : the genome with the best fitness, and a model of it alone.
    best_fitness_ : its validation fitness, lower being better. The search chose it, so it flatters: do not publish it.
    history_, front_ : DataFrames of every evaluation, and of the front of fitness against size.
    feature_importances_ : each input's share of the model's sensitivity.
    groups_ : for each training row, a number that it shares with its copies, replicates and group.
    derived_ : the model's derived inputs, as texts.
    support_ : for each input, whether the model needs it.
"""


_OPTIONS = "\n".join(f"    {name} : {option.help}" for name, option in OPTIONS.items())


class EvoANNClassifier(_EvoANN, ModelClassifier):
    __doc__ = "Evolves an ensemble of neural networks that predicts a class." + _DOC.format(
        options=_OPTIONS, metrics="f1, average_precision or ", predicted="probabilities"
    )


class EvoANNRegressor(_EvoANN, ModelRegressor):
    __doc__ = "Evolves an ensemble of neural networks that predicts one or several numbers." + _DOC.format(
        options=_OPTIONS, metrics="", predicted="predicted"
    )
