"""The convex hull of a table's rows: every blend of the runs that were made.

A blend keeps whatever all the runs keep, such as the sum of a mixture's parts, whether or not anyone said so.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

FIRM = 1e4  # the weight of what must hold, beside that of an input that should only be near
TOLERANCE = 2e-3  # of an input's range: a setting that was rounded to be read still counts as a blend


@dataclass(frozen=True, eq=False)
class Hull:
    """Of numeric inputs with no gaps. Blends are also kept between `low` and `high`."""

    rows: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray) -> "Hull":
        return cls(np.unique(rows, axis=0), rows.min(axis=0), rows.max(axis=0))

    def enlarged(self, factor: float) -> "Hull":
        """About its centre, which keeps a mixture's sum."""
        centre = self.rows.mean(axis=0)
        return Hull(centre + factor * (self.rows - centre), self.low, self.high)

    def nearest(self, settings: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """For each setting, the blend that is nearest in shares of the ranges. An input of weight FIRM is held."""
        from scipy.optimize import nnls

        weights = np.ones(len(self.low)) if weights is None else weights
        if not len(weights):
            return settings
        count, (firm_terms, firm_values) = len(self.rows), self._constraints
        terms = np.zeros((len(weights), firm_terms.shape[1]))
        terms[:, :count] = (weights * self._scaled(self.rows)).T
        terms = np.vstack([terms, firm_terms])
        wanted = np.hstack([weights * self._scaled(settings), np.tile(firm_values, (len(settings), 1))])
        shares = np.array([nnls(terms, each, maxiter=30 * count)[0][:count] for each in wanted]).reshape(-1, count)
        return shares @ self.rows / shares.sum(axis=1, keepdims=True)

    def holds(self, settings: np.ndarray) -> np.ndarray:
        return self.are_close(settings, self.nearest(settings))

    def are_close(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return (np.abs(first - second) <= TOLERANCE * self._range).all(axis=1)

    @cached_property
    def _range(self) -> np.ndarray:
        spans = np.ptp(self.rows, axis=0)
        return np.where(spans > 0, spans, 1)

    def _scaled(self, settings: np.ndarray) -> np.ndarray:
        return (settings - self.rows.mean(axis=0)) / self._range

    @cached_property
    def _constraints(self) -> tuple[np.ndarray, np.ndarray]:
        """As equations in the rows' shares, and in a slack for each limit. The first says that the shares sum to 1."""
        rows = self._scaled(self.rows)
        lows = self.low > self.rows.min(axis=0)
        highs = self.high < self.rows.max(axis=0)
        limited = np.vstack([np.ones(len(rows)), rows.T[lows], -rows.T[highs]])
        slacks = -np.eye(len(limited))[:, 1:]
        values = np.r_[1, self._scaled(self.low)[lows], -self._scaled(self.high)[highs]]
        return FIRM * np.hstack([limited, slacks]), FIRM * values
