"""The ordinary models, given the same rows, metric and cap on inputs as a search."""

import math
import time
import warnings
from collections.abc import Callable

import numpy as np
from threadpoolctl import threadpool_limits

from evoann.comparison import learners
from evoann.comparison.standings import Fit
from evoann.data.table import Table
from evoann.model.surface import SURFACE
from evoann.scoring.baselines import by_elimination, penalised, surface
from evoann.scoring.pls import pls, pls_name
from evoann.scoring.tuning import Fitted, FoldData
from evoann.search.settings import Settings

Learner = Callable[..., Fitted]  # of the FoldData; and for those in `learners`, of a Clock too


def ordinary_models(task: str, with_surface: bool = False) -> dict[str, Learner]:
    return {
        **({SURFACE: surface} if with_surface else {}),
        pls_name(task): pls,
        "logistic" if task == "classification" else "ridge": penalised,
        "plain BP": learners.backpropagation,
        "random forest": learners.forest,
        "gradient boosting": learners.boosting,
    }


def fit_predict(
    learner: Learner,
    table: Table,
    train: np.ndarray,
    test: np.ndarray,
    settings: Settings,
    jobs: int,
    deadline: float = math.inf,
) -> Fit:
    """Of the `test` matrix, from the `train` rows alone. Trees stop growing at the `deadline`, by time.monotonic()."""
    began = time.monotonic()
    clock = learners.Clock(deadline)
    data = FoldData.of(table, train, test, str(settings.metric), settings.seed, jobs)
    if data.classify:  # a search does not know the classes of its test rows, so nor may its rivals
        data.class_sizes = np.bincount(table.y[train], minlength=table.outputs.count)
    grows_trees = learner in (learners.forest, learners.boosting)
    heeds_clock = grows_trees or learner is learners.backpropagation
    threads = {"blas": 1, "openmp": jobs if data.table.values.size > 200_000 else 1}
    with threadpool_limits(threads), warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")  # about rare classes, constant targets and convergence
        if settings.max_features and table.is_capped_by(settings.max_features):
            if grows_trees:
                data = data.only(np.sort(_by_importance(data, settings.max_features, clock)))
            else:
                data = data.only(by_elimination(data, settings.max_features))
        predictions, size = learner(data, clock) if heeds_clock else learner(data)
    return Fit(data.restored(predictions), data.test.shape[1], size, time.monotonic() - began, cut_short=clock.ran_out)


def _by_importance(data: FoldData, count: int, clock: learners.Clock) -> np.ndarray:
    x, sources = data.standardised()
    forest = learners.grow_forest(
        data, x, np.arange(len(x)), 100, clock.allow(learners.SELECTION_SHARE), max_features="sqrt"
    )
    return np.argsort(-np.bincount(sources, forest.feature_importances_, data.test.shape[1]), kind="stable")[:count]
