"""Finds the files that a run was made from, even after they have moved."""

import os
from collections.abc import Iterator
from pathlib import Path
from zlib import crc32

from evoann.runs.records import DataRecord


def file_fingerprint(path: Path) -> str:
    digest = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest = crc32(block, digest)
    return f"{path.stat().st_size}-{digest:08x}"


def is_data_file(path: Path, data: DataRecord, folder: Path) -> bool:
    """Whether this is one of the files of the run in `folder`: by its contents, or by where it lies."""
    size = f"{path.stat().st_size}-"
    known = [each for each in data.file_fingerprints.values() if each.startswith(size)]
    if known and file_fingerprint(path) in known:
        return True
    return any(path.samefile(place) for stored in data.files.values() for place in _places(stored, [folder]))


def locate(role: str, data: DataRecord, near: list[Path]) -> Path | None:
    """The file that has this role in `data.files`: an exact copy if there is one, or else the likeliest."""
    places = list(_places(data.files[role], near))
    copies = (place for place in places if file_fingerprint(place) == data.file_fingerprints.get(role))
    return next(copies, places[0]) if len(places) > 1 else next(iter(places), None)


def _places(stored: Path, near: list[Path]) -> Iterator[Path]:
    """Where it was; then each ending of that path, from the `near` folders and those above them."""
    folders = [above for folder in near for above in (folder.resolve(), *folder.resolve().parents)]
    endings = [Path(*stored.parts[start:]) for start in range(1, len(stored.parts))]
    places = [stored, *(folder / ending for ending in endings for folder in folders)]
    return filter(os.path.isfile, dict.fromkeys(places))
