"""The settings that may be tried: each input's range and steps, and the sums that mixtures keep."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evoann.errors import EvoANNError
from evoann.model.coding import filled
from evoann.model.mixtures import Mixture, find_mixtures
from evoann.optimization.request import Request
from evoann.wording import listed

STEPS_PER_RANGE = 1000  # at least: no one sets an input more finely, and the printed answer is then the exact one
MIN_WHOLE_TOTAL = 20  # the parts of a smaller mixture are shares, even if the table has only 0 and 1


@dataclass(frozen=True, eq=False)
class Region:
    """A setting is a row of the model's matrix of inputs."""

    rows: np.ndarray  # the training rows, with no gaps
    low: np.ndarray
    high: np.ndarray
    decimals: np.ndarray  # of each input; 0 for whole numbers and categories
    categorical: np.ndarray
    mixtures: list[Mixture]

    @classmethod
    def of(cls, request: Request, training: np.ndarray) -> "Region":
        """Within the training ranges, but for the request's limits. What matters to nothing keeps its usual value."""
        model, first = request.model, request.n_outputs
        rows, categorical, needed = filled(training), model.schema.categorical, model.support_.copy()
        rows[:, categorical] = np.floor(rows[:, categorical])
        low, high, mixtures = rows.min(axis=0), rows.max(axis=0), find_mixtures(rows, categorical)
        # Levels such as -1, 0 and 1 are coded ones, and no counts.
        is_whole = (np.isnan(training) | (training == np.round(training))).all(axis=0) & (low >= 0)
        is_whole[[column - first for column in request.continuous if column >= first]] = False
        decimals = np.ceil(-np.log10(np.where(high > low, high - low, 1) / STEPS_PER_RANGE)).clip(0)
        for parts, total in mixtures:
            needed[parts], decimals[parts] = True, decimals[parts].max()
            is_whole[parts] = is_whole[parts].all() and total >= MIN_WHOLE_TOTAL
        needed[[goal.column - first for goal in request.goals if goal.column >= first]] = True
        usual = np.quantile(rows, 0.5, axis=0, method="lower")
        for column, (least, most) in request.limits.items():
            if (at := column - first) >= 0:
                is_whole[at] &= least != most  # what the user fixed stays as typed
                least, most = (np.ceil(least), np.floor(most)) if is_whole[at] else (least, most)
                if least > most:
                    raise EvoANNError(
                        f"{request.names[column]!r} has only whole numbers in the table, and its limits hold none. "
                        "Widen them, or allow fractions with --continuous COL."
                    )
                low[at], high[at] = (
                    least if least > -np.inf else min(low[at], most),
                    most if most < np.inf else max(high[at], least),
                )
        low[~needed] = high[~needed] = np.clip(usual, low, high)[~needed]
        for parts, total in mixtures:
            if not low[parts].sum() - 1e-9 <= total <= high[parts].sum() + 1e-9:
                names = listed([model.schema.names[part] for part in parts])
                raise EvoANNError(
                    f"{names} add up to {total:g} in every row, and cannot within these limits. Widen them."
                )
        return cls(rows, low, high, np.where(is_whole | categorical, 0, decimals), categorical, mixtures)

    @cached_property
    def width(self) -> np.ndarray:
        return self.high - self.low

    @cached_property
    def free(self) -> np.ndarray:
        return np.flatnonzero(self.width > 0)

    @cached_property
    def _per_unit(self) -> np.ndarray:
        return 10.0**self.decimals

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Half from all over it; half from between two training rows, where the domain check is sure to agree."""
        margin = (self.decimals == 0) / 2  # so that the end levels are as likely as the others
        spread = rng.uniform(self.low - margin, self.high + margin, (count - count // 2, len(self.low)))
        first, second = self.rows[rng.integers(len(self.rows), size=(2, count // 2))]
        blends = np.where(self.categorical, first, first + rng.random((len(first), 1)) * (second - first) / 2)
        return self.repaired(np.vstack([spread, blends]))

    def repaired(self, settings: np.ndarray, held: int | None = None) -> np.ndarray:
        """The nearest valid ones. In a mixture, the other parts make up for the `held` input."""
        settings = self._rounded(settings)
        for parts, total in self.mixtures:
            movable = parts[parts != held]
            for is_last in (False, True):
                lack = total - settings[:, parts].sum(axis=1, keepdims=True)
                room = np.where(lack > 0, self.high[movable], self.low[movable]) - settings[:, movable]
                if is_last:  # what rounding left goes to the part with most room
                    room = np.eye(len(movable))[np.abs(room).argmax(axis=1)]
                whole_room = room.sum(axis=1, keepdims=True)
                settings[:, movable] += lack * room / np.where(whole_room == 0, 1, whole_room)
                settings = np.clip(settings.round(12), self.low, self.high) if is_last else self._rounded(settings)
        return settings

    def keeps_sums(self, settings: np.ndarray) -> np.ndarray:
        kept = [np.isclose(settings[:, parts].sum(axis=1), total) for parts, total in self.mixtures]
        return np.all([np.ones(len(settings), bool), *kept], axis=0)

    def distances(self, settings: np.ndarray, other: np.ndarray) -> np.ndarray:
        """From each setting to the other: the root mean square of the free inputs' steps, as shares of their ranges."""
        steps = (settings - other)[:, self.free]
        steps = np.where(self.categorical[self.free], steps != 0, steps / self.width[self.free])
        return np.sqrt(np.square(steps).sum(axis=1) / max(len(self.free), 1))

    def _rounded(self, settings: np.ndarray) -> np.ndarray:
        return np.minimum(np.maximum(np.rint(settings * self._per_unit) / self._per_unit, self.low), self.high) + 0.0
