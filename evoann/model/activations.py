"""The functions that units and output layers apply, in NumPy."""

from collections.abc import Callable

import numpy as np


def _logistic(z: np.ndarray) -> np.ndarray:
    gate = np.tanh(0.5 * z)  # no overflow, unlike 1 / (1 + exp(-z))
    gate += 1
    gate *= 0.5
    return gate


def _silu(z: np.ndarray) -> np.ndarray:
    z *= 0.5
    gate = np.tanh(z)
    gate += 1
    z *= gate
    return z


# Each may overwrite its argument.
ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "relu": lambda z: np.clip(z, 0.0, np.inf, out=z),  # thrice as quick as np.maximum
    "tanh": lambda z: np.tanh(z, out=z),
    "logistic": _logistic,
    "silu": _silu,
}


def softmax(logits: np.ndarray) -> np.ndarray:
    """Over the last axis, in float64."""
    odds = logits.astype(np.float64, order="F")  # reducing a short last axis is slow in the other order
    odds -= odds.max(axis=-1, keepdims=True)
    odds = np.exp(odds, out=odds)
    odds /= odds.sum(axis=-1, keepdims=True)
    return odds


def sharpen(probabilities: np.ndarray, sharpness: float) -> np.ndarray:
    """Temperature scaling: the probabilities raised to a power (1 / temperature), and scaled to sum to 1."""
    return softmax(sharpness * np.log(np.maximum(probabilities, 1e-30)))
