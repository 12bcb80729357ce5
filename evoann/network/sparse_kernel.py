"""Levenberg-Marquardt for a sparse network, compiled. Rows lie along the vector lanes.

`genes` is [3, links]: each link's node, its source, and its node's kind. `x` is [columns, rows], and `y` is
[outputs + 1, rows], the targets and then each row's weight. `rows` is a multiple of LANES.
"""

from typing import Any

import numpy as np

from evoann.network.compiling import kernel, routine
from evoann.network.layers import Pointer, multiply, transpose
from evoann.network.simd import LANES, address, at, exp, if_above, load, log, splat, sqrt, store, total

LINEAR, TANH, SOFTPLUS, GAUSS, SQUARE, PRODUCT = range(6)  # in the order of NODE_KINDS
SQUARED, LOGISTIC, SOFTMAX = range(3)

FIRST_DAMPING, MIN_DAMPING, DAMPING_STEP = 1e-4, 1e-7, 8.0  # per row
ROUNDING = 3e-6  # of float32's sums: the diagonal is raised by this share
MAX_LEVERAGE = 0.9  # of a group: at 1, the network would have learnt it by heart
MAX_RETRIES = 4  # with more damping, of a step that fails
MIN_GAIN = 1e-3  # of the loss: a step that gains less is the last
HOPE = 2.0  # a child is given up if steps that each gained this many times its last could not reach its goal


@routine
def _source(x: Pointer, values: Pointer, source: int, rows: int) -> Pointer:
    """`values` has a row of ones for the bias, and then each node's."""
    return at(x, source * rows) if source >= 0 else at(values, (-1 - source) * rows)


@routine
def _forward(genes: Any, weights: Any, x: Pointer, values: Pointer, slopes: Pointer, rows: int) -> None:
    for link in range(len(weights)):
        node, kind, weight = genes[0, link], genes[2, link], weights[link]
        own, source = at(values, (node + 1) * rows), _source(x, values, genes[1, link], rows)
        is_first = link == 0 or genes[0, link - 1] != node
        if kind == PRODUCT:
            for i in range(0, rows, LANES):
                store(own, i, (load(source, i) + weight) * (splat(1) if is_first else load(own, i)))
            continue
        for i in range(0, rows, LANES):
            store(own, i, load(source, i) * weight + (splat(0) if is_first else load(own, i)))
        if kind != LINEAR and genes[0, link + 1] != node:  # the outputs come last, and are linear
            _activate(kind, own, at(slopes, node * rows), rows)


@routine
def _activate(kind: int, values: Pointer, slopes: Pointer, rows: int) -> None:
    for i in range(0, rows, LANES):
        z = load(values, i)
        if kind == TANH:
            value = 1 - 2 / (exp(z + z) + 1)
            slope = 1 - value * value
        elif kind == SOFTPLUS:
            odds = exp(z)
            value, slope = if_above(z, 15, z, log(odds + 1)), odds / (odds + 1)
        elif kind == GAUSS:
            value = exp(0 - z * z)
            slope = -2 * z * value
        else:
            value, slope = z * z, z + z
        # Products of slopes near zero would be denormal, and slow.
        store(values, i, if_above(value * value, 1e-12, value, 0 * value))
        store(slopes, i, if_above(slope * slope, 1e-8, slope, 0))


@routine
def _loss(kind: int, out: Pointer, y: Pointer, outputs: int, rows: int, roots: Pointer, residuals: Pointer) -> float:
    """Half the deviance. It leaves the root of each output's curvature, and its residuals over that root."""
    loss = splat(0)
    for i in range(0, rows, LANES):
        weight = load(y, outputs * rows + i)
        top, odds = splat(0), splat(1)  # with two classes, the first has the logit 0
        if kind != SQUARED:
            top = top if kind == LOGISTIC else load(out, i)
            for cell in range(i, outputs * rows, rows):
                top = if_above(load(out, cell), top, load(out, cell), top)
            odds = exp(0 - top) if kind == LOGISTIC else splat(0)
            for cell in range(i, outputs * rows, rows):
                odds += exp(load(out, cell) - top)
            loss += weight * (top + log(odds))
        for cell in range(i, outputs * rows, rows):
            predicted, target, curvature = load(out, cell), load(y, cell), splat(1)
            if kind == SQUARED:
                loss += 0.5 * weight * (target - predicted) * (target - predicted)
            else:
                loss -= weight * target * predicted
                predicted = exp(predicted - top) / odds
                # Twice its diagonal bounds the softmax's Hessian, so that each output can be taken alone.
                curvature = predicted * (1 - predicted) * (2 if kind == SOFTMAX else 1) + 1e-4
            store(roots, cell, sqrt(weight * curvature))
            store(residuals, cell, (target - predicted) * sqrt(weight / curvature))
    return total(loss)


