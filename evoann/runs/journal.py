"""One search on disk: an append-only journal of its evaluations, and a snapshot that says how much of it counts."""

import json
import os
from dataclasses import replace
from pathlib import Path
from zlib import crc32

import numpy as np

from evoann.model.genome import Weights
from evoann.search.history import Evaluation, State
from evoann.storage.files import Arrays, read_archive, reading, write_archive

MAX_KEPT_BYTES = 12_000_000  # of a search. Only a table of thousands of inputs, or a very long search, passes it


class Journal:
    def __init__(self, folder: Path) -> None:
        self.lines, self.snapshot = folder / "evaluations.jsonl", folder / "state.npz"
        self.count = self.size = self.digest = 0  # of the lines that the snapshot covers

    def load(self, *, weights: bool = True) -> State:
        """Lines past the snapshot, torn or whole, are ignored: resuming works them out again."""
        if not self.snapshot.exists():
            return State()
        facts, arrays = read_archive(self.snapshot, None if weights else ())
        weights &= facts.get("has_weights", True)
        self.count, self.size, self.digest = facts["journal"]
        with reading(self.lines):
            text = self.lines.read_bytes()[: self.size]
            if crc32(text) != self.digest:
                raise ValueError
            history = [Evaluation.from_record(json.loads(line)) for line in text.splitlines()]
        with reading(self.snapshot):
            ids = {id for population in facts["populations"] for id in population}
            kept = {id: _with_weights(history[id], arrays, facts["outputs"]) if weights else history[id] for id in ids}
            populations = [tuple(kept[id] for id in population) for population in facts["populations"]]
            return State(
                facts["rows"], tuple(map(tuple, facts["rankings"])), facts["screening_rounds"], history, populations
            )

    def clear(self) -> None:
        """Without a snapshot no line counts, and the next save cuts them off."""
        self.snapshot.unlink(missing_ok=True)
        self.count = self.size = self.digest = 0

    def inner_folds(self) -> np.ndarray:
        return read_archive(self.snapshot, ["inner_folds"])[1]["inner_folds"]

    def save(self, state: State, inner_folds: np.ndarray, is_finished: bool = False) -> None:
        """A finished search leaves out weights that would swell the folder. Doing its work again brings them back."""
        history, populations = state.history[:], state.populations
        records = (json.dumps(each.to_record(), separators=(",", ":")) + "\n" for each in history[self.count :])
        text = "".join(records).encode()
        self.lines.parent.mkdir(parents=True, exist_ok=True)
        with self.lines.open("ab") as file:
            file.truncate(self.size)
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        arrays, outputs = {"inner_folds": inner_folds}, 0
        alive = {each.id: each for population in populations for each in population}.values()
        size = sum(4 * network.size + network.columns.nbytes for each in alive for network in each.networks)
        has_weights = not is_finished or size <= MAX_KEPT_BYTES
        for each in alive if has_weights else ():
            assert each.predictions is not None
            outputs = each.predictions.shape[1]
            arrays[f"{each.id}.predictions"] = each.predictions
            arrays[f"{each.id}.columns"] = np.concatenate(
                [[len(n.columns) for n in each.networks], *(n.columns for n in each.networks)]
            )
            arrays[f"{each.id}.trained"] = np.concatenate([network.flat() for network in each.networks])
            if each.genome.weights[0].layers[0] is not each.networks[0].layers[0]:
                arrays[f"{each.id}.starting"] = np.concatenate([network.flat() for network in each.genome.weights])
        covered = len(history), self.size + len(text), crc32(text, self.digest)
        facts = {
            "journal": covered,
            "has_weights": has_weights,
            "rows": state.rows,
            "outputs": outputs,
            "rankings": state.rankings,
            "screening_rounds": state.screening_rounds,
            "populations": [[each.id for each in population] for population in populations],
        }
        write_archive(self.snapshot, facts, arrays)
        self.count, self.size, self.digest = covered


def _with_weights(evaluation: Evaluation, arrays: Arrays, outputs: int) -> Evaluation:
    id, folds, units = evaluation.id, len(evaluation.fold_losses), evaluation.genome.layer_units(outputs)
    keys = arrays[f"{id}.columns"]
    columns = np.split(keys[folds:], np.cumsum(keys[: folds - 1]))

    def networks(flat: np.ndarray) -> tuple[Weights, ...]:
        found: list[Weights] = []
        for each in columns:
            found.append(Weights.from_flat(each, units, flat[sum(network.size for network in found) :]))
        return tuple(found)

    trained = networks(arrays[f"{id}.trained"])
    genome = replace(
        evaluation.genome, weights=networks(arrays[f"{id}.starting"]) if f"{id}.starting" in arrays else trained
    )
    return replace(evaluation, genome=genome, networks=trained, predictions=arrays[f"{id}.predictions"])
