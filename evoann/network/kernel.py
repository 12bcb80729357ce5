"""The compiled loops over rows. Shapes are run-time data, so one compilation serves every genome.

`plan` has a row for each layer, the inputs first, with offsets into the one float32 buffer `memory`. That buffer
starts with four equal parts (weights, gradient, two moments), followed by the random state, scratch and activations.
"""

import numpy as np

from evoann.network import layers
from evoann.network.compiling import kernel, routine
from evoann.network.layers import Pointer
from evoann.network.simd import LANES, address, at, if_above, lane_numbers, load, store

UNITS, STRIDE, ACTIVATION, WEIGHTS, BIAS, VALUES, SLOPES = range(7)
RATE, DECAY, SPARSITY, DROPOUT, NOISE, MOMENTUM = range(6)
PREDICT, LOSS, GRADIENT, ADAM, SGD = range(5)
CHUNK = 64  # rows in flight: their activations stay in the first-level cache
_STEPS = np.arange(1, 600)  # after so many, Adam's correction for its moments' start at zero is 1
_UNBIAS = np.sqrt(1 - 0.99**_STEPS) / (1 - 0.9**_STEPS)


@routine
def _exchange(plan: np.ndarray, padded: Pointer, flat: Pointer, inward: bool) -> None:
    """Copy between the padded layout and a genome's: a row for each unit, its bias last."""
    position = 0
    for layer in range(1, len(plan)):
        inputs = plan[layer - 1, UNITS]
        for unit in range(plan[layer, UNITS]):
            row, bias = plan[layer, WEIGHTS] + unit * plan[layer - 1, STRIDE], plan[layer, BIAS] + unit
            if inward:
                for i in range(inputs):
                    padded[row + i] = flat[position + i]
                padded[bias] = flat[position + inputs]
            else:
                for i in range(inputs):
                    flat[position + i] = padded[row + i]
                flat[position + inputs] = padded[bias]
            position += inputs + 1


@routine
def _forward(plan: np.ndarray, memory: Pointer, width: int, dropout: float, random: Pointer) -> None:
    """From the rows gathered in the input layer's SLOPES to the last layer's VALUES."""
    layers.transpose(at(memory, plan[0, SLOPES]), width, plan[0, STRIDE], at(memory, plan[0, VALUES]))
    for layer in range(1, len(plan)):
        values, units, below = at(memory, plan[layer, VALUES]), plan[layer, UNITS], layer - 1
        weights, inputs = at(memory, plan[layer, WEIGHTS]), at(memory, plan[below, VALUES])
        layers.multiply(
            values, weights, plan[below, STRIDE], np.int64(1), inputs, units, plan[below, UNITS], width, np.bool_(False)
        )
        slopes, bias = at(memory, plan[layer, SLOPES]), at(memory, plan[layer, BIAS])
        dropped = dropout if layer < len(plan) - 1 else 0.0
        layers.activate(values, slopes, bias, units, width, plan[layer, ACTIVATION], dropped, random)


@routine
def _backward(plan: np.ndarray, memory: Pointer, gradient: Pointer, errors: Pointer, width: int, count: int) -> None:
    """Add to the gradient, starting from the last layer's `errors`, which then serves as scratch."""
    one = np.int64(1)
    for layer in range(len(plan) - 1, 0, -1):
        deltas, units, below = at(memory, plan[layer, SLOPES]), plan[layer, UNITS], layer - 1
        stride, inputs = plan[below, STRIDE], at(memory, plan[0, SLOPES])
        layers.chain(errors, deltas, at(gradient, plan[layer, BIAS]), units, width)
        if below:
            inputs = errors
            layers.transpose(at(memory, plan[below, VALUES]), stride, width, inputs)
        layers.multiply(
            at(gradient, plan[layer, WEIGHTS]), deltas, width, one, inputs, units, count, stride, np.bool_(True)
        )
        if below:
            weights = at(memory, plan[layer, WEIGHTS])
            layers.multiply(errors, weights, one, stride, deltas, plan[below, UNITS], units, width, np.bool_(False))


