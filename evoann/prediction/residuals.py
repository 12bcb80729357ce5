"""Faults in a spectrum that lie within its usual range: a spike, noise or a foreign band."""

from dataclasses import dataclass

import numpy as np

from evoann.model.components import principal_axes
from evoann.prediction.cloud import HUGE, INSIDE, MAX_RANK, limit, standardise, thinned

MIN_SPECTRUM_INPUTS = 16  # with fewer, components leave too little to judge
MAX_COMPONENTS, ROWS_PER_COMPONENT, INPUTS_PER_COMPONENT = 20, 4, 5  # more would take up a fault as well
MAX_USEFUL_RESIDUAL = 0.3  # in deviations, of the best-explained quarter of the inputs
BAND_SHARES = (0.02, 0.06)  # half the widths of a narrow and a broad band, as shares of the inputs
RESIDUAL_CONFIDENCE = 0.975


@dataclass(frozen=True, eq=False)
class _Components:
    """The main ways in which many inputs vary together. What they leave of a spectrum is little more than noise."""

    center: np.ndarray
    gain: np.ndarray
    axes: np.ndarray  # [inputs, components], orthonormal
    trust: np.ndarray  # the share of each one's variance that is not noise (probabilistic PCA: Tipping and Bishop 1999)

    @classmethod
    def fit(cls, values: np.ndarray) -> "_Components":
        center, gain, z = standardise(values)
        z = thinned(z, MAX_RANK) if min(z.shape) > MAX_RANK else z
        count = max(1, min(MAX_COMPONENTS, len(z) // ROWS_PER_COMPONENT, z.shape[1] // INPUTS_PER_COMPONENT))
        variances, axes = principal_axes(z, faintest=0)  # the noise of a good instrument is very faint
        noise = max(variances[count:].sum() / (z.shape[1] - count), 1e-12 / len(z))
        return cls(center, gain, np.linalg.qr(axes[:, :count])[0], 1 - noise / np.maximum(variances[:count], noise))

    def residuals(self, values: np.ndarray) -> np.ndarray:
        """Zero at a gap: the other inputs alone place a row among the components."""
        z = np.clip((values - self.center) * self.gain, -HUGE, HUGE)
        z[gaps := np.isnan(z)] = 0
        scores, identity = z @ self.axes * self.trust, np.eye(len(self.trust))
        for row in np.flatnonzero(gaps.any(axis=1)):
            lost = self.axes[gaps[row]]
            scores[row] = np.linalg.solve((1 + 1e-12) * identity - self.trust[:, None] * (lost.T @ lost), scores[row])
        # A row far along the components has larger residuals, and is no less ordinary for that.
        leverage = (scores**2).sum(axis=1, keepdims=True) / z.shape[1]
        return np.where(gaps, 0, z - scores @ self.axes.T) / np.sqrt(1 + leverage)


@dataclass(frozen=True, eq=False)
class Residuals:
    """A row is outside if its residuals are too large together, as with noise; or in one input or band of them."""

    components: _Components
    usual: np.ndarray  # [band widths, inputs]: the residuals of rows left out of the fit
    max_size: float
    max_peak: float

    @classmethod
    def fit(cls, values: np.ndarray, groups: np.ndarray, folds: np.ndarray) -> "Residuals | None":
        """None where the components leave so much that the distance sees all that they could."""
        if values.shape[1] < MIN_SPECTRUM_INPUTS:
            return None
        residuals = np.zeros_like(values)
        for fold in range(folds.max() + 1):
            residuals[folds == fold] = _Components.fit(values[folds != fold]).residuals(values[folds == fold])
        sizes = _band_sizes(residuals)
        usual = np.maximum(sizes.mean(axis=0), 1e-9)
        if np.quantile(usual[0], 0.25) > MAX_USEFUL_RESIDUAL:
            return None
        limits = (limit(each, groups, RESIDUAL_CONFIDENCE) for each in _size_and_peak(sizes / usual))
        return cls(_Components.fit(values), usual, *limits)

    def blame(self, values: np.ndarray) -> np.ndarray:
        sizes = _band_sizes(self.components.residuals(values)) / self.usual
        size, peak = _size_and_peak(sizes)
        return np.where((size > self.max_size) | (peak > self.max_peak), sizes.max(axis=1).argmax(axis=1), INSIDE)


def _band_sizes(residuals: np.ndarray) -> np.ndarray:
    """[rows, band widths, inputs]: each residual alone, and summed over a band around it, in which noise cancels."""
    inputs, bands = residuals.shape[1], [residuals]
    for share in BAND_SHARES:
        reach, band = max(1, round(share * inputs)), residuals
        for _ in range(3):  # three running sums make a bell
            sums = np.pad(band, ((0, 0), (reach + 1, reach))).cumsum(axis=1)
            band = sums[:, 2 * reach + 1 :] - sums[:, :inputs]
        bands.append(band)
    return np.abs(np.stack(bands, axis=1))


def _size_and_peak(sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.sqrt(np.mean(sizes[:, 0] ** 2, axis=1)), sizes.max(axis=(1, 2))
