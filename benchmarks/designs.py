"""evoann beside a plain quadratic on simulated designs: the fitted surface, its optimum, and the next experiments.

python benchmarks/designs.py fit --seeds 100 120    (or: experiments, coverage, speed)
"""

import argparse
import tempfile
import time
from functools import partial
from itertools import product
from pathlib import Path
from unittest.mock import DEFAULT, patch

import numpy as np
import pandas as pd
from processes import DESIGNS, SHARP_PEAKS, TRUTHS, measured, plain_quadratic, process
from scipy.optimize import differential_evolution

import evoann
from evoann.data.hull import Hull


def cases(seeds, truths=TRUTHS):
    """Each seed has one design of each kind for each truth, of 3, 4 or 5 factors in turn."""
    for seed, (name, design), truth in product(seeds, DESIGNS.items(), truths):
        rng, factors = np.random.default_rng([seed, len(name), len(truth)]), 3 + seed % 3
        response, x = process(truth, factors, rng), design(factors)
        yield {"truth": truth, "design": name, "runs": len(x)}, response, x, measured(response, x, rng), rng


def best_in_cube(function, factors):
    options = {"vectorized": True, "updating": "deferred", "polish": False, "tol": 1e-5, "seed": 0}
    return differential_evolution(lambda x: -function(x.T), [(-1, 1)] * factors, **options).x


def best_of_blends(response, hull):
    def blended(x):
        return response(hull.nearest(np.atleast_2d(x)))

    return blended(best_in_cube(blended, len(hull.low)))[0]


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


def without_report():
    """Nor with a small network: neither plays a part here."""
    return patch.multiple("evoann.experiment.launch", write_report=DEFAULT, MAX_SMALL_OUTPUTS=0)


def searched(x, y, response, rng, folder):
    """A run on these experiments. Simulated test rows stand in for the outer folds, which would only take time."""
    folder, test = Path(tempfile.mkdtemp(dir=folder)), rng.uniform(-1, 1, (20, x.shape[1]))
    for name, rows, values in (("runs.csv", x, y), ("test.csv", test, measured(response, test, rng))):
        pd.DataFrame(rows).add_prefix("x").assign(response=values).to_csv(folder / name, index=False)
    options = {"target": "response", "as_typed": True, "independent": True, "n_jobs": 1}
    with without_report():
        return evoann.run_search(folder / "runs.csv", test=folder / "test.csv", out=folder / "run", **options)


def optimized(run, **options):
    cube = dict.fromkeys(run.record.data.names, (-1, 1))
    with patch("evoann.optimization.optimum._held_out_errors", return_value=np.ones(1)):  # no case may drop out
        return evoann.optimize(run, maximize="response", within=cube, **options)


def experiments(seeds):
    """The true yield that is lost at the predicted optimum: at first, and after twelve more runs.

    As in `optimize`, only blends of the design's runs count, and the random runs are such blends too.
    """
    rows = []
    for case, response, x, y, rng in cases(seeds):
        with tempfile.TemporaryDirectory() as folder:
            runs = {"the design": searched(x, y, response, rng, folder)}
            hull = Hull(x, -np.ones(x.shape[1]), np.ones(x.shape[1]))
            extra = hull.nearest(rng.uniform(-1, 1, (12, x.shape[1])))
            runs["12 random"] = searched(
                np.r_[x, extra], np.r_[y, measured(response, extra, rng)], response, rng, folder
            )
            run = runs["the design"]
            for _ in range(3):
                extra = optimized(run, next=4).next.iloc[:, : x.shape[1]].to_numpy(float)
                x, y = np.r_[x, extra], np.r_[y, measured(response, extra, rng)]
                runs["3 × next 4"] = run = searched(x, y, response, rng, folder)
            top = best_of_blends(response, hull)
            rows.append(
                case | {name: top - response(list(optimized(run).best.values()))[0] for name, run in runs.items()}
            )
    table = pd.DataFrame(rows).assign(gain=lambda each: each["12 random"] - each["3 × next 4"]).drop(columns="runs")
    print(table.groupby("truth").mean(numeric_only=True).round(3).to_string())
    print(table.drop(columns=["truth", "design"]).agg(["mean", "sem"]).round(3).to_string())


def coverage(seeds):
    """How often the 90% interval at the optimum holds the true response there."""
    rows = []
    for case, response, x, y, _ in cases(seeds, (*TRUTHS, *SHARP_PEAKS)):
        table = pd.DataFrame(x).add_prefix("x").assign(response=y)
        with tempfile.TemporaryDirectory() as folder, without_report():
            run = evoann.run_search(table, target="response", as_typed=True, n_jobs=1, out=Path(folder, "run"))
            try:
                found = evoann.optimize(run, maximize="response")
            except evoann.EvoANNError:
                rows.append(case | {"refused": 1, "R² if refused": run.summary.test["r2"]})
                continue
        (low, high), truth = found.intervals["response"], response(list(found.best.values()))[0]
        rows.append(case | {"refused": 0, "holds": float(low <= truth <= high), "width": high - low})
    summary = {"refused": "mean", "R² if refused": "max", "holds": "mean", "width": "median"}
    print(pd.DataFrame(rows).groupby("truth").agg(summary).round(2).to_string())


def speed(seeds):
    """The genetic algorithm beside SciPy's differential evolution, on the same models."""
    from evoann.optimization import genetic

    rows = []
    for _, response, x, y, rng in cases(seeds):
        with tempfile.TemporaryDirectory() as folder:
            run = searched(x, y, response, rng, folder)
            with patch.object(genetic, "best_setting", wraps=genetic.best_setting) as spy:
                optimized(run)
            (landscape, balance, *_), model = spy.call_args.args, run.model()
        bounds, batched = [(-1, 1)] * x.shape[1], {"vectorized": True, "updating": "deferred"}

        def loss(settings, model=model):
            return -model.evaluate(np.atleast_2d(settings.T))[:, 0].squeeze()

        methods = {
            "genetic": partial(lambda *given: genetic.best_setting(*given).losses[0, 0], landscape, balance, rng),
            "SciPy": partial(lambda *given: differential_evolution(*given, seed=0).fun, loss, bounds),
            "SciPy, vectorized": partial(
                lambda *given, **k: differential_evolution(*given, **k).fun, loss, bounds, seed=0, **batched
            ),
        }
        found = {name: (-time.perf_counter(), method(), time.perf_counter()) for name, method in methods.items()}
        theirs = differential_evolution(loss, bounds, seed=0, **batched).x[None]
        if landscape.outside(theirs)[0] or not landscape.region.holds(theirs)[0]:
            continue  # the genetic algorithm may not go there
        lowest = min(each[1] for each in found.values())
        rows += [
            {"method": name, "ms": 1000 * (a + b), "short by": value - lowest} for name, (a, value, b) in found.items()
        ]
    print(pd.DataFrame(rows).groupby("method").agg(["median", "mean", "max"]).round(4).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["fit", "experiments", "coverage", "speed"])
    parser.add_argument("--seeds", nargs=2, type=int, default=[100, 120], metavar=("FROM", "BEFORE"))
    given = parser.parse_args()
    globals()[given.job](range(*given.seeds))
