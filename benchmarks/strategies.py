"""The test error of each method beside the first one's, in equal time on one core, and the candidates that each tried.

python benchmarks/strategies.py DATA evoann:3 evoann-optuna:3 evoann-random:3 --seeds 41 42 43 --out errors.jsonl

Each seed tests one of a table's three folds. Errors are appended to the file, and those that it holds are not redone.
"""

import argparse
import json
import warnings
from contextlib import nullcontext
from itertools import chain, product
from pathlib import Path

import numpy as np
import pandas as pd
from ablations import ABLATIONS, PATCHES
from peers import METHODS
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error
from suites import add_data_argument, load_arena, load_tables
from threadpoolctl import threadpool_limits

LEAST_CLASS_ERROR = 0.1  # a table whose classes are fully apart would otherwise swamp the mean


def split(table, seed):
    """TabArena's fold 0 is the published one, and is left alone."""
    if table.folds is None:
        return table.splits(seed)[seed % 3]
    is_tested = table.folds == 1 + seed % 2
    return np.flatnonzero(~is_tested), np.flatnonzero(is_tested)


def error(model, table, test):
    """RMSE. For classes, that of the probabilities; or on TabArena its own 1 - AUC, or log loss for more than two."""
    x, y = table.x.iloc[test], table.y[test]
    if not table.classify:
        return root_mean_squared_error(y, model.predict(x))
    classes = range(table.y.max() + 1)
    probabilities = np.zeros((len(y), len(classes)))
    probabilities[:, model.classes_] = model.predict_proba(x)
    if table.folds is None:
        squares = np.square(probabilities - np.eye(len(classes))[y]).sum(axis=1)
        return max(np.sqrt(squares.mean()), LEAST_CLASS_ERROR)
    return (
        1 - roc_auc_score(y, probabilities[:, 1]) if len(classes) == 2 else log_loss(y, probabilities, labels=classes)
    )


def measure(method, table, seed):
    name, _, seconds = method.partition(":")
    model = (METHODS | ABLATIONS)[name](table.classify, float(seconds)).set_params(random_state=seed)
    train, test = split(table, seed)
    with threadpool_limits(1), PATCHES.get(name, nullcontext)():
        history = model.fit(table.x.iloc[train], table.y[train]).history_
    candidates = history["evaluations"].iloc[-1] if model.max_weights else len(history)
    return {"error": float(error(model, table, test)), "candidates": int(candidates), "derived": model.derived_}


def summarise(results, methods):
    logs = np.log(results.pivot_table("error", ["table", "seed"], "method")[methods].dropna())
    by_table = logs.sub(logs[methods[0]], axis=0).groupby("table").mean()
    summary = {
        "% more error": 100 * np.expm1(by_table.mean()),
        "standard error": 100 * by_table.sem(),
        "on the median table": 100 * np.expm1(by_table.median()),
        "tables worse": (by_table > 0).sum(),
        "median candidates": results.groupby("method")["candidates"].median()[methods],
    }
    print(f"{len(by_table)} tables", pd.DataFrame(summary).round(1).to_string(), sep="\n")


def main():
    parser = add_data_argument(argparse.ArgumentParser(description=__doc__))
    parser.add_argument("methods", nargs="+", help="NAME:SECONDS, of those that are evoann")
    parser.add_argument("--suites", nargs="+", default=["core", "chem", "arena"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[1])
    parser.add_argument("--out", type=Path, required=True)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    suites = (
        load_arena(given.data / each) if each == "arena" else load_tables(given.data, each) for each in given.suites
    )
    tables = list(chain(*suites))
    given.out.touch()
    done = {(row["seed"], row["table"], row["method"]) for row in map(json.loads, given.out.read_text().splitlines())}
    for seed, table, method in product(given.seeds, tables, given.methods):
        if (seed, table.name, method) not in done:
            row = {"seed": seed, "table": table.name, "method": method} | measure(method, table, seed)
            with given.out.open("a", encoding="utf-8") as file:
                print(json.dumps(row), file=file)
    results = pd.read_json(given.out, lines=True)
    is_asked = results["table"].isin([table.name for table in tables]) & results["seed"].isin(given.seeds)
    summarise(results[is_asked], given.methods)


if __name__ == "__main__":
    main()
