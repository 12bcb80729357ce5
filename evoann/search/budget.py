"""How much a search may do, and how that is divided."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real

from evoann.errors import EvoANNError, whole_number
from evoann.model.derived import Operation

LARGE_ROWS = 2500  # from here on, training costs so much that a search affords few evaluations
# The default budgets take a few seconds, and more gains little accuracy.
SMALL_TABLE_EVALUATIONS, LARGE_TABLE_EVALUATIONS = 150, 40
# A default search ends sooner, once so many evaluations have not lowered the best loss by this share. Smaller gains
# seldom show on new rows. The first of those windows holds about the starting genomes.
SMALL_TABLE_PATIENCE, LARGE_TABLE_PATIENCE, MIN_GAIN = 24, 12, 0.02
# But a clearly curved response gains slowly to the end, as later candidates may train for longer. Its loss is under
# this share of a linear model's. With fewer rows such gains are noise, and a large table's candidates begin longer.
CURVED_LOSS, MIN_CURVED_ROWS = 0.8, 300

# A timed search takes no more rows than it can code and train on, with some evaluations to compare.
ROWS_PER_SECOND, CELLS_PER_SECOND = 40_000, 2e6
GRACE_SECONDS = 0.05  # added for that sum alone, so that a tiny budget still learns from most of a small table
MIN_SAMPLED_ROWS = 60  # fewer would make no usable model


@dataclass(frozen=True)
class Budget:
    """One search ends at whichever comes first. With neither, it does a default amount of work."""

    evaluations: int | None = None
    seconds: float | None = None
    stops_early: bool = False  # as the default does, once it has stalled

    def __post_init__(self) -> None:
        if self.evaluations is not None:
            whole_number("The number of evaluations", self.evaluations)
        if self.seconds is not None and not (isinstance(self.seconds, Real) and 0 < self.seconds < math.inf):
            raise EvoANNError(f"The time budget must be a number of seconds above 0, not {self.seconds!r}.")

    def after(self, spent: float) -> "Budget":
        """What is left once these seconds are spent: always a moment, in which the fallback model is made."""
        return Budget(self.evaluations, self.seconds and max(self.seconds - spent, 1e-6))


@dataclass(frozen=True)
class SmallWork:
    """What an evolution of a small network did, or is to do."""

    founders: int = 0
    trial: int = 0  # generations on the labels
    generations: int = 0  # after those


@dataclass(frozen=True)
class SpentBudget:
    """All that the clock decided in a search. A search that is given this as its budget makes the same model."""

    rows: int
    screening_rounds: int
    evaluations: int
    refits: int
    fallback: bool  # time ran out before any candidate was scored, so a quick linear one came first
    failed_refits: int = 0  # of the `refits`; those networks stay as they were validated
    small: SmallWork | None = None
    derived: tuple[Operation, ...] | None = ()  # with None, they are looked for anew


def default_evaluations(rows: int, of_space: int = 0) -> int:
    return of_space or (SMALL_TABLE_EVALUATIONS if rows < LARGE_ROWS else LARGE_TABLE_EVALUATIONS)


def has_stalled(losses: Sequence[float], linear_loss: float, rows: int) -> bool:
    """`linear_loss` is that of the best candidate with no hidden units."""
    patience = SMALL_TABLE_PATIENCE if rows < LARGE_ROWS else LARGE_TABLE_PATIENCE
    if len(losses) < 2 * patience:
        return False
    if MIN_CURVED_ROWS <= rows < LARGE_ROWS and min(losses) < CURVED_LOSS * linear_loss:
        return False
    return min(losses) >= (1 - MIN_GAIN) * min(losses[:-patience])


def affordable_rows(seconds: float, n_inputs: int) -> float:
    return max((seconds + GRACE_SECONDS) * min(ROWS_PER_SECOND, CELLS_PER_SECOND / n_inputs), MIN_SAMPLED_ROWS)
