import os
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evoann.families.dense.genome import DenseGenome
from evoann.network import marquardt, simd
from evoann.network.compiling import routine
from evoann.network.net import ACTIVATIONS, LOSSES, Net, padded
from evoann.network.starting import nguyen_widrow_start, random_start
from evoann.network.training import train

REFERENCE = {
    "relu": lambda z: np.maximum(z, 0),
    "tanh": np.tanh,
    "logistic": lambda z: 1 / (1 + np.exp(-z)),
    "silu": lambda z: z / (1 + np.exp(-z)),
}


def forward(net, weights, x):
    x, start = x[:, : net.sizes[0]].astype(float), 0
    for number, (inputs, units) in enumerate(pairwise(net.sizes)):
        layer = weights[start : start + units * (inputs + 1)].reshape(units, -1)
        x, start = x @ layer[:, :-1].T + layer[:, -1], start + layer.size
        if number < len(net.activations):
            x = REFERENCE[net.activations[number]](x)
    return x


def mean_loss(net, weights, x, y):
    out = forward(net, weights, x)
    if net.loss == "softmax":
        return -(y * (out - np.logaddexp.reduce(out, axis=1, keepdims=True))).sum() / len(x)
    return (0.5 * (out - y) ** 2 if net.loss == "squared" else np.sqrt((out - y) ** 2 + 1e-4)).sum() / len(x)


def case(sizes, activations, loss, rows, seed=0):
    rng, net, x = np.random.default_rng(seed), Net(sizes, activations, loss), padded(rows, sizes[0])
    x[:, : sizes[0]] = rng.normal(size=(rows, sizes[0]))
    y = rng.normal(size=(rows, sizes[-1]))
    if loss == "softmax":
        y = np.eye(sizes[-1])[y.argmax(axis=1)] * rng.uniform(0.5, 2, (rows, 1))
    return net, 1.5 * random_start(sizes, rng), x, y.astype(np.float32), np.arange(rows)


def finite_differences(net, weights, x, y):
    steps = 1e-6 * np.eye(len(weights))
    return np.array([mean_loss(net, weights + h, x, y) - mean_loss(net, weights - h, x, y) for h in steps]) / 2e-6


@given(
    st.lists(st.integers(1, 90), min_size=2, max_size=5), st.integers(1, 150), st.sampled_from(list(LOSSES)), st.data()
)
def test_the_kernel_agrees_with_numpy_on_any_shape(sizes, rows, loss, data):
    activations = [data.draw(st.sampled_from(list(ACTIVATIONS))) for _ in sizes[2:]]
    net, weights, x, y, order = case(sizes, activations, loss, rows)
    np.testing.assert_allclose(net.predict(weights, x, order[::-1].copy()), forward(net, weights, x)[::-1], atol=2e-4)
    assert net.mean_loss(weights, x, y, order) == pytest.approx(mean_loss(net, weights, x, y), rel=1e-4, abs=1e-5)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_gradients_match_finite_differences(activation, loss):
    net, weights, x, y, rows = case((5, 19, 4, 3), [activation] * 2, loss, 70)
    for _ in range(2):  # nothing may be left over from the first call
        np.testing.assert_allclose(
            net.gradient(weights, x, y, rows)[1], finite_differences(net, weights, x, y), atol=1e-4
        )


@pytest.mark.parametrize(("loss", "outputs"), [("squared", 2), ("softmax", 2), ("softmax", 3)])
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_marquardts_jacobian_gives_the_true_gradient(activation, loss, outputs):
    net, weights, x, y, rows = case((3, 4, 3, outputs), [activation] * 2, loss, 40)
    after, loss_after, gradient = next(marquardt.levenberg_marquardt(net, weights, x, y, rows, 0.0))
    np.testing.assert_allclose(gradient, finite_differences(net, weights, x, y), atol=1e-5)
    assert loss_after == pytest.approx(mean_loss(net, after, x, y))
    assert loss_after < mean_loss(net, weights, x, y)


