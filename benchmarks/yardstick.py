"""Test RMSE relative to a random forest's, on three outer folds of real tables, with one core for each method.

python benchmarks/yardstick.py DATA_FOLDER forest evoann:3 optuna-mlp:30 --seeds 11 12 13 --out scores.jsonl

NAME:3 has three seconds a fit. Scores are appended to the file, and all that it holds is then summarised.
"""

import argparse
import json
import time
import warnings
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from ablations import ABLATIONS, PATCHES
from peers import METHODS
from suites import add_data_argument, load_tables
from threadpoolctl import threadpool_limits


def scores(make, table, seed):
    """For classes, the RMSE is that of the probability vector."""
    x, y = table.x, table.y
    for fold, (train, test) in enumerate(table.splits(seed)):
        model, began = make(), time.perf_counter()
        model.fit(x.iloc[train], y[train])
        seconds = time.perf_counter() - began
        if table.classify:
            errors = np.eye(y.max() + 1)[y[test]]
            errors[:, np.unique(y[train])] -= model.predict_proba(x.iloc[test])
        else:
            errors = y[test] - np.ravel(model.predict(x.iloc[test]))
        yield {"fold": fold, "seconds": seconds, "rmse": float(np.sqrt((errors**2).sum() / len(test)))}


def summarise(results):
    results = results.drop_duplicates(["method", "table", "seed", "fold"], keep="last")
    rmse = results.groupby(["method", "seed", "table"])["rmse"].mean().unstack().dropna()
    relative = np.log(rmse).sub(np.log(rmse.loc["forest"]), level="seed")
    by_table, by_seed = np.exp(relative.groupby("method").mean()), np.exp(relative.mean(axis=1)).groupby("method")
    overall = by_seed.agg(["mean", "min", "max", "count"]).assign(
        median=by_table.median(axis=1), worst=by_table.max(axis=1)
    )
    overall["slowest"] = results.groupby("method")["seconds"].max()
    print(by_table.T.round(3).to_string(), overall.sort_values("mean").round(3).to_string(), sep="\n\n")


def main():
    parser = add_data_argument(argparse.ArgumentParser(description=__doc__))
    parser.add_argument("methods", nargs="*", help=", ".join(METHODS | ABLATIONS))
    parser.add_argument("--suite", default="core")
    parser.add_argument("--tables", nargs="+")
    parser.add_argument("--seeds", nargs="+", type=int, default=[1], help="of the outer folds")
    parser.add_argument("--out", type=Path, required=True)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    tables = list(load_tables(given.data, given.suite, given.tables))
    for method in given.methods:
        name, _, seconds = method.partition(":")
        make = (METHODS | ABLATIONS)[name]
        noise = np.random.default_rng(0).normal(size=(60, 5))
        make(False, 0.2).fit(pd.DataFrame(noise[:, 1:]).add_prefix("x"), noise[:, 0])  # imports and compilation
        with threadpool_limits(1), PATCHES.get(name, nullcontext)():
            for seed in given.seeds:
                for table in tables:
                    for row in scores(partial(make, table.classify, float(seconds or 0)), table, seed):
                        with given.out.open("a", encoding="utf-8") as file:
                            print(json.dumps({"method": method, "table": table.name, "seed": seed} | row), file=file)
    results = pd.read_json(given.out, lines=True)
    summarise(results[results["table"].isin([table.name for table in tables]) & results["seed"].isin(given.seeds)])


if __name__ == "__main__":
    main()
