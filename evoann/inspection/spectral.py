"""What a model makes of a spectrum: where along it the prediction responds, and how it was pretreated."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from evoann.data.spectrum import Spectrum
from evoann.model.ensemble import Model
from evoann.model.pretreatment import MIN_WINDOW, UNTREATED, Pretreatment, Treatment

STRETCHES = 96  # that are tried along a spectrum, each overlapping half of the next
PAIRS, MIN_PAIRS, WORK_CELLS = 32, 8, 3_000_000  # of rows; fewer on a long spectrum


def spectral_sensitivity(
    evaluate: Callable[[np.ndarray], np.ndarray], model: Model, values: np.ndarray, spectrum: Spectrum
) -> pd.DataFrame:
    """For each input that the model needs, how far its prediction moves when that takes another row's value.

    One point never changes alone. So a short stretch around it is blended into the other row's spectrum, smoothly, and
    after that has been given this one's offset and slope. Each point has its stretch's effect, and a part of its share.
    """
    count = min(len(values), int(np.clip(WORK_CELLS // (STRETCHES * values.shape[1]), MIN_PAIRS, PAIRS)))
    own = values[np.random.default_rng(0).permutation(len(values))[:count]]
    spectra = treated_spectra(own, spectrum, UNTREATED)
    own[:, spectrum.columns] = spectra
    donors, before = np.roll(own, 1, axis=0), evaluate(own)

    def move(changed: np.ndarray) -> np.ndarray:
        moves = np.abs(evaluate(changed.reshape(-1, own.shape[1])).reshape(len(changed), count, -1) - before)
        if model.classes_ is not None:
            return moves.sum(axis=2).mean(axis=1) / 2
        return (moves / np.where(before.std(axis=0) > 0, before.std(axis=0), 1)).mean(axis=(1, 2))

    stretches = np.linspace(0, len(spectrum) - 1, min(STRETCHES, 2 * len(spectrum) // MIN_WINDOW), retstep=True)
    scores, windows = np.zeros(values.shape[1]), bumps(len(spectrum), *stretches)
    changed = np.tile(own, (len(windows), 1, 1))
    changed[:, :, spectrum.columns] += windows[:, None] * unlike(spectra, np.roll(spectra, 1, axis=0))
    scores[spectrum.columns] = move(changed) @ windows
    for input in np.flatnonzero(model.support_ & ~spectrum.holds(np.arange(len(scores)))):
        (changed := own.copy())[:, input] = donors[:, input]
        scores[input] = move(changed[None])[0]
    shares = scores.copy()
    shares[spectrum.columns] *= len(windows) / len(spectrum)
    table = pd.DataFrame({"input": model.schema.names, "sensitivity": scores, "share": shares / (shares.sum() or 1)})
    return table[model.support_].sort_values("sensitivity", ascending=False, kind="stable", ignore_index=True)


def treatment_words(treatment: Treatment, spectrum: Spectrum, names: list[str]) -> str:
    """With the bands by their first and last columns."""
    words = treatment._replace(bands=None).words or "none"
    return f"{words}; only {', '.join(spectrum.band_words(treatment.bands, names))}" if treatment.bands else words


def treated_spectra(values: np.ndarray, spectrum: Spectrum, treatment: Treatment) -> np.ndarray:
    """Every point of these rows, with the gaps filled."""
    spectra = values[:, spectrum.columns]
    return Pretreatment.fit(spectrum, treatment, spectra).treated(spectra, np.arange(len(spectrum)))


def bumps(points: int, middles: np.ndarray, step: float | np.floating) -> np.ndarray:
    """[middles, points]: of a cosine's shape, and adding up to 1 at every point between the middles."""
    return np.cos(np.pi / 2 * np.minimum(np.abs(np.arange(points) - middles[:, None]) / step, 1)) ** 2


def unlike(spectra: np.ndarray, donors: np.ndarray) -> np.ndarray:
    """Each donor less its spectrum, once it is scaled and shifted to fit that best."""
    spectra, donors = (each - each.mean(axis=1, keepdims=True) for each in (spectra, donors))
    slopes = np.vecdot(spectra, donors) / np.maximum(np.vecdot(donors, donors), 1e-300)
    return slopes[:, None] * donors - spectra
