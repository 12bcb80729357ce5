"""Ways to number rows, such that rows that belong together share a number."""

import numpy as np
import pandas as pd


def equal_rows(values: np.ndarray) -> np.ndarray:
    """Equal numbers for equal rows, from a hash of each. Sorting whole rows would take far longer."""
    return pd.factorize(row_hashes(values))[0]


def row_hashes(values: np.ndarray) -> np.ndarray:
    """Of 64 bits. Runs keep them, so the rule is part of their format."""
    multipliers = np.random.PCG64(0).random_raw(values.shape[1]) | np.uint64(1)  # odd, so that no bit is lost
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
    return hashes


def linked(count: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Of `count` rows, where each row of `first` belongs with its row of `second`."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(first), bool), (first, second)), shape=(count, count))
    return connected_components(links, directed=False)[1]


def joined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Rows belong together if either numbering says so. Both count from 0."""
    offset = first.max() + 1
    return linked(offset + second.max() + 1, first, offset + second)[first]


def are_equal(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether both put the same rows together."""
    return np.array_equal(pd.factorize(first)[0], pd.factorize(second)[0])


def count_of(numbers: np.ndarray) -> int:
    """Of a numbering that counts from 0 and skips no number."""
    return int(numbers.max()) + 1
