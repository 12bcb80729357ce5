"""Principal components, and the two ways to cluster."""

import numpy as np

from evoann.errors import EvoANNError
from evoann.model.components import principal_axes

MAX_LINKAGE_ROWS = 10_000


def require_distinct(points: np.ndarray, grades: int) -> None:
    seen = set()
    for row in points:
        seen.add(row.tobytes())
        if len(seen) == grades:
            return
    raise EvoANNError(f"{grades} grades need as many different samples, but there are {len(seen)}. Ask for fewer.")


def principal_components(scaled: np.ndarray, components: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The samples' places, the loadings and the shares of variance."""
    centred = scaled - scaled.mean(axis=0)
    variances, axes = principal_axes(centred, components)
    # A component's sign is arbitrary. Turn each so that it rises with the indicators taken together.
    loadings = axes * np.where(axes.sum(axis=0) < -1e-9, -1, 1)
    return centred @ loadings, loadings, variances / centred.var(axis=0).sum()


def kmeans_starts(samples: int) -> int:
    """Few samples give many local optima."""
    return 40 if samples <= 500 else 10 if samples <= 20_000 else 3


def kmeans(places: np.ndarray, grades: int, seed: int) -> np.ndarray:
    from sklearn.cluster import KMeans

    require_distinct(places.round(12) + 0.0, grades)
    # Sorted, so that the order of the rows cannot change a grade.
    ordered = places[np.argsort(places[:, 0])]
    return KMeans(grades, n_init=kmeans_starts(len(places)), random_state=seed).fit(ordered).predict(places)


def average_linkage(points: np.ndarray, grades: int) -> tuple[np.ndarray, np.ndarray]:
    from scipy.cluster.hierarchy import fcluster, linkage

    if len(points) > MAX_LINKAGE_ROWS:
        raise EvoANNError(
            f"Average linkage takes at most {MAX_LINKAGE_ROWS:,} samples, not {len(points):,}. Use --method kmeans."
        )
    tree = linkage(points, "average")
    # Cut by the merges' order: by their heights, ties would give fewer groups than were asked for.
    by_order = np.column_stack([tree[:, :2], np.arange(len(tree)) + 1, tree[:, 3]])
    return fcluster(by_order, len(points) - grades, "distance"), tree