@routine
def _backward(genes: Any, weights: Any, x: Pointer, work: Any, outputs: int, output: int, linked: Any) -> int:
    """One output's effects and Jacobian. `linked` gets the links that reach it, and their number is returned."""
    values, slopes, effects, roots, _, jacobian = _parts(work, genes[0, -1] + 1, outputs)
    rows, last = work.shape[1], genes[0, -1] + 1 - outputs + output
    count = 0
    for i in range(0, (last + 1) * rows, LANES):
        store(effects, i, load(roots, i + (output - last) * rows) if i >= last * rows else splat(0))
    for link in range(len(weights) - 1, -1, -1):
        node, kind = genes[0, link], genes[2, link]
        reaches = node == last
        for later in range(count):
            reaches |= genes[1, linked[later]] == -2 - node
        if not reaches:
            continue
        effect, row = at(effects, node * rows), at(jacobian, count * rows)
        if kind != LINEAR and kind != PRODUCT and genes[0, link + 1] != node:
            for i in range(0, rows, LANES):
                store(effect, i, load(effect, i) * load(slopes, node * rows + i))
        other = link if kind != PRODUCT else link + 1 if genes[0, link + 1] == node else link - 1
        factor, offset = _source(x, values, genes[1, other], rows), weights[other] if kind == PRODUCT else 0.0
        for i in range(0, rows, LANES):
            store(row, i, load(effect, i) * (load(factor, i) + offset))
        if genes[1, link] < -1:
            below = at(effects, (-2 - genes[1, link]) * rows)
            passed, gain = (row, 1.0) if kind == PRODUCT else (effect, weights[link])
            for i in range(0, rows, LANES):
                store(below, i, load(below, i) + load(passed, i) * gain)
        linked[count] = link
        count += 1
    return count


@routine
def _parts(work: Any, nodes: int, outputs: int) -> tuple[Pointer, ...]:
    """In `work`, one after the other: values, slopes, effects, roots, residuals and the Jacobian."""
    start, rows = address(work), work.shape[1]
    roots = at(start, (3 * nodes + 1) * rows)
    slopes, effects = at(start, (nodes + 1) * rows), at(start, (2 * nodes + 1) * rows)
    return start, slopes, effects, roots, at(roots, outputs * rows), at(roots, 2 * outputs * rows)


@routine
def _measure(genes: Any, weights: Any, x: Any, y: Any, kind: int, work: Any) -> float:
    nodes, outputs, rows = genes[0, -1] + 1, len(y) - 1, y.shape[1]
    values, slopes, _, roots, residuals, _ = _parts(work, nodes, outputs)
    for i in range(0, rows, LANES):
        store(values, i, 1)
    _forward(genes, weights, address(x), values, slopes, rows)
    return _loss(kind, at(values, (nodes + 1 - outputs) * rows), address(y), outputs, rows, roots, residuals)


@routine
def _normal_equations(genes: Any, weights: Any, x: Any, outputs: int, work: Any, linked: Any, system: Any) -> None:
    """JᵀJ, with the gradient as its last row."""
    rows, size = work.shape[1], len(weights)
    residuals, jacobian = _parts(work, genes[0, -1] + 1, outputs)[4:]
    for a in range(size + 1):
        for b in range(size):
            system[a, b] = 0
    for output in range(outputs):
        count = _backward(genes, weights, address(x), work, outputs, output, linked)
        width = (count + LANES) // LANES * LANES
        for i in range(0, (width - count) * rows, LANES):
            store(jacobian, count * rows + i, load(residuals, output * rows + i) if i < rows else splat(0))
        turned, products = at(jacobian, width * rows), at(jacobian, 2 * width * rows)
        transpose(jacobian, width, rows, turned)
        multiply(products, jacobian, rows, 1, turned, count + 1, rows, width, False)
        linked[count] = size
        for a in range(count + 1):
            for b in range(count):
                system[linked[a], linked[b]] += products[a * width + b]


@routine
def _factorise(system: Any, weights: Any, ridge: float, damping: float, factor: Any) -> None:
    """Cholesky's method, carried on through the gradient."""
    size = len(weights)
    for a in range(size + 1):
        for b in range(min(a + 1, size)):
            value = system[a, b] - (ridge * weights[b] if a == size else 0.0)
            for c in range(b):
                value -= factor[a, c] * factor[b, c]
            pivot = value + ridge + damping + ROUNDING * system[b, b]
            # A link that only repeats the earlier ones is held still.
            pivot = pivot if pivot > ROUNDING / 2 * system[b, b] else system[b, b]
            factor[a, b] = np.sqrt(pivot) if a == b else value / factor[b, b]


