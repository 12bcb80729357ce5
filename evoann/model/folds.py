"""Folds that groups and copies never straddle."""

from typing import Any

import numpy as np
import pandas as pd

from evoann.errors import EvoANNError


def find_units(values: np.ndarray, groups: Any = None) -> tuple[np.ndarray, bool]:
    """Number the rows so that those that must share a fold share a number.

    Also says whether the table is a designed experiment, whose equal rows are replicates and may be split.
    """
    copies = _copies(values)
    designed = _is_designed(values, copies)
    units = np.arange(len(values)) if designed else copies
    if groups is None:
        return units, designed
    groups = np.asarray(groups)
    if groups.shape != (len(values),):
        raise EvoANNError(f"groups has shape {groups.shape}, but there are {len(values)} rows. Give one for each row.")
    return _joined(units, pd.factorize(groups, use_na_sentinel=False)[0]), designed


def assign_folds(units: np.ndarray, y: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """A fold for each row, with classes (or the target's range) spread evenly. Few units make fewer folds."""
    units = pd.factorize(units)[0]
    sizes = np.bincount(units)
    strata = np.empty(len(sizes), np.int64)
    if y.ndim == 1:
        strata[units] = y
    else:
        means = np.bincount(units, y[:, 0]) / sizes
        bands = int(np.clip(len(sizes) // (4 * count), 1, 10))
        strata = np.searchsorted(np.quantile(means[:: 1 + len(means) // 10_000], np.arange(1, bands) / bands), means)
    order = rng.permutation(len(sizes))
    keys = strata[order] * (sizes.max() + 1) - sizes[order]
    order = order[np.argsort((keys - keys.min()).astype(np.min_scalar_type(np.ptp(keys))), kind="stable")]
    count = min(count, len(sizes))
    fold = np.empty(len(sizes), np.int64)
    fold[order] = np.arange(len(sizes)) % count
    # The last fold is dealt each round's smallest unit; naming it first keeps a giant group out of a hold-out.
    return (count - 1 - fold)[units]


def _copies(values: np.ndarray) -> np.ndarray:
    """Equal numbers for equal rows, from a 64-bit hash of each. Sorting whole rows would take far longer."""
    halves = np.random.default_rng(0).integers(0, 2**63, values.shape[1], dtype=np.uint64)
    multipliers = halves * np.uint64(2) + np.uint64(1)  # odd, so that no bit is lost
    hashes = np.empty(len(values), np.uint64)
    step = max(1, 100_000 // values.shape[1])
    for start in range(0, len(values), step):
        block = values[start : start + step] + 0.0  # -0.0 becomes 0.0
        block[np.isnan(block)] = np.nan
        bits = block.view(np.uint64)
        bits ^= bits >> np.uint64(31)
        bits *= multipliers
        bits ^= bits >> np.uint64(29)
        hashes[start : start + step] = bits.sum(axis=1)
    return pd.factorize(hashes)[0]


def _is_designed(values: np.ndarray, copies: np.ndarray) -> bool:
    """Few combinations, each repeated, on a grid of levels: equal rows are there by design, not by copying."""
    combinations = int(copies.max()) + 1
    if combinations > 100 or len(values) < 2 * combinations:
        return False
    distinct = values[np.unique(copies, return_index=True)[1]]
    levels = [len(np.unique(column)) for column in distinct.T]
    return combinations < 5 or bool(np.log(levels).sum() <= np.log(10 * combinations))


def _joined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    offset = first.max() + 1
    size = offset + second.max() + 1
    links = coo_array((np.ones(len(first), bool), (first, offset + second)), shape=(size, size))
    return connected_components(links, directed=False)[1][first]
