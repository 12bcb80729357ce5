"""Folds that no group straddles. A group is a sample with all its replicates and copies, or all rows of one --group."""

import numpy as np
import pandas as pd


def assign_folds(groups: np.ndarray, y: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """A fold for each row, with classes (or the target's range) spread evenly. Few groups make fewer folds."""
    groups = pd.factorize(groups)[0]
    sizes = np.bincount(groups)
    strata = np.empty(len(sizes), np.int64)
    if y.ndim == 1:
        strata[groups] = y
    else:
        means = np.bincount(groups, y[:, 0]) / sizes
        bands = int(np.clip(len(sizes) // (4 * count), 1, 10))
        strata = np.searchsorted(np.quantile(means[:: 1 + len(means) // 10_000], np.arange(1, bands) / bands), means)
    order = rng.permutation(len(sizes))
    keys = strata[order] * (sizes.max() + 1) - sizes[order]
    order = order[np.argsort((keys - keys.min()).astype(np.min_scalar_type(np.ptp(keys))), kind="stable")]
    count = min(count, len(sizes))
    fold = np.empty(len(sizes), np.int64)
    fold[order] = np.arange(len(sizes)) % count
    # The last fold is dealt each round's smallest group; naming it first keeps a giant group out of a hold-out.
    return (count - 1 - fold)[groups]
