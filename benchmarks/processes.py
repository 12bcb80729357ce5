"""Simulated processes with a known response, and the classic designs to explore them with. Units are coded."""

from itertools import combinations, product

import numpy as np

NOISE = 0.08  # of the response's deviation over the cube
TRUTHS = ("quadratic", "peak", "saturating")
SHARP_PEAKS = ("narrow peak", "long-tailed peak")


def box_behnken(factors):
    runs = np.zeros((factors * (factors - 1) // 2, 4, factors))
    for block, pair in zip(runs, combinations(range(factors), 2), strict=True):
        block[:, pair] = list(product((-1, 1), repeat=2))
    return np.vstack([*runs, np.zeros((5 + (factors > 4), factors))])


def central_composite(factors):
    corners = np.array(list(product((-1.0, 1.0), repeat=factors)))
    corners = corners[corners.prod(axis=1) > 0] if factors > 4 else corners
    axial = round(len(corners) ** 0.25, 3) * np.eye(factors)
    return np.vstack([corners, axial, -axial, np.zeros((6, factors))])


DESIGNS = {"Box-Behnken": box_behnken, "central composite": central_composite}


def process(truth, factors, rng):
    """The response, as a function of [rows, factors], with a mean of 50 and a deviation of 5 over the cube."""
    middle, turn = rng.uniform(-0.6, 0.6, factors), np.eye(factors) + rng.normal(0, 0.2, (factors, factors))
    widths, rates = rng.uniform(0.9, 1.8, factors) * (factors / 3) ** 0.5, rng.uniform(0.5, 1.5, factors)

    def raw(x):
        if truth == "saturating":
            return np.prod(1 - np.exp(-rates * (x + 2.1)), axis=1)
        squares = np.square((x - middle) @ turn / widths).sum(axis=1)
        if truth == "long-tailed peak":
            return 1 / (1 + squares)
        return -squares if truth == "quadratic" else np.exp(-squares * (2 if truth == "narrow peak" else 1))

    usual = raw(rng.uniform(-1, 1, (2000, factors)))
    return lambda x: 50 + 5 * (raw(np.atleast_2d(x)) - usual.mean()) / usual.std()


def measured(response, x, rng):
    return response(x) + rng.normal(0, 5 * NOISE, len(x))


def plain_quadratic(x, y):
    """By least squares, as a function of [rows, factors]."""

    def terms(rows):
        first, second = np.triu_indices(rows.shape[1])
        return np.column_stack([np.ones(len(rows)), rows, rows[:, first] * rows[:, second]])

    weights = np.linalg.lstsq(terms(x), y)[0]
    return lambda rows: terms(np.atleast_2d(rows)) @ weights
