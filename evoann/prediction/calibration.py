"""A run's class sets or intervals, as columns of a prediction."""

from typing import Any

import numpy as np
import pandas as pd

from evoann.errors import EvoANNError
from evoann.model.ensemble import Model
from evoann.prediction import conformal
from evoann.prediction.basis import RunBasis
from evoann.runs.records import HeldOutPredictions
from evoann.wording import counted, listed

CONFIDENCE = 0.9
SET_SEPARATOR = " | "

GUESSES = 48  # their spread is then known to about a tenth
USUAL_GAP_SHARE = 0.1  # gaps as common as this are among the held-out errors already
BLOCK_CELLS = 2**22


class Calibration:
    """Where the run cannot vouch for the model, it has no `confidence` and no columns, and its `notes` say why."""

    def __init__(self, basis: RunBasis, confidence: float) -> None:
        self.basis, self.notes, outputs = basis, list[str](), basis.model.outputs
        held = _calibration_rows(basis, confidence, self.notes)
        self.confidence = confidence if held else None
        if held and outputs.classes is not None:
            self._thresholds = conformal.class_thresholds(held, confidence)
            self.notes += _rare_classes(held, outputs.labels, confidence)
        elif held:
            self._intervals = [
                conformal.Intervals.fit(held.y[:, i], held.predictions[:, i], held.groups, floor, confidence)
                for i, floor in enumerate(outputs.floor)
            ]

    def columns(self, values: np.ndarray, predicted: np.ndarray) -> dict[str, Any]:
        if not self.confidence:
            return {}
        outputs = self.basis.model.outputs
        if outputs.classes is None:
            lower, upper = self._bounds(values, predicted)
            return outputs.columns("lower", lower) | outputs.columns("upper", upper)
        sets = self._sets(values, predicted)
        packed = np.ascontiguousarray(np.packbits(sets, axis=1))
        _, first, which = np.unique(packed.view(f"S{packed.shape[1]}").ravel(), return_index=True, return_inverse=True)
        texts = [SET_SEPARATOR.join(map(str, outputs.classes[members])) for members in sets[first]]
        return {"prediction_set": pd.Series(texts, dtype=str).array.take(which)}

    def covers(self, values: np.ndarray, predicted: np.ndarray, y: np.ndarray) -> np.ndarray:
        """[rows, targets]: whether the interval or the set holds the truth."""
        if y.ndim == 1:
            return self._sets(values, predicted)[np.arange(len(y)), y, None]
        lower, upper = self._bounds(values, predicted)
        return (lower <= y) & (y <= upper)

    def _bounds(self, values: np.ndarray, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows, guessed = self._guesses(values)
        lower, upper = np.empty((2, *predicted.shape))
        for i, intervals in enumerate(self._intervals):
            lower[:, i], upper[:, i] = intervals.around(predicted[:, i], rows, guessed[:, :, i])
        return lower, upper

    def _sets(self, values: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        assert self.confidence
        rows, guessed = self._guesses(values)
        sets = conformal.class_sets(predicted, self._thresholds, self.confidence)
        sets[rows] |= guessed.mean(axis=1) >= (1 - self.confidence) / 2
        return sets

    def _guesses(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        model = self.basis.model
        if np.isnan(values).any(axis=0)[model.support_].any():
            return guesses(model, values, self.basis.sample.values)
        return np.zeros(0, int), np.zeros((0, 1, model.outputs.count))


def _rare_classes(held: HeldOutPredictions, labels: list[str], confidence: float) -> list[str]:
    highest = [conformal.highest_confidence(held.groups[held.y == at]) for at in range(len(labels))]
    rare = [label for label, each in zip(labels, highest, strict=True) if each < confidence]
    if not rare:
        return []
    fix = f" Give --confidence {conformal.rounded_down(min(highest))} for smaller sets." if min(highest) else ""
    return [f"Every set holds {listed(rare)}: too few samples to rule that out at {confidence}.{fix}"]


def _calibration_rows(basis: RunBasis, confidence: float, notes: list[str]) -> HeldOutPredictions | None:
    """The held-out predictions, if they can vouch for this model at this confidence."""
    run, held = basis.run, basis.held_out
    classify = run.record.data.task == "classification"
    none = f"No {'class sets' if classify else 'intervals'}"
    if not run.finished:
        notes.append(f"{none}: the run has no held-out predictions yet. Finish it with: evoann resume {run.folder}")
        return None
    if not held:
        notes.append(f"{none}: the held-out predictions are the ensemble's, and cannot vouch for a single genome.")
        return None
    if not run.record.held_out:
        notes.append("The rows that calibrate the genome may have chosen it, so sets and intervals may be too narrow.")
    highest = conformal.highest_confidence(held.groups)
    if confidence <= highest:
        return held
    groups = counted(len(np.unique(held.groups)), f"held-out {run.record.data.group_noun}")
    highest = conformal.rounded_down(highest)
    reason = f"{none} at {confidence}: with {groups}, the highest confidence available is {highest}."
    if confidence != CONFIDENCE:  # a default that cannot be met must not stand in the way of the predictions
        raise EvoANNError(f"{reason} Give --confidence {highest} or less.")
    notes.append(f"{reason} Give --confidence {highest} to get them.")
    return None


def guesses(model: Model, values: np.ndarray, training: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows with a blank where training nearly always had a value; and their [rows, guesses, outputs].

    Each guess fills the blanks from one training row.
    """
    blank = np.isnan(values) & model.support_ & (np.isnan(training).mean(axis=0) < USUAL_GAP_SHARE)
    rows = np.flatnonzero(blank.any(axis=1))
    donors = training[np.random.default_rng(0).permutation(len(training))[:GUESSES]]
    found = np.empty((len(rows), len(donors), model.outputs.count))
    step = 1 + BLOCK_CELLS // donors.size
    for start in range(0, len(rows), step):
        block = rows[start : start + step]
        filled = np.where(blank[block, None], donors, values[block, None]).reshape(-1, values.shape[1])
        found[start : start + step] = model.evaluate(filled).reshape(len(block), len(donors), -1)
    return rows, found
