"""How a model does on new samples, beside how it did on its run's held-out rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from evoann.data.table import Outputs
from evoann.prediction.basis import Basis
from evoann.prediction.calibration import Calibration
from evoann.prediction.measured import Measured, Samples, groups_of, were_trained_on
from evoann.runs.records import HeldOutPredictions, Scores
from evoann.scoring.intervals import scores
from evoann.wording import counted, listed

FALSE_ALARMS = 0.01  # the share of files that are called worse by chance: a lab may score one each day
SHUFFLES = 2000  # enough to know that share to a fifth
MAX_COMPARED_ROWS = 2000  # of either set: more would show only differences that matter to nobody
NEED_VARIETY = ("r2", "auc")  # they mean nothing where all measured values are equal
WORSE = (
    "The errors are larger than the run's held-out errors allow, so do not rely on these predictions. Check the "
    "instrument, the units and the measured values. If they are right, the samples have changed: add these to the "
    "training table, and search again."
)


@dataclass(frozen=True)
class Test:
    rows: int
    scores: dict[str, float | None]  # the run's metrics; with `coverage`, and for one target `bias` and `slope`
    by_target: dict[str, dict[str, float | None]] | None
    held_out: Scores | None  # the run's, for the same model
    worse_than_held_out: bool | None  # None where there are no held-out errors

    def to_dict(self) -> dict[str, Any]:
        facts = {"rows": self.rows, **self.scores, "worse_than_held_out": self.worse_than_held_out}
        return facts | {"held_out": self.held_out} | ({"by_target": self.by_target} if self.by_target else {})


def score_model(
    basis: Basis,
    calibration: Calibration | None,
    samples: Samples,
    measured: Measured,
    values: np.ndarray,
    predicted: np.ndarray,
    notes: list[str],
) -> Test | None:
    """None where no row can count."""
    rows = _counted_rows(basis, samples, measured, predicted, notes)
    if not len(rows):
        return None
    y, values, predicted = measured.y(basis.model, rows), values[rows], predicted[rows]
    covered = calibration.covers(values, predicted, y) if calibration and calibration.confidence else None
    held, is_worse = basis.held_out, None
    if held:
        some = _compared_rows(len(rows))
        group_names = None if samples.group_names is None else samples.group_names[rows[some]]
        is_worse = _errs_more(y[some], predicted[some], groups_of(basis, values[some], y[some], group_names), held)
    if is_worse:
        notes.append(WORSE)
    return Test(
        rows=len(rows),
        scores=_scores(y, predicted, covered),
        by_target=_scores_by_target(basis.model.outputs, y, predicted, covered),
        held_out=scores(held.y, held.predictions) if held else None,
        worse_than_held_out=is_worse,
    )


def _counted_rows(
    basis: Basis, samples: Samples, measured: Measured, predicted: np.ndarray, notes: list[str]
) -> np.ndarray:
    rows = np.flatnonzero(measured.is_complete)
    if measured.is_unknown_class.any():
        notes.append(f"Not scored: {counted(measured.is_unknown_class.sum(), 'row')} of a class that training had not.")
    if not len(rows):
        if not np.isnan(measured.numbers).all():
            notes.append(f"Not scored: no row has a value for each of {listed(basis.model.outputs.names)}.")
        return rows
    was_scored = basis.test_rows(samples.path, samples.rows, predicted) if samples.path else None
    if was_scored is not None:
        if not was_scored[rows].all():
            notes.append(f"Not scored: {counted((~was_scored[rows]).sum(), 'row')} that the run did not score either.")
        return rows[was_scored[rows]]
    is_old = were_trained_on(basis, samples.inputs.iloc[rows], measured.y(basis.model, rows))
    if is_old is None:
        notes.append(
            "These columns cannot tell training rows from new ones, so all are scored. Training rows flatter it."
        )
        return rows
    if is_old.any():
        notes.append(f"Not scored: {counted(is_old.sum(), 'row')} that the model was trained on.")
    return rows[~is_old]


def _scores(y: np.ndarray, predicted: np.ndarray, covered: np.ndarray | None) -> dict[str, float | None]:
    varies = np.ptp(y, axis=0).all()
    found = {
        name: value if varies or name not in NEED_VARIETY else None for name, value in scores(y, predicted).items()
    }
    if y.ndim == 2 and y.shape[1] == 1:
        found["bias"] = float(np.mean(predicted - y))
        # Of the measured values on the predicted ones, as ISO 12099 has it.
        centred = predicted[:, 0] - predicted.mean()
        found["slope"] = float(centred @ y[:, 0] / (centred @ centred)) if np.ptp(predicted) else None
    return found | {"coverage": None if covered is None else float(covered.mean())}


def _scores_by_target(
    outputs: Outputs, y: np.ndarray, predicted: np.ndarray, covered: np.ndarray | None
) -> dict[str, dict[str, float | None]] | None:
    if len(outputs.names) == 1:
        return None
    return {
        name: _scores(y[:, [i]], predicted[:, [i]], None if covered is None else covered[:, [i]])
        for i, name in enumerate(outputs.names)
    }


def _compared_rows(count: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(count)[:MAX_COMPARED_ROWS])


def _errs_more(y: np.ndarray, predicted: np.ndarray, groups: np.ndarray, held: HeldOutPredictions) -> bool:
    """A permutation test of each target's mean error, with one error for each group."""
    some = _compared_rows(len(held.y))
    new = _errors(y, predicted, groups)
    both = np.vstack([new, _errors(held.y[some], held.predictions[some], held.groups[some])])
    rng = np.random.default_rng(0)
    shuffled = np.array([both[rng.choice(len(both), len(new), replace=False)].mean(axis=0) for _ in range(SHUFFLES)])
    as_large = (shuffled > new.mean(axis=0)) | np.isclose(shuffled, new.mean(axis=0), atol=0)
    return bool(as_large.mean(axis=0).min() < FALSE_ALARMS / both.shape[1])


def _errors(y: np.ndarray, predicted: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """[groups, targets]: the mean absolute error, or the share of wrong calls."""
    errors = predicted.argmax(axis=1) != y if y.ndim == 1 else np.abs(predicted - y)
    return pd.DataFrame(errors).groupby(groups).mean().to_numpy()
