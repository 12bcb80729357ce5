"""How far the model of a design departs from its response surface.

Validation cannot decide that alone. Every run that is left out is a corner, where all models fail, and a network that
merely follows the noise can win by chance. So the repeated runs must show a misfit too.
"""

import numpy as np

from evoann.model.surface import lack_of_fit
from evoann.search.history import Population
from evoann.search.problem import Problem
from evoann.search.selection import is_surface

# Departure begins at the first, and is complete at the second.
LACK_OF_FIT_PS = (0.03, 0.003)
ERROR_RATIOS = (1.05, 0.6)  # of the ensemble's validation error to the surface's
UNAIDED_ERROR_RATIOS = (0.8, 0.5)  # in place of that test, for a design that repeats no run
MAX_DEPARTURE = 0.85  # networks and the surface err in opposite ways between the runs
DECISIVENESS = 10  # a genome with 7% more squared error gets half the share
OFFSPRING_HANDICAP = 2  # on the squared error of an evolved genome: a design's few runs are soon learnt by heart


def towards_surface(population: Population, shares: np.ndarray, problem: Problem) -> np.ndarray:
    """Shares that leave the plain quadratic only as far as the evidence goes; or, where it is absent, those given."""
    found = [at for at, each in enumerate(population) if is_surface(each)]
    if not found:
        return shares
    surface = population[found[0]]
    p = lack_of_fit(problem.coding(surface.genome, None).apply(problem.values[problem.rows]), problem.y)
    errors = np.array([each.predictions for each in population]) - problem.validation_y
    shares = _by_validation(population, errors)
    ratio = float(np.linalg.norm(np.tensordot(shares, errors, 1)) / (np.linalg.norm(errors[found[0]]) + 1e-12))
    evidence = _between(ratio, *ERROR_RATIOS)
    evidence *= _between(ratio, *UNAIDED_ERROR_RATIOS) if p is None else _between(p, *LACK_OF_FIT_PS)
    moved = MAX_DEPARTURE * evidence * shares
    moved[found[0]] += 1 - moved.sum()
    return moved


def _by_validation(population: Population, errors: np.ndarray) -> np.ndarray:
    """Nearly all goes to the best. Between the runs these networks differ widely, and a poor one spoils the mean."""
    squares = np.square(errors).sum(axis=(1, 2), dtype=float) + 1e-12
    squares *= [1 if each.operator == "start" else OFFSPRING_HANDICAP for each in population]
    odds = (squares.min() / squares) ** DECISIVENESS
    return odds / odds.sum()


def _between(value: float, start: float, end: float) -> float:
    """From 0 at `start` to 1 at `end`, on a log scale."""
    return float(np.clip(np.log(start / max(value, 1e-300)) / np.log(start / end), 0, 1))
