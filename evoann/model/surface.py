"""The quadratic response surface: which tables have one, whether a design shows a misfit, and its equation."""

from itertools import product

import numpy as np

from evoann.data.replicates.partitions import count_of, equal_rows
from evoann.data.table import Table
from evoann.model.coding import QUADRATIC, Coding, Products, fit_coding
from evoann.model.ensemble import Model

SURFACE = "quadratic"  # its name as a baseline
MAX_FACTORS = 8  # they make 44 terms
SHIFTS = np.geomspace(0.003, 30, 25)  # in ranges of the response: from a sharp peak to all but the plain quadratic
SMALL_TABLE_ROWS = 100  # with more, a network can learn the shape by itself


def suits_quadratic(categorical: np.ndarray, rows: int) -> bool:
    return 0 < int((~categorical).sum()) <= MAX_FACTORS and rows <= SMALL_TABLE_ROWS


def has_surface(table: Table) -> bool:
    """Whether it is a design with a measured response, to which an engineer would fit a quadratic in all factors."""
    if not table.designed or table.y.ndim != 2 or not suits_quadratic(table.schema.categorical, 0):
        return False
    x = quadratic_coding(table.values, table.schema.categorical).apply(table.values)
    # With fewer settings than terms, and none to spare, the runs do not fix a surface.
    return count_of(equal_rows(x)) > min(x.shape[1], least_squares(x, table.y, x)[1])


def quadratic_coding(values: np.ndarray, categorical: np.ndarray) -> Coding:
    rows, inputs = map(np.arange, values.shape)
    return fit_coding(QUADRATIC, values, rows, inputs, categorical)


def least_squares(x: np.ndarray, y: np.ndarray, new: np.ndarray) -> tuple[np.ndarray, int]:
    """Predictions of the `new` rows, and the number of terms that the rows tell apart. Aliased terms share equally."""
    middle = x.mean(axis=0)
    mean = y.mean(axis=0)
    weights, _, rank, _ = np.linalg.lstsq(x - middle, y - mean, rcond=1e-8)
    return (new - middle) @ weights + mean, int(rank) + 1


def plausible_range(x: np.ndarray, y: np.ndarray, new: np.ndarray, confidence: float) -> tuple[float, float]:
    """Of the predictions at one `new` row, by the quadratics in a shifted logarithm that the runs cannot reject.

    A peak whose flanks level off is such a quadratic. The plain one may fit every run nearly as well, and yet lie far
    below it between the runs. The shift is profiled, as Box and Cox (1964) profile their power.
    """
    from scipy.special import fdtri

    terms, new_terms = np.column_stack([np.ones(len(x)), x]), np.r_[1, new]
    errors, predictions = [], []
    for sign, shift in product((1, -1), SHIFTS):
        floor = (sign * y).min() - shift * np.ptp(y)
        heights = sign * y - floor
        # The noise is on the response's own scale, so each logarithm counts by its height.
        weights, _, rank, _ = np.linalg.lstsq(terms * heights[:, None], np.log(heights) * heights, rcond=1e-8)
        errors.append(np.square(np.exp(terms @ weights) - heights).sum())
        predictions.append(sign * (floor + np.exp(new_terms @ weights)))
    degrees = max(len(y) - rank - 1, 1)
    plausible = np.array(predictions)[np.array(errors) <= min(errors) * (1 + fdtri(1, degrees, confidence) / degrees)]
    return float(plausible.min()), float(plausible.max())


def lack_of_fit(x: np.ndarray, y: np.ndarray) -> float | None:
    """The p of the F test of the residuals against the spread of repeated runs; with several targets, the least.

    None where there are no repeated runs to tell by. It is 1 where the terms fit every setting by their number alone.
    """
    from scipy.special import fdtrc

    settings = equal_rows(x)
    fitted, terms = least_squares(x, y, x)
    means = np.column_stack([np.bincount(settings, each) / np.bincount(settings) for each in y.T])[settings]
    misfit_degrees = count_of(settings) - terms
    noise_degrees = len(y) - count_of(settings)
    misfit, noise = (np.square(each - means).sum(axis=0) for each in (fitted, y))
    if misfit_degrees < 1:
        return 1.0
    if not noise_degrees:
        return None
    ratios = (misfit + 1e-12) / misfit_degrees / (noise / noise_degrees + 1e-12)
    return min(float(fdtrc(misfit_degrees, noise_degrees, ratios).min()) * y.shape[1], 1.0)


def is_quadratic(model: Model) -> bool:
    """Whether it is one response surface for each target, and nothing more."""
    member = model.members[0]
    is_one_step = len(model.members) == len(member.steps) == 1 and not member.coding.pretreatment
    has_products = member.coding.name == QUADRATIC and member.coding.expansion is not None and not member.coding.derived
    return is_one_step and has_products and model.classes_ is None and member.network.as_linear() is not None


def in_real_units(model: Model) -> np.ndarray:
    """The coefficients of a quadratic model, for factors and targets as they were measured.

    There is a row for each coded column and a last for the constant, and a column for each target.
    """
    coding, outputs = model.members[0].coding, model.outputs
    products = coding.expansion
    assert isinstance(products, Products)
    coded = np.asarray(model.members[0].network.as_linear(), np.float64) * outputs.scale
    # A coded factor is gain × x + offset, so each product adds to both its factors' terms, and to the constant.
    gain = coding.scale.gain
    offset = -gain * coding.scale.center
    count = len(gain)
    real = coded.copy()
    real[:count] *= gain[:, None]
    real[-1] += outputs.center + offset @ coded[:count]
    for row, (i, j) in enumerate(zip(products.first, products.second, strict=True), count):
        real[row] *= gain[i] * gain[j]
        real[i] += coded[row] * gain[i] * offset[j]
        real[j] += coded[row] * gain[j] * offset[i]
        real[-1] += coded[row] * offset[i] * offset[j]
    return real
