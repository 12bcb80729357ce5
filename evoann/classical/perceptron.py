"""Rosenblatt's perceptron, on scikit-learn's compiled loop."""

import warnings

import numpy as np
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Perceptron

from evoann.classical.base import ClassicalClassifier, require_positive

PATIENCE_CELLS = 1_000_000


class PerceptronClassifier(ClassicalClassifier):
    """Hard-limit units from a zero start, Δw = error · input; one unit a class, or one for two classes.

    Rows are shuffled each epoch, by `random_state`. Training ends after `epochs`, or when the error stops falling.
    """

    def __init__(self, epochs: int = 1000, random_state: int | None = 0) -> None:
        self.epochs = epochs
        self.random_state = random_state

    def _learn(self, inputs: np.ndarray, codes: np.ndarray) -> None:
        require_positive("epochs", self.epochs, whole=True)
        # The error falls fitfully, so wait long where epochs are cheap.
        patience = max(5, PATIENCE_CELLS // inputs.size)
        units = Perceptron(max_iter=self.epochs, tol=1e-12, n_iter_no_change=patience, random_state=self.random_state)
        with warnings.catch_warnings(), config_context(assume_finite=True, skip_parameter_validation=True):
            warnings.simplefilter("ignore", ConvergenceWarning)  # classes that overlap never converge
            units.fit(inputs, codes)
        self.coef_, self.intercept_, self.n_iter_ = units.coef_, units.intercept_, units.n_iter_

    def _outputs(self, inputs: np.ndarray) -> np.ndarray:
        sums = inputs @ self.coef_.T + self.intercept_
        return np.column_stack([np.zeros(len(sums)), sums]) if len(self.classes_) == 2 else sums
