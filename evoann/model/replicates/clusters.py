"""Replicates by their inputs, in any order: rows that are each other's nearest neighbours."""

import numpy as np

from evoann.model.replicates.likeness import Ruler, measured_anew, targets_agree
from evoann.model.replicates.neighbours import MAX_NEIGHBOURS, Neighbourhood, close_pairs
from evoann.model.replicates.partitions import linked

MIN_CLUSTERS = 5  # fewer are more likely kinds of sample than samples

# First sign: clusters of one size, whose members have no nearer neighbour than each other.
# Scattered points fall into such pairs and triples at most this often, and into larger clusters hardly ever.
CHANCE_SHARES = {2: 0.66, 3: 0.25}
CHANCE_SHARE_OF_LARGER = 0.15
MIN_EXCESS = 0.3  # of the way from that share to all rows
MIN_Z = 2.5  # of the count of clusters, which matters in a small table

# Second sign: clusters of any size, with a wide gap to the next row. Each rule gives the chance of such a gap among
# scattered points, the least ratio of distances that counts as one, and the share of the rows that must show it.
COMMON_GAPS = (1e-2, 2, 0.25)
RARE_GAPS = (1e-4, 10, 0.03)  # as when a few samples were measured twice
NARROW_GAP = 1.25  # counts too, once most rows have shown the common gap

MAX_RADIUS = 3  # times the usual distance between replicates, when a large table is linked by distance alone
MAX_LINKED_ROWS = 4 * MAX_NEIGHBOURS  # a larger cluster is a dense region that has run together


def by_clusters(values: np.ndarray, y: np.ndarray, known: np.ndarray, ruler: Ruler) -> np.ndarray | None:
    """`known` numbers the rows that are known to be one sample. One of each is looked at: more would hide the gaps."""
    distinct = np.unique(known, return_index=True)[1]
    if len(distinct) < 2 * MIN_CLUSTERS:
        return None
    near = Neighbourhood.of(values, distinct, ruler)
    by_gaps = _reach_by_gaps(near)
    # A row's reach is how many of its neighbours may be its replicates. A common size may be that of a larger cluster.
    for reach in (np.maximum(_common_size(near) - 1, by_gaps), by_gaps):
        first, second = _mutual_links(near, reach)
        if len(first) and _are_replicates(near, y, first, second):
            break
    else:
        return None
    if len(near.rows) < len(distinct):
        points = ruler.points(values[distinct])
        first, second = close_pairs(points, points, _radius(near, reach), int(np.quantile(reach[reach > 0], 0.75)) + 1)
    if y.ndim == 1:
        same_class = y[distinct[first]] == y[distinct[second]]
        first, second = first[same_class], second[same_class]
    clusters = linked(len(distinct), first, second)
    run_together = np.bincount(clusters)[clusters] > MAX_LINKED_ROWS
    return np.where(run_together, len(distinct) + np.arange(len(distinct)), clusters)[known]


def _are_replicates(near: Neighbourhood, y: np.ndarray, first: np.ndarray, second: np.ndarray) -> bool:
    anew = measured_anew(near.points[first], near.points[second]).mean() > 0.5
    return bool(anew) and targets_agree(y, near.rows[first], near.rows[second])


def _cluster_keys(near: Neighbourhood) -> np.ndarray:
    """[rows, k]: a number for the set of each row and its nearest k + 1 neighbours. Equal sets get equal numbers."""
    tags = np.random.default_rng(0).integers(0, 2**56, len(near.rows))
    return tags[:, None] + np.cumsum(tags[near.neighbours], axis=1)


def _is_closed(keys: np.ndarray, size: int) -> np.ndarray:
    """Whether each row and its nearest neighbours make a set of `size` rows that all its members agree on."""
    _, which, counts = np.unique(keys[:, size - 2], return_inverse=True, return_counts=True)
    return counts[which] == size


def _common_size(near: Neighbourhood) -> int:
    """The size of cluster that most rows are in, or 1."""
    if near.points.shape[1] == 1:  # points on a line fall into such clusters by chance
        return 1
    keys, rows = _cluster_keys(near), len(near.judged)
    best, best_excess = 1, MIN_EXCESS
    for size in range(2, min(keys.shape[1], len(near.rows) // MIN_CLUSTERS) + 1):
        chance = CHANCE_SHARES.get(size, CHANCE_SHARE_OF_LARGER)
        lead = _is_closed(keys, size)[near.judged].mean() - chance
        z = lead / np.sqrt(chance * (1 - chance) * size / rows)
        if z >= MIN_Z and lead / (1 - chance) >= best_excess:
            best, best_excess = size, lead / (1 - chance)
    return best


def _reach_by_gaps(near: Neighbourhood) -> np.ndarray:
    """For each row, how many neighbours come before its widest gap; 0 where gaps are narrow, or too rare to count."""
    distances = near.distances[:, : max(2, len(near.rows) // MIN_CLUSTERS)]
    ratios = distances[:, 1:] / distances[:, :-1]
    reach, widest = ratios.argmax(axis=1) + 1, ratios.max(axis=1)
    anew = measured_anew(near.points, near.points[near.neighbours[:, 0]])
    for chance, min_ratio, min_share in (COMMON_GAPS, RARE_GAPS):
        ratio = max(min_ratio, near.gap_of_chance(chance))
        tight = (anew & (widest > ratio))[near.judged]
        if tight.mean() >= min_share and np.count_nonzero(tight) > 2:
            return np.where(widest > (NARROW_GAP if tight.mean() > 0.5 else ratio), reach, 0)
    return np.zeros(len(reach), int)


def _mutual_links(near: Neighbourhood, reach: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pairs of rows of which each is within the other's reach."""
    first, place = np.nonzero(np.arange(near.neighbours.shape[1]) < reach[:, None])
    second, count = near.neighbours[first, place], len(reach)
    mutual = np.isin(second * count + first, first * count + second)
    return first[mutual], second[mutual]


def _radius(near: Neighbourhood, reach: np.ndarray) -> float:
    """Between the usual distance to a row's last replicate and that to the next row."""
    rows = near.judged[reach[near.judged] > 0]
    inside, outside = (np.median(near.distances[rows, reach[rows] + step]) for step in (-1, 0))
    return float(min(np.sqrt(inside * outside), MAX_RADIUS * inside))
