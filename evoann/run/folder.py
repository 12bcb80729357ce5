"""A run: a folder, and the only writer to it. docs/runs.md describes the format."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from datetime import datetime
from functools import cached_property
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np
import pandas as pd

from evoann import __version__
from evoann.errors import EvoANNError
from evoann.history import history_frame
from evoann.model import Model
from evoann.run.files import Arrays, read_archive, read_json, reading, write_archive, write_json
from evoann.run.journal import Journal
from evoann.state import State

FORMAT = 1
FINAL = "final"  # the search on all rows; the others are outer-1, outer-2, …


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Predictions of rows by models that never saw them."""

    rows: np.ndarray  # each one's row number in its file
    ids: np.ndarray  # its id as text; empty where the table has none
    folds: np.ndarray
    units: np.ndarray  # equal for rows of one group, and for copies
    y: np.ndarray  # class numbers, or [rows, targets]
    predictions: np.ndarray  # probabilities, or [rows, targets]


class Run:
    def __init__(self, folder: str | PathLike[str]) -> None:
        self.folder = Path(folder)
        path = self.folder / "run.json"
        if not path.exists():
            raise EvoANNError(f"{self.folder} is not a run folder: it has no run.json. `evoann runs` lists the runs.")
        self.info = read_json(path)
        with reading(path):
            if self.info["format"] > FORMAT:
                raise EvoANNError(
                    f"{self.folder} has format version {self.info['format']}, from a newer evoann; "
                    f"this one reads up to version {FORMAT}. Upgrade evoann."
                )
            if self.info.pop("checksum") != _checksum(self.info):
                raise ValueError

    @classmethod
    def create(cls, folder: str | PathLike[str] | None, name: str, facts: dict[str, Any]) -> "Run":
        """In `folder`, which must be new or empty; by default, a new one under runs/."""
        path = _new_folder(name) if folder is None else Path(folder)
        cls.refuse_used(path)
        created = datetime.now().astimezone().isoformat(timespec="seconds")
        _write_info(
            path, {"format": FORMAT, "evoann": __version__, "created": created, "status": "unfinished", **facts}
        )
        return cls(path)

    @staticmethod
    def refuse_used(folder: Path) -> None:
        if folder.exists() and (
            not folder.is_dir() or any(each.name != "run.json.partial" for each in folder.iterdir())
        ):
            raise EvoANNError(
                f"{folder} exists and is not empty. Choose another --out, or continue it with `evoann resume`."
            )

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Be the folder's one writer. The system frees the lock however the process ends."""
        from filelock import FileLock, Timeout

        try:
            held = FileLock(self.folder / "lock").acquire(timeout=0)
        except Timeout:
            raise EvoANNError(f"Another evoann process is writing to {self.folder}. Wait for it, or stop it.") from None
        with held:
            self.info = Run(self.folder).info
            yield

    def update(self, **facts: Any) -> None:
        _write_info(self.folder, self.info | facts)
        self.info |= facts
        vars(self).pop("result", None)

    @property
    def finished(self) -> bool:
        return self.info["status"] == "finished"

    @cached_property
    def result(self) -> dict[str, Any]:
        """What `evoann search --json` prints."""
        self._require_finished()
        return {"run": str(self.folder), **read_json(self.folder / "result.json")}

    def model(self, genome: int | str | None = None) -> Model:
        """The final ensemble, or one genome of the final search, by id or as "best"."""
        path = self.folder / "model.npz"
        if genome is not None:
            path = self.folder / "genomes" / f"{(id := self.genome_id(genome))}.npz"
            if not path.exists():
                kept = ", ".join(map(str, self.kept_genomes())) or "none yet"
                raise EvoANNError(f"The weights of genome {id} were not kept. Genomes that have theirs: {kept}.")
        elif not path.exists():
            self._require_finished()
        with reading(path):
            return Model.from_arrays(*read_archive(path))

    def genome_id(self, genome: int | str) -> int:
        state = self.state()
        if genome == "best" and state.population:
            return state.population[0].id
        if not str(genome).isdecimal() or int(genome) >= len(state.history):
            raise EvoANNError(f"There is no genome {genome!r}. Give best, or an id below {len(state.history)}.")
        return int(genome)

    def kept_genomes(self) -> list[int]:
        """The ids that `model` takes."""
        return sorted(int(path.stem) for path in (self.folder / "genomes").glob("*.npz"))

    def searches(self) -> list[str]:
        """The names of those that have begun."""
        return sorted(path.name for path in (self.folder / "searches").glob("*") if path.is_dir())

    def verify(self) -> None:
        """Read everything, so that damage is named before anything is written."""
        for path in sorted(self.folder.rglob("*.npz")):
            read_archive(path)
        for search in self.searches():
            self.state(search)
        if self.finished:
            read_json(self.folder / "result.json")

    def journal(self, search: str = FINAL) -> Journal:
        return Journal(self.folder / "searches" / search)

    def state(self, search: str = FINAL) -> State:
        """A search's history and population, without weights."""
        return self.journal(search).load(weights=False)

    def history(self, search: str = FINAL) -> pd.DataFrame:
        return history_frame(self.state(search).history, self.info["settings"]["space"]["population"])

    def held_out(self) -> HeldOut:
        self._require_finished()
        arrays = self.read("heldout")[1]
        return HeldOut(*(arrays[each.name] for each in fields(HeldOut)))

    def sample(self) -> np.ndarray:
        """Training rows as the model's schema reads them: all of a small table, a random part of a large one."""
        return self.read("sample")[1]["values"]

    def has(self, name: str) -> bool:
        return (self.folder / f"{name}.npz").exists()

    def read(self, name: str) -> tuple[dict[str, Any], Arrays]:
        return read_archive(self.folder / f"{name}.npz")

    def write(self, name: str, facts: dict[str, Any], arrays: Arrays) -> None:
        write_archive(self.folder / f"{name}.npz", facts, arrays)

    def write_models(self, model: Model, genomes: dict[int, Model]) -> None:
        self.write("model", *model.to_arrays())
        kept = set(self.kept_genomes())
        for id in genomes.keys() - kept:
            self.write(f"genomes/{id}", *genomes[id].to_arrays())
        for id in kept - genomes.keys():
            (self.folder / "genomes" / f"{id}.npz").unlink()

    def write_result(self, result: dict[str, Any], held_out: HeldOut) -> None:
        self.write("heldout", {}, vars(held_out))
        write_json(self.folder / "result.json", result)
        self.update(status="finished")

    def _require_finished(self) -> None:
        if not self.finished:
            raise EvoANNError(f"{self.folder} has not finished. Continue it with: evoann resume {self.folder}")


def open_run(folder: str | PathLike[str]) -> Run:
    return Run(folder)


def load(folder: str | PathLike[str], genome: int | str | None = None) -> Model:
    """A run's model, with `predict` and `predict_proba`; or one of its genomes, by id or as "best"."""
    return Run(folder).model(genome)


def _checksum(info: dict[str, Any]) -> int:
    return crc32(json.dumps(info, sort_keys=True).encode())


def _write_info(folder: Path, info: dict[str, Any]) -> None:
    info = json.loads(json.dumps(info))
    write_json(folder / "run.json", info | {"checksum": _checksum(info)})


def _new_folder(name: str) -> Path:
    stem = re.sub(r"[^\w-]+", "-", name).strip("-")[:40] or "run"
    for number in count(1):
        try:
            (path := Path("runs", f"{stem}-{number}")).mkdir(parents=True)
            return path
        except FileExistsError:
            continue
    raise AssertionError
