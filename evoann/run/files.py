"""Files that are either whole or absent, and that hold no pickle."""

import json
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from evoann.errors import EvoANNError

Arrays = dict[str, np.ndarray]


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Write beside the file, and swap at the end: a crash or a full disk leaves the old one as it was."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Whatever goes wrong inside is blamed on the file, by name."""
    try:
        yield
    except EvoANNError:
        raise
    except (
        ValueError,
        LookupError,
        TypeError,
        EOFError,
        NotImplementedError,
        OSError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        state = (
            "missing"
            if isinstance(error, FileNotFoundError)
            else "unreadable"
            if isinstance(error, PermissionError)
            else "damaged"
        )
        raise EvoANNError(f"{path} is {state}. Restore it from a copy, or start a new search.") from None


def write_json(path: Path, facts: Any) -> None:
    with replacing(path) as file:
        file.write(json.dumps(facts, ensure_ascii=False, indent=1).encode())


def read_json(path: Path) -> dict[str, Any]:
    with reading(path):
        return dict(json.loads(path.read_bytes()))


def write_archive(path: Path, facts: dict[str, Any], arrays: Arrays) -> None:
    """A NumPy .npz file, with the facts as JSON in its entry `facts`."""
    with replacing(path) as file:
        np.savez(file, facts=np.frombuffer(json.dumps(facts).encode(), np.uint8), **arrays)  # type: ignore[arg-type]


def read_archive(path: Path, *, facts_only: bool = False) -> tuple[dict[str, Any], Arrays]:
    with reading(path), path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
        names = [] if facts_only else [name for name in archive.files if name != "facts"]
        return json.loads(archive["facts"].tobytes()), {name: archive[name] for name in names}
