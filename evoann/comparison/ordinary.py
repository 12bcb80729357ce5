"""The ordinary models, given the same rows, metric and cap on inputs as a search."""

import math
import time
import warnings
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from evoann.comparison import learners
from evoann.comparison.standings import Fit
from evoann.data.schema import Schema
from evoann.data.table import Table
from evoann.model.coding import SLOTS
from evoann.model.surface import SURFACE
from evoann.scoring.baselines import by_elimination, penalised_predictions, surface
from evoann.scoring.pls import pls, pls_name
from evoann.scoring.tuning import Fitted, FoldData
from evoann.search.settings import Settings

Learner = Callable[..., Fitted]  # of the FoldData; and for trees, of a Clock too


def ordinary_models(task: str, with_surface: bool = False) -> dict[str, Learner]:
    return {
        **({SURFACE: surface} if with_surface else {}),
        pls_name(task): pls,
        "logistic" if task == "classification" else "ridge": _linear,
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
    began, clock = time.monotonic(), learners.Clock(deadline)
    data = FoldData.of(table, train, test, str(settings.metric), settings.seed, jobs)
    grows_trees = learner in (learners.forest, learners.boosting)
    training = data.table
    threads = {"blas": 1, "openmp": jobs if training.values.size > 200_000 else 1}
    with threadpool_limits(threads), warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")  # about rare classes, constant targets and convergence
        if settings.max_features and settings.max_features < test.shape[1]:
            if grows_trees:
                data = _narrowed(data, np.sort(_by_importance(data, settings.max_features, clock)))
            else:
                data = _narrowed(data, by_elimination(training, np.arange(len(train)), settings.max_features))
        predictions, size = learner(data, clock) if grows_trees else learner(data)
    return Fit(data.restored(predictions), data.test.shape[1], size, time.monotonic() - began, cut_short=clock.ran_out)


def _linear(data: FoldData) -> Fitted:
    predictions = penalised_predictions(data.table, np.arange(len(data.table.y)), data.test, data.metric, None)
    outputs = 1 if data.classify and predictions.shape[1] == 2 else predictions.shape[1]
    return predictions, (len(_standardised(data)[1]) + 1) * outputs


def _narrowed(data: FoldData, inputs: np.ndarray) -> FoldData:
    table = data.table
    schema = Schema(tuple(table.schema.names[i] for i in inputs), tuple(table.schema.levels[i] for i in inputs))
    narrow = replace(table, schema=schema, values=table.values[:, inputs], spectrum=None)
    return replace(data, table=narrow, test=data.test[:, inputs])


def _standardised(data: FoldData) -> tuple[np.ndarray, np.ndarray]:
    """The coded training rows, and the input that each column comes from."""
    coding = data.coding("standard")
    return coding.apply(data.table.values), coding.columns // SLOTS


def _by_importance(data: FoldData, count: int, clock: learners.Clock) -> np.ndarray:
    x, sources = _standardised(data)
    forest = learners.grow_forest(
        data, x, np.arange(len(x)), 100, clock.allow(learners.SELECTION_SHARE), max_features="sqrt"
    )
    return np.argsort(-np.bincount(sources, forest.feature_importances_, data.test.shape[1]), kind="stable")[:count]
