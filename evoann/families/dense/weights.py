"""Variation of one dense network's weights. Each operator returns new weights, and leaves its parents' as they were."""

from itertools import pairwise

import numpy as np

from evoann.model.weights import Weights
from evoann.network.starting import random_layer

NEW_WEIGHT_SCALE = 0.05  # new connections start this small, so the child begins as good as its parent
MEAN_SLOPE = 0.5  # of a hidden unit: a rectifier passes about half of its inputs on


def _strongest(layers: tuple[np.ndarray, ...], layer: int, count: int) -> np.ndarray:
    """The `count` units of a layer whose incoming and outgoing weights are largest together."""
    incoming, outgoing = layers[layer], layers[layer + 1][:, :-1]
    strength = np.einsum("ij,ij->i", incoming, incoming) * np.einsum("ij,ij->j", outgoing, outgoing)
    return np.sort(np.argsort(-strength, kind="stable")[:count])


def resize(weights: Weights, hidden: tuple[int, ...], rng: np.random.Generator) -> Weights:
    """Give each hidden layer its new width: the weakest units go, or new ones join."""
    layers = list(weights.layers)
    for number, width in enumerate(hidden):
        incoming, outgoing = layers[number : number + 2]
        extra = width - len(incoming)
        if extra < 0:
            kept = _strongest(tuple(layers), number, width)
            layers[number : number + 2] = incoming[kept], outgoing[:, np.append(kept, -1)]
        elif extra:
            faint = NEW_WEIGHT_SCALE * random_layer(len(outgoing), width, rng)[:, :extra]
            layers[number] = np.vstack([incoming, random_layer(extra, incoming.shape[1] - 1, rng)])
            layers[number + 1] = np.hstack([outgoing[:, :-1], faint, outgoing[:, -1:]])
    return Weights(weights.columns, tuple(layers))


def add_layer(weights: Weights, width: int, rng: np.random.Generator) -> Weights:
    """A new last hidden layer: near the identity after another, or holding a linear model's old outputs."""
    *below, last = weights.layers
    if below:
        width = len(below[-1])
        new = NEW_WEIGHT_SCALE * random_layer(width, width, rng) + np.eye(width, width + 1, dtype=np.float32)
        return Weights(weights.columns, (*below, new, last))
    new = random_layer(width, last.shape[1] - 1, rng)
    shared = min(width, len(last))
    new[:shared] = last[:shared]
    return Weights(
        weights.columns,
        (new, NEW_WEIGHT_SCALE * random_layer(len(last), width, rng) + np.eye(len(last), width + 1, dtype=np.float32)),
    )


def remove_layer(weights: Weights) -> Weights:
    """Without the last hidden layer: its weights are multiplied into the output's, as if it were linear."""
    *below, gone, last = weights.layers
    merged = MEAN_SLOPE * last[:, :-1] @ gone
    merged[:, -1] += last[:, -1]
    return Weights(weights.columns, (*below, merged))


def perturb(weights: Weights, strength: float, rng: np.random.Generator) -> Weights:
    """Shrink every weight a little and add noise (Ash and Adams 2020), which keeps a trained network able to learn."""
    layers = (
        np.float32(1 - strength) * layer + np.float32(strength) * random_layer(len(layer), layer.shape[1] - 1, rng)
        for layer in weights.layers
    )
    return Weights(weights.columns, tuple(layers))


def cross(first: Weights, second: Weights, shares: tuple[tuple[int, int], ...]) -> Weights:
    """Whole units from two networks of one depth, side by side; `shares` counts each one's in each hidden layer.

    A unit keeps its weights from and to its own parent's units, so the child starts near the parents' average.
    """
    parents = (first, second.aligned(first.columns))
    if not shares:
        return Weights(first.columns, ((parents[0].layers[0] + parents[1].layers[0]) / 2,))
    widths = [len(first.columns), *map(sum, shares), len(first.layers[-1])]
    layers = [np.zeros((units, inputs + 1), np.float32) for inputs, units in pairwise(widths)]
    for side, parent in enumerate(parents):
        source = place = np.arange(widths[0] + 1)
        for number, share in enumerate(shares):
            kept = _strongest(parent.layers, number, share[side])
            rows = np.arange(len(kept)) + side * share[0]
            layers[number][rows[:, None], place] = parent.layers[number][kept[:, None], source]
            source = np.append(kept, -1)
            place = np.append(rows, -1)
        layers[-1][:, place] += parent.layers[-1][:, source] / 2
    return Weights(first.columns, tuple(layers))
