"""Puts altered rows to any fitted model, in the form that it was fitted on."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from evoann.errors import EvoANNError, suggest

SAMPLE_ROWS = 4096
BATCH_CELLS = 2_000_000
MAX_LEVELS = 12


class Probe:
    """Asks a model about altered copies of a table's rows, in a few calls of bounded size.

    It holds a sample of the table as one float matrix, `values`, in which a category is its position in `levels`.
    """

    def __init__(self, model: Any, X: Any, random: np.random.Generator) -> None:
        if not hasattr(model, "predict") and not hasattr(model, "predict_proba"):
            raise EvoANNError(f"Expected a fitted model with predict or predict_proba, not {type(model).__name__}.")
        self.model = model
        self.classes = getattr(model, "classes_", None)
        self.classifies = self.classes is not None or not hasattr(model, "predict")
        self.takes_frames = isinstance(X, pd.DataFrame)
        table = _sample(X, getattr(model, "feature_names_in_", None), random)
        self.columns = table.columns
        self.names = list(table.columns)
        self._positions = {name: at for at, name in reversed(list(enumerate(self.names)))}
        self.outputs: list[Any] = []  # known after the first prediction
        kinds = np.array([dtype.kind for dtype in table.dtypes])
        numeric = np.isin(kinds, list("iuf"))
        self.whole = np.flatnonzero(np.isin(kinds, list("iu")))
        self.values = np.empty(table.shape)
        self.values[:, numeric] = table.iloc[:, numeric].to_numpy(dtype=float, na_value=np.nan)
        self.levels: dict[int, pd.Index] = {}
        for column in np.flatnonzero(~numeric).tolist():
            self.values[:, column], self.levels[column] = pd.factorize(table.iloc[:, column], use_na_sentinel=False)

    def position(self, name: Any) -> int:
        """An input's column, from its name or its number."""
        if isinstance(name, Hashable) and name in self._positions:
            return self._positions[name]
        if isinstance(name, int | np.integer) and 0 <= name < len(self.names):
            return int(name)
        raise EvoANNError(f"There is no input {name!r}. {suggest(name, self.names)}")

    def grid(self, column: int, points: int) -> list[Any]:
        """Values to sweep: the commonest categories, or even steps from the 1st to the 99th percentile."""
        values = self.values[:, column]
        if column in self.levels:
            commonest = np.argsort(-np.bincount(values.astype(int)), kind="stable")
            return list(self.levels[column][commonest].dropna()[:MAX_LEVELS].sort_values(key=lambda x: x.astype(str)))
        values = np.sort(values[np.isfinite(values)])
        distinct = np.unique(values)
        if len(distinct) <= 2:
            return distinct.tolist()
        tail = len(values) // 100 if values[len(values) // 100] < values[-1 - len(values) // 100] else 0
        steps = np.linspace(values[tail], values[-1 - tail], points)
        if column in self.whole:  # these may be codes, which mean nothing between the values seen
            steps = np.unique(distinct[np.abs(distinct - steps[:, None]).argmin(axis=1)])
        return steps.tolist()

    def encode(self, column: int, value: Any) -> float:
        """A user's value as `values` holds it."""
        if column in self.levels:
            levels = self.levels[column]
            if value not in levels:
                raise EvoANNError(f"{self.names[column]!r} is never {value!r} in these rows. {suggest(value, levels)}")
            return levels.get_loc(value)
        try:
            return float(value)
        except (TypeError, ValueError):
            raise EvoANNError(f"{self.names[column]!r} takes numbers, not {value!r}.") from None

    def predict(self, rows: np.ndarray, columns: Any = None, values: Any = None) -> np.ndarray:
        """Outputs for `rows`, the i-th with its `columns[i]` set to `values[i]`: (rows, classes or targets)."""
        size = max(1, BATCH_CELLS // len(self.names))
        batches = []
        for start in range(0, len(rows), size):
            part = slice(start, start + size)
            batch = self.values[rows[part]]
            if columns is not None:
                np.put_along_axis(batch, columns[part], values[part], axis=1)
            batches.append(self._ask(self._decoded(batch)))
        return np.vstack(batches)

    def _decoded(self, batch: np.ndarray) -> Any:
        """The rows in the form and types that the table came in."""
        if not self.takes_frames and not self.levels:
            return batch
        table = pd.DataFrame(batch, copy=False)
        part = batch[:, self.whole]
        whole = self.whole[(np.round(part) == part).all(axis=0)]
        if len(whole) or self.levels:
            categories = {column: levels.take(batch[:, column].astype(int)) for column, levels in self.levels.items()}
            parts = [table.drop(columns=[*whole, *categories]), table[whole].astype(int), pd.DataFrame(categories)]
            table = pd.concat(parts, axis=1)[table.columns]
        table.columns = self.columns
        return table if self.takes_frames else table.to_numpy()

    def _ask(self, table: Any) -> np.ndarray:
        if self.classifies and hasattr(self.model, "predict_proba"):
            answer = self.model.predict_proba(table)
        elif self.classifies:
            answer = np.asarray(self.model.predict(table)).reshape(-1, 1) == np.asarray(self.classes)
        else:
            answer = self.model.predict(table)
        if isinstance(self.classes, list) and np.ndim(self.classes[0]):
            raise EvoANNError("This model predicts several class targets at once. Explain one model for each.")
        outputs = np.asarray(answer, dtype=float).reshape(len(table), -1)
        if self.classes is not None:
            self.outputs = np.asarray(self.classes).tolist()
        elif isinstance(answer, pd.DataFrame):
            self.outputs = list(answer.columns)
        else:
            count = outputs.shape[1]
            self.outputs = ["prediction"] if count == 1 else [f"output {number + 1}" for number in range(count)]
        return outputs


def _sample(X: Any, fitted_names: Any, random: np.random.Generator) -> pd.DataFrame:
    """Some rows of the columns that the model was fitted on. An array's columns are called x0, x1, …"""
    if not isinstance(X, pd.DataFrame | np.ndarray):
        X = np.array(X, dtype=object)
    if X.ndim != 2 or X.shape[0] < 2 or X.shape[1] < 1:
        raise EvoANNError(f"X must be a table of at least two rows and one column; its shape is {X.shape}.")
    if len(X) > SAMPLE_ROWS:
        X = X.take(random.choice(len(X), SAMPLE_ROWS, replace=False), axis=0)
    if isinstance(X, np.ndarray):
        return pd.DataFrame(X, columns=[f"x{column}" for column in range(X.shape[1])]).infer_objects()
    if fitted_names is not None and set(fitted_names) <= set(X.columns):
        return X[list(fitted_names)]
    return X
