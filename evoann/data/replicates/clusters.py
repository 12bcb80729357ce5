"""Replicates by their inputs, in any order: rows that are each other's nearest neighbours."""

import numpy as np

from evoann.data.replicates.likeness import Scaler, measured_anew, targets_agree
from evoann.data.replicates.neighbours import MAX_NEIGHBOURS, Neighbourhood, close_pairs
from evoann.data.replicates.partitions import linked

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

# Third sign: most rows have a gap after several neighbours. Scattered points all but never do, however few the inputs.
MIN_NEIGHBOURS, MIN_RATIO, MIN_SHARE = 3, 2, 0.75

MAX_RADIUS = 3  # times the usual distance between replicates, when a large table is linked by distance alone
RUN_TOGETHER = 4  # a cluster so many times the usual size is a dense region that has run together
THINNING = 4  # a cluster that was just too large then keeps about eight rows


def by_clusters(values: np.ndarray, y: np.ndarray, known: np.ndarray, scaler: Scaler) -> np.ndarray | None:
    """`known` numbers the rows that are known to be one sample. One of each is looked at: more would hide the gaps."""
    distinct = np.unique(known, return_index=True)[1]
    # Only so many neighbours are compared, so larger clusters show in ever fewer of the rows.
    rng, rows = np.random.default_rng(0), distinct
    while len(rows) >= 2 * MIN_CLUSTERS:
        near = Neighbourhood.of(values, rows, scaler)
        reach = _reach(near, y, is_thinned=len(rows) < len(distinct))
        if reach is not None:
            return _clusters(values, y, distinct, scaler, near, reach)[known]
        if len(rows) <= MIN_CLUSTERS * MAX_NEIGHBOURS:
            break
        rows = np.sort(rng.choice(rows, len(rows) // THINNING, replace=False))
    return None


def _reach(near: Neighbourhood, y: np.ndarray, is_thinned: bool) -> np.ndarray | None:
    """How many of each row's neighbours may be its replicates; or None, if there are none."""
    reaches = [_reach_of_large_clusters(near)]
    if not is_thinned:  # a common size may be that of a larger cluster
        by_gaps = _reach_by_gaps(near)
        reaches = [np.maximum(_common_size(near) - 1, by_gaps), by_gaps, *reaches]
    for reach in reaches:
        first, second = _mutual_links(near, reach)
        if len(first) and _are_replicates(near, y, first, second):
            return reach
    return None


def _clusters(
    values: np.ndarray, y: np.ndarray, distinct: np.ndarray, scaler: Scaler, near: Neighbourhood, reach: np.ndarray
) -> np.ndarray:
    """A number for each of the `distinct` rows. Where only a part of them was judged, all are linked by distance."""
    if len(near.rows) < len(distinct):
        points = scaler.points(values[distinct])
        first, second = close_pairs(points, points, _radius(near, reach), int(np.quantile(reach[reach > 0], 0.75)) + 1)
    else:
        first, second = _mutual_links(near, reach)
    if y.ndim == 1:
        same_class = y[distinct[first]] == y[distinct[second]]
        first, second = first[same_class], second[same_class]
    clusters = linked(len(distinct), first, second)
    sizes = np.bincount(clusters)
    run_together = sizes[clusters] > RUN_TOGETHER * max(MAX_NEIGHBOURS, np.median(sizes))
    return np.where(run_together, len(distinct) + np.arange(len(distinct)), clusters)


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
    keys = _cluster_keys(near)
    rows = len(near.judged)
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
    reach = ratios.argmax(axis=1) + 1
    widest = ratios.max(axis=1)
    anew = measured_anew(near.points, near.points[near.neighbours[:, 0]])
    for chance, min_ratio, min_share in (COMMON_GAPS, RARE_GAPS):
        ratio = max(min_ratio, near.gap_of_chance(chance))
        tight = (anew & (widest > ratio))[near.judged]
        if tight.mean() >= min_share and np.count_nonzero(tight) > 2:
            return np.where(widest > (NARROW_GAP if tight.mean() > 0.5 else ratio), reach, 0)
    return np.zeros(len(reach), int)


def _reach_of_large_clusters(near: Neighbourhood) -> np.ndarray:
    distances = near.distances[:, MIN_NEIGHBOURS - 1 :]
    ratios = distances[:, 1:] / distances[:, :-1]
    has_gap = ratios.max(axis=1, initial=0) > MIN_RATIO
    if has_gap[near.judged].mean() < MIN_SHARE:
        return np.zeros(len(has_gap), int)
    reach = np.where(has_gap, ratios.argmax(axis=1) + MIN_NEIGHBOURS, 0)
    return reach * (np.median(reach[has_gap]) < len(near.rows) / MIN_CLUSTERS)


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
