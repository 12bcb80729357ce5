"""Files that are either whole or absent, and that hold no pickle."""

import json
import math
import os
import time
import zipfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import IO, Any, TypeVar

import numpy as np

from evoann.errors import EvoANNError
from evoann.plain import from_plain, is_array, replaced, to_plain

T = TypeVar("T")
Arrays = dict[str, np.ndarray]
Migration = Callable[[dict[str, Any], Arrays], dict[str, Any]]  # from an archive's facts and arrays to a plain record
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


def save_archive(path: Path, record: Any) -> None:
    """A NumPy .npz file. Its entry `facts` is the record as JSON, in which each array is given by its place.

    All arrays of one type lie end to end in one entry, since thousands of entries would take seconds to write.
    """
    entries: dict[str, list[np.ndarray]] = defaultdict(list)
    lengths: Counter[str] = Counter()
    places: dict[int, dict[str, Any]] = {}  # an array that comes twice is saved once

    def place(array: np.ndarray) -> dict[str, Any]:
        if id(array) not in places:
            entry = array.dtype.name
            places[id(array)] = {"entry": entry, "start": lengths[entry], "shape": array.shape}
            entries[entry].append(array.ravel())
            lengths[entry] += array.size
        return places[id(array)]

    facts = json.dumps({"record": replaced(to_plain(record), is_array, place)})
    arrays: dict[str, Any] = {entry: np.concatenate(parts) for entry, parts in entries.items()}
    with replacing(path) as file:
        np.savez(file, facts=np.frombuffer(facts.encode(), np.uint8), **arrays)


def load_archive(path: Path, kind: type[T], migrate: Migration | None = None, without: Iterable[str] = ()) -> T:
    """`migrate` reads an archive of an earlier format. Fields named in `without` are not read, and keep defaults."""
    with reading(path), path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
        facts = json.loads(archive["facts"].tobytes())
        entry = cache(archive.__getitem__)

        @cache
        def array_at(name: str, start: int, *shape: int) -> np.ndarray:
            return entry(name)[start : start + math.prod(shape)].reshape(shape)

        if migrate and "record" not in facts:
            plain = migrate(facts, {name: archive[name] for name in archive.files if name != "facts"})
        else:
            plain = facts["record"]
        for name in without:
            del plain[name]
        return from_plain(kind, replaced(plain, _is_place, lambda at: array_at(at["entry"], at["start"], *at["shape"])))


def _is_place(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() == {"entry", "start", "shape"} and isinstance(value["shape"], list)


def check_archive(path: Path) -> None:
    with reading(path), zipfile.ZipFile(path) as archive:
        if archive.testzip():
            raise ValueError


def load_json(path: Path, kind: type[T], migrate: Callable[[dict[str, Any]], dict[str, Any]] = dict) -> T:
    with reading(path):
        return from_plain(kind, migrate(read_json(path)))
