"""How far a model's prediction moves when one part of a row takes its value from another row."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from evoann.data.spectrum import Spectrum
from evoann.inspection.explain import movement, sensitivity
from evoann.model.components import most_alike
from evoann.model.ensemble import Model
from evoann.model.pretreatment import MIN_WINDOW, UNTREATED, treated_spectra
from evoann.model.scaling import filled

# Trying an input takes a pass over all of them, so trying each would take the square of their number.
MAX_SWAPPED_CELLS, MIN_TRIED, STAND_INS = 3_000_000, 200, 40
STRETCHES = 96  # that are tried along a spectrum, each overlapping half of the next
PAIRS, MIN_PAIRS, WORK_CELLS = 32, 8, 3_000_000  # of rows; fewer on a long spectrum
BLOCK_CELLS = 2**21  # of swapped rows at once


@dataclass(frozen=True, eq=False)
class Parts:
    """What can be swapped: stretches of a whole spectrum, and then the model's other inputs.

    One point of a spectrum never changes alone. So a stretch is blended in smoothly, since a step would look like a
    peak, and after the other spectrum has been given this one's offset and slope.
    """

    spectrum: Spectrum | None
    stretches: np.ndarray  # [stretches, points]: of a cosine's shape, and adding up to 1 between their middles
    inputs: np.ndarray

    @classmethod
    def of(cls, model: Model, spectrum: Spectrum | None = None, middles: Sequence[float] = ()) -> "Parts":
        """`middles` are those of the stretches, evenly spaced along the spectrum."""
        inputs = np.flatnonzero(model.support_)
        if not spectrum:
            return cls(None, np.zeros((0, 0)), inputs)
        distances = np.abs(np.arange(len(spectrum)) - np.c_[middles]) / (middles[1] - middles[0])
        return cls(spectrum, np.cos(np.pi / 2 * np.minimum(distances, 1)) ** 2, inputs[~spectrum.holds(inputs)])

    def __len__(self) -> int:
        return len(self.stretches) + len(self.inputs)

    def predictions(
        self, evaluate: Callable[[np.ndarray], np.ndarray], rows: np.ndarray, donors: np.ndarray, tried: np.ndarray
    ) -> np.ndarray:
        """[rows, tried, outputs]: of each row, with each part that is `tried` on it taken from its donor."""
        donors = np.broadcast_to(donors, rows.shape)
        step = max(1, BLOCK_CELLS // rows.shape[1])
        owners = np.repeat(np.arange(len(rows)), tried.shape[1])
        parts = tried.ravel()
        found = []
        for start in range(0, tried.size, step):
            block = slice(start, start + step)
            found.append(evaluate(self._swapped(rows[owners[block]], donors[owners[block]], parts[block])))
        return np.vstack(found).reshape(*tried.shape, -1)

    def _swapped(self, rows: np.ndarray, donors: np.ndarray, parts: np.ndarray) -> np.ndarray:
        is_stretch = parts < len(self.stretches)
        inputs = self.inputs[parts[~is_stretch] - len(self.stretches)]
        rows[~is_stretch, inputs] = donors[~is_stretch, inputs]
        if self.spectrum and is_stretch.any():
            points = self.spectrum.columns
            own = treated_spectra(rows[is_stretch], self.spectrum, UNTREATED)
            change = _difference(own, donors[is_stretch, points])
            rows[is_stretch, points] = own + self.stretches[parts[is_stretch]] * change
        return rows


def _difference(spectra: np.ndarray, donors: np.ndarray) -> np.ndarray:
    """Each donor less its spectrum, once it is scaled and shifted to fit that best."""
    spectra, donors = (each - each.mean(axis=1, keepdims=True) for each in (spectra, donors))
    slopes = np.vecdot(spectra, donors) / np.maximum(np.vecdot(donors, donors), 1e-300)
    return slopes[:, None] * donors - spectra


def input_sensitivity(
    model: Model, values: np.ndarray, spectrum: Spectrum | None, deadline: float = math.inf
) -> pd.DataFrame:
    """The `input`s that the model needs, with their `sensitivity` and `share`, the most sensitive first."""
    check_deadline(deadline)
    timed = ModelWithDeadline(model, deadline)
    if whole := model.whole(spectrum):
        scores, amounts = _along_spectrum(timed, values, whole)
    else:
        scores = amounts = _of_inputs(timed, values[:, model.support_])
    table = pd.DataFrame({"input": model.inputs, "sensitivity": scores, "share": amounts / (amounts.sum() or 1)})
    return table.sort_values("sensitivity", ascending=False, kind="stable", ignore_index=True)


def _along_spectrum(
    timed: "ModelWithDeadline", values: np.ndarray, spectrum: Spectrum
) -> tuple[np.ndarray, np.ndarray]:
    """Each point has its stretch's effect as its sensitivity, and a part of that effect as its share."""
    model = timed.model
    count = min(len(values), int(np.clip(WORK_CELLS // (STRETCHES * values.shape[1]), MIN_PAIRS, PAIRS)))
    rows = values[np.random.default_rng(0).permutation(len(values))[:count]]
    rows[:, spectrum.columns] = treated_spectra(rows, spectrum, UNTREATED)
    stretches = min(STRETCHES, 2 * len(spectrum) // MIN_WINDOW)
    parts = Parts.of(model, spectrum, np.linspace(0, len(spectrum) - 1, stretches).tolist())
    tried = np.tile(np.arange(len(parts)), (count, 1))
    after = parts.predictions(timed.evaluate, rows, np.roll(rows, 1, axis=0), tried)
    before = timed.evaluate(rows)
    effects = movement(after - before[:, None], before, model.classes_ is not None).mean(axis=0)
    scores = np.zeros(values.shape[1])
    scores[spectrum.columns] = effects[:stretches] @ parts.stretches
    scores[parts.inputs] = effects[stretches:]
    amounts = scores.copy()
    amounts[spectrum.columns] *= stretches / len(spectrum)
    return scores[model.support_], amounts[model.support_]


def _of_inputs(timed: "ModelWithDeadline", used: np.ndarray) -> np.ndarray:
    likeliest, some_others = _worth_trying(used, timed)
    found = sensitivity(timed, used, inputs=np.r_[likeliest, some_others])
    scores = np.full(used.shape[1], np.nan)
    scores[found["input"].str.removeprefix("x").astype(int)] = found["sensitivity"]
    if len(some_others):
        scores[np.isnan(scores)] = scores[some_others].mean()
    return scores


def _worth_trying(used: np.ndarray, model: "ModelWithDeadline") -> tuple[np.ndarray, np.ndarray]:
    """Of very many inputs: those that go with the predictions most closely, and a few to stand for the rest."""
    width = used.shape[1]
    most = max(MAX_SWAPPED_CELLS // width, MIN_TRIED)
    if width <= most:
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
