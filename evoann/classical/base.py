"""What the classical networks share: checking their input, and turning outputs into answers."""

import math
from abc import ABC, abstractmethod
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from evoann.errors import EvoANNError


class ClassicalNetwork(BaseEstimator, ABC):
    @abstractmethod
    def _outputs(self, inputs: np.ndarray) -> np.ndarray:
        """(rows, inputs) -> (rows, classes or targets)."""

    def _checked_outputs(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return self._outputs(validate_data(self, X, reset=False, dtype=np.float64))


class ClassicalClassifier(ClassifierMixin, ClassicalNetwork):
    """One output a class; the largest wins."""

    @abstractmethod
    def _learn(self, inputs: np.ndarray, codes: np.ndarray) -> None:
        """`codes` holds each row's position in `classes_`."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        inputs, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        classes, codes = np.unique(labels, return_inverse=True)
        if len(classes) < 2:
            raise EvoANNError(f"The target has one class, {str(classes[0])!r}. Give rows of at least two.")
        self.classes_ = classes
        self._learn(inputs, codes)
        return self

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Scores for ROC curves: a column a class, or for two classes one score, positive for the second."""
        outputs = self._checked_outputs(X)
        return outputs[:, 1] - outputs[:, 0] if len(self.classes_) == 2 else outputs

    def predict(self, X: ArrayLike) -> np.ndarray:
        winners = self._checked_outputs(X).argmax(axis=1)
        return self.classes_[winners]

    def _one_hot(self, codes: np.ndarray) -> np.ndarray:
        return (codes[:, None] == np.arange(len(self.classes_))).astype(float)


class ClassicalRegressor(MultiOutputMixin, RegressorMixin, ClassicalNetwork):
    """One output a target."""

    @abstractmethod
    def _learn(self, inputs: np.ndarray, targets: np.ndarray) -> None:
        """`targets` is (rows, targets)."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        inputs, targets = validate_data(self, X, y, dtype=np.float64, multi_output=True, y_numeric=True)
        self._target_shape = targets.shape[1:]
        self._learn(inputs, targets.reshape(len(inputs), -1).astype(float))
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        return self._checked_outputs(X).reshape(-1, *self._target_shape)


def require_positive(name: str, value: Any, *, whole: bool = False) -> None:
    if not isinstance(value, Integral if whole else Real) or not 0 < float(value) < math.inf:
        raise EvoANNError(f"{name} must be a {'whole ' if whole else ''}number above 0, not {value!r}.")
