"""How much an expression explains of a model's errors: the gain of one Newton step in each bin of its values.

That is how gradient boosting scores a split (Chen and Guestrin 2016). It takes microseconds, whatever the shape of the
effect. Gains are in deviance, which is twice the log likelihood.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evoann.model.derived import Expression, calculate, finite_or_gap
from evoann.network import binning
from evoann.network.compiling import load_kernel
from evoann.search.problem import Problem

MODELS = ENSEMBLE, CONSTANT = 0, 1  # whose errors are to be explained
MIN_VARIANCE = 1e-6  # of a standardised target's errors: less is rounding
MAX_BINS = 24  # fine enough to tell a sum from a product that is nearly the same
MIN_ROWS_PER_BIN = 15
QUANTILE_ROWS = 256  # the bins need only be about equal
# Edges that give gaps a bin of their own, and exact zeros another.
FIXED_EDGES = np.array([-np.inf, -np.finfo(np.float32).tiny, 0], np.float32)
# Added to a bin's curvature, for each model. The ensemble's few confident mistakes then gain little.
DAMPING = np.array([[1], [1e-3]], np.float32)


@dataclass(frozen=True, eq=False)
class Residuals:
    """Of the MODELS on the same rows, which are in random order."""

    columns: dict[int, np.ndarray]  # of each input that may be an operand, as float32
    derivatives: np.ndarray  # of the log likelihood, as float32: [rows, gradient or curvature, models, outputs]
    explained: float = 0.0  # what the ensemble itself gains over the constant

    @classmethod
    def of(cls, problem: Problem, rows: np.ndarray, inputs: np.ndarray, ensemble: np.ndarray) -> "Residuals":
        """`ensemble` has its validation predictions of these rows."""
        outputs, weights = problem.outputs, problem.row_weights[rows]
        truth = np.eye(outputs.count)[problem.y[rows]] if problem.classify else problem.y[rows]
        constant = np.broadcast_to(np.average(truth, axis=0, weights=weights), truth.shape)
        predictions = np.stack([ensemble, constant], axis=1)
        errors = truth[:, None] - predictions
        if problem.classify:
            errors, variances = (each[..., -outputs.needed :] for each in (errors, predictions * (1 - predictions)))
            derivatives = np.stack([errors, variances], axis=1)
        else:
            variances = np.broadcast_to(np.square(errors).mean(axis=0), errors.shape)
            derivatives = np.stack([errors, np.ones_like(errors)], axis=1) / (variances[:, None] + MIN_VARIANCE)
        weights = weights * len(np.unique(problem.groups[rows])) / len(rows)  # replicates are no further evidence
        derivatives = derivatives * weights[:, None, None, None]
        misfits = weights @ (np.square(errors) / (variances[:, [CONSTANT]] + MIN_VARIANCE)).sum(axis=2)
        columns = finite_or_gap(problem.values[np.ix_(problem.rows[rows], inputs)]).T.astype(np.float32, order="C")
        by_input = dict(zip(inputs.tolist(), columns, strict=True))
        return cls(by_input, derivatives.astype(np.float32, order="C"), misfits[CONSTANT] - misfits[ENSEMBLE])

    @np.errstate(all="ignore")
    def gains(self, expressions: Sequence[Expression]) -> np.ndarray:
        """[expressions, models], less what noise would gain."""
        rows = len(self.derivatives)
        values = np.array([calculate(each, self.columns.__getitem__) for each in expressions])
        edges = _edges(values, int(np.clip(rows // MIN_ROWS_PER_BIN, 2, MAX_BINS)))
        sums = np.zeros((len(values), edges.shape[1] + 1, self.derivatives[0].size), np.float32)
        binning.add_by_bin(values, edges, self.derivatives.reshape(rows, -1), sums)
        sums = sums.reshape(*sums.shape[:2], *self.derivatives.shape[1:])
        gradients, curvatures = sums[:, :, 0], sums[:, :, 1]
        return ((gradients**2 - curvatures) / (curvatures + DAMPING)).sum(axis=(1, 3))


def _edges(values: np.ndarray, bins: int) -> np.ndarray:
    """[expressions, edges], ascending."""
    ordered = np.sort(values[:, :QUANTILE_ROWS], axis=1)
    known = np.count_nonzero(ordered == ordered, axis=1)
    quantiles = np.take_along_axis(ordered, known[:, None] * np.arange(1, bins) // bins, axis=1)
    return np.sort(np.hstack([quantiles, np.tile(FIXED_EDGES, (len(values), 1))]), axis=1)


def compile_binning() -> None:
    residuals = Residuals({0: np.zeros(1, np.float32)}, np.zeros((1, 2, len(MODELS), 1), np.float32))
    load_kernel(binning, "add_by_bin", lambda: residuals.gains([0]))
