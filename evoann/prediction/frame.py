"""The table that `evoann predict` prints."""

import warnings
from collections.abc import Sequence
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evoann.data.schema import as_pandas
from evoann.data.spelling import match_columns
from evoann.data.table import Outputs
from evoann.errors import EvoANNError
from evoann.model.ensemble import Model
from evoann.prediction import conformal, domain
from evoann.prediction.basis import Basis, RunBasis
from evoann.prediction.calibration import CONFIDENCE, Calibration
from evoann.prediction.measured import Measured, Samples
from evoann.prediction.scoring import score_model
from evoann.reading import read_samples
from evoann.runs import Run
from evoann.wording import counted

OPEN_RUNS = 4  # few, since each holds a model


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
    The result's `attrs` hold the `confidence` that was given, if any, and `notes` for the reader. If the samples
    have the target, it is copied as `measured`, and `attrs["test"]` scores the model on those that it never saw.
    """
    if confidence is not None:
        conformal.check_confidence(confidence)
    notes: list[str] = []
    basis, calibration = _model_of(run, genome, confidence, notes)
    model, conventions = basis.model, basis.conventions
    if not isinstance(run, Run | str | PathLike):
        samples = _named_like(model, samples)
    samples = as_pandas(samples)
    if isinstance(samples, pd.DataFrame):
        if only:
            raise EvoANNError("only picks rows of a file. Select a DataFrame's rows with pandas.")
        read = _of_frame(samples, basis, id)
    elif isinstance(samples, str | PathLike):
        options = {"sheet": sheet, "transpose": transpose, "encoding": encoding, "decimal": decimal, "id": id}
        found = read_samples(samples, conventions, model.inputs, only, model, header=header, missing=missing, **options)
        ids = pd.Series(found.rows, name="row") if found.ids is None else found.ids
        read = Samples(found.inputs, ids, found.target, found.group_names, found.source.path, found.rows)
        notes += found.notes
    else:
        raise EvoANNError(
            f"Give the samples as a file or a DataFrame with named columns, not {type(samples).__name__}."
        )
    inputs, ids = read.inputs, read.ids
    values = model.matrix(inputs)
    predicted = model.evaluate(values)
    columns = _predictions(model.outputs, predicted)
    if calibration:
        columns |= calibration.columns(values, predicted)
    columns |= _domain(basis, inputs, values, notes)
    if explain:
        from evoann.prediction.reasons import reason_columns  # which loads the whole of inspection

        columns |= reason_columns(basis, values, predicted)
    measured = _measured(model, read, notes)
    if measured:
        columns |= measured.columns(model)
    if ids is not None:
        columns = {"id" if ids.name in columns or ids.name is None else ids.name: ids.array} | columns
    frame = pd.DataFrame(columns, index=inputs.index, copy=False)
    test = measured and score_model(basis, calibration, read, measured, values, predicted, notes)
    frame.attrs = {
        "confidence": calibration and calibration.confidence,
        "notes": notes,
        "test": test and test.to_dict(),
    }
    return frame


def _model_of(
    source: Any, genome: int | str | None, confidence: float | None, notes: list[str]
) -> tuple[Basis, Calibration | None]:
    if isinstance(source, Run | str | PathLike):
        folder = source.folder if isinstance(source, Run) else Path(source)
        basis, calibration = _opened(folder, _version(folder), genome, confidence)
        if basis.run.record.data.simulated:
            notes.append("The model was trained on simulated data.")
        if basis.run.finished and basis.run.summary.found_nothing:
            notes.append("The model scored no better than chance. Do not rely on it, however sure it looks.")
        notes += calibration.notes if calibration else []
        return basis, calibration
    own = getattr(source, "_basis", None)
    if not isinstance(own, Basis):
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


@lru_cache(maxsize=OPEN_RUNS)
def _opened(
    folder: Path, version: object, genome: int | str | None, confidence: float | None
) -> tuple[RunBasis, Calibration | None]:
    """Opening a run takes far longer than predicting a sample, so the last few are kept while their `version` lasts."""
    basis = RunBasis(Run(folder), genome)
    return basis, None if confidence is None else Calibration(basis, confidence)


def _version(folder: Path) -> object:
    """Changes whenever the run does."""
    files = [
        path.stat() for name in ("run.json", "model.npz", "extension/run.json") if (path := folder / name).exists()
    ]
    return Path.cwd(), *((each.st_ino, each.st_size, each.st_mtime_ns) for each in files)


def _named_like(model: Model, samples: Any) -> Any:
    """An estimator takes an array, or a frame with numbered columns, by position."""
    samples = as_pandas(samples)
    if isinstance(samples, str | PathLike):
        return samples
    is_frame = isinstance(samples, pd.DataFrame)
    if is_frame and any(isinstance(name, str) for name in samples.columns):
        return samples
    if np.ndim(samples) != 2 or np.shape(samples)[1] != len(names := model.schema.names):
        raise EvoANNError(f"Expected rows of {len(model.schema.names)} inputs, got the shape {np.shape(samples)}.")
    return pd.DataFrame(samples).set_axis(names, axis=1)


def _of_frame(samples: pd.DataFrame, basis: Basis, id: str | None) -> Samples:
    conventions = basis.conventions
    names = [str(name) for name in samples.columns.tolist()]
    inputs = set(basis.model.schema.names)
    others = [at for at, name in enumerate(names) if name not in inputs]  # matching thousands of spellings is slow
    targets = match_columns(basis.model.outputs.names, [names[at] for at in others], set(conventions.names))
    given = samples.iloc[:, [others[at] for at in targets.values()]].set_axis(list(targets), axis=1)
    group = conventions.source.get("group")
    group_names = samples.iloc[:, names.index(group)].astype(str).to_numpy(object) if group in names else None
    return Samples(samples, _frame_ids(samples, id, conventions.id), given, group_names)


def _measured(model: Model, samples: Samples, notes: list[str]) -> Measured | None:
    if samples.target.columns.empty:
        return None
    try:
        return Measured.of(model, samples.target)
    except EvoANNError as error:
        notes.append(f"The predictions are not scored. {error}")
        return None


def _frame_ids(samples: pd.DataFrame, asked: str | None, trained: str | None) -> pd.Series | None:
    name = asked or trained
    if not name:
        return None
    places = [at for at, each in enumerate(samples.columns.tolist()) if str(each) == name]
    if len(places) > 1:
        raise EvoANNError(f"The column name {name!r} is repeated. Rename one of them.")
    if asked and not places:
        raise EvoANNError(f"The table has no column {asked!r} to take ids from. Name another.")
    return samples.iloc[:, places[0]] if places else None


def _predictions(outputs: Outputs, predicted: np.ndarray) -> dict[str, Any]:
    if outputs.classes is None:
        return outputs.columns("prediction", predicted)
    labels = pd.Series(outputs.classes).array.take(predicted.argmax(axis=1))
    return {"prediction": labels} | {f"probability_{name}": predicted[:, i] for i, name in enumerate(outputs.classes)}


def _domain(basis: Basis, inputs: pd.DataFrame, values: np.ndarray, notes: list[str]) -> dict[str, Any]:
    model = basis.model
    used, schema = np.flatnonzero(model.support_), model.schema
    unseen = np.zeros((len(values), len(used)), bool, order="F")
    for i in np.flatnonzero(schema.categorical[used]):
        unknown = np.isnan(values[:, used[i]])
        if unknown.any():
            cells = inputs.iloc[:, schema.places(inputs, used[[i]])[0]]
            unseen[:, i] = unknown & ~schema.is_blank(cells)
    blamed = basis.domain.blame(values if model.support_.all() else values[:, model.support_], unseen)
    outside = blamed != domain.INSIDE
    if outside.any():
        counts = np.bincount(blamed[outside])
        notes.append(
            f"Outside the training data: {outside.sum():,} of {counted(len(values), 'sample')}, whose predictions may "
            f"be wrong however sure they look. "
            f"Most to blame: {schema.names[used[counts.argmax()]]!r}, in {counts.max():,}."
        )
    culprits, which = np.unique(blamed, return_inverse=True)
    names = pd.Series([schema.names[used[at]] for at in culprits], dtype=str).array
    return {"outside_domain": outside, "outside_input": names.take(np.where(outside, which, -1), allow_fill=True)}
