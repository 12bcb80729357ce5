"""Red wine: six networks tell good wines from bad, then a search of the BP network's layers and nodes.

The published scores are on the training rows. Each table gives ours by that protocol, and ours held out.
"""

from itertools import product
from math import ceil, nan

import numpy as np
import pandas as pd
from scipy.stats import linregress
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from evoann import BPClassifier, EvoANNClassifier, EvoANNError, classical, plots
from evoann.studies import Coded, Splits, Study, Tuned, auc, figures, positive_score, run

MEASURES = ("accuracy, %", "AUC", "good called bad", "bad called good")
SIX = {  # the published figures, in the order of MEASURES
    "BP 1 × 7": (74.98, 0.7832, 218, 182),
    "exact RBF": (100, 0.9987, 0, 0),
    "PNN": (53.47, 0.5570, 0, 744),
    "Elman": (69.04, 0.6999, 270, 225),
    "GRNN": (97.12, 0.9687, 25, 21),
    "perceptron": (65.22, 0.6715, 117, 439),
}
SCALING = {"BP 1 × 7, scaled": (75.98, 0.7588), "BP 1 × 7, raw": (75.60, 0.7972)}
NODES = dict(enumerate([74.92, 77.54, 75.23, 76.67, 79.23, 75.67, 76.42, 78.11, 76.36, 76.36], 4))
LAYERS = dict(enumerate([76.73, 78.23, 77.98, 76.23, 74.67, 78.79, 75.92, 74.54, 75.35, 74.48], 1))
FINAL, FINAL_WEIGHTS = (79.23, 0.7911), 465
COLUMNS = ["published", "training rows", "held out", "low", "high"]


def main(study: Study) -> None:
    data = study.load(study.source("wine-red"))
    quality, good = grades(data.target.iloc[:, 0], study)
    describe(study, data.inputs.select_dtypes("number"), quality, good)
    splits = Splits(data.inputs, good, ceil(len(good) / (2 if study.quick else 5)), 1, data.group_names, study.seed)
    study.say(f"\nHeld-out scores are from {splits}, with copies kept together; low and high are 95% intervals.")

    def bp(layers, nodes):
        stopping = {"epochs": 3 if study.quick else 1000, "validation_fraction": 0.15, "random_state": study.seed}
        return BPClassifier((nodes,) * layers, activation="tanh", trainer="lm", coding="raw", **stopping)

    def scaled(model):
        return make_pipeline(Coded(), MinMaxScaler(), model)

    rbf, pnn, grnn = classical.RBFClassifier(), classical.PNNClassifier(), classical.GRNNClassifier()
    elman, perceptron = (
        classical.ElmanClassifier(random_state=study.seed),
        classical.PerceptronClassifier(random_state=study.seed),
    )
    six = [make_pipeline(Coded(), model) for model in (bp(1, 7), rbf, pnn, elman, grnn, perceptron)]
    results = report(study, splits, "networks", "Six networks on raw inputs", SIX, six)
    for side, title in enumerate(["training rows", "held out"]):
        curves = {name: (good, scores[side]) for name, (_, *scores) in results.items()}
        study.figure(f"roc-{title.replace(' ', '-')}", plots.roc_curves(curves, title=f"Raw inputs, {title}"))

    report(study, splits, "scaling", "Inputs scaled to [0, 1] against raw", SCALING, [scaled(bp(1, 7)), six[0]])
    spreads = (0.05, 0.2) if study.quick else (0.025, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5, 1)
    tuned = [scaled(Tuned(model, "spread", spreads)) for model in (rbf, pnn, grnn)]
    names = dict.fromkeys(["exact RBF", "PNN", "GRNN"], (nan, nan))
    results = report(study, splits, "tuned", "Scaled, with the spread tuned inside the folds", names, tuned)
    for name, (held, *_) in results.items():
        study.say(f"{name} chose the spreads {[model[-1].value_ for model in held.models]}")

    step = 9 if study.quick else 1
    nodes, layers = list(NODES)[::step], list(LAYERS)[::step]
    published = {f"1 × {count}": (NODES[count],) for count in nodes}
    report(study, splits, "nodes", "Nodes in one layer", published, [scaled(bp(1, count)) for count in nodes])
    published = {f"{count} × 7": (LAYERS[count],) for count in layers}
    report(study, splits, "layers", "Layers of 7 nodes", published, [scaled(bp(count, 7)) for count in layers])
    final = {"BP 6 × 8": (*FINAL, nan, nan), "small network": (nan,) * len(MEASURES)}
    small = EvoANNClassifier(max_weights=30, n_evaluations=2 if study.quick else None, random_state=study.seed)
    caption = "The final network, and an evolved one of at most 30 weights"
    (_, *scores), (evolved, *_) = report(study, splits, "final", caption, final, [scaled(bp(6, 8)), small]).values()
    sizes = [model.model_.n_weights for model in evolved.models]
    study.say(f"The published 6 × 8 network has {FINAL_WEIGHTS} weights; the small ones have {sizes}.")
    curves = {"training rows": (good, scores[0]), "held out": (good, scores[1])}
    study.figure("roc-final", plots.roc_curves(curves, title="BP 6 × 8"))
    search_structures(study, splits, layers, nodes)


