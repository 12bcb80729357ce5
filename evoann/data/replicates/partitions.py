"""Ways to number rows, such that rows that belong together share a number."""

import numpy as np
import pandas as pd


def equal_rows(values: np.ndarray) -> np.ndarray:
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
