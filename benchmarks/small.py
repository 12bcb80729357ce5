"""The small network on simulated tables: its speed, planted formulas, and random labels.

python benchmarks/small.py
"""

import time

import numpy as np
from threadpoolctl import threadpool_limits

from evoann import EvoANNClassifier, EvoANNRegressor
from evoann.data.table import Table
from evoann.search.budget import Budget
from evoann.search.options import SearchOptions
from evoann.search.search import Search
from evoann.search.settings import Settings
from evoann.search.warmup import warm_up
from evoann.search.workers import Threads

TABLES = 10
FORMULAS = {
    "2a − b + 1.5cd": lambda a, b, c, d: 2 * a - b + 1.5 * c * d,
    "a + 2 tanh(2b) + c + cd": lambda a, b, c, d: a + 2 * np.tanh(2 * b) + c + c * d,
}


def children_a_second(inputs):
    """In the main evolution, on a table that needs all 30 weights."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(800, inputs))
    y = np.sin(x[:, :10] @ rng.normal(0, 0.5, (10, 6))).sum(axis=1) + 0.1 * rng.normal(size=800)
    settings, seen = Settings.of(SearchOptions(max_weights=30), "regression"), []
    search = Search(Table.build(x, y, "regression"), np.arange(800), settings, Budget(200))
    model, _ = search.run(
        Threads(1), lambda _: search.evolution and seen.append((search.evolution.evaluations, time.perf_counter()))
    )
    children, seconds = np.subtract(seen[-1], seen[0])
    return children / seconds, model.n_weights


def finds(formula, seed):
    """Whether the model's inputs are exactly the 4 of 200 that the formula has, in 300 rows."""
    rng = np.random.default_rng(seed)
    x, planted = rng.normal(size=(300, 200)), rng.choice(200, 4, replace=False)
    y = formula(*x[:, planted].T) + 0.5 * rng.normal(size=300)
    model = EvoANNRegressor(max_weights=30, time_budget=3, n_jobs=1, random_state=0).fit(x, y)
    return set(np.flatnonzero(model.support_)) == set(planted)


def accuracy_on_random_labels(seed):
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(1100, 200)), rng.integers(2, size=1100)
    model = EvoANNClassifier(max_weights=30, time_budget=1, n_jobs=1, random_state=0).fit(x[:100], y[:100])
    return model.score(x[100:], y[100:])


def main():
    warm_up(sparse=True)
    with threadpool_limits(1):
        for inputs in (10, 50):
            print("800 × {}: {:,.0f} children a second, to {} weights".format(inputs, *children_a_second(inputs)))
        for name, formula in FORMULAS.items():
            print(f"{name}: found in {sum(finds(formula, seed) for seed in range(TABLES))} of {TABLES} tables")
        print(f"Random labels: accuracy {np.mean([accuracy_on_random_labels(seed) for seed in range(TABLES)]):.3f}")


if __name__ == "__main__":
    main()
