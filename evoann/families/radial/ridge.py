"""Exact output weights: ridge regression by Cholesky's factor."""

from collections.abc import Callable

import numpy as np

from evoann.errors import EvoANNError
from evoann.network.lapack import factorise, solve_lower

RIDGE_RAISES, RIDGE_RAISE = 9, 100  # from rounding error to more than any unit's answer


def cholesky_factor(make: Callable[[], np.ndarray], ridge: float) -> np.ndarray:
    """The lower factor of a symmetric matrix with `ridge` on its diagonal; or with more, where rounding needs it.

    The matrix is overwritten, since it may fill the memory. So `make` gives it anew for each try.
    """
    for raises in range(RIDGE_RAISES):
        matrix = make()
        matrix.flat[:: len(matrix) + 1] += ridge * RIDGE_RAISE**raises
        factor = np.asfortranarray(matrix.T, np.float64)
        if factorise(factor):
            return factor
    raise EvoANNError("the units' answers overflowed. Scale the inputs")


def solve(factor: np.ndarray, right: np.ndarray) -> np.ndarray:
    """By the matrix whose factor this is."""
    return solve_lower(factor, solve_lower(factor, right), transposed=True)


def ridge(features: np.ndarray, y: np.ndarray, penalty: float, left_out: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """The weights, and the predictions of the first `left_out` rows, each as if it had not been among the others."""
    some = slice(left_out)
    if len(features) > features.shape[1]:
        factor = cholesky_factor(lambda: features.T @ features, penalty)
        weights = solve(factor, features.T @ y)
        leverages = np.square(solve_lower(factor, features[some].T)).sum(axis=0)
        return weights, y[some] - (y[some] - features[some] @ weights) / np.maximum(1 - leverages, 1e-12)[:, None]
    factor = cholesky_factor(lambda: features @ features.T, penalty)
    duals = solve(factor, y)
    precisions = np.square(solve_lower(factor, np.eye(len(y), left_out))).sum(axis=0)
    return features.T @ duals, y[some] - duals[some] / precisions[:, None]
