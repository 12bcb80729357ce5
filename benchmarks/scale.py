"""How a search uses cores, time and memory. Needs Linux or macOS, for peak memory.

python benchmarks/scale.py [cores] [wine] [long] [rows] [budgets]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

import evoann
from evoann.network import kernel


def search(*arguments):
    """A whole command: its result, seconds, peak memory and folder size."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "evoann", "search", *map(str, arguments), "--out", folder, "--json"]
        began, process = (
            time.perf_counter(),
            subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL),
        )
        result, peak = json.load(process.stdout), os.wait4(process.pid, 0)[2].ru_maxrss
        size = sum(path.stat().st_size for path in Path(folder).rglob("*"))
    megabytes = peak / (1e6 if sys.platform == "darwin" else 1e3)
    return result, f"{time.perf_counter() - began:.1f} s, {megabytes:.0f} MB of memory, {size / 1e6:.1f} MB on disk"


def simulated(rows, inputs):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, inputs))
    return x, x[:, 0] + x[:, 1] * x[:, 2] + np.sin(2 * x[:, 3]) + 0.3 * rng.normal(size=rows)


def cores():
    wine, sweep, inside = evoann.load_dataset("wine"), kernel.sweep, []

    def seconds(jobs):
        began = time.perf_counter()
        evoann.EvoANNClassifier(n_evaluations=300, n_jobs=jobs, random_state=0).fit(wine.inputs, wine.target["good"])
        return time.perf_counter() - began

    def timed(*arguments):
        began = time.perf_counter()
        sweep(*arguments)
        inside.append(time.perf_counter() - began)

    two, one = min(seconds(2), seconds(2)), seconds(1)
    timed.signatures = sweep.signatures
    with patch.object(kernel, "sweep", timed):
        whole = seconds(1)
    print(
        f"wine: {300 / one:.0f} evaluations a second, {one / two:.2f}× that on two cores, "
        f"{sum(inside) / whole:.0%} in the kernel"
    )


def wine():
    print("evoann search wine:", search("wine")[1])


def long():
    """With little effort for each candidate, so that 20,000 are soon done."""
    with tempfile.TemporaryDirectory() as folder:
        (space := Path(folder, "quick.toml")).write_text("effort = 0.02", encoding="utf-8")
        evoann.read_table("wine-red")[::4].assign(pH=3.3).to_csv(test := Path(folder, "test.csv"), index=False)
        for count in (1000, 20_000):
            print(
                f"{count:,} evaluations:",
                search("wine-red", "--space", space, "--test", test, "--evaluations", count)[1],
            )


def rows():
    with tempfile.TemporaryDirectory() as folder:
        for count, budget in (
            (10_000, "--evaluations 12"),
            (100_000, "--evaluations 12"),
            (1_000_000, "--evaluations 12"),
        ):
            x, y = simulated(count, 50)
            pd.DataFrame(x).add_prefix("x").assign(y=y).to_parquet(file := Path(folder, "simulated.parquet"))
            result, cost = search(file, "--target", "y", *budget.split())
            print(
                f"{count:,} × 50, simulated, {budget}: {cost}; "
                f"R² {result['test']['r2']:.3f}, linear {result['baselines']['linear']['r2']:.3f}"
            )


def budgets():
    evoann.EvoANNRegressor(n_evaluations=1).fit(*simulated(50, 4))
    for shape, space in (
        ((78, 28), None),
        ((60, 5000), None),
        ((500, 20_000), None),
        ((200_000, 30), None),
        ((5000, 50), {"depth": 10, "width": 2000}),
    ):
        x, y = simulated(*shape)
        for seconds in (0.01, 0.5, 3):
            began = time.perf_counter()
            evoann.EvoANNRegressor(time_budget=seconds, search_space=space).fit(x, y)
            print(f"{shape}, {space or 'default space'}: {seconds} s took {time.perf_counter() - began:.2f} s")


if __name__ == "__main__":
    for part in (cores, wine, long, rows, budgets):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()
