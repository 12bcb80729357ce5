"""A search's evaluations as tables."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from evoann.genome import Evaluation


def history_frame(history: Sequence[Evaluation], population: int) -> pd.DataFrame:
    """A row for each evaluation. `fitness` is a validation score; a generation is a population's worth of them."""
    frame = pd.DataFrame([record | record.pop("genome") for record in (each.to_record() for each in history)])
    frame = frame.drop(columns="genome", errors="ignore").astype({"fitness": float})
    frame.insert(1, "generation", frame["id"] // population)
    frame.insert(frame.columns.get_loc("fitness") + 1, "best_fitness", frame["fitness"].cummin().ffill())
    return frame


def front(history: Sequence[Evaluation]) -> list[Evaluation]:
    """The evaluations that no other matches in fitness, inputs and weights at once; the best first."""
    kept: list[Evaluation] = []
    sizes = np.zeros((0, 2))
    for each in sorted((each for each in history if each.status == "ok"), key=lambda each: each.rank):
        if not (sizes <= (each.n_inputs, each.n_weights)).all(axis=1).any():
            kept.append(each)
            sizes = np.vstack([sizes, (each.n_inputs, each.n_weights)])
    return kept
