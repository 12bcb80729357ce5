"""Starting weights."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np


def random_layer(units: int, inputs: int, rng: np.random.Generator) -> np.ndarray:
    """Uniform weights that keep the signal's variance (LeCun), as [units, inputs + 1]."""
    layer = rng.random((units, inputs + 1), np.float32)
    layer -= 0.5
    layer *= (12 / max(inputs, 1)) ** 0.5
    return layer


def random_start(sizes: Sequence[int], rng: np.random.Generator) -> np.ndarray:
    """Flat weights. The last layer starts small: what training cannot see of it would stay as noise."""
    layers = [random_layer(units, inputs, rng) for inputs, units in pairwise(sizes)]
    layers[-1] *= 0.3 if len(layers) > 1 else 0.01
    return np.concatenate([layer.ravel() for layer in layers])


def nguyen_widrow_start(sizes: Sequence[int], rng: np.random.Generator) -> np.ndarray:
    """Flat weights that spread the hidden units' active regions over inputs in [-1, 1] (Nguyen and Widrow 1990)."""
    layers = [random_layer(units, inputs, rng) for inputs, units in pairwise(sizes)]
    for layer in layers[:-1]:
        units, inputs = len(layer), layer.shape[1] - 1
        norm = 0.7 * units ** (1 / inputs)
        layer[:, :-1] *= norm / np.linalg.norm(layer[:, :-1], axis=1, keepdims=True)
        layer[:, -1] = np.linspace(-norm, norm, units) * np.sign(layer[:, 0]) if units > 1 else 0
    return np.concatenate([layer.ravel() for layer in layers])
