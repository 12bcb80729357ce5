"""PLS and PLS-DA, tuned as a chemometrician would: the components, and the coding or a spectrum's pretreatment."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from evoann.data.spectrum import Spectrum
from evoann.model.activations import softmax
from evoann.model.components import pls_components
from evoann.model.pretreatment import (
    POINTS_PER_WIDEST_WINDOW,
    SCATTER_CORRECTIONS,
    UNTREATED,
    Treatment,
    odd_window,
    thinning_window,
    usual_window,
)
from evoann.scoring.tuning import Fitted, FoldData

MAX_COMPONENTS = 20
CODINGS = ("standard", "asinh", "raw")  # autoscaled, on logarithms, or only centred
WIDE_WINDOW = 2.5  # in usual ones, for a noisy spectrum


class _Trial(NamedTuple):
    error: float
    components: int
    validated: np.ndarray
    coding: str
    treatment: Treatment


def pls_name(task: str) -> str:
    return "PLS-DA" if task == "classification" else "PLS"


def pls(data: FoldData) -> Fitted:
    @cache
    def tuned(coding: str, treatment: Treatment) -> _Trial:
        x = data.coding(coding, treatment).apply(data.table.values)
        validated = data.cross_validate(lambda train, held: _path(data, x, train, x[held]))
        errors = data.errors(validated)
        best = int(errors.argmin())
        return _Trial(errors[best], best, validated[best], coding, treatment)

    if spectrum := data.table.spectrum:
        best = tuned("standard", Treatment("snv", window=thinning_window(spectrum), scaled=False))
        for changes in _steps(spectrum):
            tries = [tuned("standard", best.treatment._replace(**change)) for change in changes]
            best = min(best, *tries, key=lambda each: each.error)
    else:
        best = min((tuned(coding, UNTREATED) for coding in CODINGS), key=lambda each: each.error)
    coding = data.coding(best.coding, best.treatment)
    x = coding.apply(data.table.values)
    predictions = _path(data, x, np.arange(len(x)), coding.apply(data.test))[best.components]
    if data.classify:
        predictions = data.calibrated(softmax(2 * best.validated), softmax(2 * predictions))
    return predictions, (x.shape[1] + 1) * predictions.shape[1]


def _steps(spectrum: Spectrum) -> Iterator[list[dict]]:
    """The choices for one step of the pretreatment after another. Every combination would take four times as long."""
    usual = usual_window(spectrum)
    wide = odd_window(min(WIDE_WINDOW * usual, len(spectrum) / POINTS_PER_WIDEST_WINDOW))
    yield [{"derivative": order, "window": window} for order in (1, 2) for window in (usual, wide)]
    yield [{"scatter": each} for each in SCATTER_CORRECTIONS]
    yield [{"scaled": True}]


def _path(data: FoldData, x: np.ndarray, rows: np.ndarray, new: np.ndarray) -> np.ndarray:
    """The predictions with 0, 1, 2, … components, all from one fit."""
    weights = data.weights_of(rows)
    if weights is not None:  # PLSRegression takes no weights, so rare rows are repeated
        rows = np.repeat(rows, np.round(weights / weights.min()).astype(int))
    x, y = x[rows], data.targets[rows]
    rotations, loadings = pls_components(x, y, MAX_COMPONENTS)
    steps = np.zeros((MAX_COMPONENTS + 1, len(new), y.shape[1]))
    steps[1 : rotations.shape[1] + 1] = np.einsum("rk,ok->kro", (new - x.mean(axis=0)) @ rotations, loadings)
    return y.mean(axis=0) + steps.cumsum(axis=0)
