"""Full-batch trainers. Each yields (weights, loss, gradient) after every epoch, until it can go no further."""

from collections.abc import Callable, Iterator

import numpy as np

Objective = Callable[[np.ndarray], tuple[float, np.ndarray]]
Epochs = Iterator[tuple[np.ndarray, float, np.ndarray]]


def gdx(objective: Objective, weights: np.ndarray, rate: float = 0.01, momentum: float = 0.9) -> Epochs:
    """Gradient descent with momentum and an adaptive rate, with the constants of MATLAB's traingdx."""
    loss, gradient = objective(weights)
    step = -rate * gradient
    while True:
        step = momentum * step - (1 - momentum) * rate * gradient
        trial_loss, trial_gradient = objective(trial := weights + step)
        if trial_loss <= 1.04 * loss:
            rate = min(rate * 1.05, 1e12) if trial_loss < loss else rate
            weights, loss, gradient = trial, trial_loss, trial_gradient
        else:
            rate *= 0.7
            step = -rate * gradient
        yield weights, loss, gradient
