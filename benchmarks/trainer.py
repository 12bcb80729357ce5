"""BPClassifier.fit beside scikit-learn's MLP and JAX, on one core and simulated rows, at equal shapes and epochs.

python benchmarks/trainer.py

JAX trains 32 networks at once under jit(vmap(scan)); its time is for one of them, without compilation.
For AVX2 alone, set NUMBA_CPU_NAME=haswell NUMBA_CPU_FEATURES=+avx2,+fma OPENBLAS_CORETYPE=Haswell
XLA_FLAGS=--xla_cpu_max_isa=AVX2.
"""

import os
import timeit
import warnings
from itertools import pairwise

if hasattr(os, "sched_setaffinity"):  # JAX has no other switch for its threads
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

from evoann import BPClassifier

SHAPES = [  # rows, inputs, hidden, batch, epochs
    (63, 28, (10,), 32, 200),
    (1280, 11, (8,), 64, 50),
    (1280, 11, (8,) * 6, 64, 50),
    (1280, 11, (64, 64), 64, 50),
    (20000, 32, (128, 128), 256, 3),
    (20000, 40, (100, 150), 200, 3),  # no width is a multiple of the vector length
]
NETWORKS = 32


def jax_trainer(x, y, hidden, batch, epochs):
    x, y, steps = jnp.asarray(x, jnp.float32), jnp.asarray(y, jnp.float32), -(-len(x) // batch)
    rng = np.random.default_rng(0)
    batches = jnp.asarray([np.resize(rng.permutation(len(x)), (steps, batch)) for _ in range(epochs)]).reshape(
        -1, batch
    )

    def loss(layers, rows):
        values = x[rows]
        for weights, bias in layers[:-1]:
            values = jax.nn.relu(values @ weights + bias)
        logit = (values @ layers[-1][0] + layers[-1][1])[:, 0]
        return jnp.mean(jax.nn.softplus(logit) - y[rows] * logit)

    def step(state, rows):
        layers, mean, square, count = state
        gradient = jax.grad(loss)(layers, rows)
        mean = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, mean, gradient)
        square = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, square, gradient)
        rate = 0.001 * jnp.sqrt(1 - 0.999**count) / (1 - 0.9**count)
        return (
            jax.tree.map(lambda w, m, v: w - rate * m / (jnp.sqrt(v) + 1e-8), layers, mean, square),
            mean,
            square,
            count + 1,
        ), None

    def train(key):
        layers = [
            (jax.random.normal(key, (a, b)) / a**0.5, jnp.zeros(b)) for a, b in pairwise((x.shape[1], *hidden, 1))
        ]
        zeros = jax.tree.map(jnp.zeros_like, layers)
        return jax.lax.scan(step, (layers, zeros, zeros, 1.0), batches)[0][0]

    compiled, keys = jax.jit(jax.vmap(train)), jax.random.split(jax.random.key(0), NETWORKS)
    return lambda: jax.block_until_ready(compiled(keys))


def measure(rows, inputs, hidden, batch, epochs):
    x = np.random.default_rng(0).normal(size=(rows, inputs))
    y = (x[:, 0] * x[:, 1] > 0).astype(int)
    ours = BPClassifier(hidden, batch_size=batch, epochs=epochs, random_state=0)
    theirs = MLPClassifier(hidden, batch_size=batch, max_iter=epochs, n_iter_no_change=epochs, tol=0, random_state=0)
    return {
        "evoann ms": 1e3 * min(timeit.repeat(lambda: ours.fit(x, y), number=1, repeat=10)),
        "scikit-learn ms": 1e3 * min(timeit.repeat(lambda: theirs.fit(x, y), number=1, repeat=3)),
        "JAX ms": 1e3 * min(timeit.repeat(jax_trainer(x, y, hidden, batch, epochs), number=1, repeat=3)) / NETWORKS,
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        times = pd.DataFrame({str(shape): measure(*shape) for shape in SHAPES}).T
    for peer in ("scikit-learn", "JAX"):
        times[f"× {peer}"] = times[f"{peer} ms"] / times["evoann ms"]
    times.loc["geometric mean"] = np.exp(np.log(times).mean())
    print(times.round(2).to_string())
