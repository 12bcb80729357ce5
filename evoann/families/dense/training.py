"""Training a dense genome on the compiled kernel."""

from functools import partial
from typing import TYPE_CHECKING

from evoann.families.dense.network import DenseNetwork
from evoann.families.dense.weights import resize
from evoann.families.genome import Trained, Training, refuse_divergence
from evoann.model.weights import Weights
from evoann.network.net import Net
from evoann.network.starting import random_start
from evoann.network.training import train

if TYPE_CHECKING:
    from evoann.families.dense.genome import DenseGenome


def train_dense(genome: "DenseGenome", training: Training) -> Trained:
    problem, space, coding, x, _, rows, parents, rng, check = training
    units = (*genome.hidden, problem.outputs.count)
    net = Net((len(coding.columns), *units), genome.activations, problem.loss)
    if parents:
        start = resize(parents[0], genome.hidden, rng).aligned(coding.columns).flat()
    else:
        start = random_start(net.sizes, rng)
    targets = problem.kernel_targets(problem.target_coding(genome))
    gradient_free = space.weights == "evolved"
    flat = train(net, genome, start.copy(), x, targets, rows, rng, check=check, gradient_free=gradient_free).weights
    refuse_divergence(flat)
    trained = Weights.from_flat(coding.columns, units, flat)
    heritable = Weights.from_flat(coding.columns, units, start) if space.weights == "initial" else trained
    return Trained(DenseNetwork(genome.activations, trained.layers), heritable, partial(net.predict, flat, x))
