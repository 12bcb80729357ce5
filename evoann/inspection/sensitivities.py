"""How much each input moves one of evoann's own models, within a deadline."""

import math
import time
from dataclasses import dataclass

import numpy as np
import pandas as pd

from evoann.inspection.explain import sensitivity
from evoann.inspection.spectral import spectral_sensitivity
from evoann.model.ensemble import Model
from evoann.model.spectrum import Spectrum


def input_sensitivity(
    model: Model, values: np.ndarray, spectrum: Spectrum | None, deadline: float = math.inf
) -> pd.DataFrame:
    """The `input`s that the model needs, with their `sensitivity` and `share`, the most sensitive first."""
    check_deadline(deadline)
    timed = ModelWithDeadline(model, deadline)
    if whole := model.whole(spectrum):
        return spectral_sensitivity(timed.evaluate, model, values, whole)
    return sensitivity(timed, model.schema.frame(values)[model.inputs])


@dataclass
class ModelWithDeadline:
    """A model that looks at the clock as it predicts."""

    model: Model
    deadline: float

    @property
    def classes_(self) -> np.ndarray | None:
        return self.model.classes_

    def predict(self, table: pd.DataFrame) -> np.ndarray:
        return self.evaluate(self.model.matrix(table))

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
