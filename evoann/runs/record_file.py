"""run.json: the record of a run, with its checksum and format version."""

import json
from pathlib import Path
from typing import Any
from zlib import crc32

from evoann.errors import EvoANNError
from evoann.plain import to_json
from evoann.runs import migration
from evoann.runs.records import FORMAT, RunRecord
from evoann.storage.files import read_json, reading, write_json


def _checksum(plain: dict[str, Any]) -> int:
    return crc32(json.dumps(plain, sort_keys=True).encode())


def read_record(folder: Path) -> RunRecord:
    path = folder / "run.json"
    if not path.exists():
        raise EvoANNError(f"{folder} is not a run folder: it has no run.json. `evoann runs` lists the runs.")
    plain = read_json(path)
    with reading(path):
        if plain["format"] > FORMAT:
            raise EvoANNError(
                f"{folder} has format version {plain['format']}, from a newer evoann; "
                f"this one reads up to version {FORMAT}. Upgrade evoann."
            )
        if plain.pop("checksum") != _checksum(plain):
            raise ValueError
        return RunRecord.model_validate(migration.record(plain))


def write_record(folder: Path, record: RunRecord) -> None:
    plain = to_json(record)
    write_json(folder / "run.json", plain | {"checksum": _checksum(plain)})
