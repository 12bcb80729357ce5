"""Finding the points near a point, at a cost that grows no faster than the rows."""

from dataclasses import dataclass

import numpy as np

from evoann.data.replicates.likeness import Scaler

MAX_NEIGHBOURS = 32  # of a row that are compared
# A large table is judged by one neighbourhood of it. A random sample would part the replicates.
NEIGHBOURHOOD_ROWS, NEIGHBOURHOOD_CELLS, MIN_NEIGHBOURHOOD_ROWS = 1500, 3_000_000, 300
NEIGHBOURHOOD_INPUTS = 4  # that bound it: with more, most of its rows would lie on its edge
INNER_SHARE = 1 / 3  # of its rows are judged, since their replicates are inside it too

MAX_EXACT_PAIRS = 4e8  # about a second of comparing every pair; past this a tree finds the candidates
TREE_DIMENSIONS = 8  # a tree is no quicker than comparing every pair in many more
TREE_SLACK = 1  # a candidate may be twice as far as the true nearest, which makes the search many times quicker
BLOCK_CELLS = 2**22


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    """Some of a table's rows, each with its nearest neighbours among them."""

    rows: np.ndarray
    points: np.ndarray
    judged: np.ndarray  # positions in `rows`
    neighbours: np.ndarray  # [rows, k] positions in `rows`, the nearest first
    distances: np.ndarray  # [rows, k]

    @classmethod
    def of(cls, values: np.ndarray, rows: np.ndarray, scaler: Scaler) -> "Neighbourhood":
        """Among these `rows`, of which there must be at least two."""
        size = int(np.clip(NEIGHBOURHOOD_CELLS // values.shape[1], MIN_NEIGHBOURHOOD_ROWS, NEIGHBOURHOOD_ROWS))
        judged = np.arange(len(rows))
        if len(rows) > size:
            rows = _nearest_the_middle(values, rows, scaler, size)
            judged = np.arange(round(INNER_SHARE * size))
        points = scaler.points(values[rows])
        squares = _squared_distances(points, points)
        np.fill_diagonal(squares, np.inf)
        count = min(MAX_NEIGHBOURS, len(rows) // 2)
        nearest = np.argpartition(squares, count - 1, axis=1)[:, :count]
        nearest = np.take_along_axis(nearest, np.take_along_axis(squares, nearest, 1).argsort(axis=1, kind="stable"), 1)
        return cls(rows, points, judged, nearest, np.sqrt(np.maximum(np.take_along_axis(squares, nearest, 1), 1e-12)))

    @property
    def dimension(self) -> float:
        """How many ways the rows really vary, from how fast the count of neighbours grows with distance."""
        far = self.distances.shape[1]
        near = far // 3 + 1
        growth = np.median(np.log(self.distances[self.judged, -1] / self.distances[self.judged, near - 1]))
        return float(np.clip(np.log(far / near) / max(growth, 1e-9), 1, self.points.shape[1]))

    def gap_of_chance(self, chance: float) -> float:
        """The ratio of one neighbour's distance to the last one's that scattered points pass with this chance."""
        return float(chance ** (-1 / self.dimension))


def close_pairs(first: np.ndarray, second: np.ndarray, radius: float, enough: int) -> tuple[np.ndarray, np.ndarray]:
    """The positions of points of `first` and of `second` that lie within `radius` of each other.

    In a large table, only `enough` are looked for around each point of `first`.
    """
    if len(first) * len(second) > MAX_EXACT_PAIRS:
        return _close_pairs_by_tree(first, second, radius, enough)
    step = max(1, BLOCK_CELLS // len(second))
    blocks = range(0, len(first), step)
    found = [
        np.argwhere(_squared_distances(first[at : at + step], second) < radius**2) + np.array([at, 0]) for at in blocks
    ]
    mine, theirs = np.concatenate(found).T
    return mine, theirs


def _close_pairs_by_tree(
    first: np.ndarray, second: np.ndarray, radius: float, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Candidates are near along the principal axes, and are then measured in full."""
    from scipy.spatial import KDTree

    axes = np.linalg.svd(second[:: 1 + len(second) // NEIGHBOURHOOD_ROWS], full_matrices=False)[2][:TREE_DIMENSIONS].T
    tree, queries, pairs = KDTree(second @ axes, balanced_tree=False), first @ axes, []
    order = np.lexsort(np.floor(queries.T))  # queries that follow each other then share the cache
    step = max(1, BLOCK_CELLS // (count * first.shape[1]))
    for block in np.split(order, range(step, len(order), step)):
        candidates = tree.query(queries[block], range(1, count + 1), TREE_SLACK, distance_upper_bound=radius)[1]
        mine, place = np.nonzero(candidates < len(second))
        mine, theirs = block[mine], candidates[mine, place]
        close = np.linalg.norm(first[mine] - second[theirs], axis=1) < radius
        pairs.append(np.column_stack([mine[close], theirs[close]]))
    mine, theirs = np.concatenate(pairs).T
    return mine, theirs


def _squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    squares = first @ (-2 * second.T)
    squares += np.einsum("ij,ij->i", first, first)[:, None]
    squares += np.einsum("ij,ij->i", second, second)
    return squares


def _nearest_the_middle(values: np.ndarray, rows: np.ndarray, scaler: Scaler, size: int) -> np.ndarray:
    """The nearest first, by the few inputs that take the most values."""
    sample = np.sort(values[rows[:: 1 + len(rows) // MIN_NEIGHBOURHOOD_ROWS]], axis=0)
    inputs = np.argsort(-np.count_nonzero(sample[1:] > sample[:-1], axis=0), kind="stable")[:NEIGHBOURHOOD_INPUTS]
    offsets = np.abs(values[:, inputs][rows] - scaler.center[inputs]) * scaler.gain[inputs]
    distances = np.nan_to_num(offsets, nan=np.inf).max(axis=1)
    nearest = np.argpartition(distances, size)[:size]
    return rows[nearest[np.argsort(distances[nearest], kind="stable")]]
