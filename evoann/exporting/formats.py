"""From a run, a model or a fitted estimator to a file in one of the formats."""

from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import Any

from evoann import __version__
from evoann.errors import EvoANNError, missing_extra, suggest
from evoann.exporting.destination import check_destination
from evoann.exporting.script import script
from evoann.exporting.weights import weight_table
from evoann.families.sparse.formula import formula
from evoann.families.sparse.network import is_small
from evoann.model.ensemble import Model
from evoann.runs import Run, open_run
from evoann.runs.records import SMALL
from evoann.storage.files import write_bytes
from evoann.storage.tables import write_table
from evoann.wording import counted, data_name

SUFFIXES = {"onnx": ".onnx", "python": ".py", "csv": ".csv", "formula": ".txt", "excel": ".xlsx", "optuna": ".db"}
EQUATION_FORMATS = ("formula", "excel")  # only a small network has these


def export(
    source: Any, format: str | None, out: str | PathLike[str], genome: int | str | None = None, overwrite: bool = False
) -> Path:
    """Write a model, with its codings and ensemble, as onnx, python or csv; or a small network, as formula or excel.

    With no format, `out`'s suffix decides. `source` is a run or its folder, a model, or a fitted estimator. The format
    optuna is for the search instead: it adds the evaluations to an SQLite file, as a study.
    """
    out = Path(out).expanduser()
    format = format_of(format, out)
    if format == "optuna":
        return _add_study(source, out, genome)
    run = open_run(source) if isinstance(source, Run | str | PathLike) else None
    model = run.model(genome_for(format, genome)) if run else _own_model(source, genome)
    check_destination(out, overwrite, run)
    about: dict[str, Any] = {"evoann": __version__}
    if run:
        about |= {"name": run.record.data.name, "simulated": run.record.data.simulated}
    if format == "csv":
        write_table(weight_table(model), out)
        return out
    if format in EQUATION_FORMATS:
        content = _equations(model, format, run)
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


def genome_for(format: str, genome: int | str | None) -> int | str | None:
    """An ensemble has no formula, so a run's small network is meant."""
    return SMALL if genome is None and format in EQUATION_FORMATS else genome


def _equations(model: Model, format: str, run: Run | None) -> bytes:
    if not is_small(model):
        raise EvoANNError(
            "Only a small network can be written as equations. Give --genome small, or fit with max_weights."
        )
    trained = f", trained on {data_name(run.record.data.name, run.record.data.simulated)}" if run else ""
    heading = f"A network of {counted(model.n_weights, 'weight')}, evolved by evoann {__version__}{trained}."
    measured_in = run.record.data.reading.measured_in if run else {}
    if format == "formula":
        return f"{heading}\n\n{formula(model, measured_in)}\n".encode()
    from evoann.exporting.workbook import workbook

    return workbook(model, heading, measured_in)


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
