"""What is done to a whole spectrum before its points are coded: scatter correction, smoothing and derivatives."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from evoann.data.spectrum import Spectrum
from evoann.model.scaling import below_detection
from evoann.model.steps import Numbers, has_gaps, is_traced

POLYNOMIAL_ORDER = 2  # of the Savitzky-Golay filter, as is usual in spectroscopy
WRITTEN_SCATTERS = ("none", "snv")  # in a formula; MSC would need a whole reference spectrum
MIN_WINDOW = 5  # a parabola through three points smooths nothing
POINTS_PER_USUAL_WINDOW = 60  # a window of a sixtieth of the spectrum is about half of a typical peak
POINTS_PER_WIDEST_WINDOW = 6  # a filter over more than a sixth of a spectrum leaves no peak
POINTS_PER_WINDOW = 3  # that are read after filtering: more would add time and no information
ENOUGH_POINTS = 240  # a longer spectrum is at first smoothed, and so thinned to about as many
GAP_WINDOW = 5  # a gap follows the known points among so many around it
FILTERED_AT_ONCE = 24  # points: enough for a quick matrix product, in which few weights are zero
TINY = 1e-300  # keeps a flat spectrum from a division by zero
FILTER_WORDS = ("smoothed", "1st derivative", "2nd derivative")


def _snv(spectra: np.ndarray, reference: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Less its mean, over its deviation."""
    centred = spectra - spectra.mean(axis=1, keepdims=True)
    return centred, np.sqrt(np.einsum("ij,ij->i", centred, centred) / centred.shape[1])


