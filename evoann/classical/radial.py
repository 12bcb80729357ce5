"""A layer of radial units, exp(-(0.8326 · distance / spread)²), worked in logs and a block of rows at a time."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.distance import cdist

from evoann.classical.base import require_positive

HALF_HEIGHT = 0.8326  # √ln 2: a unit gives 0.5 at a distance of one spread
NEGLIGIBLE = -60.0  # logs below this change no sum, and their denormal products would slow every later step
BLOCK_CELLS = 2**17  # stays in the processor's cache
LARGEST_EXPANDED = 1e8  # |a|² - 2ab + |b|² is good to 1e-7 for squared lengths up to this


class RadialLayer:
    """One unit on each row of `centres`."""

    def __init__(self, centres: np.ndarray, spread: float) -> None:
        require_positive("spread", spread)
        self.origin, self.scale = centres.mean(axis=0), HALF_HEIGHT / spread
        self.units = self._extended(centres)
        self.reach = -self.units[:, -1].min()

    def _extended(self, rows: np.ndarray) -> np.ndarray:
        """Rows as [x, 1, -|x|²] in units of the spread, so that one matrix product gives every -distance²."""
        extended = np.ones((len(rows), rows.shape[1] + 2))
        points = np.subtract(rows, self.origin, out=extended[:, :-2])
        points *= self.scale
        extended[:, -1] = -np.einsum("ij,ij->i", points, points)
        return extended

    def logs(self, rows: np.ndarray) -> np.ndarray:
        """The log of each unit's answer to each row: (rows, units)."""
        queries = self._extended(rows)
        if self.reach > LARGEST_EXPANDED:
            distances = cdist(queries[:, :-2], self.units[:, :-2], "sqeuclidean")
            return np.negative(distances, out=distances)
        queries[:, :-2] *= 2
        queries[:, -2:] = queries[:, [-1, -2]]
        return queries @ self.units.T

    def blocks(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        """`logs` in blocks, so that memory does not grow with the number of rows."""
        size = max(64, BLOCK_CELLS // max(self.units.shape))
        for start in range(0, len(rows), size):
            yield self.logs(rows[start : start + size])


def answers(logs: np.ndarray) -> np.ndarray:
    """The units' answers, written over their logs."""
    return np.exp(np.clip(logs, NEGLIGIBLE, 0.0, out=logs), out=logs)
