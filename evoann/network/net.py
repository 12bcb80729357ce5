"""A network of one shape, ready to run on the compiled kernel."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from evoann.model.coding import Coding
from evoann.network import kernel, layers
from evoann.network.compiling import load_kernel
from evoann.network.simd import LANES

ACTIVATIONS = {"relu": layers.RELU, "tanh": layers.TANH, "logistic": layers.LOGISTIC, "silu": layers.SILU}
LOSSES = {"squared": layers.SQUARED, "softmax": layers.SOFTMAX, "absolute": layers.ABSOLUTE}
SLICE_WORK = 2e8  # weights × rows in one call; compiled code ignores Ctrl-C and the clock

_NO_GENES, _NO_SEED, _NO_OUTPUT = np.zeros(6), np.zeros(1, np.uint64), np.zeros(0, np.float32)
_NO_TARGETS = np.zeros((0, 0), np.float32)


def _whole_vectors(count: int) -> int:
    return -(-count // LANES) * LANES


def padded(rows: int, columns: int) -> np.ndarray:
    """Zeros to hold inputs as the kernel reads them: float32, each row filled up to whole vectors."""
    return np.zeros((rows, _whole_vectors(columns)), np.float32)


def coded_rows(
    coding: Coding, values: np.ndarray, rows: np.ndarray, check: Callable[[], None] = lambda: None
) -> np.ndarray:
    """These rows (in ascending order), coded and padded, made in blocks that stay in cache."""
    width = len(coding.columns)
    x = padded(len(rows), width)
    step = max(64, 30_000 // max(width, values.shape[1]))
    for start in range(0, len(rows), step):
        check()
        block = values[start : start + step] if len(rows) == len(values) else values[rows[start : start + step]]
        x[start : start + step, :width] = coding.apply(block)
    return x


class Net:
    """Working memory for layers of `sizes` units (inputs first). Weights stay outside, as flat float32 arrays.

    `x` is always from `padded`, and `rows` holds int64 row numbers into it and into `y`. That is float32
    [rows, outputs]. For classes a row's weight is in its targets; otherwise it may follow them, as a last column.
    """

    def __init__(self, sizes: Sequence[int], activations: Sequence[str], loss: str) -> None:
        self.sizes = tuple(sizes)
        self.activations = tuple(activations)
        self.loss = loss
        strides = [_whole_vectors(units) for units in sizes]
        kinds = [0, *(ACTIVATIONS[name] for name in activations), layers.LINEAR]
        plan, size, self.n_weights = [[sizes[0], strides[0], 0, 0, 0]], 0, 0
        for layer in range(1, len(sizes)):
            bias = size + sizes[layer] * strides[layer - 1]
            plan.append([sizes[layer], strides[layer], kinds[layer], size, bias])
            size = bias + strides[layer]
            self.n_weights += sizes[layer] * (sizes[layer - 1] + 1)
        end = 4 * size + LANES + (1 + max(strides[1:])) * kernel.CHUNK
        for row, stride in zip(plan, strides, strict=True):
            row += [end, end + stride * kernel.CHUNK]
            end += 2 * stride * kernel.CHUNK
        self._plan, self._size = np.array(plan, np.int64), size
        memory = np.zeros(end + 16, np.float32)
        self._memory = memory[-memory.ctypes.data % 64 // 4 :]  # aligned to a cache line

    def predict(self, weights: np.ndarray, x: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The last layer's outputs, [rows, outputs], before any softmax."""
        out = np.empty((len(rows), self.sizes[-1]), np.float32)
        self._once(kernel.PREDICT, weights, x, _NO_TARGETS, rows, out.reshape(-1))
        return out

    def mean_loss(self, weights: np.ndarray, x: np.ndarray, y: np.ndarray, rows: np.ndarray) -> float:
        return self._once(kernel.LOSS, weights, x, y, rows, _NO_OUTPUT) / len(rows)

    def gradient(self, weights: np.ndarray, x: np.ndarray, y: np.ndarray, rows: np.ndarray) -> tuple[float, np.ndarray]:
        """The mean loss over the rows, and its gradient."""
        gradient = np.empty(self.n_weights, np.float32)
        return self._once(kernel.GRADIENT, weights, x, y, rows, gradient) / len(rows), gradient

    def _once(
        self, mode: int, weights: np.ndarray, x: np.ndarray, y: np.ndarray, rows: np.ndarray, out: np.ndarray
    ) -> float:
        self._check(weights, x)
        loss, kind = np.zeros(1), LOSSES[self.loss]
        weights = np.ascontiguousarray(weights, np.float32)
        kernel.sweep(
            mode,
            self._plan,
            self._memory,
            weights,
            x,
            y,
            rows,
            kind,
            _NO_GENES,
            _NO_SEED,
            max(len(rows), 1),
            0,
            min(len(rows), 1),
            1,
            loss,
            out,
        )
        return float(loss[0])

    def minibatches(
        self,
        weights: np.ndarray,
        x: np.ndarray,
        y: np.ndarray,
        rows: np.ndarray,
        *,
        adam: bool,
        genes: Sequence[float],
        batch: int,
        curve: np.ndarray,
        rng: np.random.Generator,
        each_epoch: bool = False,
    ) -> Iterator[int]:
        """Train `weights` in place for len(curve) epochs, adding each epoch's summed loss to `curve`.

        Yields the number of whole epochs done after each bounded slice of work, so that the caller can stop.
        `genes` are rate, decay, sparsity, dropout, noise and momentum.
        """
        self._check(weights, x)
        size = self._size
        order = rows.copy()
        settings = np.array(genes, np.float64)
        seed = rng.bit_generator.random_raw(1 + LANES // 2) | np.uint64(0x100000001)  # xorshift dies at zero
        self._memory[size : 4 * size] = 0
        self._memory[4 * size : 4 * size + LANES] = seed[1:].view(np.float32)
        batch = min(batch, len(rows))
        batches = -(-len(rows) // batch)
        steps = batches * len(curve)
        stride = max(1, int(SLICE_WORK / (size * batch)))
        mode, kind, done = kernel.ADAM if adam else kernel.SGD, LOSSES[self.loss], 0
        while done < steps:
            stop = min(done + stride, (done // batches + 1) * batches if each_epoch else steps)
            kernel.sweep(
                mode,
                self._plan,
                self._memory,
                weights,
                x,
                y,
                order,
                kind,
                settings,
                seed,
                batch,
                done,
                stop,
                steps,
                curve,
                _NO_OUTPUT,
            )
            done = stop
            yield done // batches

    def _check(self, weights: np.ndarray, x: np.ndarray) -> None:
        # The kernel checks no bounds, so a wrong shape must not reach it.
        if weights.shape != (self.n_weights,) or x.shape[1] != self._plan[0, kernel.STRIDE] or not x.flags.c_contiguous:
            raise RuntimeError(f"weights {weights.shape} and inputs {x.shape} do not fit layers {self.sizes}")


def compile_kernel() -> None:
    def call() -> None:
        Net((1, 1), (), "squared").predict(np.zeros(2, np.float32), padded(1, 1), np.zeros(1, np.int64))

    load_kernel(kernel, "sweep", call, "the trainer")
