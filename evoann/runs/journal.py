"""One search on disk: an append-only journal of its evaluations, and a snapshot that says how much of it counts."""

import json
import os
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Annotated
from zlib import crc32

import numpy as np

from evoann.model.derived import Operation
from evoann.model.steps import BY_KIND, Network
from evoann.model.weights import Weights
from evoann.plain import from_plain, to_plain
from evoann.runs import migration
from evoann.search.history import Evaluation, State
from evoann.search.masks import Rankings
from evoann.storage.files import load_archive, reading, save_archive

# The weights that a finished search keeps: so many for each second that making them again would take, within limits.
KEPT_BYTES_PER_SECOND, MIN_KEPT_BYTES, MAX_KEPT_BYTES = 100_000, 200_000, 12_000_000


@dataclass(frozen=True, eq=False)
class _Arrays:
    """What a member of the population has beyond its line in the journal."""

    weights: tuple[Weights, ...]
    networks: tuple[Annotated[Network, *BY_KIND], ...]
    predictions: np.ndarray


@dataclass(frozen=True, eq=False)
class _Snapshot:
    journal: tuple[int, int, int]  # the count, the bytes and the digest of the lines that it covers
    rows: int
    rankings: Rankings
    screening_rounds: int
    populations: list[list[int]]
    inner_folds: np.ndarray
    members: dict[int, _Arrays] = field(default_factory=dict)
    derived: tuple[Operation, ...] | None = None


class Journal:
    def __init__(self, folder: Path) -> None:
        self.lines, self.snapshot = folder / "evaluations.jsonl", folder / "state.npz"
        self.count = self.size = self.digest = 0  # of the lines that the snapshot covers

    def load(self, *, weights: bool = True) -> State:
        """Lines past the snapshot, torn or whole, are ignored: resuming works them out again."""
        if not self.snapshot.exists():
            return State()
        saved = self._read_snapshot(weights)
        self.count, self.size, self.digest = saved.journal
        with reading(self.lines):
            text = self.lines.read_bytes()[: self.size]
            if crc32(text) != self.digest:
                raise ValueError
            history = [from_plain(Evaluation, migration.evaluation(json.loads(line))) for line in text.splitlines()]
        with reading(self.snapshot):
            whole = {id: _with_arrays(history[id], arrays) for id, arrays in saved.members.items()}
            populations = [tuple(whole.get(id, history[id]) for id in each) for each in saved.populations]
        return State(saved.rows, saved.rankings, saved.screening_rounds, history, populations, saved.derived)

    def clear(self) -> None:
        """Without a snapshot no line counts, and the next save cuts them off."""
        self.snapshot.unlink(missing_ok=True)
        self.count = self.size = self.digest = 0

    def inner_folds(self) -> np.ndarray:
        return self._read_snapshot(weights=False).inner_folds

    def save(self, state: State, inner_folds: np.ndarray, is_finished: bool = False) -> None:
        """A finished search leaves out weights that would swell the folder. Doing its work again brings them back."""
        history, populations = state.history[:], state.populations
        lines = (json.dumps(to_plain(each), separators=(",", ":")) + "\n" for each in history[self.count :])
        text = "".join(lines).encode()
        self.lines.parent.mkdir(parents=True, exist_ok=True)
        with self.lines.open("ab") as file:
            file.truncate(self.size)
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        members = {
            each.id: _Arrays(each.genome.weights, each.networks, np.asarray(each.predictions))
            for population in populations
            for each in population
        }
        size = sum(4 * weights.size + weights.columns.nbytes for each in members.values() for weights in each.weights)
        worth = KEPT_BYTES_PER_SECOND * sum(each.seconds for each in history)
        if is_finished and size > min(max(worth, MIN_KEPT_BYTES), MAX_KEPT_BYTES):
            members = {}
        covered = len(history), self.size + len(text), crc32(text, self.digest)
        ids = [[each.id for each in population] for population in populations]
        snapshot = _Snapshot(
            covered, state.rows, state.rankings, state.screening_rounds, ids, inner_folds, members, state.derived
        )
        save_archive(self.snapshot, snapshot)
        self.count, self.size, self.digest = covered

    def _read_snapshot(self, weights: bool) -> _Snapshot:
        migrate = partial(migration.snapshot, self.lines if weights else None)
        return load_archive(self.snapshot, _Snapshot, migrate, without=() if weights else ["members"])


def _with_arrays(evaluation: Evaluation, arrays: _Arrays) -> Evaluation:
    genome = replace(evaluation.genome, weights=arrays.weights)
    return replace(evaluation, genome=genome, networks=arrays.networks, predictions=arrays.predictions)
