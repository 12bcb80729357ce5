"""What is done to a whole spectrum before its points are coded: scatter correction, smoothing and derivatives."""

from dataclasses import asdict, dataclass
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from evoann.data.spectrum import Spectrum

SCATTER_CORRECTIONS = ("none", "snv", "msc")
POLYNOMIAL_ORDER = 2  # of the Savitzky-Golay filter, as is usual in spectroscopy
MIN_WINDOW = 5  # a parabola through three points smooths nothing
POINTS_PER_USUAL_WINDOW = 60  # a window of a sixtieth of the spectrum is about half of a typical peak
POINTS_PER_WIDEST_WINDOW = 6  # a filter over more than a sixth of a spectrum leaves no peak
POINTS_PER_WINDOW = 3  # that are read after filtering: more would add time and no information
ENOUGH_POINTS = 240  # a longer spectrum is at first smoothed, and so thinned to about as many
GAP_WINDOW = 5  # a gap follows the known points among so many around it
FILTERED_AT_ONCE = 24  # points: enough for a quick matrix product, in which few weights are zero
TINY = 1e-300  # keeps a flat spectrum from a division by zero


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
        steps = [self.scatter.upper()] * (self.scatter != "none")
        filters = ("smoothed", "1st derivative", "2nd derivative")
        steps += [f"{filters[self.derivative]} ({self.window} points)"] * bool(self.window)
        steps += ["centred only"] * (not self.scaled)
        return ", ".join(steps + [f"{len(self.bands or ())} of the bands"] * bool(self.bands))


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
        if (known := np.isfinite(spectra)).all():
            mean, lowest = spectra.mean(axis=0), spectra.min(axis=0)
        else:
            mean = spectra.sum(axis=0, where=known) / np.maximum(known.sum(axis=0), 1)
            lowest = np.where(known.any(axis=0), spectra.min(axis=0, where=known, initial=np.inf), 0)
        weights = _savitzky_golay(treatment.window, treatment.derivative) if treatment.window else np.zeros(0)
        return cls(spectrum, treatment, mean, np.minimum(lowest / 2, lowest), weights)

    @property
    def slope_weights(self) -> np.ndarray:
        """A spectrum's product with these is its slope against the reference."""
        shape = self.reference - self.reference.mean()
        return shape / (shape @ shape + TINY)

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
        """SNV and MSC both take away a spectrum's mean. SNV then divides it by its deviation, and MSC by its slope."""
        spectra = spectra if np.isfinite(spectra).all() else self._filled(spectra)
        if self.treatment.scatter != "none":
            spectra = spectra - spectra.mean(axis=1, keepdims=True)
            if self.treatment.scatter == "snv":
                divisors = np.sqrt(np.einsum("ij,ij->i", spectra, spectra) / spectra.shape[1])
            else:
                divisors = spectra @ self.slope_weights
            return self._filtered(spectra, points) / np.where(divisors == 0, 1, divisors)[:, None]
        return self._filtered(spectra, points)

    def _filtered(self, spectra: np.ndarray, points: np.ndarray) -> np.ndarray:
        return filtered(spectra, self.spectrum, self.filter, points) if len(self.filter) else spectra[:, points]

    def _filled(self, spectra: np.ndarray) -> np.ndarray:
        """A gap lies as far from the reference as its neighbours do. A fixed value would spike a derivative."""
        offsets = np.where(spectra == -np.inf, self.floor, spectra) - self.reference
        known = ~np.isnan(offsets)
        offsets = np.where(known, offsets, 0)
        overall = offsets.sum(axis=1, keepdims=True) / np.maximum(known.sum(axis=1, keepdims=True), 1)
        every = np.arange(len(self.reference))
        sums, counts = (
            filtered(each, self.spectrum, np.ones(GAP_WINDOW), every) for each in (offsets, known.astype(float))
        )
        return self.reference + np.where(known, offsets, np.where(counts > 0, sums / np.maximum(counts, 1), overall))

    def to_arrays(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        facts = asdict(self.spectrum) | self.treatment._asdict()
        return facts, {"reference": self.reference, "spectrum_floor": self.floor, "filter": self.filter}

    @classmethod
    def from_arrays(cls, facts: dict[str, Any], arrays: dict[str, np.ndarray]) -> "Pretreatment":
        genes = {name: facts[name] for name in Treatment._fields}
        treatment = Treatment(**genes)._replace(bands=facts["bands"] and tuple(facts["bands"]))
        spectrum = Spectrum(facts["start"], facts["stop"], tuple(facts.get("holes", ())))
        return cls(spectrum, treatment, arrays["reference"], arrays["spectrum_floor"], arrays["filter"])


@cache
def _savitzky_golay(window: int, derivative: int) -> np.ndarray:
    from scipy.signal import savgol_coeffs  # predicting need not wait for SciPy

    return savgol_coeffs(window, POLYNOMIAL_ORDER, derivative, use="dot")


def filtered(spectra: np.ndarray, spectrum: Spectrum, weights: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The weighted sum of the window around each of these points, which ascend."""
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
