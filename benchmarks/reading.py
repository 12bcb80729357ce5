"""Times the table reader against pandas, by CPU time, on simulated files.

python benchmarks/reading.py [--quick]
"""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from evoann.tables import load_dataset, write_table

SHAPES = [(78, 28), (60, 5_000), (5_000, 50), (200_000, 30), (500, 20_000), (1_000_000, 20)]


def simulated(rows, columns):
    """Concentrations to four decimals, and a label."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.lognormal(size=(rows, columns - 1)).round(4)).add_prefix("peak")
    return frame.assign(label=random.choice(["good", "bad"], rows))


def seconds(work, repeats=3):
    """The least CPU time of a few runs, over all threads."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def show(job, ours, theirs):
    print(f"| {job} | {ours:.3f} | {theirs:.3f} | {ours / theirs:.2f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only the three smallest tables")
    shapes = SHAPES[:3] if parser.parse_args().quick else SHAPES
    print("| job | evoann, s | pandas, s | ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for rows, columns in shapes:
            frame = simulated(rows, columns)
            write_table(frame, path)
            ours, theirs = partial(load_dataset, path, target="label"), partial(pd.read_csv, path)
            show(f"read {rows:,} × {columns:,}", seconds(ours), seconds(theirs))
        frame = frame.iloc[:, -4:]
        ours, theirs = partial(write_table, frame, path), partial(frame.to_csv, path, index=False)
        show(f"write {len(frame):,} × 4", seconds(ours), seconds(theirs))


if __name__ == "__main__":
    main()
