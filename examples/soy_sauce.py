"""Soy sauce (Cai and Yang): fermentation and region from 28 volatiles, or from 15, by a network that a GA shapes.

The study's table is not public, so without --data this runs on a simulated one.
"""

import numpy as np
import pandas as pd

from evoann import EvoANNClassifier, plots
from evoann.estimators.backpropagation import plain_bp
from evoann.studies import MostSensitive, Splits, Study, figures, run

PUBLISHED = (80, 100, np.nan, np.nan, np.nan)  # % of 15 test sauces right: with every input, and by sensitivity
TEST_SHARE = 15 / 78


def main(study: Study) -> None:
    source = study.source("soy-sauce")
    if study.options.data or study.options.target:
        classify(study, study.load(source, task="classification"), "")
    else:
        for target in ("fermentation", "region"):
            classify(study, study.load(source, target=target), f"{target}-")


def classify(study, data, prefix):
    X, y = data.inputs, data.target.iloc[:, 0].astype(str)
    count = 15 if X.shape[1] > 15 else max(1, X.shape[1] // 2)
    splits = Splits(X, y, max(1, round(TEST_SHARE * len(y))), 1 if study.quick else 2, data.group_names, study.seed)
    search = {"search_space": "soy-sauce", "n_evaluations": 5 if study.quick else 40, "random_state": study.seed}
    # Each model does its own scaling, selection and search, so none of them sees a test row.
    models = {
        f"all {X.shape[1]}": EvoANNClassifier(**search),
        f"{count} by sensitivity": MostSensitive(EvoANNClassifier(**search), count),
        f"{count} by the search": EvoANNClassifier(**search, max_features=count),
        "small network": EvoANNClassifier(**search | {"search_space": None}, max_weights=30),
        "plain BP": plain_bp("classification", X.shape[1], y.nunique(), study.seed),
    }
    held = {name: splits.held_out(model) for name, model in models.items()}
    report_scores(study, prefix, splits, held, y.name)
    report_samples(study, prefix, splits, held, data.rows if data.ids is None else data.ids.to_numpy())
    report_inputs(study, prefix, splits, held, y.name)


def report_scores(study, prefix, splits, held, target):
    scores, structures = [], []
    for (name, each), published in zip(held.items(), PUBLISHED, strict=True):
        training = 100 * np.array(each.training_accuracy())
        scores.append((name, published, training.mean(), *100 * np.array(each.accuracy())))
        for number, (split, model) in enumerate(zip(splits, each.models, strict=True)):
            fitted = getattr(model, "estimator_", model)
            structure = f"{model.hidden} tanh" if name == "plain BP" else fitted.best_genome_.structure
            right = 100 * np.mean(model.predict(splits.X.iloc[split.test]) == splits.y[split.test])
            structures.append((name, number + 1, fitted.model_.support_.sum(), structure, training[number], right))
    scores = pd.DataFrame(scores, columns=["inputs", "published", "training rows", "held out", "low", "high"])
    study.table(f"{prefix}scores", scores, f"Accuracy in % over {splits}, with 95% intervals")
    study.figure(f"{prefix}scores", figures.accuracies(scores, "inputs", target))
    structures = pd.DataFrame(structures, columns=["inputs", "split", "used", "structure", "training rows", "held out"])
    study.table(f"{prefix}structures", structures)
    first = structures[structures["split"] == 1].drop(columns="split")
    study.say(f"\nThe structures that evolved on the first split\n{first.to_string(index=False, float_format='%.1f')}")


def report_samples(study, prefix, splits, held, ids):
    samples = pd.DataFrame({"sample": ids, "actual": splits.y})
    tested = samples.assign(**{name: each.predicted[0] for name, each in held.items()}).iloc[next(iter(splits)).test]
    study.table(f"{prefix}test-samples", tested, "The first split's test samples")
    right = {f"{name}: % right": 100 * (each.predicted == splits.y).mean(axis=0) for name, each in held.items()}
    study.table(f"{prefix}all-samples", samples.assign(**right))


def report_inputs(study, prefix, splits, held, target):
    _, by_sensitivity, by_mask, small, _ = held.values()
    # Every search begins from screening's mask, and keeps it unless an evolved one is clearly better.
    screened = sum(
        set(np.flatnonzero(model.support_)) <= set(model.history_["mask"][0] or ()) for model in by_mask.models
    )
    sizes = np.mean([(model.model_.n_weights, model.support_.sum()) for model in small.models], axis=0)
    study.say("\nOn average, the small network has {:.0f} weights on {:.0f} inputs.".format(*sizes))
    study.say(
        f"The search kept screening's mask in {screened} of {len(splits)} splits, and an evolved one in the rest."
    )
    rankings = pd.concat(model.ranking_ for model in by_sensitivity.models)
    inputs = rankings.groupby("input")["sensitivity"].mean().reindex(list(splits.X)).reset_index()
    kept = {"kept by sensitivity, %": by_sensitivity, "kept by the search, %": by_mask}
    for column, each in kept.items():
        inputs[column] = 100 * np.mean([model.support_ for model in each.models], axis=0)
    inputs = inputs.sort_values("sensitivity", ascending=False)
    study.table(f"{prefix}inputs", inputs, "Mean sensitivity on the training rows, and how often each input is kept")
    study.figure(f"{prefix}sensitivity", plots.sensitivity_bars(inputs, top=30, title=target))
    shares = inputs.set_index("input")[list(kept)].head(30).set_axis(["by sensitivity", "by the search"], axis=1)
    title = f"{target}: % of splits that keep it"
    study.figure(
        f"{prefix}kept", plots.heat_map(shares, shares.index, shares.columns, title=title, number_format=".0f")
    )


if __name__ == "__main__":
    run("soy-sauce", main)
