"""What a run keeps of a finished search."""

import math
from dataclasses import replace

from evoann.data.table import Table
from evoann.experiment.fold_search import FoldResult
from evoann.model.ensemble import Model
from evoann.runs.records import SMALL, SearchOutcome
from evoann.scoring.baselines import linear_predictions
from evoann.scoring.outer_folds import OuterFold
from evoann.search.blas import single_blas_thread
from evoann.search.whole import WholeSearch

SIZES = (2, 3, 4, 6, 8, 10, 15, 20, 30, 50, 100, 200)  # round numbers of weights, for the size objective's table


def outcome_of(table: Table, fold: OuterFold, found: FoldResult, small: dict[str, Model]) -> SearchOutcome:
    outcome = SearchOutcome(found.spent, found.seconds, found.model.support_)
    if not len(fold.test):
        return outcome
    settings, rows, values = found.search.whole_settings, found.search.problem.rows, fold.test_values
    with single_blas_thread():
        return replace(
            outcome,
            predictions=found.predictions,
            linear=linear_predictions(table, rows, values, str(settings.metric), settings.max_features),
            small_predictions={name: model.evaluate(values) for name, model in small.items()},
            small_supports={name: model.support_ for name, model in small.items()},
        )


def small_models(search: WholeSearch) -> dict[str, Model]:
    """By name: the small network and, under the size objective, the best within each round number of weights."""
    if not (evolution := search.evolution):
        return {}
    settings, outputs = search.whole_settings, search.problem.outputs
    limits = sorted({*(outputs.needed - 1 + size for size in SIZES), most := settings.weight_limit(outputs)})
    sizes = {f"{SMALL}-{limit}": limit for limit in limits if limit <= most and settings.objective == "size"}
    with single_blas_thread():
        return {name: evolution.model(limit) for name, limit in ({SMALL: math.inf} | sizes).items()}
