"""What a sample's prediction could have been, had its blanks been filled in."""

import numpy as np

from evoann.model.ensemble import Model

GUESSES = 48  # their spread is then known to about a tenth
USUAL_GAP_SHARE = 0.1  # gaps as common as this are among the held-out errors already
BLOCK_CELLS = 2**22


def guesses(model: Model, values: np.ndarray, training: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows with a blank where training nearly always had a value; and their [rows, guesses, outputs].

    Each guess fills the blanks from one training row.
    """
    blank = np.isnan(values) & model.support_ & (np.isnan(training).mean(axis=0) < USUAL_GAP_SHARE)
    rows = np.flatnonzero(blank.any(axis=1))
    donors = training[np.random.default_rng(0).permutation(len(training))[:GUESSES]]
    found = np.empty((len(rows), len(donors), model.outputs.count))
    for start in range(0, len(rows), step := 1 + BLOCK_CELLS // donors.size):
        block = rows[start : start + step]
        filled = np.where(blank[block, None], donors, values[block, None]).reshape(-1, values.shape[1])
        found[start : start + step] = model.evaluate(filled).reshape(len(block), len(donors), -1)
    return rows, found
