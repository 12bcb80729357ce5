"""The settings that may be tried: blends of the runs that were made, within the user's limits."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from evoann.data.hull import FIRM, Hull
from evoann.errors import EvoANNError
from evoann.model.scaling import filled
from evoann.optimization.request import Request
from evoann.reading.roles import names_block
from evoann.wording import listed

STEPS_PER_RANGE = 1000  # at least: no one sets an input more finely, and the printed answer is then the exact one
MAX_BLENDED_ROWS = 300  # finding the nearest blend takes time in proportion to them
UNUSED_WEIGHT = 1e-3  # an input that matters to nothing follows the others, and else keeps its usual value
ENLARGEMENTS = 1.25 ** np.arange(13)  # of the hull, in turn, until it reaches the user's limits


@dataclass(frozen=True, eq=False)
class Region:
    """A setting is a row of the model's matrix of inputs."""

    rows: np.ndarray  # the training rows, with no gaps
    low: np.ndarray
    high: np.ndarray
    usual: np.ndarray  # the medians, within the limits
    steps: np.ndarray  # from `low`, of a category, a whole number or a factor of two levels; 0 where it is continuous
    categorical: np.ndarray
    is_used: np.ndarray  # whether an input matters to the model or to a goal
    hull: Hull  # of the numeric inputs: larger than `runs` only where the limits lead beyond that
    runs: Hull

    @classmethod
    def of(cls, request: Request, training: np.ndarray, designed: bool) -> "Region":
        model, first = request.model, request.n_outputs
        rows = filled(training)
        categorical = model.schema.categorical
        is_used = model.support_.copy()
        rows[:, categorical] = np.floor(rows[:, categorical])
        is_used[[goal.column - first for goal in request.goals if goal.column >= first]] = True
        is_used[[names_block(name) for name in model.schema.names]] = False
        steps = np.where(categorical, 1, _steps(request, training, designed))
        low, high, steps = _limited(request, rows, steps)
        usual = np.clip(np.quantile(rows, 0.5, axis=0, method="lower"), low, high)
        is_held = categorical & ~is_used
        low[is_held] = high[is_held] = usual[is_held]
        runs = Hull.of(_blended_rows(request, rows)[:, ~categorical])
        hull = _reaching(replace(runs, low=low[~categorical], high=high[~categorical]))
        if hull is None:
            limited = [request.names[column] for column in request.limits if column >= first]
            raise EvoANNError(
                f"No blend of the runs comes near the limits on {listed(limited)}. Widen them: the parts of a mixture "
                "must still add up."
            )
        return cls(rows, low, high, usual, steps, categorical, is_used, hull, runs)

    @cached_property
    def width(self) -> np.ndarray:
        return self.high - self.low

    @cached_property
    def free(self) -> np.ndarray:
        return np.flatnonzero((self.width > 0) & self.is_used)

    @cached_property
    def has_steps(self) -> np.ndarray:
        """Whether each input is a number that keeps to whole values, or to two levels."""
        return (self.steps > 0) & ~self.categorical

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Half from all over the ranges; half from between two training rows, where the domain check will agree."""
        margin = self.steps / 2  # so that the end levels are as likely as the others
        spread = rng.uniform(self.low - margin, self.high + margin, (count - count // 2, len(self.low)))
        first, second = self.rows[rng.integers(len(self.rows), size=(2, count // 2))]
        blends = np.where(self.categorical, first, first + rng.random((len(first), 1)) * (second - first) / 2)
        return self.in_ranges(np.vstack([spread, blends]))

    def in_ranges(self, settings: np.ndarray) -> np.ndarray:
        """Each input by itself, within its limits and on its steps."""
        settings = np.clip(np.where(self.is_used, settings, self.usual), self.low, self.high)
        return self._on_steps(settings)

    def blended(self, settings: np.ndarray, held: int | None = None) -> np.ndarray:
        """The nearest blends of the runs. The other inputs make way for the `held` one, and for those with steps."""
        is_firm = np.arange(len(self.low)) == held
        settings = self._nearest(self.in_ranges(settings), is_firm)
        if self.has_steps.any():
            settings = self._on_steps(self._nearest(self._on_steps(settings), is_firm | self.has_steps))
        return settings

    def rounded(self, settings: np.ndarray) -> np.ndarray:
        """Blends, as they are printed. One input is rounded after another, and the rest make up for it."""
        is_firm, decimals = self.steps > 0, self.decimals
        settings = settings.copy()
        for at in sorted(np.flatnonzero(~is_firm), key=lambda at: decimals[at]):
            settings[:, at] = np.clip(settings[:, at].round(decimals[at]), self.low[at], self.high[at])
            is_firm[at] = True
            settings = np.where(is_firm, settings, self._nearest(settings, is_firm))
        return settings + 0.0  # -0.0 becomes 0.0

    def holds(self, settings: np.ndarray) -> np.ndarray:
        return self.hull.holds(settings[:, ~self.categorical])

    def distances(self, settings: np.ndarray, other: np.ndarray) -> np.ndarray:
        """From each setting to the other: the root mean square of the free inputs' steps, as shares of their ranges."""
        steps = (settings - other)[:, self.free]
        steps = np.where(self.categorical[self.free], steps != 0, steps / self.width[self.free])
        return np.sqrt(np.square(steps).sum(axis=1) / max(len(self.free), 1))

    @cached_property
    def decimals(self) -> np.ndarray:
        spans = np.ptp(self.rows, axis=0)
        return np.ceil(-np.log10(np.where(spans > 0, spans, 1) / STEPS_PER_RANGE)).clip(0).astype(int)

    def _on_steps(self, settings: np.ndarray) -> np.ndarray:
        counts = np.rint((settings - self.low) / np.where(self.steps > 0, self.steps, 1))
        return np.where(self.steps > 0, np.minimum(self.low + counts * self.steps, self.high), settings)

    def _nearest(self, settings: np.ndarray, is_firm: np.ndarray) -> np.ndarray:
        weights, numeric = np.where(is_firm, FIRM, np.where(self.is_used, 1, UNUSED_WEIGHT)), ~self.categorical
        nearest = settings.copy()
        nearest[:, numeric] = self.hull.nearest(settings[:, numeric], weights[numeric])
        return np.clip(nearest.round(12), self.low, self.high)


