"""From a run, a model or a fitted estimator to a file in one of the formats."""

from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from evoann import __version__
from evoann.errors import EvoANNError, missing_extra, suggest
from evoann.exporting.destination import check_destination
from evoann.exporting.script import script
from evoann.exporting.weights import is_ascii, weight_tables
from evoann.families.formula import formula, has_formula
from evoann.model.ensemble import Model
from evoann.model.surface import is_quadratic
from evoann.runs import Run, open_run
from evoann.runs.records import SMALL
from evoann.scoring.intervals import scores
from evoann.scoring.metrics import metric_words
from evoann.storage.files import write_bytes
from evoann.storage.tables import write_parts
from evoann.wording import counted, data_name, number

SUFFIXES = {"onnx": ".onnx", "python": ".py", "csv": ".csv", "formula": ".txt", "excel": ".xlsx", "optuna": ".db"}
EQUATION_FORMATS = ("formula", "excel")  # only a small network or a quadratic has these


def export(
    source: Any, format: str | None, out: str | PathLike[str], genome: int | str | None = None, overwrite: bool = False
) -> Path:
    """Write a model, with its codings and ensemble, as onnx, python or csv; or its equations, as formula or excel.

    With no format, `out`'s suffix decides. `source` is a run or its folder, a model, or a fitted estimator. The format
    optuna is for the search instead: it adds the evaluations to an SQLite file, as a study.
    """
    out = Path(out).expanduser()
    format = format_of(format, out)
    if format == "optuna":
        return _add_study(source, out, genome)
    run = open_run(source) if isinstance(source, Run | str | PathLike) else None
    genome = exported_genome(run, format, genome) if run else genome
    model = run.model(genome) if run else _own_model(source, genome)
    check_destination(out, overwrite, run)
    about: dict[str, Any] = {"evoann": __version__}
    if run:
        about |= {"name": run.record.data.name, "simulated": run.record.data.simulated}
    if format == "csv":
        write_parts(weight_tables(model), out, is_ascii(model))
        return out
    if format in EQUATION_FORMATS:
        content = _equations(model, format, run or source, genome)
    else:
        content = script(model, about).encode() if format == "python" else _onnx(model, about)
    write_bytes(out, content)
    return out


def format_of(format: str | None, out: Path) -> str:
    implied = next((name for name, suffix in SUFFIXES.items() if suffix == out.suffix.lower()), None)
    format = format.strip().lower() if format else implied
    if not format:
        raise EvoANNError(
            f"The name {out.name} does not tell the format. Give --format with one of: {', '.join(SUFFIXES)}."
        )
    if format not in SUFFIXES:
        raise EvoANNError(f"There is no export format {format!r}. {suggest(format, SUFFIXES)}")
    if implied not in (None, format):
        raise EvoANNError(f"{out.name} is no name for the {format} format. Let it end in {SUFFIXES[format]}.")
    return format


def exported_genome(run: Run, format: str, genome: int | str | None) -> int | str | None:
    """An ensemble has no formula, so its small network is meant."""
    needs_small = genome is None and format in EQUATION_FORMATS and not is_quadratic(run.model())
    return SMALL if needs_small else genome


def score_words(run: Run, genome: int | str | None) -> str:
    """How good an export is. A small network can be far worse than the model, whose score people will have seen."""
    small = run.small_name(genome)
    if not run.finished or (genome is not None and not small):
        return ""
    record, metric = run.record, run.record.headline_metric
    name = f"{record.score_kind.capitalize()} {metric_words(metric)}"
    whole = number(run.summary.test[metric])
    if not small or (small == SMALL and record.settings.only_small):
        return f"{name}: {whole}."
    held = run.held_out(small)
    own = number(scores(held.y, held.predictions)[metric])
    return f"{name}: {own} for this small network, and {whole} for the run's whole model."


def _equations(model: Model, format: str, source: Any, genome: int | str | None) -> bytes:
    """`source` is an open run, a fitted estimator or the model."""
    if not has_formula(model):
        raise EvoANNError(
            "Only a small network or a quadratic can be written as equations. "
            "Give --genome small, or fit with max_weights."
        )
    what = (
        "A quadratic, fitted" if is_quadratic(model) else f"A network of {counted(model.n_weights, 'weight')}, evolved"
    )
    heading = [f"{what} by evoann {__version__}."]
    measured_in = {}
    if isinstance(source, Run):
        data = source.record.data
        heading[0] += f" Trained on {data_name(data.name, data.simulated)}."
        heading += filter(None, [score_words(source, genome)])
        measured_in = data.reading.measured_in
    if format == "formula":
        return "\n".join([*heading, "", formula(model, measured_in), ""]).encode()
    from evoann.exporting.workbook import workbook

    return workbook(model, heading, measured_in, _training_values(source))


def _training_values(source: Any) -> np.ndarray | None:
    """A bare model has none."""
    if isinstance(source, Run):
        return source.sample().values
    basis = getattr(source, "_basis", None)
    return basis.sample.values if basis else None


def _own_model(source: Any, genome: int | str | None) -> Model:
    model = getattr(source, "model_", source)
    if not isinstance(model, Model):
        raise EvoANNError(f"This {type(source).__name__} holds no evoann model. Give a run, or a fitted estimator.")
    if genome is not None:
        raise EvoANNError("Only a run keeps the weights of single genomes. Give its folder, or leave genome out.")
    return model


def _add_study(source: Any, out: Path, genome: int | str | None) -> Path:
    if genome is not None:
        raise EvoANNError("An Optuna study holds every genome of the search. Leave --genome out.")
    from evoann.exporting.study import to_optuna  # importing Optuna takes a second

    to_optuna(source, out)
    return out


def _onnx(model: Model, about: dict[str, Any]) -> bytes:
    if not find_spec("onnx"):
        raise missing_extra("Export to ONNX", "onnx")
    from evoann.exporting.graph import onnx_model

    return onnx_model(model, about).SerializeToString()
