"""How good a setting is: by the model's predictions, the user's limits and the domain check."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from evoann.model.ensemble import Model
from evoann.optimization.region import Region
from evoann.optimization.request import Request
from evoann.prediction.cloud import INSIDE
from evoann.prediction.domain import Domain

TIE_BREAK = 0.01  # of the sum of the losses, so that a balanced pick leaves no free gain


class Candidates(NamedTuple):
    """Settings, and what is known of each."""

    settings: np.ndarray
    losses: np.ndarray  # [settings, goals]
    excess: np.ndarray  # beyond the limits on predictions, in deviations
    outside: np.ndarray  # by the domain check, or for being no blend of the runs

    def take(self, which: np.ndarray | list[int]) -> "Candidates":
        return Candidates(*(each[which] for each in self))

    def joined(self, other: "Candidates") -> "Candidates":
        return Candidates(*(np.concatenate(pair) for pair in zip(self, other, strict=True)))


class Balance(NamedTuple):
    """Several goals as one: the largest shortfall from a goal's best, as a share of that goal's range on the front."""

    ideal: np.ndarray
    span: np.ndarray

    @classmethod
    def of(cls, front: np.ndarray) -> "Balance":
        return cls(front.min(axis=0), np.where(np.ptp(front, axis=0) > 0, np.ptp(front, axis=0), 1))

    def __call__(self, losses: np.ndarray) -> np.ndarray:
        shortfalls = (losses - self.ideal) / self.span
        return shortfalls.max(axis=-1) + TIE_BREAK * shortfalls.sum(axis=-1)


@dataclass(frozen=True, eq=False)
class Landscape:
    request: Request
    region: Region
    domain: Domain

    def table(self, settings: np.ndarray, model: Model | None = None) -> np.ndarray:
        """[outputs, inputs] side by side, as goals and limits number their columns."""
        return np.hstack([(model or self.request.model).evaluate(settings), settings])

    def losses(self, table: np.ndarray) -> np.ndarray:
        return np.stack([goal.losses(table) for goal in self.request.goals], axis=-1)

    def excess(self, table: np.ndarray) -> np.ndarray:
        total, scales = np.zeros(len(table)), self.request.model.outputs.scale
        for column, (low, high) in self.request.limits.items():
            if column < self.request.n_outputs:
                beyond = np.maximum(np.maximum(low - table[:, column], table[:, column] - high), 0)
                total += beyond / ((scales[column] or 1) if scales else 1)
        return total

    def rate(self, settings: np.ndarray, checked: bool = True) -> Candidates:
        table = self.table(settings)
        outside = self.outside(settings) if checked else np.zeros(len(settings), bool)
        return Candidates(settings, self.losses(table), self.excess(table), outside)

    def outside(self, settings: np.ndarray) -> np.ndarray:
        """Where the user's limits reach beyond the training range, a setting is checked as if it were at its end."""
        inputs = np.clip(settings, *self.training_range)[:, self.request.model.support_]
        is_unlike = self.domain.blame(inputs, np.zeros(inputs.shape, bool)) != INSIDE
        # Settings come here as blends, which only an input's steps can have undone.
        return is_unlike | ~self.region.holds(settings) if self.region.has_steps.any() else is_unlike

    @cached_property
    def training_range(self) -> tuple[np.ndarray, np.ndarray]:
        return self.region.rows.min(axis=0), self.region.rows.max(axis=0)
