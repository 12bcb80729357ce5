"""The inputs that most drove each prediction.

An input's effect is how far the prediction moves when it alone takes a typical value: for a class, that of each of
its nearest rivals in turn. A spectrum is taken band by band.
"""

import re
from typing import Any

import numpy as np
import pandas as pd

from evoann.inspection.effects import Parts
from evoann.model.pretreatment import UNTREATED, treated_spectra
from evoann.model.scaling import filled
from evoann.prediction.basis import Basis

REASONS = 3
USUAL_QUANTILES = (0.05, 0.95)
MAX_TRIED = 48  # of more inputs, a sample tries those that a straight line through its class would blame most
MAX_RIVALS = 3  # classes. One value for all the others would lie in the middle, where a middle class is itself


def reason_columns(basis: Basis, values: np.ndarray, predicted: np.ndarray) -> dict[str, Any]:
    """For each reason: the input, the sample's value, and the usual range. One target has the effect on it too."""
    outputs, parts, sample = basis.model.outputs, _Reasons(basis), basis.sample
    classify, count = outputs.classes is not None, min(REASONS, len(parts.names))
    verdicts = predicted.argmax(axis=1) if classify else np.zeros(len(values), int)
    chosen = np.zeros((len(values), count), int)
    effects = np.zeros((len(values), count))
    usual = np.empty(chosen.shape, object)
    training = parts.values(sample.values)
    for verdict in np.unique(verdicts).tolist():
        rows = np.flatnonzero(verdicts == verdict)
        is_own = sample.y == verdict if classify else slice(None)
        swaps = [_Swap(parts, parts.typical(each), verdict) for each in _rivals(basis, verdict)]
        tried = _shortlist(swaps, values[rows], sample.values)
        found = np.mean([swap.effects(values[rows], tried) for swap in swaps], axis=0)
        best = np.argsort(-found if classify else -np.abs(found), axis=1, kind="stable")[:, :count]
        chosen[rows], effects[rows] = (np.take_along_axis(each, best, axis=1) for each in (tried, found))
        words = np.empty(len(parts.names), object)
        for part in np.unique(chosen[rows]):
            words[part] = parts.usual(part, training[is_own, part])
        usual[rows] = words[chosen[rows]]
    own = np.take_along_axis(parts.values(values), chosen, axis=1)
    columns = dict[str, Any]()
    for place in range(count):
        part, effect = chosen[:, place], effects[:, place]
        cells = {"reason": parts.names[part], "value": parts.shown(part, own[:, place]), "usual": usual[:, place]}
        if outputs.count == 1:
            cells["effect"] = np.array([float(f"{each:.3g}") for each in effect * outputs.scale[0]])
        is_reason = effect > 0 if classify else effect != 0  # an input that speaks against the class is none
        columns |= {f"{name}_{place + 1}": pd.Series(each).where(is_reason).array for name, each in cells.items()}
    return columns


def _rivals(basis: Basis, verdict: int) -> list[np.ndarray]:
    """The training rows of each class that is most easily taken for this one. For a measured target, all rows."""
    values, y = basis.sample.values, basis.sample.y
    if y.ndim == 2 or not (y != verdict).any():
        return [values]
    others = [values[y == label] for label in np.unique(y) if label != verdict]
    typical = np.array([np.median(filled(each), axis=0) for each in others])
    nearest = np.argsort(-basis.model.evaluate(typical)[:, verdict], kind="stable")
    return [others[at] for at in nearest[:MAX_RIVALS]]


def _shortlist(swaps: list["_Swap"], rows: np.ndarray, training: np.ndarray) -> np.ndarray:
    """[rows, the parts that are worth trying on each]."""
    every = np.arange(len(swaps[0].parts.names))
    if len(every) <= MAX_TRIED:
        return np.tile(every, (len(rows), 1))
    promise = np.sum([swap.promise(rows, training) for swap in swaps], axis=0)
    return np.argpartition(-promise, MAX_TRIED, axis=1)[:, :MAX_TRIED]


