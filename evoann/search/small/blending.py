"""Made-up rows between real ones, on which a teacher can show what it has learnt."""

from collections.abc import Callable

import numpy as np

NEIGHBOURS = 15  # among which a blend finds its other rows
MAX_BLEND = 0.7  # of the way to a neighbour
SWAP_CHANCES = (0.4, 0.12, 0.03)  # for each cell; the first that the teacher can bear is used
MAX_SWAP_EFFECT, MAX_SWAP_SPREAD = 0.3, 1.1  # on its predictions, beside their variance on real rows
PROBED_ROWS, MIN_PROBED_ROWS = 200, 20  # enough to tell that


def nearest_rows(coded: np.ndarray) -> np.ndarray:
    """[rows, neighbours]"""
    distances = np.einsum("ij,ij->i", coded, coded) - 2 * coded @ coded.T
    np.fill_diagonal(distances, np.inf)
    count = min(NEIGHBOURS, len(coded) - 1)
    return np.sort(np.argpartition(distances, count - 1, axis=1)[:, :count], axis=1)


def blended(
    values: np.ndarray,
    neighbours: np.ndarray,
    starts: np.ndarray,
    categorical: np.ndarray,
    teacher: Callable[[np.ndarray], np.ndarray],
    tolerance: float,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Rows part of the way from `starts` to a neighbour, and the teacher's predictions of them.

    Some cells are then swapped for other neighbours', so that a network cannot lean on a chance likeness of two
    inputs. Fewer are swapped where that would make the predictions wild, as in a spectrum: their squared changes must
    stay within the `tolerance`.
    """

    def draw(rows: np.ndarray, chance: float) -> tuple[np.ndarray, np.ndarray]:
        own, share = values[rows], rng.uniform(0, MAX_BLEND, (len(rows), 1))
        other = values[neighbours[rows, rng.integers(neighbours.shape[1], size=len(rows))]]
        with np.errstate(invalid="ignore"):
            blends = own + share * (other - own)
        # A category, a gap or a non-detect comes from one row or the other.
        blends = np.where(
            np.isfinite(blends) & ~categorical, blends, np.where(rng.random((len(rows), 1)) < share, other, own)
        )
        swapped = blends.copy()
        row, column = np.nonzero(rng.random(own.shape, np.float32) < chance)
        swapped[row, column] = values[neighbours[rows[row], rng.integers(neighbours.shape[1], size=len(row))], column]
        return blends, swapped

    probed = rng.integers(len(values), size=min(PROBED_ROWS, len(starts) + MIN_PROBED_ROWS))
    variance = teacher(values[probed]).var(axis=0).sum()

    def is_borne(chance: float) -> bool:
        plain, swapped = map(teacher, draw(probed, chance))
        effect = np.square(swapped - plain).mean(axis=0).sum()
        return bool(
            effect <= min(MAX_SWAP_EFFECT * variance, tolerance)
            and swapped.var(axis=0).sum() <= MAX_SWAP_SPREAD * variance
        )

    rows = draw(starts, next(filter(is_borne, SWAP_CHANCES), 0.0))[1]
    return rows, teacher(rows)
