"""Steps that must see training rows only, as scikit-learn estimators, so that a split refits them."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin, clone

from evoann.data.schema import Schema
from evoann.inspection.explain import sensitivity
from evoann.model.coding import fit_coding
from evoann.studies.splits import Splits, positive_score


class Coded(TransformerMixin, BaseEstimator):
    """One of evoann's input codings as a pipeline step. Even "raw" fills gaps and non-detects, and flags categories."""

    def __init__(self, coding: str = "raw") -> None:
        self.coding = coding

    def fit(self, X: Any, y: Any = None) -> Self:
        self.schema_ = Schema.infer(X)
        values = self.schema_.matrix(X)
        rows, inputs = map(np.arange, values.shape)
        self.coding_ = fit_coding(self.coding, values, rows, inputs, self.schema_.categorical)
        return self

    def transform(self, X: Any) -> np.ndarray:
        return self.coding_.apply(self.schema_.matrix(X))


class MostSensitive(BaseEstimator):
    """Fits `model` on every input, ranks them by sensitivity, and fits it again on the first `count`."""

    def __init__(self, model: Any, count: int) -> None:
        self.model = model
        self.count = count

    def fit(self, X: pd.DataFrame, y: Any, groups: Any = None) -> Self:
        options = {} if groups is None else {"groups": groups}
        self.ranking_ = sensitivity(clone(self.model).fit(X, y, **options), X)
        self.support_ = X.columns.isin(self.ranking_["input"][: self.count])
        self.inputs_ = X.columns[self.support_]
        self.estimator_ = clone(self.model).fit(X[self.inputs_], y, **options)
        return self

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return self.estimator_.predict(X[self.inputs_])


class Tuned(ClassifierMixin, BaseEstimator):
    """A classifier with the most accurate of a parameter's `values`, judged on folds that keep copies together."""

    def __init__(self, model: Any, parameter: str, values: Sequence[Any], folds: int = 3) -> None:
        self.model = model
        self.parameter = parameter
        self.values = values
        self.folds = folds

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        splits = Splits(X, y, math.ceil(len(y) / self.folds), groups=groups)
        models = [clone(self.model).set_params(**{self.parameter: value}) for value in self.values]
        best = int(np.argmax([np.mean(splits.held_out(model).predicted == splits.y) for model in models]))
        self.value_, self.estimator_ = self.values[best], splits.fit(models[best])
        self.classes_ = self.estimator_.classes_
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self.estimator_.predict(X)

    def decision_function(self, X: Any) -> np.ndarray:
        """For two classes."""
        return positive_score(self.estimator_, X)