def _steps(request: Request, training: np.ndarray, designed: bool) -> np.ndarray:
    """A design's levels were chosen to be round, and say nothing of what can be set. A count in other tables does."""
    levels = [np.unique(column[np.isfinite(column)]) for column in training.T]
    if designed:
        steps = np.array([np.ptp(each) if len(each) == 2 else 0.0 for each in levels])
    else:  # levels such as -1, 0 and 1 are coded ones, and no counts
        steps = np.array([float(((each >= 0) & (each == each.round())).all()) for each in levels])
    for columns, step in ((request.whole, 1), (request.continuous, 0)):
        steps[[column - request.n_outputs for column in columns if column >= request.n_outputs]] = step
    return steps


def _limited(request: Request, rows: np.ndarray, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The lowest and highest values, which lie on the steps; and the steps, of which what the user fixed has none."""
    low = rows.min(axis=0)
    high = rows.max(axis=0)
    steps = steps.copy()
    origins = np.where(steps == 1, 0, low)
    for column, (least, most) in request.limits.items():
        at = column - request.n_outputs
        if at >= 0:
            steps[at] *= least != most
            low[at] = least if least > -np.inf else min(low[at], most)
            high[at] = most if most < np.inf else max(high[at], least)
    for at in np.flatnonzero(steps).tolist():
        first, last = (np.array([low[at], high[at]]) - origins[at]) / steps[at]
        counts = np.array([np.ceil(first - 1e-9), np.floor(last + 1e-9)])
        low[at], high[at] = (origins[at] + steps[at] * counts).round(12)
        if low[at] > high[at]:
            raise EvoANNError(
                f"{request.model.schema.names[at]!r} keeps to its levels or to whole numbers, and its limits hold "
                "none. Widen them, or allow any value with --continuous COL."
            )
    return low, high, steps


def _blended_rows(request: Request, rows: np.ndarray) -> np.ndarray:
    """Of a long table: the ends of each input and output, the best rows for each goal, and an even spread."""
    if len(rows) <= MAX_BLENDED_ROWS:
        return rows
    table = np.hstack([request.model.evaluate(rows), rows])
    each_goal = MAX_BLENDED_ROWS // 2 // len(request.goals)
    best = [np.argsort(goal.losses(table))[:each_goal] for goal in request.goals]
    spread = np.linspace(0, len(rows) - 1, MAX_BLENDED_ROWS // 2).astype(int)
    return rows[np.unique(np.concatenate([table.argmin(axis=0), table.argmax(axis=0), *best, spread]))]


def _reaching(hull: Hull) -> Hull | None:
    """As it is; or enlarged, until it has a blend within the limits and spans those that lie beyond the runs."""
    for factor in ENLARGEMENTS:
        larger = hull.enlarged(factor) if factor > 1 else hull
        blend = larger.nearest(hull.rows.mean(axis=0, keepdims=True))
        has_blend = larger.are_close(blend, np.clip(blend, hull.low, hull.high))[0]
        spans = (larger.rows.min(axis=0) <= hull.low).all() and (larger.rows.max(axis=0) >= hull.high).all()
        if has_blend and (spans or factor == ENLARGEMENTS[-1]):
            return larger
    return None
