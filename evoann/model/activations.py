"""The functions that units and output layers apply, in NumPy."""

from collections.abc import Callable

import numpy as np

# NumPy's tanh and arcsinh take three to five times as long as its exp and log, unless the CPU has AVX-512.
MAX_EXPONENT = 600.0  # its exp is still a float, and the inverse of that no denormal one
MAX_SQUARED = 1e150  # its square is still a float


def _one_plus_exp(z: np.ndarray, factor: float) -> np.ndarray:
    powers = z * factor
    powers = np.exp(np.clip(powers, -MAX_EXPONENT, MAX_EXPONENT, out=powers), out=powers)
    powers += 1
    return powers


def _tanh(z: np.ndarray) -> np.ndarray:
    z = np.divide(-2.0, _one_plus_exp(z, 2.0), out=z)
    z += 1
    return z


def asinh(values: np.ndarray) -> np.ndarray:
    sizes = np.abs(values)
    sizes = np.clip(sizes, 0.0, MAX_SQUARED, out=sizes)
    logs = sizes * sizes
    logs += 1
    logs = np.sqrt(logs, out=logs)
    logs += sizes
    logs = np.log(logs, out=logs)
    logs *= np.sign(values)
    return logs


# Each may overwrite its argument.
ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "relu": lambda z: np.clip(z, 0.0, np.inf, out=z),  # thrice as quick as np.maximum
    "tanh": _tanh,
    "logistic": lambda z: np.divide(1.0, _one_plus_exp(z, -1.0), out=z),
    "silu": lambda z: np.divide(z, _one_plus_exp(z, -1.0), out=z),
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
