"""A layer of radial units, exp(-(0.8326 · distance / spread)²), worked in logs and a tile at a time."""

import numpy as np
from scipy.spatial.distance import cdist

from evoann.classical.base import require_positive

HALF_HEIGHT = 0.8326  # √ln 2: a unit gives 0.5 at a distance of one spread
NEGLIGIBLE = -60.0  # logs below this change no sum, and their denormal products would slow every later step
TILE_CELLS, TILE_UNITS = 2**17, 2048  # a tile stays in the processor's cache
LARGEST_EXPANDED = 1e8  # |a|² - 2ab + |b|² is good to 1e-7 for squared lengths up to this


class RadialLayer:
    """One unit on each row of `centres`."""

    def __init__(self, centres: np.ndarray, spread: float) -> None:
        require_positive("spread", spread)
        self.origin, self.gamma = centres.mean(axis=0), (HALF_HEIGHT / spread) ** 2
        # Against rows [x, |x|², 1], units γ[2c, -1, -|c|²] give every log in one matrix product.
        self.units = self.extended(centres)
        self.units[:, -2], self.units[:, -1] = -0.5, -0.5 * self.units[:, -2]
        self.units *= 2 * self.gamma
        self.expand = -self.units[:, -1].min() <= LARGEST_EXPANDED

    def extended(self, rows: np.ndarray) -> np.ndarray:
        extended = np.empty((len(rows), rows.shape[1] + 2))
        points = np.subtract(rows, self.origin, out=extended[:, :-2])
        extended[:, -2], extended[:, -1] = np.vecdot(points, points), 1
        return extended

    def logs(self, extended: np.ndarray, units: slice = slice(None)) -> np.ndarray:
        """The log of each unit's answer to each extended row: (rows, units)."""
        if self.expand:
            return extended @ self.units[units].T
        distances = cdist(extended[:, :-2], self.units[units, :-2] / (2 * self.gamma), "sqeuclidean")
        return np.multiply(distances, -self.gamma, out=distances)

    def sums(self, rows: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """answers @ weights, as (sums, peaks) that stand for sums · exp(peaks), so that nothing underflows."""
        sums, peaks = np.zeros((len(rows), weights.shape[1])), np.full((len(rows), 1), -np.inf)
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


def answers(logs: np.ndarray) -> np.ndarray:
    """The units' answers, written over their logs."""
    return np.exp(np.clip(logs, NEGLIGIBLE, 0.0, out=logs), out=logs)


def _slices(count: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, count, size)]
