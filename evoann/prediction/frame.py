"""The table that `evoann predict` prints."""

import warnings
from collections.abc import Sequence
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from evoann.errors import EvoANNError
from evoann.model.ensemble import Model
from evoann.model.frames import as_pandas
from evoann.model.spelling import match_columns
from evoann.model.table import Outputs
from evoann.prediction import conformal, domain
from evoann.prediction.basis import Basis, RunBasis
from evoann.prediction.gaps import guesses
from evoann.reading import read_samples
from evoann.runs import Run, open_run
from evoann.runs.records import HeldOutPredictions
from evoann.wording import counted

CONFIDENCE = 0.9
SET_SEPARATOR = " | "


def predict(
    run: Any,
    samples: Any,
    *,
    confidence: float | None = CONFIDENCE,
    genome: int | str | None = None,
    explain: bool = False,
    only: str | None = None,
    sheet: str | None = None,
    header: int | str | None = None,
    transpose: bool = False,
    missing: str | Sequence[str] | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    id: str | None = None,
) -> pd.DataFrame:
    """One row for each sample, in order: its prediction, its class set or interval, and whether it is in the domain.

    `run` is a run, its folder, or a fitted estimator, which has no sets or intervals.
    `samples` is a file or any data frame. A file is read as the run's table was, unless the last seven options say
    otherwise; `only="COL=VALUE"` picks rows of it.
    `confidence=None` leaves sets and intervals out, and `explain` adds each prediction's three main reasons.
    The result's `attrs` hold the `confidence` that was given, if any, and `notes` for the reader.
    """
    if confidence is not None:
        conformal.check_confidence(confidence)
    notes: list[str] = []
    basis, held = _model_of(run, genome, confidence, notes)
    model, conventions = basis.model, basis.conventions
    if not isinstance(run, Run | str | PathLike):
        samples = _named_like(model, samples)
    if isinstance(samples := as_pandas(samples), pd.DataFrame):
        if only:
            raise EvoANNError("only picks rows of a file. Select a DataFrame's rows with pandas.")
        inputs, ids = samples, _frame_ids(samples, id, conventions.id, model.inputs)
    elif isinstance(samples, str | PathLike):
        options = {"sheet": sheet, "transpose": transpose, "encoding": encoding, "decimal": decimal, "id": id}
        read = read_samples(samples, conventions, model.inputs, only, header=header, missing=missing, **options)
        inputs, ids = read.inputs, pd.Series(read.rows, name="row") if read.ids is None else read.ids
        notes += read.notes
    else:
        raise EvoANNError(
            f"Give the samples as a file or a DataFrame with named columns, not {type(samples).__name__}."
        )
    values = model.matrix(inputs)
    predicted = model.evaluate(values)
    columns = _predictions(model.outputs, predicted)
    if held and confidence:
        columns |= _uncertainty(basis, values, predicted, held, confidence)
    columns |= _domain(basis, inputs, values, notes)
    if explain:
        from evoann.prediction.reasons import reason_columns  # which loads the whole of inspection

        columns |= reason_columns(basis, values, predicted)
    if ids is not None:
        columns = {"id" if ids.name in columns or ids.name is None else ids.name: ids.array} | columns
    frame = pd.DataFrame(columns, index=inputs.index, copy=False)
    frame.attrs = {"confidence": confidence if held else None, "notes": notes}
    return frame


def _model_of(
    source: Any, genome: int | str | None, confidence: float | None, notes: list[str]
) -> tuple[Basis, HeldOutPredictions | None]:
    """With the predictions that calibrate its sets or intervals, if it has any."""
    if isinstance(source, Run | str | PathLike):
        basis = RunBasis(run := open_run(source), genome)
        notes += ["The model was trained on simulated data."] * run.record.data.simulated
        return basis, None if confidence is None else _calibration_rows(run, genome, confidence, notes)
    if not isinstance(own := getattr(source, "_basis", None), Basis):
        raise EvoANNError(
            f"This {type(source).__name__} knows no training rows to check samples against. Give a run, its folder, or "
            "a fitted EvoANNClassifier or EvoANNRegressor; or call its own predict."
        )
    if genome is not None:
        raise EvoANNError("Only a run keeps the weights of single genomes. Give its folder, or leave genome out.")
    if confidence is not None:
        notes.append("Class sets and intervals need a run, whose held-out rows calibrate them. Use evoann.run_search.")
        warnings.warn(f"{notes[-1]} With confidence=None, this is not shown.", stacklevel=3)
    return own, None


def _named_like(model: Model, samples: Any) -> Any:
    """An estimator takes an array, or a frame with numbered columns, by position."""
    if isinstance(samples := as_pandas(samples), str | PathLike):
        return samples
    is_frame = isinstance(samples, pd.DataFrame)
    if is_frame and any(isinstance(name, str) for name in samples.columns):
        return samples
    if np.ndim(samples) != 2 or np.shape(samples)[1] != len(names := model.schema.names):
        raise EvoANNError(f"Expected rows of {len(model.schema.names)} inputs, got the shape {np.shape(samples)}.")
    return pd.DataFrame(samples).set_axis(names, axis=1)


