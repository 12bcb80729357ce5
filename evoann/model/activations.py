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
    "relu": lambda z: np.maximum(z, np.zeros(z.shape[-1:], z.dtype), out=z),  # thrice as quick as a scalar zero
    "tanh": lambda z: np.tanh(z, out=z),
    "logistic": _logistic,
    "silu": _silu,
}


def softmax(logits: np.ndarray) -> np.ndarray:
    """Over the last axis, in float64."""
    odds = np.moveaxis(logits, -1, 0).astype(np.float64, order="C")  # reducing a short last axis is slow
    odds -= odds.max(axis=0)
    np.exp(odds, out=odds)
    odds /= odds.sum(axis=0)
    return np.moveaxis(odds, 0, -1)


def sharpen(probabilities: np.ndarray, sharpness: float) -> np.ndarray:
    """Temperature scaling: the probabilities raised to a power (1 / temperature), and scaled to sum to 1."""
    return softmax(sharpness * np.log(np.maximum(probabilities, 1e-30)))
