"""The genetic operators on a spectrum's pretreatment and bands."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evoann.data.spectrum import Spectrum
from evoann.families.genes import Sampler, among, another, pick
from evoann.model.pretreatment import UNTREATED, Treatment, odd_window, thinning_window, usual_window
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
        """The nearest inside the space."""
        space = self.space
        derivative = space.clamp("derivative", treatment.derivative)
        window = treatment.window or (usual_window(self.spectrum) if derivative else 0)
        if window:
            window = odd_window(space.clamp("window", window))
        admitted = Treatment(
            among(treatment.scatter, space.scatter), derivative, window, among(treatment.scaled, space.scaled)
        )
        return self.with_bands(admitted, treatment.bands or ()) if space.select_bands else admitted

    def starting(self, own: Treatment, leading: Treatment | None) -> Treatment:
        """For a starting genome. One with no treatment of its `own` takes the `leading` genome's."""
        if leading and own == UNTREATED:
            return leading
        return self.admit(own._replace(window=own.window or thinning_window(self.spectrum)))

    def with_bands(self, treatment: Treatment, bands: Sequence[int] | np.ndarray) -> Treatment:
        """With none of them, or all, it reads the whole spectrum."""
        on = sorted({int(band) for band in bands if band < self.spectrum.n_bands})
        return treatment._replace(bands=tuple(on) if 0 < len(on) < self.spectrum.n_bands else None)

    def sample(self, sampler: Sampler, current: Treatment) -> Treatment:
        space, window, bands = self.space, 0, None
        derivative = sampler.integer("derivative", space.derivative[0], space.derivative[1], current.derivative)
        if derivative or sampler.chance("smoothed", SMOOTHING_CHANCE, bool(current.window)):
            window = sampler.value(space, "window", current.window)
        if sampler.chance("some bands", SOME_BANDS_CHANCE, bool(current.bands)):
            on, highest = current.bands or (0,), self.spectrum.n_bands - 1
            ends = sampler.integer("first band", 0, highest, on[0]), sampler.integer("last band", 0, highest, on[-1])
            bands = tuple(range(min(ends), max(ends) + 1))
        scatter = sampler.choice("scatter", space.scatter, current.scatter)
        scaled = sampler.choice("scaled", space.scaled, current.scaled)
        return self.admit(Treatment(scatter, derivative, window, scaled, bands))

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
        on = self._on(first)
        stretch = slice(*sorted(rng.integers(self.spectrum.n_bands + 1, size=2)))
        on[stretch] = self._on(second)[stretch]
        return self.with_bands(first, np.flatnonzero(on))

    def _on(self, treatment: Treatment) -> np.ndarray:
        every = np.arange(self.spectrum.n_bands)
        return np.isin(every, treatment.bands or every)
