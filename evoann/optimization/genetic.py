"""The genetic algorithm over settings. NumPy breeds a whole generation at once, and DEAP decides who survives."""

import numpy as np

from evoann.optimization.landscape import Balance, Candidates, Landscape
from evoann.optimization.region import Region
from evoann.search.ranking import minimising, pareto_front, spread_front

FOUNDERS_PER_SURVIVOR = 8  # a wide first look costs little, since the model predicts many rows at once
SURVIVORS, SURVIVORS_PER_INPUT, FRONT_SURVIVORS = 16, 3, 60
CHILDREN_PER_SURVIVOR = 3
MAX_GENERATIONS, FRONT_GENERATIONS = 300, 40
PATIENCE, PATIENCE_PER_INPUT = 2, 0.6  # generations with no gain that end a search
LEAST_GAIN = 1e-6  # of the founders' range of losses
BLEND = (-0.6, 1.0)  # a child lies this far from its fitter parent towards the other; below 0, beyond the fitter one
DIFFERENCE_STEPS = (0.1, 0.9)  # of the difference of two others, which is added: it follows a ridge, and shrinks
MAX_BLENDED_CELLS, MIN_GENERATIONS = 30_000_000, 5  # some seconds of work
NEIGHBOURS = 15  # of the optimum, that are rounded with it
RESET_CHANCE = 0.15  # that one input of a child takes any value, or an end of its range


def best_setting(
    landscape: Landscape, balance: Balance, rng: np.random.Generator, seeds: Candidates | None = None
) -> Candidates:
    """The limits come first, then being among the data, and then the goals."""
    region, free = landscape.region, len(landscape.region.free)
    count, patience = SURVIVORS + SURVIVORS_PER_INPUT * free, PATIENCE + PATIENCE_PER_INPUT * free

    def evolve(checked: bool) -> Candidates:
        repaired = region.blended if checked else region.in_ranges
        sample = region.sample(FOUNDERS_PER_SURVIVOR * count, rng)
        if checked:  # among many inputs, random blends lie far inside the best runs
            runs = landscape.rate(region.in_ranges(region.rows), checked=False)
            sample = np.vstack([_survivors(runs, count, balance).settings, sample])
        founders = landscape.rate(repaired(sample), checked)
        least_gain, idle = LEAST_GAIN * np.ptp(balance(founders.losses)), 0
        population = _survivors(founders.joined(seeds) if seeds else founders, count, balance)
        for _ in range(_generations(region, count) if checked else MAX_GENERATIONS):
            before = _standing(population, balance)[0]
            children = landscape.rate(repaired(_children(population.settings, region, rng)), checked)
            population = _survivors(population.joined(children), count, balance)
            gains = before - _standing(population, balance)[0]
            idle = 0 if gains[:2].max() > 0 or gains[2] > least_gain else idle + 1
            if idle >= patience:
                break
        return population.take([0])

    # Blending and the domain check cost more than the model, and many optima need neither.
    found = evolve(checked=False)
    is_inside = region.holds(found.settings)[0] and not landscape.outside(found.settings)[0]
    return found if is_inside else evolve(checked=True)


def readable(landscape: Landscape, found: Candidates, balance: Balance, rng: np.random.Generator) -> Candidates:
    """Rounded. That may break a limit, so the best of the settings around it is taken."""
    region = landscape.region
    moves = rng.normal(size=(NEIGHBOURS, len(region.low))) * 10.0**-region.decimals
    around = region.blended(np.vstack([found.settings, found.settings + moves]))
    return _survivors(landscape.rate(region.rounded(around)), 1, balance)


def _generations(region: Region, count: int) -> int:
    """A wide table has many children, and each is slow to blend."""
    cost = CHILDREN_PER_SURVIVOR * count * region.hull.rows.size
    return int(np.clip(MAX_BLENDED_CELLS // max(cost, 1), MIN_GENERATIONS, MAX_GENERATIONS))


def front(landscape: Landscape, rng: np.random.Generator) -> Candidates:
    """The trade-offs among several goals, by NSGA-II, in the order of the first goal."""
    region = landscape.region
    founders = landscape.rate(region.blended(region.sample(FOUNDERS_PER_SURVIVOR * FRONT_SURVIVORS, rng)))
    goals = founders.losses.shape[1]
    for own in np.eye(goals, dtype=bool):  # its ends are each one goal's optimum
        alone = Balance(founders.losses.min(axis=0), np.where(own, 1, 1e6) * Balance.of(founders.losses).span)
        founders = founders.joined(best_setting(landscape, alone, rng))
    population = _front_survivors(founders)
    for _ in range(FRONT_GENERATIONS):
        children = _children(population.settings[rng.permutation(len(population.settings))], region, rng)
        population = _front_survivors(population.joined(landscape.rate(region.blended(children[:FRONT_SURVIVORS]))))
    population = _distinct(landscape.rate(region.rounded(population.settings)))
    valid = _most_valid(population)
    return population.take(pareto_front(minimising(at, *population.losses[at].tolist()) for at in valid))


def _standing(candidates: Candidates, balance: Balance) -> np.ndarray:
    return np.column_stack([candidates.excess, candidates.outside, balance(candidates.losses)])


def _distinct(candidates: Candidates) -> Candidates:
    return candidates.take(list({row.tobytes(): at for at, row in enumerate(candidates.settings)}.values()))


def _survivors(candidates: Candidates, count: int, balance: Balance) -> Candidates:
    candidates = _distinct(candidates)
    standing = _standing(candidates, balance).tolist()
    return candidates.take(sorted(range(len(standing)), key=standing.__getitem__)[:count])


def _most_valid(candidates: Candidates) -> list[int]:
    """Those that keep the limits and pass the domain check, or else come nearest."""
    nearest = candidates.excess == candidates.excess.min()
    return np.flatnonzero(nearest & (candidates.outside <= candidates.outside[nearest].min())).tolist()


def _front_survivors(candidates: Candidates) -> Candidates:
    candidates = _distinct(candidates)
    valid = _most_valid(candidates)
    kept = spread_front((minimising(at, *candidates.losses[at].tolist()) for at in valid), FRONT_SURVIVORS)
    others = [at for at in np.lexsort((candidates.outside, candidates.excess)).tolist() if at not in valid]
    return candidates.take([*kept, *others][:FRONT_SURVIVORS])


def _children(parents: np.ndarray, region: Region, rng: np.random.Generator) -> np.ndarray:
    """From parents that stand fittest first, so that a tournament's winner is the one with the lowest position."""
    count, inputs = CHILDREN_PER_SURVIVOR * max(len(parents), SURVIVORS), parents.shape[1]
    drawn = rng.integers(len(parents), size=(6, count))
    fitter, mate, one, other = parents[[drawn[:3].min(axis=0), *drawn[3:]],]
    children = fitter + rng.uniform(*BLEND, (count, 1)) * (mate - fitter) * (rng.random((count, inputs)) < 0.8)
    children += rng.uniform(*DIFFERENCE_STEPS, (count, 1)) * (one - other)
    if region.categorical.any():
        children = np.where(region.categorical, np.where(rng.random(children.shape) < 0.7, fitter, mate), children)
    if len(region.free):
        reset = np.flatnonzero(rng.random(count) < RESET_CHANCE)
        at = region.free[rng.integers(len(region.free), size=len(reset))]
        children[reset, at] = region.low[at] + rng.uniform(-0.2, 1.2, len(reset)) * region.width[at]
    return children
