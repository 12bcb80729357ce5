"""Where a result may be written."""

from collections.abc import Iterable
from pathlib import Path

from evoann.errors import EvoANNError
from evoann.runs import Run
from evoann.runs.data_files import is_data_file


def check_destination(out: Path, overwrite: bool, run: Run | None, inputs: Iterable[Path] = ()) -> None:
    """An existing file goes only when asked; a file that was read, or one of the run's own, never does."""
    if out.is_dir():
        raise EvoANNError(f"{out} is a folder. Give --out the name of a file.")
    if not out.is_file() or not out.stat().st_size:
        return
    kept = [*inputs, *(path for path in (run.folder.rglob("*") if run else ()) if _is_record(path))]
    is_kept = any(path.exists() and out.samefile(path) for path in kept)
    if is_kept or (run and is_data_file(out, run.record.data, run.folder)):
        raise EvoANNError(f"{out} holds the data or part of the run, and would be lost. Give --out another name.")
    if not overwrite:
        raise EvoANNError(f"{out} exists already. Give --out another name, or add --overwrite.")


def _is_record(path: Path) -> bool:
    return path.suffix in (".npz", ".json", ".jsonl") or path.name in ("heldout.csv", "validation.csv")
