"""The finished fits of a comparison, kept in its folder so that one that was stopped can go on."""

import shutil
from os import PathLike
from pathlib import Path
from typing import Any

from evoann.comparison.outcome import claim_folder
from evoann.comparison.standings import Fit
from evoann.storage.files import read_archive, read_json, write_archive, write_json

UNFINISHED = "unfinished"


class Ledger:
    """`request` is all that the fits depend on. With no `folder`, nothing is written."""

    def __init__(self, folder: str | PathLike[str] | None, request: str) -> None:
        self.folder, self.fits = Path(folder, UNFINISHED) if folder else None, dict[str, Fit]()
        self.facts: dict[str, Any] = {"request": request}
        if folder and self.folder and holds(folder, request):
            self.facts = read_json(self.folder / "request.json")
            for path in self.folder.glob("*.npz"):
                facts, arrays = read_archive(path)
                self.fits[path.stem] = Fit(**facts, predictions=arrays["predictions"])
        elif folder:
            claim_folder(folder)
            self.note()

    def note(self, **facts: Any) -> None:
        self.facts |= facts
        if self.folder:
            write_json(self.folder / "request.json", self.facts)

    def add(self, name: str, fit: Fit) -> None:
        self.fits[name] = fit
        if self.folder:
            facts = {key: value for key, value in vars(fit).items() if key != "predictions"}
            write_archive(self.folder / f"{name}.npz", facts, {"predictions": fit.predictions})

    def close(self) -> None:
        if self.folder:
            shutil.rmtree(self.folder)


def holds(folder: str | PathLike[str], request: str) -> bool:
    """Whether the folder has an unfinished comparison of this request."""
    return (path := Path(folder, UNFINISHED, "request.json")).is_file() and read_json(path)["request"] == request
