"""Specht's networks, which weigh the training rows by their distance: the GRNN and the PNN."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax

from evoann.classical.base import ClassicalClassifier, ClassicalRegressor
from evoann.classical.radial import RadialLayer


class GRNNRegressor(ClassicalRegressor):
    """Generalised regression network (MATLAB's `newgrnn`): the targets' mean, weighted by radial units."""

    def __init__(self, spread: float = 1.0) -> None:
        self.spread = spread

    def _learn(self, inputs: np.ndarray, targets: np.ndarray) -> None:
        self.layer_ = RadialLayer(inputs, self.spread)
        self.weights_ = np.column_stack([targets, np.ones(len(targets))])

    def _outputs(self, inputs: np.ndarray) -> np.ndarray:
        sums, _ = self.layer_.sums(inputs, self.weights_)
        return sums[:, :-1] / sums[:, -1:]


class GRNNClassifier(ClassicalClassifier):
    """A GRNN on one 0/1 output a class, so that each output is its class's share of the units' answers."""

    def __init__(self, spread: float = 1.0) -> None:
        self.spread = spread

    def _learn(self, inputs: np.ndarray, codes: np.ndarray) -> None:
        self.layers_ = [RadialLayer(inputs[codes == code], self.spread) for code in range(len(self.classes_))]

    def _outputs(self, inputs: np.ndarray) -> np.ndarray:
        """Log shares, which still rank the rows where the shares have rounded to 0 and 1."""
        by_class = (layer.sums(inputs, np.ones((len(layer.units), 1))) for layer in self.layers_)
        return log_softmax(np.hstack([peaks + np.log(sums) for sums, peaks in by_class]), axis=1)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        return np.exp(self._checked_outputs(X))


class PNNClassifier(GRNNClassifier):
    """Probabilistic network (MATLAB's `newpnn`): the class whose units sum highest, as in a GRNN of that spread."""

    def __init__(self, spread: float = 0.1) -> None:
        self.spread = spread
