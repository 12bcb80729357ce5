"""How often 95% intervals hold the truth, and how often one of two equal methods is called better. Simulated data.

python benchmarks/intervals.py [TABLES]

Each table is scored by outer folds, with ridge regression standing in for the search. The truth is the mean score of
those folds' models on 20,000 new rows. The two equal methods each get one of two inputs that matter equally.
"""

import sys

import numpy as np

from evoann.data.table import Outputs, Table
from evoann.model.activations import softmax
from evoann.scoring.intervals import difference, intervals, scores
from evoann.scoring.outer_folds import assign_outer_folds

NOISE, LITTLE_NOISE = 0.5, 0.1
CASES = {  # rows, groups, and the deviation of the log of a skewed target
    "15 rows": (15, None, None),
    "60 rows": (60, None, None),
    "300 rows": (300, None, None),
    "4 groups of 15": (60, 4, None),
    "10 groups of 6": (60, 10, None),
    "15 rows, skewed": (15, None, 1.0),
    "60 rows, skewed": (60, None, 1.0),
    "300 rows, skewed": (300, None, 1.0),
    "60 rows, very skewed": (60, None, 1.5),
}


def simulate(rng, rows, groups, skew, classify, noise):
    units = np.arange(rows) if groups is None else np.arange(rows) % groups
    shared = 0 if groups is None else rng.normal(0, 0.6, (groups, 5))[units]
    draws = rng.normal(size=(rows, 5)) + shared
    x, signal = draws[:, :4], 0.6 * (draws[:, 0] + draws[:, 1]) + noise * draws[:, 4]
    if classify:
        return x, (signal > 0).astype(int), units
    return x, (signal if skew is None else np.exp(skew * signal))[:, None], units


def ridge(x, y):
    targets = np.eye(2)[y] if y.ndim == 1 else y
    center, mean = x.mean(axis=0), targets.mean(axis=0)
    weights = np.linalg.solve((x - center).T @ (x - center) + np.eye(x.shape[1]), (x - center).T @ (targets - mean))
    finish = (lambda outputs: softmax(4 * outputs)) if y.ndim == 1 else (lambda outputs: outputs)
    return lambda new: finish((new - center) @ weights + mean)


def held_out(x, y, folds):
    predictions, models = np.zeros((len(y), 2 if y.ndim == 1 else 1)), []
    for fold in range(folds.max() + 1):
        models.append(ridge(x[folds != fold], y[folds != fold]))
        predictions[folds == fold] = models[-1](x[folds == fold])
    return predictions, models


def measure(rows, groups, skew, classify, noise, tables):
    rng = np.random.default_rng(0)
    new_x, new_y, _ = simulate(rng, 20_000, groups and 2000, skew, classify, noise)
    held, better = [], []
    for seed in range(tables):
        x, y, units = simulate(rng, rows, groups, skew, classify, noise)
        folds = assign_outer_folds(Table(None, Outputs(("y",)), x, y, units), seed)
        predictions, models = held_out(x, y, folds)
        truths = [scores(new_y, model(new_x)) for model in models[:3]]
        found = intervals(y, [predictions], units)
        truth = {name: np.mean([each[name] for each in truths]) for name in found}
        held.append({name: each[0] <= truth[name] <= each[1] if each else np.nan for name, each in found.items()})
        first, second = (held_out(x[:, columns], y, folds)[0] for columns in ([0, 2], [1, 3]))
        better.append({name: difference(name, y, [first], [second], units).verdict == "better" for name in found})
    return [(name, np.array([each[name] for each in held], float), [each[name] for each in better]) for name in held[0]]


def main():
    tables = int(sys.argv[1]) if len(sys.argv) > 1 else 400
    print(f"{'case':22}{'metric':19}  holds the truth  too few to tell  misses  first called better")
    for case, (rows, groups, skew) in CASES.items():
        for classify, noise in [(False, NOISE)] if skew else [(False, NOISE), (True, NOISE), (True, LITTLE_NOISE)]:
            label = f"{case}, clean" if noise == LITTLE_NOISE else case
            for name, held, better in measure(rows, groups, skew, classify, noise, tables):
                shares = np.mean(held == 1), np.isnan(held).mean(), np.mean(held == 0), np.mean(better)
                print(
                    f"{label:22}{name:19}", *(f"{each:{n}.1%}" for each, n in zip(shares, (16, 16, 7, 20), strict=True))
                )


if __name__ == "__main__":
    main()
