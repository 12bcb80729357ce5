"""A layer of radial units, exp(-(0.8326 · distance / spread)²), worked in logs and a tile at a time."""

import numpy as np
from scipy.spatial.distance import cdist

from evoann.classical.base import require_positive
from evoann.families.radial.network import answers, as_centres, with_squares

HALF_HEIGHT = 0.8326  # √ln 2: a unit gives 0.5 at a distance of one spread
TILE_CELLS, TILE_UNITS = 2**17, 2048  # a tile stays in the processor's cache
LARGEST_EXPANDED = 1e8  # |a|² - 2ab + |b|² is good to 1e-7 for squared lengths up to this


class RadialLayer:
    """One unit on each row of `centres`."""

    def __init__(self, centres: np.ndarray, spread: float) -> None:
        require_positive("spread", spread)
        self.origin, self.gamma = centres.mean(axis=0), (HALF_HEIGHT / spread) ** 2
        self.units = -self.gamma * as_centres(centres - self.origin)
        self.expand = -self.units[:, -1].min() <= LARGEST_EXPANDED

    def extended(self, rows: np.ndarray) -> np.ndarray:
        return with_squares(rows - self.origin)

    def logs(self, extended: np.ndarray, units: slice = slice(None)) -> np.ndarray:
        """The log of each unit's answer to each extended row: (rows, units)."""
        if self.expand:
            return extended @ self.units[units].T
        distances = cdist(extended[:, :-2], self.units[units, :-2] / (2 * self.gamma), "sqeuclidean")
        return np.multiply(distances, -self.gamma, out=distances)

    def sums(self, rows: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """answers @ weights, as (sums, peaks) that stand for sums · exp(peaks), so that nothing underflows."""
        sums = np.zeros((len(rows), weights.shape[1]))
        peaks = np.full((len(rows), 1), -np.inf)
        size = TILE_CELLS // min(max(self.units.shape), TILE_UNITS)
        for block in _slices(len(rows), size):
            extended = self.extended(rows[block])
            for units in _slices(len(self.units), TILE_UNITS):
                logs = self.logs(extended, units)
                higher = np.maximum(peaks[block], logs.max(axis=1, keepdims=True))
                logs -= higher
                sums[block] = sums[block] * np.exp(peaks[block] - higher) + answers(logs) @ weights[units]
                peaks[block] = higher
        return sums, peaks


def _slices(count: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, count, size)]
