"""Files that are either whole or absent, and that hold no pickle."""

import json
import os
import time
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np

from evoann.errors import EvoANNError

Arrays = dict[str, np.ndarray]
# Windows cannot replace a file that a virus scanner or a sync client has open, which lasts a moment.
SWAP_PAUSES = (0.05, 0.2, 0.75, 2.0, 5.0)
_DAMAGE = (ValueError, LookupError, TypeError, EOFError, NotImplementedError, OSError, zipfile.BadZipFile, zlib.error)


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Write beside the file, and swap at the end: a crash or a full disk leaves the old one as it was."""
    if path.exists() and not path.is_file():  # a pipe or a device, such as /dev/stdout, cannot be swapped
        with path.open("wb") as file:
            yield file
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        _swap(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def _swap(partial: Path, path: Path) -> None:
    for pause in SWAP_PAUSES:
        with suppress(PermissionError):
            partial.replace(path)
            return
        time.sleep(pause)
    partial.replace(path)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Whatever goes wrong inside is blamed on the file, by name."""
    try:
        yield
    except EvoANNError:
        raise
    except FileNotFoundError:
        raise _unusable(path, "missing") from None
    except PermissionError:
        raise _unusable(path, "unreadable") from None
    except _DAMAGE:
        raise _unusable(path, "damaged") from None


def _unusable(path: Path, state: str) -> EvoANNError:
    return EvoANNError(f"{path} is {state}. Restore it from a copy, or start a new search.")


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def write_json(path: Path, facts: Any) -> None:
    write_bytes(path, json.dumps(facts, ensure_ascii=False, indent=1).encode())


def read_json(path: Path) -> dict[str, Any]:
    with reading(path):
        return dict(json.loads(path.read_bytes()))


def write_archive(path: Path, facts: dict[str, Any], arrays: Arrays) -> None:
    """A NumPy .npz file, with the facts as JSON in its entry `facts`."""
    with replacing(path) as file:
        np.savez(file, facts=np.frombuffer(json.dumps(facts).encode(), np.uint8), **arrays)  # type: ignore[arg-type]


def read_archive(path: Path, names: Iterable[str] | None = None) -> tuple[dict[str, Any], Arrays]:
    """Its facts, and the arrays of these `names`: by default, all."""
    with reading(path), path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
        names = [name for name in archive.files if name != "facts"] if names is None else names
        return json.loads(archive["facts"].tobytes()), {name: archive[name] for name in names}
