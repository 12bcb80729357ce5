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
        trial = weights + step
        trial_loss, trial_gradient = objective(trial)
        if trial_loss <= 1.04 * loss:
            rate = min(rate * 1.05, 1e12) if trial_loss < loss else rate
            weights, loss, gradient = trial, trial_loss, trial_gradient
        else:
            rate *= 0.7
            step = -rate * gradient
        yield weights, loss, gradient


def cgf(objective: Objective, weights: np.ndarray) -> Epochs:
    """Conjugate gradients (Fletcher and Reeves 1964), restarted when successive gradients stop being orthogonal."""
    loss, gradient = objective(weights)
    direction, length = -gradient, 1 / max(float(np.linalg.norm(gradient)), 1.0)
    while (slope := float(gradient @ direction)) < 0:
        length, new_loss, new_gradient = _line_search(objective, weights, direction, loss, slope, length)
        if not new_loss < loss:
            return
        weights, loss = weights + length * direction, new_loss
        norm = float(new_gradient @ new_gradient)
        direction = norm / float(gradient @ gradient) * direction - new_gradient
        if abs(new_gradient @ gradient) > 0.5 * norm or new_gradient @ direction >= 0:
            direction = -new_gradient
        gradient = new_gradient
        yield weights, loss, gradient


def _line_search(
    objective: Objective, weights: np.ndarray, direction: np.ndarray, loss: float, slope: float, length: float
) -> tuple[float, float, np.ndarray]:
    """Secant steps towards a flat point along the direction; the best length, with its loss and gradient.

    SciPy's line search costs more in overhead than a small network's gradient does.
    """
    best, low, low_slope, high, high_slope = (0.0, loss, direction), 0.0, slope, np.inf, np.nan
    for _ in range(20):
        trial_loss, gradient = objective(weights + length * direction)
        trial_slope = float(gradient @ direction)
        if improved := trial_loss < best[1]:
            best = (length, trial_loss, gradient)
            if abs(trial_slope) < -0.3 * slope:
                break
        if improved and trial_slope < 0:
            low, low_slope = length, trial_slope
        else:
            high, high_slope = length, trial_slope
        share = low_slope / (low_slope - high_slope) if high_slope > 0 else 0.3
        length = 3 * length if high == np.inf else low + (high - low) * min(max(share, 0.1), 0.9)
    return best


def mutate_and_select(loss_of: Callable[[np.ndarray], float], weights: np.ndarray, rng: np.random.Generator) -> Epochs:
    """No gradients: a (1+1) evolution strategy with mirrored mutations and Rechenberg's one-fifth rule."""
    loss = loss_of(weights)
    strength = 0.3 / np.sqrt(len(weights))
    path = np.zeros_like(weights)
    while True:
        for change in rng.standard_normal((8, len(weights)), np.float32):
            for step in (path + np.float32(strength) * change, path - np.float32(strength) * change):
                trial = weights + step
                trial_loss = loss_of(trial)
                if improved := trial_loss < loss:
                    weights, loss, path = trial, trial_loss, 0.8 * path + 0.2 * step
                    break
            else:
                path = 0.8 * path
            strength = min(strength * (1.1 if improved else 0.93), 1.0)
        yield weights, loss, path
