"""What evoann's scikit-learn estimators share: reading their arguments, and predicting with a fitted Model."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, assert_all_finite, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from evoann.data.schema import as_pandas
from evoann.errors import EvoANNError
from evoann.model.ensemble import Model


class ModelEstimator(BaseEstimator):
    _task: str
    model_: Model
    random_state: Any

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _training_data(self, X: Any, y: Any) -> tuple[Any, Any]:
        if y is None:
            raise EvoANNError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        y = as_pandas(y)
        X = self._inputs(X, reset=True)
        target = self._target(y)
        if len(X) != len(target):
            raise EvoANNError(f"X and y have inconsistent numbers of samples: {len(X)} and {len(target)}.")
        names = y.columns if isinstance(y, pd.DataFrame) else [y.name] if isinstance(y, pd.Series) and y.name else None
        return X, target if names is None else pd.DataFrame(target, columns=names)

    def _target(self, y: Any) -> np.ndarray:
        raise NotImplementedError

    def _inputs(self, X: Any, reset: bool) -> Any:
        X = as_pandas(X)
        if isinstance(X, pd.DataFrame):
            if reset:
                validate_data(self, X, skip_check_array=True)
                if not X.size:
                    raise EvoANNError(f"X has shape {X.shape}. Give at least one row and one column.")
            return X if hasattr(self, "feature_names_in_") else self._unnamed(X, reset)
        # scikit-learn's checks take longer than training a small network, and a plain matrix passes them all.
        if type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind == "f" and X.size:
            if reset:
                self.n_features_in_ = X.shape[1]
                self.__dict__.pop("feature_names_in_", None)
            if X.shape[1] == self.n_features_in_ and not hasattr(self, "feature_names_in_"):
                return X
        if isinstance(X, list) and any(isinstance(value, str) for value in np.asarray(X[:1], object).ravel()):
            X = np.asarray(X, object)
        return validate_data(self, X, reset=reset, dtype=None, ensure_all_finite=False)

    def _unnamed(self, X: pd.DataFrame, reset: bool) -> pd.DataFrame:
        """Columns that had no names in training are matched by position."""
        validate_data(self, X, skip_check_array=True, reset=reset)
        return X.set_axis([f"x{i}" for i in range(X.shape[1])], axis=1)

    def _evaluate(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "model_")
        return self.model_.evaluate(self.model_.matrix(self._inputs(X, reset=False)))

    def _seed(self) -> int:
        if self.random_state is None:  # fresh entropy, leaving NumPy's global generator alone
            return int(np.random.default_rng().integers(2**31))
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31 - 1))


class ModelClassifier(ClassifierMixin, ModelEstimator):
    _task = "classification"

    def _target(self, y: Any) -> np.ndarray:
        if not (type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "biu"):
            y = column_or_1d(y, warn=True)
        # Labels such as 0.5 and 1.5 are classes; many different fractions are a measurement.
        if y.dtype.kind == "f":
            assert_all_finite(y, input_name="y")
            if len(np.unique(y)) > min(10, len(y) // 3):
                check_classification_targets(y)
        return y

    @property
    def classes_(self) -> np.ndarray:
        assert self.model_.classes_ is not None
        return self.model_.classes_

    def predict(self, X: Any) -> np.ndarray:
        best = self._evaluate(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: Any) -> np.ndarray:
        """A column for each of `classes_`."""
        return self._evaluate(X)


class ModelRegressor(RegressorMixin, ModelEstimator):
    _task = "regression"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _target(self, y: Any) -> np.ndarray:
        return check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")

    def predict(self, X: Any) -> np.ndarray:
        """[rows], or [rows, targets] for several."""
        values = self._evaluate(X)
        return values[:, 0] if values.shape[1] == 1 else values
