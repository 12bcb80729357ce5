"""The log coding of skewed targets, such as concentrations, whose errors grow with their values."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from evoann.data.table import Outputs
from evoann.model.steps import Numbers, Step

MIN_SKEW = 1.0  # below this, logs gain nothing
KNEE_QUANTILE = 0.01  # of the values above zero: asinh is a logarithm above it, and a straight line down to zero
MAX_OVERSHOOT = 3  # a prediction stops at this many times the largest training value, since sinh soon overflows
STRAIGHT_KNEE = 100  # in largest values: so high a knee leaves a target that is not skewed as it is


@dataclass(frozen=True, eq=False)
class Logarithm(Step):
    """From a network's output to a standardised target: gain · sinh(output · scale + center) + offset."""

    scale: np.ndarray
    center: np.ndarray
    ceiling: np.ndarray  # of the size of what sinh is given
    gain: np.ndarray
    offset: np.ndarray

    @classmethod
    def fit(cls, standardised: np.ndarray, outputs: Outputs) -> "Logarithm | None":
        """None if no target is both skewed and never negative."""
        skewed = np.array(outputs.never_negative) & (np.mean(standardised**3, axis=0) > MIN_SKEW)
        if not skewed.any():
            return None
        offset = -np.divide(outputs.center, outputs.scale, out=np.zeros(len(skewed)), where=skewed)
        sizes = standardised - offset
        gain = STRAIGHT_KNEE * (1 + np.abs(sizes).max(axis=0))
        gain[skewed] = [np.quantile(each[each > 1e-9], KNEE_QUANTILE) for each in sizes.T[skewed]]
        logs = np.arcsinh(sizes / gain)
        ceiling = np.where(skewed, np.arcsinh(MAX_OVERSHOOT * sizes.max(axis=0) / gain), 1)
        return cls(np.maximum(logs.std(axis=0), 1e-12), logs.mean(axis=0), ceiling, gain, offset)

    def logs(self, standardised: np.ndarray) -> np.ndarray:
        """What a network is trained to give: the inverse of `apply`."""
        return (np.arcsinh((standardised - self.offset) / self.gain) - self.center) / self.scale

    def apply(self, outputs: np.ndarray) -> np.ndarray:
        logs = np.clip(outputs * self.scale + self.center, -self.ceiling, self.ceiling)
        return self.gain * np.sinh(logs) + self.offset

    def numbers(self, inputs: Sequence[str], outputs: Sequence[str]) -> Iterator[Numbers]:
        for name, values in vars(self).items():
            yield Numbers(f"log {name}", values, to=outputs)
