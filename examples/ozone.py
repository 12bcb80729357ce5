"""Ozone: removal from dose and inlet UV254, by the published 2-12-6-1 network and an evolved one; then the least dose.

The study's table is not public, so without --data this runs on a simulated one. In yours, the first numeric input is
the dose and the second the inlet.
"""

from math import ceil
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from evoann import BPRegressor, EvoANNError, EvoANNRegressor, optimize, plots, response_curves, run_search
from evoann.reading import Dataset
from evoann.studies import MEASURES, Splits, Study, compare_regressors, least_input, relative_errors, run, simulated

# All that the study gives of its data. It does not say at which inlets, so no network of ours can be asked about them.
CHECK_POINTS = pd.DataFrame(
    [(1.42, 58.1, 57.3), (2.51, 78.8, 77.7), (3.21, 89.6, 90.5), (4.29, 96.5, 97.9), (5.24, 97.8, 97.9)],
    columns=["dose", "measured", "predicted"],
)
INLETS = [0.076, 0.083, 0.092, 0.105, 0.116, 0.128]


def main(study: Study) -> None:
    data = study.load(study.source(simulated.ozone(), target="removal"), task="regression")
    X, y = data.inputs, data.target.iloc[:, 0]
    if len(numeric := X.select_dtypes("number").columns) < 2:
        raise EvoANNError("This study needs two inputs that hold numbers: the dose, then the inlet.")
    dose, inlet = numeric[:2]

    network = BPRegressor(
        (12, 6),
        activation="tanh",
        trainer="lm",
        coding="minmax",
        start="nguyen-widrow",
        epochs=1000,
        validation_fraction=0.15,
        random_state=study.seed,
    )
    search = EvoANNRegressor(search_space="ozone", n_evaluations=6 if study.quick else 80, random_state=study.seed)
    splits = Splits(X, y, ceil(len(y) / 5), 1 if study.quick else 3, data.group_names, study.seed)
    _, measured, predicted = CHECK_POINTS.to_numpy().T
    published = {name: f"{metric(measured, predicted):.4g} on 5 points" for name, metric in MEASURES.items()}
    fitted = compare_regressors(study, splits, {"BP 12-6": network, "evolved": search}, published, target=y.name)
    errors = relative_errors(measured, predicted)
    study.say(f"The published check points' relative errors are {', '.join(f'{each:+.1f}%' for each in errors)}.")

    # A network says nothing of inlets that it never saw.
    known = X[inlet][np.isfinite(X[inlet])]
    covered = known.min() <= min(INLETS) and max(INLETS) <= known.max() < 10 * max(INLETS)
    inlets = INLETS if covered else known.quantile(np.linspace(0.1, 0.9, 6), "nearest").unique()
    wanted, least, tables = study.options.wanted, pd.DataFrame({inlet: inlets}), []
    for name, model in fitted.items():
        curves = response_curves(model, X, dose, at={inlet: inlets}, points=100, outputs=[y.name])
        study.figure(f"response-{name.replace(' ', '-')}", plots.response_curves(curves, title=name))
        least[name] = [least_input(curve, wanted) for _, curve in curves.groupby(curves.columns[2], sort=False)]
        tables.append(curves.assign(network=name))
    study.table("response-curves", pd.concat(tables))
    least["optimize"] = least_by_optimize(study, data, dose, [{inlet: each} for each in inlets])
    if not study.options.data and 0 < wanted < 100:
        least["simulated truth"] = [
            brentq(lambda x, at: simulated.ozone_removal(x, at) - wanted, 0, 1e3, at) for at in inlets
        ]
    study.table(
        "least-dose", least, f"The least {dose} for a {y.name} of {wanted:g}; blank if none in the table's range"
    )


def least_by_optimize(study: Study, data: Dataset, dose: str, conditions: list[dict]) -> list[float]:
    """As `evoann optimize RUN --minimize dose --within removal=90: --fix inlet=0.105` would answer."""
    evaluations, reached = 3 if study.quick else 40, {data.target.columns[0]: (study.options.wanted, None)}

    def least(fixed: dict) -> float:
        try:
            found = optimize(searched, minimize=dose, within=reached, fix=fixed, seed=study.seed)
        except EvoANNError as error:  # no dose reaches it
            study.say(str(error))
            return np.nan
        return found.best[dose]

    with TemporaryDirectory() as folder:
        searched = run_search(data, out=folder, search_space="ozone", n_evaluations=evaluations, seed=study.seed)
        return [least(each) for each in conditions]


if __name__ == "__main__":
    run("ozone", main, wanted={"type": float, "default": 90, "help": "the removal to reach (default: 90)"})
