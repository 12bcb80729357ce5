"""A published network beside an evolved one, as the ozone and cigarette studies report it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from evoann.errors import EvoANNError
from evoann.scoring import metrics
from evoann.scoring.intervals import ERROR, Scale
from evoann.studies import figures
from evoann.studies.script import Study
from evoann.studies.splits import Metric, Splits


def correlation(y: np.ndarray, predicted: np.ndarray) -> float:
    with np.errstate(invalid="ignore", divide="ignore"):
        return float(np.corrcoef(y, predicted)[0, 1])


def relative_errors(y: Any, predicted: Any) -> Any:
    """Measured minus predicted, in % of the measured value; NaN where that is zero."""
    return 100 * (y - predicted) / np.where(y == 0, np.nan, np.abs(y))


MEASURES: dict[str, Metric] = {
    "R": correlation,
    "RMSE": metrics.rmse,
    "mean relative error, %": lambda y, predicted: np.nanmean(np.abs(relative_errors(y, predicted))),
    "rows within 5%, %": lambda y, predicted: float(100 * np.mean(np.abs(y - predicted) <= 0.05 * np.abs(y))),
}


def _scale(measure: str) -> Scale | None:
    """The range of one of MEASURES, or of another whose name says that it is a percentage of the rows."""
    known = {"R": Scale(1, -np.inf), "mean relative error, %": ERROR}
    return known.get(measure, Scale(100, 0) if measure.endswith(", %") else None)


def compare_regressors(
    study: Study,
    splits: Splits,
    models: Mapping[str, Any],
    published: Mapping[str, Any],
    measures: Mapping[str, Metric] = MEASURES,
    target: str = "",
) -> dict[str, Any]:
    """Writes the scores, predictions, error curves and weights of evoann's regressors.

    Returns each, fitted on all rows. `published` maps a measure to the figure that stands beside the first model's.
    """
    held = {name: splits.held_out(model) for name, model in models.items()}
    fitted = {name: splits.fit(model) for name, model in models.items()}
    rows: list[tuple[Any, ...]] = []
    for name, model in fitted.items():
        theirs = {} if rows else published
        trained = model.predict(splits.X)
        for measure, metric in measures.items():
            rows.append(
                (
                    name,
                    measure,
                    theirs.get(measure, ""),
                    metric(splits.y, trained),
                    *held[name].score(metric, scale=_scale(measure)),
                )
            )
    columns = ["network", "measure", "published", "training rows", "held out", "low", "high"]
    study.table("scores", pd.DataFrame(rows, columns=columns), f"Scores over {splits}, with 95% intervals")

    predicted = {name: each.predicted[0] for name, each in held.items()}
    table = {"sample": np.arange(len(splits.y)) + 1, "measured": splits.y}
    for name, values in predicted.items():
        table |= {f"{name}: held out": values, f"{name}: relative error, %": relative_errors(splits.y, values)}
    study.table("predictions", table)
    study.figure("predictions", figures.agreement(splits.y, predicted, relative_errors, target))
    study.figure("error-curves", figures.learning(fitted))

    layers = {name: weight_matrices(model) for name, model in fitted.items()}
    cells = [
        (name, layer, unit, source, weight)
        for name, matrices in layers.items()
        for layer, matrix in matrices.items()
        for (unit, source), weight in matrix.stack().items()
    ]
    study.table("weights", pd.DataFrame(cells, columns=["network", "layer", "unit", "from", "weight"]))
    for name, matrices in layers.items():
        study.figure(f"weights-{name.replace(' ', '-')}", figures.weights(matrices, f"Weights: {name}"))
    return fitted


def weight_matrices(estimator: Any) -> dict[str, pd.DataFrame]:
    """Each layer of the model's first network: a row for each unit, a column for each coded input, and the bias."""
    model = estimator.model_
    member = model.members[0]
    *hidden, output = member.network.tables(member.coding.labels(model.schema), model.outputs.labels, "{unit}")
    matrices = {f"hidden layer {number}": table for number, table in enumerate(hidden, 1)}
    matrices["output layer"] = output.set_axis([str(unit + 1) for unit in range(len(output))])
    return {name: table.rename(columns={"(bias)": "bias"}) for name, table in matrices.items()}


def least_input(curve: pd.DataFrame, wanted: float) -> float:
    """The least value at which one of `response_curves`' curves reaches `wanted`; NaN if it never does."""
    if curve["value"].duplicated().any():
        raise EvoANNError("These are several curves. Take one at a time, as from curves.groupby(held_input).")
    values, responses = curve.sort_values("value")[["value", "response"]].to_numpy(float).T
    reached = responses >= wanted
    if not reached.any():
        return np.nan
    first = int(reached.argmax())
    crossing = slice(max(first - 1, 0), first + 1)
    return float(np.interp(wanted, responses[crossing], values[crossing]))
