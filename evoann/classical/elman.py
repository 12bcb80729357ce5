"""Elman's recurrent network, for rows that are samples and not a time series."""

from itertools import islice

import numpy as np
from sklearn.utils import check_random_state

from evoann.classical.base import ClassicalClassifier, require_positive
from evoann.network.descent import gdx
from evoann.network.starting import nguyen_widrow_start

BLOCK_ROWS = 2048  # a block's states stay in the processor's cache
MIN_GRADIENT = 1e-5


class ElmanClassifier(ClassicalClassifier):
    """A layer of `hidden` tansig units fed its own last output, and one linear output a class.

    Each row is shown for `steps` time steps from an empty context, so no answer depends on the order of the rows.
    Training is gradient descent with momentum and an adaptive rate on the mean squared error, back through time.
    It ends after `epochs`, or at an error of `goal`. `loss_curve_` holds the training error of each epoch.
    """

    def __init__(
        self, hidden: int = 10, steps: int = 2, epochs: int = 1000, goal: float = 0.0, random_state: int | None = 0
    ) -> None:
        self.hidden = hidden
        self.steps = steps
        self.epochs = epochs
        self.goal = goal
        self.random_state = random_state

    def _learn(self, inputs: np.ndarray, codes: np.ndarray) -> None:
        for name in ("hidden", "steps", "epochs"):
            require_positive(name, getattr(self, name), whole=True)
        blocks = list(zip(_blocks(inputs), _blocks(self._one_hot(codes)), strict=True))
        cells = len(codes) * len(self.classes_)

        def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
            gradient = np.zeros_like(weights)
            error = sum(self._backward(weights, *block, gradient) for block in blocks)
            return error / cells, gradient * (2 / cells)

        self.weights_, least = self._start(inputs), np.inf
        self.loss_curve_: list[float] = []
        for weights, loss, gradient in islice(gdx(objective, self.weights_.copy()), self.epochs):
            self.loss_curve_.append(float(loss))
            if loss < least:  # the adaptive rate lets the error rise a little
                self.weights_, least = weights.copy(), loss
            if loss <= self.goal or gradient @ gradient < MIN_GRADIENT**2:
                break
        self.n_iter_ = len(self.loss_curve_)

    def _layers(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Views of a flat vector: input weights, context weights, hidden biases, output weights, output biases."""
        inputs, edge = self.n_features_in_, self.hidden * (self.n_features_in_ + self.hidden + 1)
        hidden = weights[:edge].reshape(self.hidden, -1)
        output = weights[edge:].reshape(-1, self.hidden + 1)
        return hidden[:, :inputs], hidden[:, inputs:-1], hidden[:, -1:], output[:, :-1], output[:, -1:]

    def _start(self, inputs: np.ndarray) -> np.ndarray:
        """Nguyen and Widrow's start, which spreads the units' active regions over the inputs' own ranges."""
        size = self.hidden * (self.n_features_in_ + self.hidden + 1) + len(self.classes_) * (self.hidden + 1)
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        weights = rng.uniform(-1, 1, size) / self.hidden
        entry, _, bias, _, _ = self._layers(weights)
        start = nguyen_widrow_start((self.n_features_in_, self.hidden, 1), rng)
        layer = start[: entry.size + self.hidden].reshape(self.hidden, -1)
        low = inputs.min(axis=0)
        high = inputs.max(axis=0)
        entry[:] = layer[:, :-1] / np.where(high > low, (high - low) / 2, np.inf)
        bias[:, 0] = layer[:, -1] - entry @ (high + low) / 2
        return weights

    def _forward(self, weights: np.ndarray, block: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
        """Each step's hidden state, (units, rows), and the outputs after the last, (classes, rows)."""
        entry, context, bias, output, output_bias = self._layers(weights)
        drive = entry @ block
        drive += bias
        states = [np.tanh(drive)]
        for _ in range(self.steps - 1):
            state = context @ states[-1]
            state += drive
            states.append(np.tanh(state, out=state))
        return states, output @ states[-1] + output_bias

    def _backward(self, weights: np.ndarray, block: np.ndarray, targets: np.ndarray, gradient: np.ndarray) -> float:
        """Returns the block's squared error, and adds half of its gradient to `gradient`."""
        _, context, _, output, _ = self._layers(weights)
        d_entry, d_context, d_bias, d_output, d_output_bias = self._layers(gradient)
        states, errors = self._forward(weights, block)
        errors -= targets
        d_output += errors @ states[-1].T
        d_output_bias += errors.sum(axis=1, keepdims=True)
        d_drive = delta = _through_tanh(output.T @ errors, states.pop())
        while states:
            d_context += delta @ states[-1].T
            delta = _through_tanh(context.T @ delta, states.pop())
            d_drive += delta
        d_entry += d_drive @ block.T
        d_bias += d_drive.sum(axis=1, keepdims=True)
        return float(np.vdot(errors, errors))

    def _outputs(self, inputs: np.ndarray) -> np.ndarray:
        return np.hstack([self._forward(self.weights_, block)[1] for block in _blocks(inputs)]).T


def _blocks(rows: np.ndarray) -> list[np.ndarray]:
    """Transposed, so that the long axis is the one that NumPy vectorises."""
    return [rows[start : start + BLOCK_ROWS].T for start in range(0, len(rows), BLOCK_ROWS)]


def _through_tanh(delta: np.ndarray, state: np.ndarray) -> np.ndarray:
    """delta · (1 - state²), using up both arrays."""
    state *= state
    state *= delta
    delta -= state
    return delta
