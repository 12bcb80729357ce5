"""evoann beside a plain quadratic on simulated designs: the fitted surface, its optimum, and the next experiments.

python benchmarks/designs.py fit --seeds 100 120
"""

import argparse
from itertools import product

import numpy as np
import pandas as pd
from processes import DESIGNS, TRUTHS, measured, plain_quadratic, process
from scipy.optimize import differential_evolution

import evoann


def cases(seeds):
    """Each seed has one design of each kind for each truth, of 3, 4 or 5 factors in turn."""
    for seed, (name, design), truth in product(seeds, DESIGNS.items(), TRUTHS):
        rng, factors = np.random.default_rng([seed, len(name), len(truth)]), 3 + seed % 3
        response, x = process(truth, factors, rng), design(factors)
        yield {"truth": truth, "design": name, "runs": len(x)}, response, x, measured(response, x, rng), rng


def best_in_cube(function, factors):
    options = {"vectorized": True, "updating": "deferred", "polish": False, "tol": 1e-5, "seed": 0}
    return differential_evolution(lambda x: -function(x.T), [(-1, 1)] * factors, **options).x


def fit(seeds):
    rows = []
    for case, response, x, y, rng in cases(seeds):
        models = {"evoann": evoann.EvoANNRegressor(n_jobs=1, random_state=0).fit(x, y).predict}
        models["quadratic"], inside = plain_quadratic(x, y), rng.uniform(-1, 1, (2000, x.shape[1]))
        ours, theirs = (np.sqrt(np.mean((each(inside) - response(inside)) ** 2)) for each in models.values())
        yields = [response(best_in_cube(each, x.shape[1]))[0] for each in models.values()]
        rows.append(case | {"error": ours, "quadratic's": theirs, "yield gained": yields[0] - yields[1]})
    table = pd.DataFrame(rows).assign(large=lambda each: each["runs"] >= 30)
    for keys in (["truth", "design"], ["truth", "large"]):
        means = table.groupby(keys)[["error", "quadratic's", "yield gained"]].mean()
        means["its standard error"] = table.groupby(keys)["yield gained"].sem()
        print(means.assign(ratio=means["error"] / means["quadratic's"]).round(3).to_string(), end="\n\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["fit"])
    parser.add_argument("--seeds", nargs=2, type=int, default=[100, 120], metavar=("FROM", "BEFORE"))
    given = parser.parse_args()
    globals()[given.job](range(*given.seeds))
