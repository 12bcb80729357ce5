"""What a model must beat: always giving the same answer, and a linear model."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, RidgeCV

from evoann.model.coding import fit_coding
from evoann.model.folds import assign_folds
from evoann.model.table import Table
from evoann.scoring.metrics import log_loss

MAX_CELLS = 5_000_000  # a linear model has long stopped gaining from more rows


def baselines(table: Table, train: np.ndarray, test: np.ndarray, max_cells: float = MAX_CELLS) -> dict[str, np.ndarray]:
    """Each baseline's predictions of the `test` matrix, learnt from the table's `train` rows."""
    y, rng, inputs = table.y[train], np.random.default_rng(0), np.arange(table.values.shape[1])
    classes = table.outputs.count if y.ndim == 1 else 0
    constant = np.bincount(y, minlength=classes) / len(y) if classes else y.mean(axis=0)
    if len(train) > (most := max(300, int(max_cells // len(inputs)))):
        train = np.sort(rng.choice(train, most, replace=False))
    coding = fit_coding("standard", table.values, train, inputs, table.schema.categorical)
    x, y, x_test = coding.apply(table.values[train]), table.y[train], coding.apply(test)
    if x.shape[1] > 2 * len(x):  # both models see only the span of the rows, which is far smaller
        basis = np.linalg.qr(x.T)[0]
        x, x_test = x @ basis, x_test @ basis
    if classes:
        linear = _logistic(x, y, assign_folds(table.units[train], y, 4, rng) == 0, x_test, classes)
    else:
        linear = RidgeCV(np.logspace(-5, 4, 19)).fit(x, y).predict(x_test).reshape(len(test), -1)
    return {"linear": linear, "majority" if classes else "mean": np.tile(constant, (len(test), 1))}


def _logistic(x: np.ndarray, y: np.ndarray, held: np.ndarray, x_test: np.ndarray, classes: int) -> np.ndarray:
    def predict(strength: float, rows: np.ndarray, x_new: np.ndarray) -> np.ndarray:
        probabilities, seen = np.zeros((len(x_new), classes)), np.unique(y[rows])
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.simplefilter("ignore", UserWarning)
            # Scaling the inputs sets the penalty, whose parameter scikit-learn 1.10 renames.
            model = LogisticRegression().fit(x[rows] * strength**0.5, y[rows]) if len(seen) > 1 else None
        probabilities[:, seen] = model.predict_proba(x_new * strength**0.5) if model else 1
        return probabilities

    strength = 1.0
    if len(y) < 50 * x.shape[1] * classes and not held.all():  # with more rows, the penalty hardly matters
        strength = min((1.0, 0.1, 10.0, 0.01), key=lambda each: log_loss(y[held], predict(each, ~held, x[held])))
    return predict(strength, np.ones(len(y), bool), x_test)
