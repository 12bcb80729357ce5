"""Exact radial basis networks: a unit on every training row, and output weights from one linear solve."""

from functools import partial

import numpy as np
from scipy.linalg import cho_solve

from evoann.classical.base import ClassicalClassifier, ClassicalNetwork, ClassicalRegressor
from evoann.classical.radial import RadialLayer
from evoann.errors import EvoANNError
from evoann.families.radial.network import answers
from evoann.families.radial.ridge import cholesky_factor

MAX_ROWS = 10_000


class ExactRBF(ClassicalNetwork):
    def __init__(self, spread: float = 1.0) -> None:
        self.spread = spread

    def _interpolate(self, inputs: np.ndarray, targets: np.ndarray) -> None:
        if len(inputs) > MAX_ROWS:
            raise EvoANNError(
                f"An exact RBF network takes at most {MAX_ROWS:,} training rows; {len(inputs):,} would need "
                f"{8e-9 * len(inputs) ** 2:,.1f} GB. Fit it on a sample, or use a GRNN, which has no such limit."
            )
        centres, targets = _merge_copies(inputs, targets)
        self.layer_ = RadialLayer(centres, self.spread)
        factor = cholesky_factor(partial(self._answers_of_centres, centres), len(centres) * np.finfo(float).eps)
        solved = cho_solve((factor, True), np.column_stack([targets, np.ones(len(centres))]), check_finite=False)
        # The bias is one unknown more than there are equations; weights that sum to zero settle it.
        self.intercept_ = solved[:, :-1].sum(axis=0) / solved[:, -1].sum()
        self.weights_ = solved[:, :-1] - solved[:, -1:] * self.intercept_

    def _answers_of_centres(self, centres: np.ndarray) -> np.ndarray:
        design = answers(self.layer_.logs(self.layer_.extended(centres)))
        np.fill_diagonal(design, 1)
        return design

    def _outputs(self, inputs: np.ndarray) -> np.ndarray:
        sums, peaks = self.layer_.sums(inputs, self.weights_)
        return sums * np.exp(peaks) + self.intercept_


class RBFClassifier(ExactRBF, ClassicalClassifier):
    """Exact RBF network (MATLAB's `newrbe`) on one 0/1 output a class. `spread` is a unit's half-height radius."""

    def _learn(self, inputs: np.ndarray, codes: np.ndarray) -> None:
        self._interpolate(inputs, self._one_hot(codes))


class RBFRegressor(ExactRBF, ClassicalRegressor):
    """Exact RBF network (MATLAB's `newrbe`) for one or more targets. `spread` is a unit's half-height radius."""

    def _learn(self, inputs: np.ndarray, targets: np.ndarray) -> None:
        self._interpolate(inputs, targets)


def _merge_copies(inputs: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Identical rows become one with their mean target, which is the least-squares answer for them."""
    if len(np.unique(inputs.sum(axis=1))) == len(inputs):
        return inputs, targets
    as_bytes = np.ascontiguousarray(inputs + 0.0).view(f"V{8 * inputs.shape[1]}").ravel()  # + 0.0 turns -0 into 0
    _, first, group, counts = np.unique(as_bytes, return_index=True, return_inverse=True, return_counts=True)
    sums = np.zeros((len(first), targets.shape[1]))
    np.add.at(sums, group, targets)
    return inputs[first], sums / counts[:, None]