def test_adam_takes_the_textbook_steps():
    net, weights, x, y, rows = case((32, 32, 2), ["tanh"], "squared", 20)
    expected, mean, square = weights.astype(float), 0, 0
    for step in range(1, 21):
        gradient = net.gradient(expected, x, y, rows)[1]
        mean, square = 0.9 * mean + 0.1 * gradient, 0.99 * square + 0.01 * gradient**2
        rate = 0.01 * min((step - 0.5) / 2, (20.5 - step) / 18)
        expected -= rate * mean / (1 - 0.9**step) / np.sqrt(square / (1 - 0.99**step))
    trained = train(net, DenseGenome(epochs=20), weights, x, y, rows, np.random.default_rng(0))
    np.testing.assert_allclose(trained.weights, expected, atol=1e-3)


def test_slicing_the_work_does_not_change_it(monkeypatch):
    genome = DenseGenome(epochs=5, dropout=0.2, noise=0.1, sparsity=0.05, weight_decay=0.1)

    def trained():
        net, weights, x, y, rows = case((6, 20, 2), ["silu"], "softmax", 100)
        return train(net, genome, weights, x, y, rows, np.random.default_rng(1)).weights

    whole = trained()
    monkeypatch.setattr("evoann.network.net.SLICE_WORK", 1)
    np.testing.assert_array_equal(trained(), whole)


def test_sparsity_silences_an_idle_input():
    net, weights, x, _, rows = case((2, 8, 1), ["tanh"], "squared", 200)
    trained = train(net, DenseGenome(sparsity=0.2), weights, x, x[:, :1].copy(), rows, np.random.default_rng(0))
    used, idle, _ = np.abs(trained.weights[:24].reshape(8, 3)).max(axis=0)
    assert idle < 0.01 * used


def test_nguyen_widrow_rows_have_the_stated_norm():
    layer = nguyen_widrow_start((3, 8, 1), np.random.default_rng(0))[:32].reshape(8, 4)
    np.testing.assert_allclose(np.linalg.norm(layer[:, :3], axis=1), 0.7 * 8 ** (1 / 3), rtol=1e-5)
    np.testing.assert_allclose(np.abs(layer[:, 3]), np.abs(np.linspace(-1.4, 1.4, 8)), rtol=1e-5)


def test_a_plain_cpu_with_nowhere_to_cache_gets_the_same_gradient():
    """Eight lanes, as on AVX2 and NEON, and a read-only install and home folder."""
    script = (
        "import numba.core.caching as caching, sys\n"
        "def refuse(self): raise PermissionError\n"
        "caching._CacheLocator.ensure_cache_path = refuse\n"
        "from test_network import *\n"
        "from evoann.network.net import LANES, compile_kernel\n"
        "compile_kernel(); assert LANES == 8\n"
        "test_gradients_match_finite_differences('silu', 'softmax')\n"
    )
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    done = subprocess.run(
        [sys.executable, "-c", script], env=environment, cwd=Path(__file__).parent, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("Compiling the trainer") == 1


def test_numba_still_leaves_reference_counts_out_of_a_routine():
    """`routine` relies on a private option. Without numba's runtime, allocating is a compile-time error."""

    def allocate(count):
        return np.zeros(count).sum()

    assert numba.njit(allocate)(3) == 0
    inner = routine(allocate)
    with pytest.raises(numba.NumbaError, match="NRT"):
        numba.njit(lambda count: inner(count))(3)


def test_the_vector_operations_built_on_numbas_internals_agree_with_numpy():
    @numba.njit
    def apply(x, out):
        source, target = simd.address(x), simd.address(out)
        vector = simd.load(source, 0)
        simd.store(target, 0, simd.exp(vector) * 2 - simd.sqrt(vector) / simd.log(vector + 2))
        simd.store(target, simd.LANES, simd.total(vector))

    x, out = np.linspace(0.1, 3, simd.LANES, dtype=np.float32), np.zeros((2, simd.LANES), np.float32)
    apply(x, out)
    np.testing.assert_allclose(out[0], np.exp(x) * 2 - np.sqrt(x) / np.log(x + 2), rtol=1e-5)
    np.testing.assert_allclose(out[1], x.sum(), rtol=1e-5)
