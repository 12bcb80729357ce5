"""PLS or PLS-DA as a chemometrician would tune it. It shares no code with evoann."""

from itertools import product

import numpy as np
import pandas as pd
from scipy.signal import savgol_filter
from sklearn.base import BaseEstimator
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, StratifiedKFold

FILTERS = [(0, 0), *product((1, 2), (11, 25))]  # the derivative and its window
MAX_COMPONENTS = 20


def looks_like_spectra(frame):
    numbers = frame.select_dtypes("number").dropna(axis=1)
    if numbers.shape != frame.shape or frame.shape[1] < 50:
        return False
    return np.nanmedian(np.diagonal(np.corrcoef(numbers.to_numpy(float).T), 1)) > 0.8


def by_components(x, y, new, autoscale, most):
    """Predictions of the `new` rows: [components, rows, outputs]."""
    middle, spread = x.mean(axis=0), x.std(axis=0) + 1e-12 if autoscale else 1
    model = PLSRegression(most, scale=False).fit((x - middle) / spread, y)
    scores = np.nan_to_num((new - middle) / spread @ model.x_rotations_)
    return y.mean(axis=0) + np.einsum("rk,ok->kro", scores, model.y_loadings_).cumsum(axis=0)


class TunedPLS(BaseEstimator):
    """Five folds choose the components, and on spectra SNV, a derivative and autoscaling; elsewhere, logarithms."""

    def __init__(self, classify):
        self.classify = classify

    def treated(self, frame, corrected, derivative, window):
        x = pd.get_dummies(frame).reindex(columns=self.medians_.index, fill_value=0).astype(float)
        x = x.fillna(self.medians_).to_numpy()
        if not self.is_spectral_:
            return np.arcsinh(x / self.knees_) if corrected else x
        x = (x - x.mean(axis=1)[:, None]) / x.std(axis=1)[:, None] if corrected else x
        return savgol_filter(x, window, 2, derivative) if derivative else x

    def fit(self, frame, y):
        numbers, self.is_spectral_ = pd.get_dummies(frame).astype(float), looks_like_spectra(frame)
        self.medians_, self.knees_ = (
            numbers.median(),
            numbers.abs().replace(0, np.nan).quantile(0.1).fillna(1).to_numpy(),
        )
        self.y_ = np.eye(y.max() + 1)[y] if self.classify else y[:, None]
        is_stratified = self.classify and np.bincount(y).max() >= 5
        folds = list((StratifiedKFold if is_stratified else KFold)(5, shuffle=True, random_state=0).split(frame, y))
        most, order = (
            min(MAX_COMPONENTS, numbers.shape[1], int(0.7 * len(y)) - 1),
            np.concatenate([b for _, b in folds]),
        )
        options = ((False, True), FILTERS) if self.is_spectral_ else ((True,), FILTERS[:1])
        lowest = np.inf
        for corrected, autoscale, (derivative, window) in product((False, True), *options):
            x = self.treated(frame, corrected, derivative, window)
            paths = np.hstack([by_components(x[a], self.y_[a], x[b], autoscale, most) for a, b in folds])
            errors = np.nan_to_num(np.square(paths - self.y_[order]).mean(axis=(1, 2)), nan=np.inf)
            if errors.min() < lowest:
                lowest, validated = errors.min(), paths[errors.argmin()]
                self.x_, self.treatment_ = x, (corrected, derivative, window)
                self.settings_ = autoscale, int(errors.argmin()) + 1
        self.calibration_ = LogisticRegression(C=100).fit(validated, y[order]) if self.classify else None
        return self

    def predict(self, frame):
        return by_components(self.x_, self.y_, self.treated(frame, *self.treatment_), *self.settings_)[-1]

    def predict_proba(self, frame):
        return self.calibration_.predict_proba(self.predict(frame))
