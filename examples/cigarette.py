"""Cigarette impact (Li et al., 2016): a sensory score from nicotine and pH, by published and evolved networks.

The study's table is not public, so without --data this runs on a simulated one.
"""

import numpy as np

from evoann import BPRegressor, EvoANNRegressor
from evoann.studies import MEASURES, Splits, Study, compare_regressors, run, simulated

PUBLISHED = {"R": "0.976 or more", "mean relative error, %": "under 5", "errors under 0.5, %": "most"}
TEST_SHARE = 55 / 255


def main(study: Study) -> None:
    data = study.load(study.source(simulated.cigarette(), target="impact"), task="regression")
    X, y = data.inputs, data.target.iloc[:, 0]

    def published(units, activation, epochs):
        return BPRegressor(
            units,
            activation=activation,
            trainer="sgd",
            learning_rate=0.1,
            momentum=0.6,
            batch_size=len(y),  # an iteration is one step on all the training rows
            coding="minmax",
            goal=1e-4,
            epochs=epochs // 20 if study.quick else epochs,
            random_state=study.seed,
        )

    search = EvoANNRegressor(search_space="cigarette", n_evaluations=6 if study.quick else 80, random_state=study.seed)
    # The paper's method and its conclusion describe different networks.
    models = {
        "BP 10 logsig": published(10, "logistic", 5000),
        "BP 9 tansig": published(9, "tanh", 10_000),
        "evolved": search,
    }
    measures = MEASURES | {"errors under 0.5, %": lambda y, predicted: 100 * np.mean(np.abs(y - predicted) < 0.5)}
    splits = Splits(X, y, max(1, round(TEST_SHARE * len(y))), 1 if study.quick else 3, data.group_names, study.seed)
    compare_regressors(study, splits, models, PUBLISHED, measures, target=y.name)


if __name__ == "__main__":
    run("cigarette", main)
