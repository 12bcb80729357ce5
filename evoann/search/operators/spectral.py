"""The genetic operators on a spectrum's pretreatment and bands."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evoann.data.spectrum import Spectrum
from evoann.model.pretreatment import UNTREATED, Treatment, thinning_window, usual_window
from evoann.search.selection import another, pick
from evoann.search.space import SearchSpace

SMOOTHING_CHANCE = 0.3  # that a random genome with no derivative is smoothed
SOME_BANDS_CHANCE = 0.2  # that a random genome reads only one stretch of the spectrum
WINDOW_FACTORS = (0.35, 0.6, 1.7, 3)  # a smaller change hardly shows
KEEP_STRONG_CHANCE = 0.5  # that a mutation keeps just the bands that the parent leans on most
KEPT_SHARES = (0.15, 0.7)  # of the parent's bands, in that case
MAX_TOGGLED_SHARE = 0.3  # of all bands, in any other mutation


@dataclass(frozen=True)
class Treatments:
    """Draws and varies the treatments of one spectrum."""

    space: SearchSpace
    spectrum: Spectrum

    def admit(self, treatment: Treatment) -> Treatment:
        admitted = self.space.admit_treatment(treatment, usual_window(self.spectrum))
        return self.with_bands(admitted, admitted.bands or ())

    def starting(self, own: Treatment, leading: Treatment | None) -> Treatment:
        """For a starting genome. One with no treatment of its `own` takes the `leading` genome's."""
        if leading and own == UNTREATED:
            return leading
        return self.admit(own._replace(window=own.window or thinning_window(self.spectrum)))

    def with_bands(self, treatment: Treatment, bands: Sequence[int] | np.ndarray) -> Treatment:
        """With none of them, or all, it reads the whole spectrum."""
        on = sorted({int(band) for band in bands if band < self.spectrum.n_bands})
        return treatment._replace(bands=tuple(on) if 0 < len(on) < self.spectrum.n_bands else None)

    def sample(self, rng: np.random.Generator) -> Treatment:
        space = self.space
        derivative = int(rng.integers(space.derivative[0], space.derivative[1] + 1))
        window = space.value("window", rng.random()) if derivative or rng.random() < SMOOTHING_CHANCE else 0
        bands = None
        if rng.random() < SOME_BANDS_CHANCE:
            first, last = sorted(int(rng.integers(self.spectrum.n_bands)) for _ in range(2))
            bands = tuple(range(first, last + 1))
        return self.admit(Treatment(pick(space.scatter, rng), derivative, window, pick(space.scaled, rng), bands))

    def mutate(self, treatment: Treatment, rng: np.random.Generator) -> Treatment:
        """One of its steps changes."""
        space, window = self.space, treatment.window or usual_window(self.spectrum)
        orders = range(space.derivative[0], space.derivative[1] + 1)
        changed = (
            treatment._replace(scatter=another(space.scatter, treatment.scatter, rng)),
            treatment._replace(derivative=another(orders, treatment.derivative, rng)),
            treatment._replace(window=round(window * pick(WINDOW_FACTORS, rng))),
            treatment._replace(scaled=another(space.scaled, treatment.scaled, rng)),
        )
        return another([self.admit(each) for each in changed], treatment, rng)

    def mutate_bands(self, treatment: Treatment, strengths: np.ndarray, rng: np.random.Generator) -> Treatment:
        """Keep the strongest bands, by the `strengths` of the table's inputs; or turn a stretch of them on or off."""
        on, points = self._on(treatment), self.spectrum.band_of_point
        by_band = np.bincount(points, strengths[self.spectrum.columns]) / np.bincount(points)
        if by_band.any() and rng.random() < KEEP_STRONG_CHANCE:
            return self.with_bands(treatment, np.argsort(-by_band)[: 1 + int(on.sum() * rng.uniform(*KEPT_SHARES))])
        first = int(rng.integers(len(on)))
        on[first : first + 1 + int(rng.random() * MAX_TOGGLED_SHARE * len(on))] = not on[first]
        return self.with_bands(treatment, np.flatnonzero(on))

    def cross(self, first: Treatment, second: Treatment, rng: np.random.Generator) -> Treatment:
        """The first's steps, with the second's bands between two random points."""
        on, stretch = self._on(first), slice(*sorted(rng.integers(self.spectrum.n_bands + 1, size=2)))
        on[stretch] = self._on(second)[stretch]
        return self.with_bands(first, np.flatnonzero(on))

    def _on(self, treatment: Treatment) -> np.ndarray:
        every = np.arange(self.spectrum.n_bands)
        return np.isin(every, treatment.bands or every)