@routine
def _update(plan: np.ndarray, memory: Pointer, size: int, mode: int, genes: np.ndarray, step: int, steps: int) -> None:
    progress = (step + 0.5) / steps
    rate = genes[RATE]
    if mode == ADAM:  # a short warm-up, then straight down to zero: there is no need to stop early
        rate *= min(progress / 0.1, (1 - progress) / 0.9)
    keep = 1 - rate * genes[DECAY]
    unbias = _UNBIAS[step] if step < len(_UNBIAS) else 1.0
    for layer in range(1, len(plan)):
        weights = at(memory, plan[layer, WEIGHTS])
        count = plan[layer, BIAS] - plan[layer, WEIGHTS]
        # Scaled by the number of inputs, one rate suits every width, so it survives mutations of structure.
        scaled = rate * np.sqrt(32 / plan[layer - 1, UNITS]) if mode == ADAM else rate
        for start, length, kept in ((weights, count, keep), (at(weights, count), plan[layer, STRIDE], 1.0)):
            if mode == ADAM:
                layers.adam(start, size, length, scaled * unbias, kept)
            else:
                layers.descend(start, size, length, scaled, kept, genes[MOMENTUM])
        if layer == 1 and genes[SPARSITY] > 0:
            layers.shrink_inputs(weights, plan[1, UNITS], plan[0, STRIDE], scaled * genes[SPARSITY])


@routine
def _shuffle(rows: Pointer, count: int, seed: Pointer) -> None:
    state = seed[0]
    for i in range(count - 1, 0, -1):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        j = ((state >> np.uint64(32)) * np.uint64(i + 1)) >> np.uint64(32)
        rows[i], rows[j] = rows[j], rows[i]
    seed[0] = state


@kernel
def sweep(
    mode: int,
    plan: np.ndarray,
    buffer: np.ndarray,
    weights: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    rows: np.ndarray,
    loss_kind: int,
    genes: np.ndarray,
    seed: np.ndarray,
    batch: int,
    first: int,
    last: int,
    steps: int,
    losses: np.ndarray,
    out: np.ndarray,
) -> None:
    """Run steps `first` to `last` of `steps`, each on one batch of `rows`, adding up each epoch's loss in `losses`.

    x is [rows, stride] and y is [rows, outputs], perhaps with a last column of row weights. ADAM and SGD change
    `weights`; PREDICT writes outputs to `out`, and GRADIENT the gradient. One entry point keeps compilation short.
    """
    top = len(plan) - 1
    size, stride, outputs = plan[top, BIAS] + plan[top, STRIDE], plan[0, STRIDE], plan[top, UNITS]
    memory, inputs, targets, written = address(buffer), address(x), address(y), address(out)
    order = address(rows)
    random, shares = at(memory, 4 * size), at(memory, 4 * size + LANES)
    errors, columns = at(shares, CHUNK), y.shape[1]
    gathered, predicted = at(memory, plan[0, SLOPES]), at(memory, plan[top, VALUES])
    _exchange(plan, memory, address(weights), np.bool_(True))
    batches = (len(rows) + batch - 1) // batch
    for step in range(first, last):
        epoch = step // batches
        begin = (step - epoch * batches) * batch
        end = min(begin + batch, len(rows))
        if begin == 0 and mode >= ADAM:
            _shuffle(order, len(rows), address(seed))
        for start in range(begin, end, CHUNK):
            count = min(CHUNK, end - start)
            width = (count + LANES - 1) // LANES * LANES
            for column in range(0, stride, LANES):
                for i in range(count):
                    store(gathered, i * stride + column, load(inputs, order[start + i] * stride + column))
            for i in range(count * stride, width * stride, LANES):  # spare lanes, whose errors are masked
                store(gathered, i, 0)
            if genes[NOISE] > 0:
                layers.jitter(gathered, width * stride, genes[NOISE], random)
            _forward(plan, memory, width, genes[DROPOUT], random)
            if mode == PREDICT:
                for unit in range(outputs):
                    for i in range(count):
                        written[(start + i) * outputs + unit] = predicted[unit * width + i]
                continue
            for unit in range(outputs):
                store(errors, (unit + 1) * width - LANES, 0)
                for i in range(count):
                    errors[unit * width + i] = targets[order[start + i] * columns + unit]
            for i in range(0, width, LANES):
                store(shares, i, if_above(count - i, lane_numbers(), 1, 0))
            for i in range(count if columns > outputs else 0):
                shares[i] = targets[order[start + i] * columns + outputs]
            losses[epoch] += layers.compare(predicted, errors, shares, outputs, width, loss_kind, 1 / batch)
            if mode != LOSS:
                _backward(plan, memory, at(memory, size), errors, width, count)
        if mode >= ADAM:
            _update(plan, memory, size, mode, genes, step, steps)
    if mode == GRADIENT:
        _exchange(plan, at(memory, size), written, np.bool_(False))
        for i in range(0, size, LANES):
            store(memory, size + i, 0)
    elif mode >= ADAM:
        _exchange(plan, memory, address(weights), np.bool_(False))