def _msc(spectra: np.ndarray, reference: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Less its mean, over its slope against the reference."""
    centred = spectra - spectra.mean(axis=1, keepdims=True)
    shape = reference - reference.mean()
    return centred, centred @ (shape / (shape @ shape + TINY))


# Each gives the spectra, and a divisor for each. Dividing waits until the filter has left fewer points.
SCATTER_CORRECTIONS = {"none": None, "snv": _snv, "msc": _msc}


def known_scatter(name: str) -> str:
    if name not in SCATTER_CORRECTIONS:
        raise ValueError(f"choose from {', '.join(SCATTER_CORRECTIONS)}")
    return name


class Treatment(NamedTuple):
    """The genes of a pretreatment."""

    scatter: str = "none"
    derivative: int = 0
    window: int = 0  # of the filter, in points; 0 is no filter
    scaled: bool = True  # if not, the points are only centred, and keep their relative sizes
    bands: tuple[int, ...] | None = None  # those that are read afterwards; None is all

    @property
    def stride(self) -> int:
        """Filtered neighbours say much the same, so only every so many points are read."""
        return max(self.window // POINTS_PER_WINDOW, 1)

    def points(self, spectrum: Spectrum) -> np.ndarray:
        """The positions, among all inputs, of those that are read."""
        points = np.arange(len(spectrum))
        if self.bands:
            points = points[np.isin(spectrum.band_of_point, self.bands)]
        return spectrum.start + points[:: self.stride]

    def inputs_read(self, spectrum: Spectrum | None, inputs: np.ndarray) -> np.ndarray:
        if not spectrum or self == UNTREATED:
            return inputs
        return np.union1d(inputs[~spectrum.holds(inputs)], self.points(spectrum))

    @property
    def words(self) -> str:
        """Such as 'SNV, 1st derivative (11 points)'. Empty if it does nothing."""
        steps = []
        if self.scatter != "none":
            steps.append(self.scatter.upper())
        if self.window:
            steps.append(f"{FILTER_WORDS[self.derivative]} ({self.window} points)")
        if not self.scaled:
            steps.append("centred only")
        if self.bands:
            steps.append(f"{len(self.bands)} of the bands")
        return ", ".join(steps)


UNTREATED = Treatment()


def odd_window(points: float) -> int:
    return max(int(points) // 2 * 2 + 1, MIN_WINDOW)


def usual_window(spectrum: Spectrum) -> int:
    return odd_window(len(spectrum) / POINTS_PER_USUAL_WINDOW)


def thinning_window(spectrum: Spectrum) -> int:
    """0 where the spectrum is short enough."""
    stride = len(spectrum) // ENOUGH_POINTS
    return odd_window(POINTS_PER_WINDOW * stride) if stride > 1 else 0


@dataclass(frozen=True, eq=False)
class Pretreatment:
    """A treatment with what it learnt from training rows."""

    spectrum: Spectrum
    treatment: Treatment
    reference: np.ndarray  # the mean spectrum
    floor: np.ndarray  # for a non-detect at each point
    filter: np.ndarray  # the weight of each point in the window; empty for none

    @classmethod
    def fit(cls, spectrum: Spectrum, treatment: Treatment, spectra: np.ndarray) -> "Pretreatment":
        known = np.isfinite(spectra)
        if known.all():
            mean = spectra.mean(axis=0)
            lowest = spectra.min(axis=0)
        else:
            mean = spectra.sum(axis=0, where=known) / np.maximum(known.sum(axis=0), 1)
            lowest = np.where(known.any(axis=0), spectra.min(axis=0, where=known, initial=np.inf), 0)
        weights = _savitzky_golay(treatment.window, treatment.derivative) if treatment.window else np.zeros(0)
        return cls(spectrum, treatment, mean, below_detection(lowest), weights)

    def apply(self, values: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """The columns of these inputs, with the spectrum's points treated."""
        is_point, spectrum = self.spectrum.holds(inputs), self.spectrum
        treated = self.treated(values[:, spectrum.columns], inputs[is_point] - spectrum.start)
        if is_point.all():
            return treated
        columns = values[:, inputs]
        columns[:, is_point] = treated
        return columns

    def treated(self, spectra: np.ndarray, points: np.ndarray) -> np.ndarray:
        if has_gaps(spectra):
            spectra = self._filled(spectra)
        correct = SCATTER_CORRECTIONS[self.treatment.scatter]
        if not correct:
            return self._filtered(spectra, points)
        spectra, divisors = correct(spectra, self.reference)
        return self._filtered(spectra, points) / np.where(divisors == 0, 1, divisors)[:, None]

    def numbers(self, inputs: Sequence[str]) -> Iterator[Numbers]:
        points = inputs[self.spectrum.columns]
        yield Numbers("reference", self.reference, points)
        yield Numbers("spectrum non-detect", self.floor, points)
        if self.treatment.scatter != "none":
            yield Numbers(self.treatment.scatter, [1])
        yield Numbers("hole", np.ones(len(self.spectrum.holes)), [points[hole] for hole in self.spectrum.holes])
        yield Numbers("filter", self.filter)

    def _filtered(self, spectra: np.ndarray, points: np.ndarray) -> np.ndarray:
        return filtered(spectra, self.spectrum, self.filter, points) if len(self.filter) else spectra[:, points]

    def _filled(self, spectra: np.ndarray) -> np.ndarray:
        """A gap lies as far from the reference as its neighbours do. A fixed value would spike a derivative."""
        offsets = np.where(spectra == -np.inf, self.floor, spectra) - self.reference
        is_gap = np.isnan(offsets)
        offsets = np.where(is_gap, 0, offsets)
        known = (~is_gap).astype(np.float64)
        overall = offsets.sum(axis=1, keepdims=True) / np.maximum(known.sum(axis=1, keepdims=True), 1)
        every = np.arange(len(self.reference))
        sums = filtered(offsets, self.spectrum, np.ones(GAP_WINDOW), every)
        counts = filtered(known, self.spectrum, np.ones(GAP_WINDOW), every)
        nearby = np.where(counts > 0, sums / np.maximum(counts, 1), overall)
        return self.reference + np.where(is_gap, nearby, offsets)


@cache
def _savitzky_golay(window: int, derivative: int) -> np.ndarray:
    from scipy.signal import savgol_coeffs  # predicting need not wait for SciPy

    return savgol_coeffs(window, POLYNOMIAL_ORDER, derivative, use="dot")


def filtered(spectra: np.ndarray, spectrum: Spectrum, weights: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The weighted sum of the window around each of these points, which ascend."""
    if is_traced(spectra):
        return spectra[:, spectrum.windows(points, len(weights))] @ weights
    # The same sums as matrix products, which are far quicker.
    blocks = _band_matrix(spectrum, weights.tobytes(), points.astype(np.int64).tobytes())
    return np.hstack([spectra[:, start : start + len(block)] @ block for start, block in blocks])


@lru_cache(maxsize=32)
def _band_matrix(spectrum: Spectrum, weight_bytes: bytes, point_bytes: bytes) -> list[tuple[int, np.ndarray]]:
    """The filter as a matrix, in blocks of a few columns: each one's first row that is not zero, and its weights."""
    weights, blocks = np.frombuffer(weight_bytes), []
    windows = spectrum.windows(np.frombuffer(point_bytes, np.int64), len(weights))
    for own in np.array_split(windows, -(-len(windows) // FILTERED_AT_ONCE)):
        first = int(own.min())
        block = np.zeros((own.max() - first + 1, len(own)))
        np.add.at(block, (own - first, np.arange(len(own))[:, None]), weights)
        blocks.append((first, block))
    return blocks


def treated_spectra(values: np.ndarray, spectrum: Spectrum, treatment: Treatment) -> np.ndarray:
    """Every point of these rows, with the gaps filled."""
    spectra = values[:, spectrum.columns]
    return Pretreatment.fit(spectrum, treatment, spectra).treated(spectra, np.arange(len(spectrum)))


def treatment_words(treatment: Treatment, spectrum: Spectrum, names: list[str]) -> str:
    """With the bands by their first and last columns."""
    words = treatment._replace(bands=None).words or "none"
    return f"{words}; only {', '.join(spectrum.band_words(treatment.bands, names))}" if treatment.bands else words
