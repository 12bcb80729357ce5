"""Training a sparse network on a set of examples, and what its derivatives say of it."""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from evoann.families.sparse.network import BIAS, LINEAR, NODE_KINDS, SparseNetwork
from evoann.network import sparse_kernel
from evoann.network.compiling import load_kernel
from evoann.network.simd import LANES

_KIND_NUMBERS = {kind: number for number, kind in enumerate(NODE_KINDS)}


@dataclass(frozen=True, eq=False)
class Examples:
    """What a sparse network learns from. The rows of a group lie together, and weightless rows pad the end."""

    x: np.ndarray  # float32 [columns, rows]
    y: np.ndarray  # float32 [outputs + 1, rows]: targets or probabilities, and then each row's weight
    groups: np.ndarray  # each row's, from 0
    inputs: list[int]  # that each column comes from
    loss: int
    ridge: float  # the weight of the penalty on squared weights, beside the summed loss
    least_loss: float  # that of predicting every target exactly
    _scratch: list[np.ndarray] = field(default_factory=lambda: [np.zeros(0, np.float32)])

    @classmethod
    def of(
        cls,
        x: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray,
        groups: np.ndarray,
        classify: bool,
        ridge: float,
        inputs: list[int] | None = None,
    ) -> "Examples":
        """From [rows, columns], and [rows, targets or classes]. Two classes need one output."""
        order = np.argsort(groups, kind="stable")
        padding = ((0, 0), (0, -len(x) % LANES))
        entropy = -float(weights @ (y * np.log(np.maximum(y, 1e-30))).sum(axis=1)) if classify else 0.0
        loss = sparse_kernel.SQUARED
        if classify:
            loss, y = (sparse_kernel.LOGISTIC, y[:, 1:]) if y.shape[1] == 2 else (sparse_kernel.SOFTMAX, y)
        x, y = (np.ascontiguousarray(np.pad(each[order].T, padding), np.float32) for each in (x, np.c_[y, weights]))
        return cls(
            x, y, np.unique(groups[order], return_inverse=True)[1], inputs or list(range(len(x))), loss, ridge, entropy
        )

    @property
    def outputs(self) -> int:
        return len(self.y) - 1

    @cached_property
    def scale(self) -> float:
        """From the kernel's summed loss to a mean: the squared error of a target, or the deviance."""
        return 2 / float(self.y[-1].sum()) / (self.outputs if self.loss == sparse_kernel.SQUARED else 1)

    def train(self, network: SparseNetwork, steps: int, goal: float = np.inf) -> tuple[SparseNetwork, float]:
        """The network after up to so many steps, and its loss. It gives up early if it cannot reach the `goal`."""
        weights = network.weights.copy()
        work = self._work(network)
        loss = sparse_kernel.train(
            _genes(network),
            weights,
            self.x,
            self.y,
            self.loss,
            self.ridge,
            self.least_loss,
            steps,
            goal / self.scale,
            work,
        )
        return network.with_weights(weights), max(loss, 0) * self.scale if loss < np.inf else np.inf

    def optimism(self, network: SparseNetwork) -> float:
        """What validation, leaving out one group at a time, adds to a trained network's loss."""
        return self._assess(network, self.groups)[0] * self.scale

    def _assess(self, network: SparseNetwork, groups: np.ndarray) -> tuple[float, np.ndarray]:
        whitening = np.zeros((network.size, network.size))
        work = self._work(network)
        genes, weights = _genes(network), network.weights
        return sparse_kernel.assess(
            genes, weights, self.x, self.y, self.loss, self.ridge, groups, work, whitening
        ), whitening

    def _linearised(self, network: SparseNetwork) -> tuple[np.ndarray, list["_Output"]]:
        """The values of its units, [units, rows], and each output's derivatives."""
        genes = _genes(network)
        work = self._work(network)
        nodes = len(network.activations)
        found = []
        residuals, jacobian = 3 * nodes + 1 + self.outputs, 3 * nodes + 1 + 2 * self.outputs
        for output in range(self.outputs):
            linked = np.empty(network.size, np.int64)
            count = sparse_kernel.linearise(genes, network.weights, self.x, self.y, self.loss, output, work, linked)
            effects = work[2 * nodes + 1 :][[*range(network.n_units), network.n_units + output]]
            found.append(
                _Output(
                    linked[:count], work[jacobian : jacobian + count].copy(), work[residuals + output].copy(), effects
                )
            )
        return work[1 : network.n_units + 1].copy(), found

    def _work(self, network: SparseNetwork) -> np.ndarray:
        """Room for the kernel, kept from call to call: new memory for each child would cost as much as its training."""
        rows, width = self.y.shape[1], network.size + LANES
        needed = (3 * len(network.activations) + 2 + 2 * self.outputs + 2 * width + width * width // rows) * rows
        if len(self._scratch[0]) < needed:
            cells = np.empty(2 * needed + 16, np.float32)
            self._scratch[0] = cells[-cells.ctypes.data % 64 // 4 :]  # aligned with the cache's lines
        return self._scratch[0][:needed].reshape(-1, rows)


def compile_sparse_kernel() -> None:
    one = SparseNetwork((LINEAR,), (0,), (BIAS,), np.zeros(1))
    examples = Examples.of(np.ones((1, 1)), np.ones((1, 1)), np.ones(1), np.zeros(1), False, 1.0)
    load_kernel(sparse_kernel, "train", lambda: examples.train(one, 1), "the small network's trainer")
    load_kernel(sparse_kernel, "assess", lambda: examples.optimism(one))
    load_kernel(sparse_kernel, "linearise", lambda: examples._linearised(one))


def _genes(network: SparseNetwork) -> np.ndarray:
    return _packed(network.activations, network.nodes, network.sources)


@lru_cache(maxsize=256)  # a child is trained, pruned and validated in turn
def _packed(activations: tuple[str, ...], nodes: tuple[int, ...], sources: tuple[int, ...]) -> np.ndarray:
    kinds = [_KIND_NUMBERS[each] for each in activations]
    genes = (*nodes, *sources, *[kinds[node] for node in nodes])
    return np.fromiter(genes, np.int64, len(genes)).reshape(3, -1)


class _Output(NamedTuple):
    """Each row is scaled by the root of its weight and of the loss's curvature, as in least squares."""

    links: np.ndarray  # those that reach it
    jacobian: np.ndarray  # [those links, rows]
    residuals: np.ndarray
    effects: np.ndarray  # [units + 1, rows]: of each unit's sum on it, and of its own


class Derivatives:
    """A trained network, taken as linear in its weights."""

    def __init__(self, network: SparseNetwork, examples: Examples) -> None:
        self.network, self.examples = network, examples
        self._whitening = examples._assess(network, examples.groups[:0])[1]
        self._covariance = self._whitening.T @ self._whitening
        self._bases: dict[int, np.ndarray] = {}
        self._linearised: tuple[np.ndarray, list[_Output]] | None = None

    @property
    def saliencies(self) -> np.ndarray:
        """What losing each link would cost, once the others have made up for it (Hassibi and Stork 1993)."""
        return self.network.weights**2 / self._covariance.diagonal()

    @property
    def unit_values(self) -> np.ndarray:
        return self._parts()[0]

    def _parts(self) -> tuple[np.ndarray, list[_Output]]:
        self._linearised = self._linearised or self.examples._linearised(self.network)
        return self._linearised

    def without(self, link: int) -> np.ndarray:
        """The weights that make up for it best."""
        return self.network.weights - self.network.weights[link] / self._covariance[link, link] * self._covariance[link]

    def gains(self, output: int, node: int) -> np.ndarray:
        """What a new link to this unit, or for -1 to the output, would gain: from each column, then from each unit."""
        own, examples = self._parts()[1][output], self.examples
        effect = own.effects[node]
        if output not in self._bases:  # what the present links cannot explain, and then what they span
            basis = self._whitening[:, own.links].astype(np.float32) @ own.jacobian
            self._bases[output] = np.vstack([own.residuals - basis @ own.residuals @ basis, basis])
        basis = self._bases[output]
        effects = np.vstack([examples.x, self.unit_values])
        effects *= effect
        products, sizes = effects @ basis.T, np.einsum("ij,ij->i", effects, effects)
        novel = np.maximum(sizes - np.square(products[:, 1:]).sum(axis=1), 1e-5 * sizes)
        return products[:, 0] ** 2 / (novel + examples.ridge)

    def interactions(self, output: int, factor: np.ndarray) -> np.ndarray:
        """For each column, about what its product with these values would gain."""
        own = self._parts()[1][output]
        return np.square(self.examples.x @ (own.residuals * own.effects[-1] * (factor - factor.mean())))
