"""How much each input moves one of evoann's own models, within a deadline."""

import math
import time
from dataclasses import dataclass

import numpy as np
import pandas as pd

from evoann.data.spectrum import Spectrum
from evoann.inspection.explain import sensitivity
from evoann.inspection.spectral import spectral_sensitivity
from evoann.model.components import most_alike
from evoann.model.ensemble import Model
from evoann.model.scaling import filled

# Trying an input takes a pass over all of them, so trying each would take the square of their number.
MAX_SWAPPED_CELLS, MIN_TRIED, STAND_INS = 3_000_000, 200, 40


def input_sensitivity(
    model: Model, values: np.ndarray, spectrum: Spectrum | None, deadline: float = math.inf
) -> pd.DataFrame:
    """The `input`s that the model needs, with their `sensitivity` and `share`, the most sensitive first."""
    check_deadline(deadline)
    timed = ModelWithDeadline(model, deadline)
    if whole := model.whole(spectrum):
        return spectral_sensitivity(timed.evaluate, model, values, whole)
    used = values[:, model.support_]
    likeliest, some_others = _worth_trying(used, timed)
    scores, tried = np.full(used.shape[1], np.nan), np.r_[likeliest, some_others]
    found = sensitivity(timed, used, inputs=tried)
    scores[found["input"].str.removeprefix("x").astype(int)] = found["sensitivity"]
    if len(some_others):
        scores[np.isnan(scores)] = scores[some_others].mean()
    table = pd.DataFrame({"input": model.inputs, "sensitivity": scores, "share": scores / (scores.sum() or 1)})
    return table.sort_values("sensitivity", ascending=False, kind="stable", ignore_index=True)


def _worth_trying(used: np.ndarray, model: "ModelWithDeadline") -> tuple[np.ndarray, np.ndarray]:
    """Of very many inputs: those that go with the predictions most closely, and a few to stand for the rest."""
    if (width := used.shape[1]) <= (most := max(MAX_SWAPPED_CELLS // width, MIN_TRIED)):
        return np.arange(width), np.arange(0)
    order = most_alike(filled(used), model.predict(used))
    return order[:most], order[most :: max((width - most) // STAND_INS, 1)]


@dataclass
class ModelWithDeadline:
    """A model that looks at the clock as it predicts."""

    model: Model
    deadline: float

    @property
    def classes_(self) -> np.ndarray | None:
        return self.model.classes_

    def predict(self, table: pd.DataFrame | np.ndarray) -> np.ndarray:
        """An array has the columns of the model's own inputs, as its schema reads them."""
        if isinstance(table, pd.DataFrame):
            return self.evaluate(self.model.matrix(table))
        if self.model.support_.all():
            return self.evaluate(table)
        values = np.zeros((len(table), len(self.model.support_)))
        values[:, self.model.support_] = table
        return self.evaluate(values)

    def evaluate(self, values: np.ndarray) -> np.ndarray:
        parts = []
        for start in range(0, len(values), 512):
            check_deadline(self.deadline)
            parts.append(self.model.evaluate(values[start : start + 512]))
        return np.vstack(parts)

    predict_proba = predict


def check_deadline(deadline: float) -> None:
    if time.monotonic() > deadline:
        raise TimeoutError
