"""run.json: the record of a run, with its checksum and format version."""

import json
import re
from ast import literal_eval
from pathlib import Path
from typing import Any
from zlib import crc32

from evoann.errors import EvoANNError
from evoann.plain import to_json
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
        if plain["format"] == 1:
            _spell_out_format1_reading(plain["data"])
        if plain["format"] <= 2:
            _spell_out_format2_reading(plain["data"])
        return RunRecord.model_validate(plain)


def _spell_out_format1_reading(data: dict[str, Any]) -> None:
    """As options, what format 1 did unasked: its weights depend on the table being read so."""
    reading, notes = data["reading"], " ".join(note for note in data["notes"] if not note.startswith("Test rows"))
    reading["measured_in"] = dict.fromkeys(reading["percent"], "%")
    for source in (data["source"], reading["source"]):
        source |= {"as_typed": True, "percent_as_fraction": True}
    if encoding := re.search(r"The text was read as (\S+)\. ", notes):
        data["source"].setdefault("encoding", encoding[1])
    if "Cells are separated by" in notes and not reading["comma"]:
        data["source"].setdefault("decimal", "point")


def _spell_out_format2_reading(data: dict[str, Any]) -> None:
    """Formats 1 and 2 recorded how the labels were joined, and what was left out, only in their notes."""
    for source in (data["source"], data["reading"]["source"]):
        source["format2_rules"] = True
    for note in data["notes"]:
        if joined := re.fullmatch(r"Joined the labels by (['\"].*['\"]) and (['\"].*['\"])\.", note):
            data["source"] |= {"id": literal_eval(joined[1]), "labels_id": literal_eval(joined[2])}
    omission = re.compile(r"(Test rows: )?(Left out (?!what comes)|So are cells|.* is far from the column's)")
    data["omissions"] = list(filter(omission.match, data["notes"]))


def write_record(folder: Path, record: RunRecord) -> None:
    plain = to_json(record)
    write_json(folder / "run.json", plain | {"checksum": _checksum(plain)})
