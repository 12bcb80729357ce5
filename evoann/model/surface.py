"""The quadratic response surface: which tables have one, and whether a design shows that it does not fit."""

import numpy as np

from evoann.model.coding import QUADRATIC, fit_coding
from evoann.model.replicates.partitions import count_of, equal_rows
from evoann.model.table import Table

SURFACE = "quadratic"  # its name as a baseline
MAX_FACTORS = 8  # they make 44 terms
SMALL_TABLE_ROWS = 100  # with more, a network can learn the shape by itself


def suits_quadratic(categorical: np.ndarray, rows: int) -> bool:
    return 0 < int((~categorical).sum()) <= MAX_FACTORS and rows <= SMALL_TABLE_ROWS


def has_surface(table: Table, max_inputs: int | None = None) -> bool:
    """Whether it is a design with a measured response, to which an engineer would fit a quadratic in all factors."""
    is_capped = bool(max_inputs and max_inputs < table.values.shape[1])
    if not table.designed or table.y.ndim != 2 or is_capped or not suits_quadratic(table.schema.categorical, 0):
        return False
    rows, inputs = map(np.arange, table.values.shape)
    x = fit_coding(QUADRATIC, table.values, rows, inputs, table.schema.categorical).apply(table.values)
    # With fewer settings than terms, and none to spare, the runs do not fix a surface.
    return count_of(equal_rows(x)) > min(x.shape[1], least_squares(x, table.y, x)[1])


def least_squares(x: np.ndarray, y: np.ndarray, new: np.ndarray) -> tuple[np.ndarray, int]:
    """Predictions of the `new` rows, and the number of terms that the rows tell apart. Aliased terms share equally."""
    middle, mean = x.mean(axis=0), y.mean(axis=0)
    weights, _, rank, _ = np.linalg.lstsq(x - middle, y - mean, rcond=1e-8)
    return (new - middle) @ weights + mean, int(rank) + 1


def lack_of_fit(x: np.ndarray, y: np.ndarray) -> float | None:
    """The p of the F test of the residuals against the spread of repeated runs; with several targets, the least.

    None where there are no repeated runs to tell by. It is 1 where the terms fit every setting by their number alone.
    """
    from scipy.special import fdtrc

    settings, (fitted, terms) = equal_rows(x), least_squares(x, y, x)
    means = np.column_stack([np.bincount(settings, each) / np.bincount(settings) for each in y.T])[settings]
    misfit_degrees, noise_degrees = count_of(settings) - terms, len(y) - count_of(settings)
    misfit, noise = (np.square(each - means).sum(axis=0) for each in (fitted, y))
    if misfit_degrees < 1:
        return 1.0
    if not noise_degrees:
        return None
    ratios = (misfit + 1e-12) / misfit_degrees / (noise / noise_degrees + 1e-12)
    return min(float(fdtrc(misfit_degrees, noise_degrees, ratios).min()) * y.shape[1], 1.0)
