"""How alike rows are."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from evoann.data.spectrum import Spectrum

SCALING_ROWS = 2000  # enough to learn each input's centre and spread
MAX_DEVIATIONS = 5  # one wild cell must not part a row from its replicates
# Of `likeness`, for groups to count as replicates. A table that is merely in order of time reaches about 0.65.
MIN_LIKENESS, MIN_Z = 0.75, 4
MAX_COMPARED_IN_GROUP = 50  # rows: more would leave no room for other groups
MAX_COMPARED_CELLS = 2_000_000  # of the rows on which a grouping is tested; far fewer would settle it


@dataclass(frozen=True, eq=False)
class Scaler:
    """Turns rows into points, between which every input counts equally."""

    center: np.ndarray
    gain: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray) -> "Scaler":
        sample = values[:: 1 + len(values) // SCALING_ROWS]
        known = np.isfinite(sample)
        counts = np.maximum(known.sum(axis=0), 1)
        center = sample.sum(axis=0, where=known) / counts
        spread = np.sqrt(np.square(sample - center).sum(axis=0, where=known) / counts)
        return cls(center, np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-12 * np.abs(center)))

    def points(self, values: np.ndarray) -> np.ndarray:
        """A gap or a non-detect lies at the centre."""
        with np.errstate(invalid="ignore"):
            points = (values - self.center) * self.gain
        points[~np.isfinite(points)] = 0
        return np.clip(points, -MAX_DEVIATIONS, MAX_DEVIATIONS, out=points)


def views(values: np.ndarray, spectrum: Spectrum | None) -> Iterator[np.ndarray]:
    """The inputs as a model may see them. Repacking a powder changes its scatter, and a model takes that away."""
    if spectrum:
        spectra = values[:, spectrum.columns]
        spectra = np.where(np.isfinite(spectra), spectra, Scaler.fit(spectra).center)
        baselines = np.linalg.qr(np.vander(np.linspace(-1, 1, len(spectrum)), 2))[0]  # an offset and a slope
        spectra -= spectra @ baselines @ baselines.T
        spectra /= np.maximum(spectra.std(axis=1, keepdims=True), 1e-300)
        yield np.hstack([values[:, : spectrum.start], spectra, values[:, spectrum.stop :]])
    yield values


def measured_anew(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For pairs of points, whether they differ in most of the inputs that vary among the pairs.

    Measuring a sample again changes every value a little. A series of trials changes one setting and keeps the rest.
    """
    varying = np.count_nonzero((first != first[:1]).any(axis=0))
    return 2 * np.count_nonzero(first != second, axis=1) > varying


def likeness(values: np.ndarray, y: np.ndarray, groups: np.ndarray, scaler: Scaler) -> tuple[float, float]:
    """Are steps from row to row shorter inside these groups than from one group to the next of the same class?

    Gives the chance that a step inside is the shorter of two (Mann and Whitney), and that chance as a z score.
    """
    rows = np.flatnonzero(pd.Series(groups).groupby(groups).cumcount() < MAX_COMPARED_IN_GROUP)
    most = max(200, min(SCALING_ROWS, MAX_COMPARED_CELLS // values.shape[1]))
    rows = rows[np.argsort(groups[rows], kind="stable")[:most]]
    comparable = np.ones(len(rows) - 1, bool)
    if y.ndim == 1:
        rows = rows[np.argsort(y[rows], kind="stable")]
        comparable = np.diff(y[rows]) == 0
    points = scaler.points(values[rows])
    steps = np.linalg.norm(np.diff(points, axis=0), axis=1)
    same_group = np.diff(groups[rows]) == 0
    inside, between = steps[comparable & same_group], np.sort(steps[comparable & ~same_group])
    if not len(inside) or not len(between):
        return 0.5, 0.0
    longer = 2 * len(between) - np.searchsorted(between, inside, "left") - np.searchsorted(between, inside, "right")
    chance = float(longer.mean() / (2 * len(between)))
    error = np.sqrt((len(inside) + len(between) + 1) / (12 * len(inside) * len(between)))
    return chance, float((chance - 0.5) / error)


def targets_agree(y: np.ndarray, first: np.ndarray, second: np.ndarray) -> bool:
    """Whether these pairs of rows differ in their targets less than half as much as any two rows do."""
    if y.ndim == 1:
        return bool(np.mean(y[first] != y[second]) < (1 - np.square(np.bincount(y) / len(y)).sum()) / 2)
    return bool((np.square(y[first] - y[second]).mean(axis=0) <= y.var(axis=0)).all())