@routine
def _step(factor: Any, weights: Any, trial: Any) -> None:
    size = len(weights)
    for a in range(size - 1, -1, -1):
        factor[size, a] /= factor[a, a]
        for b in range(a):
            factor[size, b] -= factor[a, b] * factor[size, a]
        trial[a] = weights[a] + factor[size, a]


@routine
def _penalty(weights: Any, ridge: float) -> float:
    squares = 0.0
    for link in range(len(weights)):
        squares += weights[link] ** 2
    return 0.5 * ridge * squares


@kernel
def train(
    genes: Any, weights: Any, x: Any, y: Any, kind: int, ridge: float, least: float, steps: int, goal: float, work: Any
) -> float:
    """Improve `weights` in place, and return their loss above the `least` that any could have, with its penalty."""
    size, rows = len(weights), y.shape[1]
    system, factor = np.empty((size + 1, size)), np.empty((size + 1, size))
    trial, linked = np.empty(size), np.empty(size + 1, np.int64)
    loss, damping = _measure(genes, weights, x, y, kind, work) + _penalty(weights, ridge) - least, FIRST_DAMPING
    for step in range(steps):
        _normal_equations(genes, weights, x, len(y) - 1, work, linked, system)
        gain = 0.0
        for _ in range(MAX_RETRIES):
            _factorise(system, weights, ridge, damping * rows, factor)
            _step(factor, weights, trial)
            gain = loss - (_measure(genes, trial, x, y, kind, work) + _penalty(trial, ridge) - least)
            if gain > 0:
                break
            damping *= DAMPING_STEP**2
        if not gain > 0:
            break
        for link in range(size):
            weights[link] = trial[link]
        loss, damping = loss - gain, max(damping / DAMPING_STEP, MIN_DAMPING)
        if step and (gain < MIN_GAIN * loss or loss - HOPE * gain * (steps - step - 1) > goal):
            break
    return loss


@kernel
def linearise(genes: Any, weights: Any, x: Any, y: Any, kind: int, output: int, work: Any, linked: Any) -> int:
    """Fill `work` for one output. The first output's call measures the network; the others build on it."""
    if output == 0:
        _measure(genes, weights, x, y, kind, work)
    return _backward(genes, weights, address(x), work, len(y) - 1, output, linked)


@kernel
def assess(
    genes: Any, weights: Any, x: Any, y: Any, kind: int, ridge: float, groups: Any, work: Any, whitening: Any
) -> float:
    """Fill `whitening` with the inverse of the Hessian's Cholesky factor, and return the loss's optimism.

    That is what it would rise by, were each of the rows' `groups` left out of the training that predicts it. For lone
    rows this is the virtual leave-one-out of Monari and Dreyfus (2002). A group has one leverage for all its rows.
    """
    size, outputs, rows = len(weights), len(y) - 1, y.shape[1]
    system, factor, linked = np.empty((size + 1, size)), np.empty((size + 1, size)), np.empty(size + 1, np.int64)
    _measure(genes, weights, x, y, kind, work)
    _normal_equations(genes, weights, x, outputs, work, linked, system)
    _factorise(system, weights, ridge, 0.0, factor)
    for a in range(size):
        for b in range(a + 1):
            value = 1.0 if a == b else 0.0
            for c in range(b, a):
                value -= factor[a, c] * whitening[c, b]
            whitening[a, b] = value / factor[a, a]
    if not len(groups):
        return 0.0
    residuals, jacobian = _parts(work, genes[0, -1] + 1, outputs)[4:]
    count, width = groups[-1] + 1, (size + LANES - 1) // LANES * LANES
    gradients, squares = np.zeros((count, width), np.float32), np.zeros(count, np.float32)
    turned = np.zeros((size, width), np.float32)
    for output in range(outputs):
        reaching = _backward(genes, weights, address(x), work, outputs, output, linked)
        for row in range(len(groups)):
            residual, own = residuals[output * rows + row], at(address(gradients), groups[row] * width)
            squares[groups[row]] += residual * residual
            for link in range(reaching):
                own[linked[link]] += jacobian[link * rows + row] * residual
    for a in range(size):
        for b in range(a + 1):
            turned[b, a] = whitening[a, b]
    multiply(jacobian, address(gradients), width, 1, address(turned), count, size, width, False)
    optimism = 0.0
    for group in range(count):
        pulls = splat(0)
        for i in range(group * width, (group + 1) * width, LANES):
            pulls += load(jacobian, i) * load(jacobian, i)
        leverage = min(total(pulls) / (squares[group] + 1e-20), MAX_LEVERAGE)
        optimism += total(pulls) * (1 - leverage / 2) / (1 - leverage) ** 2
    return optimism
