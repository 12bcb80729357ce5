"""Learning a radial network's input scales, width and noise, by their marginal likelihood.

The network is read as a Gaussian process (Rasmussen and Williams 2006, section 5.4) whose covariance is a unit's
answer, plus a linear term, a constant and noise. That likelihood charges for every freedom, so it needs no held-back
rows, and fits noise far less than a leave-one-out error would.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas
from scipy.optimize import minimize

from evoann.families.radial.network import UNIT_SHAPES
from evoann.families.radial.ridge import cholesky_factor, solve
from evoann.network.lapack import invert

# The prior of the logs of the sharpness, the linear term and the noise: middles, deviations and bounds.
PRIOR_MIDDLES, PRIOR_DEVIATIONS = np.array([-1.0, -1.0, -3.0]), np.array([1.5, 2.5, 4.0])
BOUNDS = [(-6.0, 3.0), (-10.0, 8.0), (-18.0, 4.0)]
MAX_LOG_SCALE = 5.0
ENOUGH_GAIN = 1e-4  # of the likelihood's log, relative: a step that gains less ends the learning


class Hyperparameters(NamedTuple):
    scales: np.ndarray  # of each group of columns, beside the usual 1
    sharpness: float  # one over the units' width, where rows are about 1 from their mean
    linear: float  # the linear term's variance, beside the units'
    noise: float  # likewise

    @classmethod
    def usual(cls, groups: int) -> "Hyperparameters":
        return cls.from_logs(np.r_[np.zeros(groups), PRIOR_MIDDLES])

    @classmethod
    def from_logs(cls, logs: np.ndarray) -> "Hyperparameters":
        return cls(np.exp(logs[:-3]), *np.exp(logs[-3:]).tolist())

    @property
    def logs(self) -> np.ndarray:
        return np.log(np.append(self.scales, self[1:]))


@dataclass(frozen=True, eq=False)
class Evidence:
    x: np.ndarray  # [rows, columns], centred
    y: np.ndarray  # [rows, outputs], centred
    groups: np.ndarray  # of each column
    shape: str | None  # None has no units
    scale_spread: float  # the prior deviation of a scale's log: it holds the scales together
    same_noise: bool  # in all outputs, as for classes
    spare_rows: int = 0  # that the columns cannot reach, and are left out of `x` and `y`
    unexplained: np.ndarray | float = 0.0  # their sum of squares, in each output

    def compressed(self) -> "Evidence":
        """With no units, centred rows can be turned so that all but a few hold only noise."""
        if self.shape:
            return self
        rows, columns = self.x.shape
        if rows - 1 <= columns:  # only the mean's direction goes, by a reflection
            x, y = (each[1:] - each[0] / (1 + rows**0.5) for each in (self.x, self.y))
            return replace(self, x=x, y=y)
        axes, x = np.linalg.qr(self.x)
        y = axes.T @ self.y
        return replace(
            self, x=x, y=y, spare_rows=rows - 1 - columns, unexplained=np.square(self.y - axes @ y).sum(axis=0)
        )

    def maximised(self, start: Hyperparameters, steps: int, check: Callable[[], None]) -> Hyperparameters:
        """The best that `steps` evaluations find."""
        count = len(start.scales)
        # In these units the likelihood curves about equally in every direction, so few steps are needed.
        units = np.r_[np.full(count, min(self.scale_spread, 1.0)), np.ones(3)]
        low, high = np.array([(-MAX_LOG_SCALE, MAX_LOG_SCALE)] * count + BOUNDS).T
        tried: list[tuple[float, np.ndarray]] = []

        def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
            if len(tried) == steps:  # SciPy's own limit lets a line search run on
                raise StopIteration
            check()
            logs = np.clip(point * units, low, high)
            loss, gradient = self.loss(logs)
            tried.append((loss, logs))
            return loss, gradient * units * ((low < logs) | (gradient < 0)) * ((logs < high) | (gradient > 0))

        with suppress(StopIteration):
            minimize(objective, np.clip(start.logs, low, high) / units, jac=True, method="L-BFGS-B", tol=ENOUGH_GAIN)
        return Hyperparameters.from_logs(min(tried, key=lambda each: each[0])[1]) if tried else start

    def loss(self, logs: np.ndarray) -> tuple[float, np.ndarray]:
        """Minus the log of the likelihood times the prior, and its gradient. The outputs' size is solved for."""
        scales = np.exp(logs[:-3])
        sharpness, linear, noise = np.exp(logs[-3:]).tolist()
        z, (rows, outputs) = self.x * scales[self.groups], self.y.shape
        products = z @ z.T
        covariance = linear * products
        if self.shape:
            squares = products * (-2 * sharpness**2)
            lengths = np.diagonal(products) * sharpness**2
            squares += lengths
            squares += lengths[:, None]
            answers = UNIT_SHAPES[self.shape](np.maximum(squares, 0, out=squares).copy())
            covariance += answers
            covariance += 1
        factor = cholesky_factor(covariance.copy, noise)
        log_determinant = 2 * np.log(np.diagonal(factor)).sum() + self.spare_rows * logs[-1]
        duals = solve(factor, self.y)
        misfits = (duals * self.y).sum(axis=0) + self.unexplained / noise + 1e-12
        misfits[:] = misfits.mean() if self.same_noise else misfits
        precisions = (rows + self.spare_rows) / misfits
        # The loss's derivative by each cell of the covariance. Its mirror image is folded into one triangle.
        inverse = invert(factor)
        pull = blas.dsyrk(-1, duals * np.sqrt(precisions), outputs, inverse, lower=True, overwrite_c=True).T
        pull.flat[:: rows + 1] /= 2
        gradient = np.zeros(len(logs))
        gradient[-2] = linear * np.vdot(pull, products)
        gradient[-1] = (
            noise * np.trace(pull) + (outputs * self.spare_rows - (precisions * self.unexplained).sum() / noise) / 2
        )
        by_products = np.multiply(pull, linear, out=covariance)
        if self.shape:
            pull *= _slopes(self.shape, squares, answers)
            gradient[-3] = 2 * np.vdot(pull, squares)
            pull *= 2 * sharpness**2
            by_products -= pull
            by_products.flat[:: rows + 1] += (pull.sum(axis=0) + pull.sum(axis=1)) / 2
        moves = blas.dtrmm(2, by_products.T, z.T, side=1, lower=True).T
        gradient[:-3] = np.bincount(self.groups, np.einsum("ij,ij->j", z, moves), len(scales))
        middles, deviations = self._prior
        surprises = (logs - middles) / deviations
        loss = (rows + self.spare_rows) * np.log(misfits).sum() + outputs * log_determinant + surprises @ surprises
        return float(loss) / 2, gradient + surprises / deviations

    @cached_property
    def _prior(self) -> tuple[np.ndarray, np.ndarray]:
        count = self.groups.max(initial=-1) + 1
        return np.r_[np.zeros(count), PRIOR_MIDDLES], np.r_[np.full(count, self.scale_spread), PRIOR_DEVIATIONS]


def _slopes(shape: str, squares: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """Of the units' answers by the squared distances, written over the answers."""
    if shape == "gauss":
        return np.negative(answers, out=answers)
    divisors = np.sqrt(squares)
    if shape == "matern":
        divisors += 1
    else:
        divisors[divisors < 1e-6] = np.inf  # a Laplace unit has no slope at its peak
    divisors *= -2
    return np.divide(answers, divisors, out=answers)
