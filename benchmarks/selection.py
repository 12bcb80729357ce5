"""How well evoann chooses inputs: on three food tables, and on simulated tables with planted inputs.

python benchmarks/selection.py DATA_FOLDER
"""

import argparse
from itertools import combinations

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_selection import RFE
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LassoCV, LogisticRegression
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from suites import add_data_argument, load_tables

from evoann import EvoANNClassifier, EvoANNRegressor

TABLES = ["slovenia_garlic", "slovenia_strawberry", "olive_oil_tuscany"]


def fifteen_inputs(x, y, seed, repeats, evaluations):
    """Held-out accuracy, and how many of the 15 inputs two folds share on average."""
    right, chosen = {"evoann": [], "elimination": []}, {"evoann": [], "elimination": []}
    for train, test in RepeatedStratifiedKFold(n_repeats=repeats, random_state=seed).split(x, y):
        ours = EvoANNClassifier(max_features=15, n_evaluations=evaluations, n_jobs=1, random_state=seed)
        elimination = RFE(LogisticRegression(max_iter=1000), n_features_to_select=15)
        peer = make_pipeline(SimpleImputer(strategy="median"), StandardScaler(), elimination)
        for name, model, selector in (("evoann", ours, ours), ("elimination", peer, elimination)):
            right[name].append(model.fit(x.iloc[train], y[train]).score(x.iloc[test], y[test]))
            chosen[name].append(selector.support_)
    shared = {name: np.mean([(a & b).sum() for a, b in combinations(masks, 2)]) for name, masks in chosen.items()}
    return {f"{name} accuracy": np.mean(right[name]) for name in right} | {
        f"{name} shared": shared[name] for name in shared
    }


def planted(seed, evaluations):
    """Simulated: 10 of 200 inputs matter, five of them non-linearly. How many of the 10 each method finds."""
    rng = np.random.default_rng(seed)
    x, real = rng.normal(size=(500, 200)), rng.permutation(200)[:10]
    z = x[:, real].T
    effects = [*z[:5], z[5] ** 2, np.abs(z[6]), np.sin(2.5 * z[7]), z[8] * z[9] * 2]
    y = sum(effect / effect.std() for effect in effects) + rng.normal(size=500)
    weights = {
        "evoann": EvoANNRegressor(max_features=10, n_evaluations=evaluations, n_jobs=1, random_state=seed)
        .fit(x, y)
        .support_,
        "lasso": np.abs(LassoCV().fit(x, y).coef_),
        "forest": RandomForestRegressor(100, random_state=seed).fit(x, y).feature_importances_,
    }
    return {
        name: len(set(np.argsort(-each.astype(float))[: min(10, np.count_nonzero(each))]) & set(real))
        for name, each in weights.items()
    }


def main():
    parser = add_data_argument(argparse.ArgumentParser(description=__doc__))
    parser.add_argument("--seed", type=int, default=11)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--evaluations", type=int)
    given = parser.parse_args()
    tables = load_tables(given.data, names=TABLES)
    found = {each.name: fifteen_inputs(each.x, each.y, given.seed, given.repeats, given.evaluations) for each in tables}
    print(pd.DataFrame(found).T.round(3).to_string())
    print("\nPlanted inputs found, of 10 (simulated)")
    print(pd.DataFrame([planted(given.seed + i, given.evaluations) for i in range(given.repeats)]).to_string())


if __name__ == "__main__":
    main()
