"""One network trained by any trainer, with the classic stopping rules."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from evoann.network import descent
from evoann.network.marquardt import levenberg_marquardt
from evoann.network.net import Net

if TYPE_CHECKING:
    from evoann.families.dense.genome import DenseGenome


@dataclass(frozen=True)
class Stopping:
    """Rules that end training before its last epoch. Errors are as in `Trained.curve`."""

    goal: float = 0.0
    min_gradient: float = 0.0
    validation_rows: np.ndarray | None = None
    patience: int = 6


@dataclass
class Trained:
    weights: np.ndarray
    curve: np.ndarray  # each epoch's mean squared error, or cross-entropy
    validation_curve: list[float] = field(default_factory=list)
    reason: str = "epochs"


def train(
    net: Net,
    genome: "DenseGenome",
    weights: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    rows: np.ndarray,
    rng: np.random.Generator,
    *,
    check: Callable[[], None] = lambda: None,
    stopping: Stopping | None = None,
    momentum: float = 0.9,
    gradient_free: bool = False,
) -> Trained:
    """Train from `weights`, which it may overwrite. `check` is called often, and raises to give up."""
    losses = np.zeros(genome.epochs)
    unit = 2 / net.sizes[-1] if net.loss == "squared" else 1.0
    if genome.trainer in ("adam", "sgd") and not gradient_free:
        genes = (genome.learning_rate, genome.weight_decay, genome.sparsity, genome.dropout, genome.noise, momentum)
        adam, watched = genome.trainer == "adam", stopping is not None
        slices = net.minibatches(
            weights,
            x,
            y,
            rows,
            adam=adam,
            genes=genes,
            batch=genome.batch_size,
            curve=losses,
            rng=rng,
            each_epoch=watched,
        )
        if stopping is None:
            for _ in slices:
                check()
            return Trained(weights, losses * (unit / len(rows)))

        def whole_epochs() -> descent.Epochs:
            finished = 0
            for done in slices:
                if done > finished:
                    finished = done
                    yield weights.copy(), *net.gradient(weights, x, y, rows)

        epochs = whole_epochs()
    elif gradient_free:
        epochs = descent.mutate_and_select(lambda trial: net.mean_loss(trial, x, y, rows), weights, rng)
    else:
        epochs = _full_batch(net, genome, weights, x, y, rows, momentum)

    result = Trained(weights, losses, reason="no progress")
    stopping = stopping or Stopping()
    curve = []
    lowest = 0
    for number, (reached, loss, gradient) in enumerate(islice(epochs, genome.epochs)):
        check()
        curve.append(loss * unit)
        if stopping.validation_rows is not None:
            result.validation_curve.append(net.mean_loss(reached, x, y, stopping.validation_rows) * unit)
        if stopping.validation_rows is None or result.validation_curve[-1] <= result.validation_curve[lowest]:
            result.weights, lowest = reached, number
        if number + 1 == genome.epochs:
            result.reason = "epochs"
        elif curve[-1] <= stopping.goal and stopping.goal:
            result.reason = "goal"
        elif stopping.min_gradient and np.linalg.norm(gradient) * unit < stopping.min_gradient:
            result.reason = "minimum gradient"
        elif number - lowest >= stopping.patience:
            result.reason = "validation"
        else:
            continue
        break
    result.weights = result.weights.astype(np.float32)
    result.curve = np.array(curve)
    return result


def _full_batch(
    net: Net,
    genome: "DenseGenome",
    weights: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    rows: np.ndarray,
    momentum: float,
) -> Iterator[tuple[np.ndarray, float, np.ndarray]]:
    if genome.trainer == "lm":
        return levenberg_marquardt(net, weights, x, y, rows, genome.weight_decay)
    penalty = genome.weight_decay / len(rows)

    def objective(trial: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = net.gradient(trial, x, y, rows)
        return (
            (loss + 0.5 * penalty * float(trial @ trial), gradient + penalty * trial) if penalty else (loss, gradient)
        )

    if genome.trainer == "cgf":
        return descent.cgf(objective, weights)
    return descent.gdx(objective, weights, genome.learning_rate, momentum)
