"""The finished fits of a comparison, kept in its folder so that one that was stopped can go on."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from evoann.comparison.outcome import claim_folder
from evoann.comparison.standings import Fit
from evoann.errors import EvoANNError
from evoann.storage.files import load_archive, read_json, save_archive, write_json
from evoann.storage.lock import lock

UNFINISHED = "unfinished"


class Ledger:
    """`request` is all that the fits depend on. With no `out`, nothing is written."""

    def __init__(self, out: Path | None, request: str) -> None:
        self.out, self.folder, self.fits = out, out and out / UNFINISHED, dict[str, Fit]()
        self.on_fit: Callable[[], object] = lambda: None
        self.facts: dict[str, Any] = {"request": request}
        if self.folder and (self.folder / "request.json").exists():
            self.facts = read_json(self.folder / "request.json")
            self.fits = {path.stem: load_archive(path, Fit) for path in self.folder.glob("*.npz")}
        self.note()

    def note(self, **facts: Any) -> None:
        self.facts |= facts
        if self.folder:
            write_json(self.folder / "request.json", self.facts)

    def __contains__(self, name: str) -> bool:
        return name in self.fits

    def __setitem__(self, name: str, fit: Fit) -> None:
        self.fits[name] = fit
        if self.folder:
            save_archive(self.folder / f"{name}.npz", fit)
        self.on_fit()


@contextmanager
def open_ledger(out: str | PathLike[str] | Literal[True] | None, name: str, request: str) -> Iterator[Ledger]:
    """As the folder's one writer. True stands for a folder under comparisons/. A finished ledger is deleted."""
    if out is None:
        yield Ledger(None, request)
        return
    folder, held = _usual_folder(name, request) if out is True else (Path(out), _claim(Path(out), request))
    with held:
        yield Ledger(folder, request)
        (folder / UNFINISHED / "request.json").unlink()
    shutil.rmtree(folder / UNFINISHED)


def _usual_folder(name: str, request: str) -> tuple[Path, AbstractContextManager[object]]:
    """A new one, unless the same comparison was stopped."""
    for number in count(1):
        with suppress(EvoANNError):
            folder = Path("comparisons", f"{name}-{number}")
            return folder, _claim(folder, request)
    raise AssertionError


def _claim(folder: Path, request: str) -> AbstractContextManager[object]:
    """Gives its lock. It must be new or empty, or hold an unfinished comparison of this request."""
    saved = folder / UNFINISHED / "request.json"
    if not (saved.is_file() and read_json(saved)["request"] == request):
        claim_folder(folder)
    (folder / UNFINISHED).mkdir(exist_ok=True)
    return lock(folder / UNFINISHED)