def _calibration_rows(
    run: Run, genome: int | str | None, confidence: float, notes: list[str]
) -> HeldOutPredictions | None:
    """The held-out predictions, if they can vouch for this model at this confidence."""
    grouped, classify = run.record.data.grouped, run.record.data.task == "classification"
    none = f"No {'class sets' if classify else 'intervals'}"
    if genome is not None and not run.small_name(genome) and not run.record.settings.genome:
        notes.append(f"{none}: the held-out predictions are the ensemble's, and cannot vouch for a single genome.")
        return None
    if not run.finished:
        notes.append(f"{none}: the run has no held-out predictions yet. Finish it with: evoann resume {run.folder}")
        return None
    held = run.held_out(run.small_name(genome))
    if not run.record.held_out:
        notes.append("The genome was chosen on the rows that calibrate it, so sets and intervals may be too narrow.")
    if confidence <= (highest := conformal.highest_confidence(held.units)):
        return held
    units = counted(len(np.unique(held.units)), "held-out group" if grouped else "held-out sample")
    highest = conformal.rounded_down(highest)
    reason = f"{none} at {confidence}: with {units}, the highest confidence available is {highest}."
    if confidence != CONFIDENCE:  # a default that cannot be met must not stand in the way of the predictions
        raise EvoANNError(f"{reason} Give --confidence {highest} or less.")
    notes.append(f"{reason} Give --confidence {highest} to get them.")
    return None


def _frame_ids(samples: pd.DataFrame, asked: str | None, trained: str | None, needed: list[str]) -> pd.Series | None:
    names = samples.columns.map(str)
    if repeated := set(names[names.duplicated()]) & {*needed, asked or trained}:
        raise EvoANNError(f"The column name {repeated.pop()!r} is repeated. Rename one of them.")
    if asked and asked not in names:
        raise EvoANNError(f"The table has no column {asked!r} to take ids from. Name another.")
    return samples.iloc[:, names.get_loc(asked or trained)] if (asked or trained) in names else None


def _by_target(prefix: str, outputs: Outputs, values: np.ndarray) -> dict[str, Any]:
    return {outputs.column(prefix, name): values[:, i] for i, name in enumerate(outputs.names)}


def _predictions(outputs: Outputs, predicted: np.ndarray) -> dict[str, Any]:
    if outputs.classes is None:
        return _by_target("prediction", outputs, predicted)
    labels = pd.Series(outputs.classes).array.take(predicted.argmax(axis=1))
    return {"prediction": labels} | {f"probability_{name}": predicted[:, i] for i, name in enumerate(outputs.classes)}


def _uncertainty(
    basis: Basis, values: np.ndarray, predicted: np.ndarray, held: HeldOutPredictions, confidence: float
) -> dict[str, Any]:
    model, outputs = basis.model, basis.model.outputs
    rows, guessed = np.zeros(0, int), np.zeros((0, 1, outputs.count))
    if np.isnan(values[:, model.support_]).any():
        rows, guessed = guesses(model, values, basis.sample.values)
    if outputs.classes is None:
        lower, upper = np.empty((2, *predicted.shape))
        for i, floor in enumerate(outputs.floor):
            intervals = conformal.Intervals.fit(held.y[:, i], held.predictions[:, i], held.units, floor, confidence)
            lower[:, i], upper[:, i] = intervals.around(predicted[:, i], rows, guessed[:, :, i])
        return _by_target("lower", outputs, lower) | _by_target("upper", outputs, upper)
    sets = conformal.class_sets(predicted, held, confidence)
    sets[rows] |= guessed.mean(axis=1) >= (1 - confidence) / 2
    packed = np.ascontiguousarray(np.packbits(sets, axis=1))
    _, first, which = np.unique(packed.view(f"S{packed.shape[1]}").ravel(), return_index=True, return_inverse=True)
    texts = [SET_SEPARATOR.join(map(str, outputs.classes[members])) for members in sets[first]]
    return {"prediction_set": pd.Series(texts, dtype=str).array.take(which)}


def _domain(basis: Basis, inputs: pd.DataFrame, values: np.ndarray, notes: list[str]) -> dict[str, Any]:
    model = basis.model
    names, schema = model.inputs, model.schema
    unseen = np.zeros((len(values), len(names)), bool, order="F")
    if (categorical := np.flatnonzero(schema.categorical[model.support_])).size:
        columns = match_columns(names, list(map(str, inputs.columns)), set(schema.names))
        for i in categorical:
            cells = inputs.iloc[:, columns[names[i]]]
            unseen[:, i] = np.isnan(values[:, schema.names.index(names[i])]) & (cells.notna() & (cells != "")).to_numpy(
                bool, na_value=False
            )
    blamed = basis.domain.blame(values if model.support_.all() else values[:, model.support_], unseen)
    if (outside := blamed != domain.INSIDE).any():
        counts = np.bincount(blamed[outside])
        notes.append(
            f"Outside the training data: {outside.sum():,} of {counted(len(values), 'sample')}, whose predictions may "
            f"be wrong however sure they look. Most to blame: {names[counts.argmax()]!r}, in {counts.max():,}."
        )
    return {"outside_domain": outside, "outside_input": pd.Series(names, dtype=str).array.take(blamed, allow_fill=True)}
