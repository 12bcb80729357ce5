"""Levenberg-Marquardt (Hagan and Menhaj 1994). Its time goes into BLAS, so it needs no compiled loop."""

from collections.abc import Sequence

import numpy as np

from evoann.errors import EvoANNError
from evoann.model.activations import ACTIVATIONS, softmax
from evoann.model.weights import Weights
from evoann.network.descent import Epochs
from evoann.network.net import Net

MAX_CELLS = 50_000_000  # of the Jacobian


def levenberg_marquardt(
    net: Net, weights: np.ndarray, x: np.ndarray, y: np.ndarray, rows: np.ndarray, penalty: float
) -> Epochs:
    """Under softmax, the Gauss-Newton step for cross-entropy. `penalty` is the L2 weight beside the summed loss."""
    from scipy.linalg.lapack import dposv

    cells = len(rows) * net.sizes[-1] * net.n_weights
    if cells > MAX_CELLS:
        raise EvoANNError(
            f"Levenberg-Marquardt is limited to {MAX_CELLS:,} rows × outputs × weights, and this network needs "
            f"{cells:,}. Use a smaller network, or the adam trainer."
        )
    inputs = np.ascontiguousarray(x[rows, : net.sizes[0]].T, np.float64)
    targets = y[rows].T.astype(np.float64)
    columns = np.arange(net.sizes[0])
    targets, row_weights = np.split(targets, [net.sizes[-1]])
    row_roots = np.sqrt(row_weights.prod(axis=0))

    def measure(flat: np.ndarray) -> tuple[float, tuple[np.ndarray, ...], list[np.ndarray], list[np.ndarray]]:
        layers = Weights.from_flat(columns, net.sizes[1:], flat).layers
        values, sums = _forward(layers, net.activations, inputs)
        if net.loss == "softmax":
            loss = -np.sum(targets * np.log(softmax(sums[-1].T).T + 1e-300))
        else:
            loss = 0.5 * np.sum((row_roots * (sums[-1] - targets)) ** 2)
        return float(loss + 0.5 * penalty * flat @ flat), layers, values, sums

    weights, damping = weights.astype(np.float64), 1e-3
    loss, layers, values, sums = measure(weights)
    while True:
        roots, residuals = _square_root(net.loss, sums[-1], targets, row_roots)
        jacobian = _jacobian(layers, net.activations, values, sums, roots)
        gradient = jacobian @ residuals + penalty * weights
        # With more weights than residuals, Woodbury's identity gives the same step from the smaller system.
        dual = jacobian.shape[0] > jacobian.shape[1]
        gram, wanted = (jacobian.T @ jacobian, gradient @ jacobian) if dual else (jacobian @ jacobian.T, gradient)
        while True:
            system = gram.copy()
            system.flat[:: len(gram) + 1] += damping + penalty
            _, solved, singular = dposv(system.T, wanted, overwrite_a=True)
            if not singular:
                trial = weights - ((gradient - jacobian @ solved) / (damping + penalty) if dual else solved)
                measured = measure(trial)
                if measured[0] < loss:
                    break
            damping = damping * 10
            if damping > 1e10:
                return
        weights, (loss, layers, values, sums), damping = trial, measured, max(damping / 10, 1e-12)
        yield weights, loss / len(rows), gradient / len(rows)


def _forward(
    layers: Sequence[np.ndarray], activations: Sequence[str], inputs: np.ndarray
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """What enters each layer, and its weighted sums, all [units, rows]."""
    values, sums = [inputs], []
    for number, layer in enumerate(layers):
        sums.append(layer[:, :-1] @ values[-1] + layer[:, -1:])
        if number < len(activations):
            values.append(ACTIVATIONS[activations[number]](sums[-1].copy()))
    return values, sums


def _square_root(
    loss: str, outputs: np.ndarray, targets: np.ndarray, row_roots: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """R [outputs, residuals a row, rows] and r, such that R Rᵀ is the loss's curvature and R r its gradient."""
    identity = np.eye(len(outputs))[:, :, None]
    if loss != "softmax":
        return identity * row_roots, (row_roots * (outputs - targets)).ravel()
    p = softmax(outputs.T).T + 1e-12
    weight = targets.sum(axis=0)
    if len(p) == 2:  # the curvature has rank one, which halves the work
        root = np.sqrt(weight * p[0] * p[1])
        return np.array([[-root], [root]]), (weight * p[1] - targets[1]) / root
    root = np.sqrt(weight * p)
    return (identity - p[:, None]) * root, ((weight * p - targets) / root).ravel()


def _jacobian(
    layers: Sequence[np.ndarray],
    activations: Sequence[str],
    values: list[np.ndarray],
    sums: list[np.ndarray],
    deltas: np.ndarray,
) -> np.ndarray:
    """[weights, residuals], by backpropagating every residual at once."""
    end = sum(layer.size for layer in layers)
    jacobian = np.empty((end, *deltas.shape[1:]))
    for number, layer in reversed(list(enumerate(layers))):
        block = jacobian[end - layer.size : end].reshape(*layer.shape, *deltas.shape[1:])
        np.multiply(deltas[:, None], values[number][None, :, None], out=block[:, :-1])
        block[:, -1], end = deltas, end - layer.size
        if number:
            deltas = (layer[:, :-1].T @ deltas.reshape(len(layer), -1)).reshape(-1, *deltas.shape[1:])
            deltas *= _slope(activations[number - 1], sums[number - 1], values[number])[:, None]
    return jacobian.reshape(len(jacobian), -1)


def _slope(activation: str, z: np.ndarray, value: np.ndarray) -> np.ndarray:
    if activation == "relu":
        return z > 0
    if activation == "silu":
        return value + ACTIVATIONS["logistic"](z) * (1 - value)
    return 1 - value * value if activation == "tanh" else value * (1 - value)
