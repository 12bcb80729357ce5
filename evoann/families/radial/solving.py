"""A radial network from its hyperparameters: centres between the rows, and exact output weights."""

import numpy as np
from scipy.optimize import minimize

from evoann.families.radial.evidence import Hyperparameters
from evoann.families.radial.network import UNIT_SHAPES, RadialNetwork, squared_distances
from evoann.families.radial.ridge import cholesky_factor, ridge
from evoann.model.activations import softmax
from evoann.network.lapack import solve_lower

# A centre is a random blend of a row and its neighbours in other samples, so that an exported model holds no sample.
NEIGHBOURS, OWN_SHARE = 3, 0.5
MAX_SEARCHED_ROWS = 2000  # for those neighbours
MAX_SOLVED_CELLS = 16_000_000  # rows × units: more rows would take seconds and much memory, and gain little
REPLICATE_REACH = 0.25  # of the way to another group. A group may be a whole site, whose other samples lie further off
JITTER = 1e-8  # keeps the answers of wide units from being singular
CALIBRATION_ROWS = 400  # plenty to fit a factor, and a bias for each class
FACTOR_PRIOR, BIAS_PRIOR = 0.005, 0.3  # penalties on their squares; without them separate classes would have no end


def solve_radial(
    x: np.ndarray,
    y: np.ndarray,
    groups: np.ndarray,
    scales: np.ndarray,
    found: Hyperparameters,
    shape: str | None,
    units: int,
    class_weights: np.ndarray | None,
    rng: np.random.Generator,
    row_weights: np.ndarray | None = None,
) -> RadialNetwork:
    """`scales` has one for each column of `x`. For classes `y` has a column of 0 and 1 for each, and gives logits."""
    rows = rng.permutation(len(x))[: MAX_SOLVED_CELLS // (units + min(x.shape))]
    middle = x.mean(axis=0, dtype=np.float64)
    mean = np.average(y.astype(np.float64), 0, row_weights)
    y, z, noise = y[rows], (x[rows] - middle) * scales, found.noise
    features = [found.linear**0.5 * z, np.ones((len(z), 1))]
    reach = scales * found.sharpness
    points = x[rows] * reach
    centres = _centres(points, groups[rows], units if shape else 0, rng)
    if shape and len(centres):
        # As in Nyström's method, the penalty on the units' weights is their answers to each other.
        exact, answer = centres.astype(np.float64), UNIT_SHAPES[shape]
        factor = cholesky_factor(lambda: answer(squared_distances(exact, exact)), JITTER)
        features.append(solve_lower(factor, answer(squared_distances(points, exact)).T).T)
        noise += max(1 - np.vdot(features[-1].T, features[-1].T) / len(z), 0)  # what the centres cannot show
    left_out = 0 if class_weights is None else min(len(z), CALIBRATION_ROWS)
    roots = np.ones((len(z), 1)) if row_weights is None else np.sqrt(row_weights[rows, None])
    matrix = np.hstack(features)
    if row_weights is not None:
        matrix *= roots
    weights, predicted = ridge(matrix, roots * (y - mean), noise, left_out)
    linear, bias, by_unit = np.split(weights, [x.shape[1], x.shape[1] + 1])
    linear = linear * (found.linear**0.5 * scales)[:, None]
    linear = np.vstack([linear, bias + mean - middle @ linear])
    by_unit = solve_lower(factor, by_unit, transposed=True) if len(centres) else by_unit
    if class_weights is not None:
        truth, roots = y[:left_out], roots[:left_out]
        gain, biases = _calibration(predicted / roots + mean, truth, truth @ class_weights * roots[:, 0] ** 2)
        linear, by_unit = gain * linear, gain * by_unit
        linear[-1] += biases
    return RadialNetwork(shape or "gauss", *map(np.ascontiguousarray, (reach, centres, by_unit, linear)))


def _centres(points: np.ndarray, groups: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """At most `count`, from points in a random order. Copies count once, or their blend would be the row itself."""
    if count:
        points = points[:MAX_SEARCHED_ROWS]
        signatures = (points * rng.normal(size=points.shape[1])).sum(axis=1)
        distinct = np.sort(np.unique(signatures, return_index=True)[1])
        points, groups = points[distinct], groups[distinct]
    if not count or len(points) <= NEIGHBOURS:
        return np.zeros((0, points.shape[1]), np.float32)
    rough = (points - points.mean(axis=0)).astype(np.float32)
    distances = squared_distances(rough[:count], rough)
    replicates = _replicates(rough, groups) if len(np.unique(groups)) < len(groups) else None
    beyond_all = distances.max()  # so a sample gives a second row only where there are too few samples
    centres = OWN_SHARE * points[:count]
    each = np.arange(len(centres))
    last_blended = each
    for shares in (1 - OWN_SHARE) * rng.dirichlet(np.ones(NEIGHBOURS), len(centres)).T:
        if replicates is not None:
            np.add(distances, beyond_all, out=distances, where=replicates[last_blended])
        distances[each, last_blended] = np.inf
        last_blended = distances.argmin(axis=1)
        centres += shares[:, None] * points[last_blended]
    return centres.astype(np.float32)


def _replicates(points: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """For each pair, whether the second may be the first's sample again."""
    distances = squared_distances(points, points)
    in_one_group = groups[:, None] == groups
    to_another = distances.min(axis=1, where=~in_one_group, initial=np.inf, keepdims=True)
    return in_one_group & (distances < REPLICATE_REACH**2 * to_another)


def _calibration(predicted: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> tuple[float, np.ndarray]:
    """The factor, and each class's bias, that best turn least-squares outputs into logits (Platt 1999)."""
    penalties = np.r_[FACTOR_PRIOR, np.full(truth.shape[1], BIAS_PRIOR)]
    units = np.r_[4.0, np.ones(truth.shape[1])]  # the factor has the further way to go

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        point = point * units
        chances = softmax(point[0] * predicted + point[1:])
        pull = weights[:, None] * (chances - truth)
        misfit = -weights @ np.log(np.vecdot(chances, truth) + 1e-300)
        gradient = np.r_[np.vdot(pull, predicted), pull.sum(axis=0)] + penalties * point
        return misfit + penalties @ point**2 / 2, gradient * units

    found = minimize(loss, np.r_[1.0, np.zeros(truth.shape[1])], jac=True, method="L-BFGS-B", tol=1e-3).x * units
    return max(float(found[0]), 0), found[1:]