def grades(target, study):
    """The target as numbers, and whether each wine is good."""
    if target.nunique() == 2:
        best = max(target.unique().tolist())
        study.say(f"Good means that {target.name} is {best!r}.")
        return (target == best).astype(float), (target == best).to_numpy()
    quality = pd.to_numeric(target.astype(object), errors="coerce")
    good = (quality > study.options.above).to_numpy()
    if quality.isna().any() or min(good.sum(), (~good).sum()) < 2:
        raise EvoANNError(f"{target.name!r} must hold two classes, or numbers on both sides of --above. Set either.")
    study.say(f"Good means {target.name} > {study.options.above:g}: {good.sum()} good, {(~good).sum()} bad.")
    return quality, good


def describe(study, X, quality, good):
    """Counts of good and bad wines in ten bins of each input, and its least-squares line against quality."""
    counts, lines = [], []
    for name, values in X.iloc[:, :32].items():
        known = np.isfinite(values.to_numpy())
        edges = np.histogram_bin_edges(values[known], 10)
        sides = {"good": known & good, "bad": known & ~good}
        bins = {side: np.histogram(values[rows], edges)[0] for side, rows in sides.items()}
        counts.append(pd.DataFrame({"input": name, "from": edges[:-1], "to": edges[1:], **bins}))
        if values[known].nunique() > 1:
            line = linregress(values[known], quality[known])
            lines.append({"input": name, "slope": line.slope, "intercept": line.intercept, "r": line.rvalue})
    if lines:
        study.figure("histograms", figures.histograms(study.table("histograms", pd.concat(counts))))
        study.figure("lines", figures.fitted_lines(X, quality, study.table("lines", lines, "Least-squares lines")))


def report(study, splits, name, caption, published, models):
    """One table, of as many measures as `published` has. Returns each model's HeldOut and its two sets of scores."""
    rows, results, y = [], {}, splits.y
    for (network, theirs), model in zip(published.items(), models, strict=True):
        fitted, held = splits.fit(model), splits.held_out(model)
        called, scores = fitted.predict(splits.X), positive_score(fitted, splits.X)
        ours = [
            (100 * np.mean(called == y), *100 * np.array(held.accuracy())),
            (auc(y, scores), *held.auc()),
            (np.sum(y & ~called), np.sum(y & ~held.predicted[0]), nan, nan),
            (np.sum(~y & called), np.sum(~y & held.predicted[0]), nan, nan),
        ]
        rows += [(network, measure, figure, *row) for measure, figure, row in zip(MEASURES, theirs, ours, strict=False)]
        results[network] = held, scores, held.outputs(positive_score)[0]
    table = study.table(name, pd.DataFrame(rows, columns=["network", "measure", *COLUMNS]), caption)
    study.figure(name, figures.accuracies(table[table["measure"] == MEASURES[0]], "network", caption))
    return results


def search_structures(study, splits, layers, nodes):
    """Every structure of search_spaces/wine-bp.toml; then a grid search and the GA, each choosing one."""
    published = {(1, count): each for count, each in NODES.items()} | {
        (count, 7): each for count, each in LAYERS.items()
    }
    published[6, 8] = FINAL[0]
    training = {"activation": "tanh", "coding": "minmax", "epochs": 60, "batch_size": 64, "random_state": study.seed}
    rows = []
    for depth, width in product(layers, nodes):
        model = BPClassifier((width,) * depth, **training)
        accuracy = 100 * np.array([splits.fit(model).score(splits.X, splits.y), *splits.held_out(model).accuracy()])
        rows.append((depth, width, published.get((depth, width), nan), *accuracy))
    grid = study.table("grid", pd.DataFrame(rows, columns=["layers", "nodes", *COLUMNS]))
    maps = {f"Accuracy in %, {side}": grid.pivot(index="layers", columns="nodes", values=side) for side in COLUMNS[1:3]}
    study.figure("grid", plots.score_grids(maps))
    study.say(
        f"\nThe grid's held-out accuracies run from {grid['held out'].min():.1f} to {grid['held out'].max():.1f}%."
    )

    searches = {"grid": ("grid", 12 if study.quick else 100), "GA": ("genetic", 6 if study.quick else 40)}
    models = {
        f"{name}, {count} evaluations": EvoANNClassifier(
            search_space="wine-bp", strategy=strategy, n_evaluations=count, random_state=study.seed
        )
        for name, (strategy, count) in searches.items()
    }
    caption = "Searches of layers and nodes, each repeated inside every split"
    results = report(study, splits, "searches", caption, dict.fromkeys(models, FINAL), models.values())
    maps = {}
    for name, (held, *_) in results.items():
        study.say(f"{name} chose {', '.join(shape(model.best_genome_.hidden) for model in held.models)}")
        tried = held.models[0].history_
        best = tried.groupby([tried["hidden"].map(len).rename("layers"), tried["hidden"].map(max).rename("nodes")])
        losses = best["fitness"].min().unstack()
        maps[f"{name}: validation log loss, first split"] = losses.reindex(index=list(LAYERS), columns=list(NODES))
    study.figure("grid-and-ga", plots.score_grids(maps, ".3f", low_is_good=True))


def shape(hidden):
    return f"{len(hidden)} × {hidden[0]}"


if __name__ == "__main__":
    run("wine", main, above={"type": float, "default": 5, "help": "a wine is good above this grade (default: 5)"})