class _Reasons:
    """What can be a reason: the bands of a whole spectrum, and then the model's other inputs."""

    def __init__(self, basis: Basis) -> None:
        self.model, self.spectrum = model, spectrum = basis.model, basis.model.whole(basis.spectrum)
        names, bands, middles = model.schema.names, [], []
        if spectrum:
            bands = [spectrum.band_words([band], names)[0] for band in range(spectrum.n_bands)]
            middles = [(band + 0.5) * len(spectrum) / spectrum.n_bands - 0.5 for band in range(spectrum.n_bands)]
        self.swappable = Parts.of(model, spectrum, middles)
        self.inputs = self.swappable.inputs
        self.n_bands = len(bands)
        self.names = np.array([*bands, *(names[i] for i in self.inputs)], object)
        self.levels = [*[None] * len(bands), *(model.schema.levels[i] for i in self.inputs)]

    def values(self, rows: np.ndarray) -> np.ndarray:
        """[rows, parts]. A band has the mean of its points."""
        spectrum = self.spectrum
        if not spectrum:
            return rows[:, self.inputs]
        members = spectrum.band_of_point[:, None] == np.arange(self.n_bands)
        return np.c_[treated_spectra(rows, spectrum, UNTREATED) @ (members / members.sum(axis=0)), rows[:, self.inputs]]

    def typical(self, rows: np.ndarray) -> np.ndarray:
        """A row of medians, and of the commonest levels."""
        row = np.median(filled(rows), axis=0)
        for i in np.flatnonzero(self.model.schema.categorical):
            row[i] = pd.Series(rows[:, i]).mode(dropna=False).iloc[0]
        return row

    def usual(self, part: int, values: np.ndarray) -> str | None:
        values = values[~np.isnan(values)]
        if not len(values):
            return None
        if levels := self.levels[part]:
            counts = np.bincount(values.astype(int))
            return f"{levels[counts.argmax()]} in {counts.max() / len(values):.0%}"
        ends = np.quantile(values, USUAL_QUANTILES, method="inverted_cdf")
        words = " to ".join(dict.fromkeys(str(_shown(float(f"{end:.4g}"))).removesuffix(".0") for end in ends))
        return re.sub(r"(?<!e)-", "−", words)  # a spreadsheet would take a leading hyphen for a formula

    def shown(self, parts: np.ndarray, values: np.ndarray) -> np.ndarray:
        cells = zip(parts.tolist(), values.tolist(), strict=True)
        return np.array([_shown(value, self.levels[part]) for part, value in cells], object)


def _shown(value: float, levels: tuple[str, ...] | None = None) -> float | str:
    if value != value:
        return "blank or new" if levels else "blank"
    if levels:
        return levels[int(value)]
    return "not detected" if value == -np.inf else float(f"{value:.6g}")


class _Swap:
    """Puts the `reference` row's value in place of a part, for the rows of one verdict."""

    def __init__(self, parts: _Reasons, reference: np.ndarray, verdict: int) -> None:
        self.parts, self.model, self.reference, self.verdict = parts, parts.model, reference, verdict

    def promise(self, rows: np.ndarray, training: np.ndarray) -> np.ndarray:
        """[rows, parts]: the size of each effect, by the model's slopes halfway from all rows to the reference."""
        parts, every = self.parts, np.arange(len(self.parts.names))
        inputs, start = parts.inputs, parts.typical(training)
        start = np.where(self.model.schema.categorical, start, (start + self.reference) / 2)
        steps = np.maximum(filled(training).std(axis=0), 1e-300) * ~self.model.schema.categorical
        moved = _Swap(parts, start + steps, self.verdict).effects(start[None], every[None, parts.n_bands :])
        with np.errstate(all="ignore"):
            promise = -moved / steps[inputs] * (rows[:, inputs] - self.reference[inputs])
        promise = np.nan_to_num(np.abs(promise), nan=np.inf, posinf=np.inf)  # a category or a blank has no slope
        return np.c_[np.full((len(rows), parts.n_bands), np.inf), promise]

    def effects(self, rows: np.ndarray, tried: np.ndarray) -> np.ndarray:
        """Like `tried`: the gain in the class's log odds, or in deviations of the target, that each part brings."""
        after = self.parts.swappable.predictions(self._score, rows, self.reference, tried)
        gains = self._score(rows)[:, None] - after
        return gains[:, :, 0] if gains.shape[2] == 1 else np.abs(gains).mean(axis=2)

    def _score(self, rows: np.ndarray) -> np.ndarray:
        predicted, outputs = self.model.evaluate(rows), self.model.outputs
        if outputs.classes is None:
            return predicted / np.where(outputs.scale, outputs.scale, 1)
        rest = np.delete(predicted, self.verdict, axis=1).sum(axis=1, keepdims=True)
        return np.log(predicted[:, [self.verdict]] + 1e-300) - np.log(rest + 1e-300)
