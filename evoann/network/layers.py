"""The compiled pieces of a training step, each a pass over one layer.

Activations are [units, width] with the rows of a batch along `width`, so even a one-unit layer fills the lanes.
Weights are [units, stride], with `stride` the number of inputs rounded up to whole vectors.
"""

from typing import Any

from evoann.network.compiling import routine
from evoann.network.simd import (
    LANES,
    advance,
    at,
    exp,
    if_above,
    load,
    log,
    product,
    rough_inverse_root,
    splat,
    sqrt,
    store,
    total,
    transpose_block,
    uniform,
)

Pointer = Any

RELU, TANH, LOGISTIC, SILU, LINEAR = range(5)
SQUARED, SOFTMAX, ABSOLUTE = range(3)


@routine
def multiply(
    out: Pointer,
    left: Pointer,
    row_step: int,
    depth_step: int,
    right: Pointer,
    rows: int,
    depth: int,
    width: int,
    add: bool,
) -> None:
    product(out, left, row_step, depth_step, right, rows, depth, width, add)


@routine
def transpose(source: Pointer, rows: int, columns: int, target: Pointer) -> None:
    for row in range(0, rows, LANES):
        for column in range(0, columns, LANES):
            transpose_block(at(source, row * columns + column), columns, at(target, column * rows + row), rows)


@routine
def jitter(values: Pointer, count: int, spread: float, random: Pointer) -> None:
    state = load(random, 0)
    for i in range(0, count, LANES):
        state = advance(state)
        store(values, i, load(values, i) + uniform(state) * (spread * 1.732))
    store(random, 0, state)


@routine
def activate(
    values: Pointer, slopes: Pointer, bias: Pointer, units: int, width: int, kind: int, dropout: float, random: Pointer
) -> None:
    """Add the bias and apply the activation in place, keeping its derivative for the backward pass."""
    state, threshold, boost = load(random, 0), splat(2 * dropout - 1), splat(1 / (1 - dropout))
    for unit in range(units):
        for i in range(unit * width, (unit + 1) * width, LANES):
            z = load(values, i) + bias[unit]
            if kind == RELU:
                value, slope = if_above(z, 0, z, 0), if_above(z, 0, 1, 0)
            elif kind == LINEAR:
                value, slope = z, splat(1)
            elif kind == TANH:
                value = 2 / (1 + exp(-2 * z)) - 1
                slope = 1 - value * value
            else:
                gate = 1 / (1 + exp(0 - z))
                value, slope = gate, gate - gate * gate
                if kind == SILU:
                    value, slope = z * gate, gate + z * slope
            if dropout > 0:
                state = advance(state)
                kept = if_above(uniform(state), threshold, boost, 0)
                value, slope = value * kept, slope * kept
            store(values, i, value)
            store(slopes, i, slope)
    store(random, 0, state)


@routine
def compare(
    outputs: Pointer, errors: Pointer, shares: Pointer, units: int, width: int, kind: int, scale: float
) -> float:
    """Turn the targets in `errors` into scale · d loss / d output, and return the summed loss.

    Each row counts by its `shares`; and under SOFTMAX, by the sum of its targets too.
    """
    summed = splat(0)
    end = units * width
    for start in range(0, width, LANES):
        real = load(shares, start)
        loss = splat(0)
        if kind == SOFTMAX:
            top, weight, mass = load(outputs, start), splat(0), splat(0)
            for i in range(start, end, width):
                top = if_above(load(outputs, i), top, load(outputs, i), top)
            for i in range(start, end, width):
                z, target = load(outputs, i) - top, load(errors, i)
                odds = exp(z)
                store(outputs, i, odds)
                loss, weight, mass = loss - target * z, weight + target, mass + odds
            loss = loss + weight * log(mass)
            weight = weight / mass
            for i in range(start, end, width):
                store(errors, i, (load(outputs, i) * weight - load(errors, i)) * real * scale)
        else:
            for i in range(start, end, width):
                error = load(outputs, i) - load(errors, i)
                if kind == SQUARED:
                    loss = loss + 0.5 * error * error
                else:
                    size = sqrt(error * error + 1e-4)  # |error|, rounded off near zero
                    loss, error = loss + size, error / size
                store(errors, i, error * real * scale)
        summed = summed + loss * real
    return total(summed)


@routine
def chain(errors: Pointer, slopes: Pointer, bias_gradient: Pointer, units: int, width: int) -> None:
    """Carry the errors back through the activation, into `slopes`, and add them to the bias gradient."""
    for unit in range(units):
        summed = splat(0)
        for i in range(unit * width, (unit + 1) * width, LANES):
            delta = load(errors, i) * load(slopes, i)
            store(slopes, i, delta)
            summed = summed + delta
        bias_gradient[unit] += total(summed)


@routine
def adam(weights: Pointer, size: int, count: int, rate: float, keep: float) -> None:
    """AdamW (Loshchilov and Hutter 2019). The gradient and both moments lie `size` apart behind the weights."""
    for i in range(0, count, LANES):
        gradient = load(weights, size + i) + 1e-18  # a dead unit's moments would sink into slow denormals
        mean = 0.9 * load(weights, 2 * size + i) + 0.1 * gradient
        square = 0.99 * load(weights, 3 * size + i) + (0.01 * gradient * gradient + 1e-16)
        store(weights, i, load(weights, i) * keep - rate * mean * rough_inverse_root(square))
        store(weights, size + i, 0)
        store(weights, 2 * size + i, mean)
        store(weights, 3 * size + i, square)


@routine
def descend(weights: Pointer, size: int, count: int, rate: float, keep: float, momentum: float) -> None:
    for i in range(0, count, LANES):
        velocity = momentum * load(weights, 2 * size + i) + (load(weights, size + i) + 1e-18)
        store(weights, i, load(weights, i) * keep - rate * velocity)
        store(weights, size + i, 0)
        store(weights, 2 * size + i, velocity)


@routine
def shrink_inputs(weights: Pointer, units: int, stride: int, amount: float) -> None:
    """The group lasso's proximal step: take `amount` off the root mean square of each input's weights."""
    for start in range(0, stride, LANES):
        squares = splat(1e-24)
        for i in range(start, units * stride, stride):
            squares = squares + load(weights, i) * load(weights, i)
        factor = 1 - amount / sqrt(squares / units)
        factor = if_above(factor, 1e-3, factor, 1e-3)
        for i in range(start, units * stride, stride):
            store(weights, i, load(weights, i) * factor)
