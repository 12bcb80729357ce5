"""From held-out predictions to scores, paired differences and plain verdicts. The sample is the unit, never a seed."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
import pandas as pd

from evoann.runs.records import ScoredOn, Scores
from evoann.scoring.intervals import Difference, difference, intervals, scores
from evoann.scoring.metrics import HIGHER_IS_BETTER
from evoann.wording import TOO_FEW, in_prose

STRATEGIES = ("genetic", "optuna", "random")
REFERENCE = STRATEGIES[0]


@dataclass(frozen=True, eq=False)
class Fit:
    """One method on one outer fold, with one seed."""

    predictions: np.ndarray
    inputs: int
    size: int  # weights, coefficients or tree nodes
    seconds: float
    evaluations: int | None = None
    best_so_far: Sequence[tuple[float, float]] = ()  # seconds, and validation fitness
    cut_short: bool = False  # whether an ordinary model ran out of time


@dataclass(frozen=True)
class MethodScore:
    """The fields from `seconds` on are means over its fits."""

    test: Scores
    intervals: dict[str, tuple[float, float] | None]
    by_seed: list[float]
    difference: Difference | None  # from the genetic search
    cut_short: bool
    seconds: float
    evaluations: float | None
    inputs: float
    size: float


@dataclass(frozen=True)
class Standings:
    """comparison.json."""

    task: str
    rows: int
    features: int
    targets: list[str]
    simulated: bool
    notes: list[str]
    data: str
    seeds: list[int]
    seconds_a_search: float
    jobs: int
    metric: str  # by which the methods are compared
    fitness: str
    max_features: int | None
    max_weights: int | None
    scored_on: ScoredOn
    methods: dict[str, MethodScore]
    verdicts: list[str]


def method_scores(
    fits: dict[str, list[list[Fit]]], y: np.ndarray, groups: np.ndarray, metric: str
) -> dict[str, MethodScore]:
    """From each method's fits by seed and fold. Seeds' scores are averaged; their predictions never are."""
    predicted = {
        name: [np.concatenate([fit.predictions for fit in folds]) for folds in seeds] for name, seeds in fits.items()
    }
    methods = {}
    for name, seeds in predicted.items():
        points = pd.DataFrame([scores(y, each) for each in seeds])
        every = [fit for folds in fits[name] for fit in folds]
        methods[name] = MethodScore(
            test={str(key): value for key, value in points.mean().items()},
            intervals=intervals(y, seeds, groups),
            by_seed=points[metric].tolist(),
            difference=None if name == REFERENCE else difference(metric, y, seeds, predicted[REFERENCE], groups),
            cut_short=any(fit.cut_short for fit in every),
            seconds=fmean(fit.seconds for fit in every),
            evaluations=fmean(fit.evaluations or 0 for fit in every) or None,
            inputs=fmean(fit.inputs for fit in every),
            size=fmean(fit.size for fit in every),
        )
    return methods


def verdicts(methods: dict[str, MethodScore], metric: str, starts: int) -> list[str]:
    def those(verdict: str) -> list[str]:
        return [name for name, each in methods.items() if each.difference and each.difference.verdict == verdict]

    sign = 1 if metric in HIGHER_IS_BETTER else -1
    best = max(methods, key=lambda name: sign * methods[name].test[metric])
    if those(TOO_FEW):
        return [f"There are too few samples or groups to tell the methods apart. The best {metric} here is {best}'s."]
    sentences = []
    if simpler := [name for name in those("better") if name not in STRATEGIES]:
        sentences.append(f"A simpler model won: {_listed(simpler)} beat the genetic search by more than noise.")
    elif best not in STRATEGIES:
        sentences.append(f"A simpler model, {best}, has the best {metric}, though its lead is within noise.")
    if rivals := [name for name in those("better") if name in STRATEGIES]:
        sentences.append(f"In equal time, {_listed(rivals)} beat the genetic search by more than noise.")
    if those("worse"):
        sentences.append(f"The genetic search beat {_listed(those('worse'))} by more than noise.")
    if those("within noise"):
        sentences.append(f"The difference from {_listed(those('within noise'))} is within noise.")
    if hurried := [name for name, each in methods.items() if each.cut_short]:
        sentences.append(f"Time ran out for {_listed(hurried)}, which may do better with more. Give more --time.")
    if (methods[REFERENCE].evaluations or 0) < 2 * starts:
        sentences.append(
            f"The searches hardly got past the {starts} starting genomes that they share, "
            "so this says little about the strategies. Give more --time."
        )
    return sentences


def curves(fits: dict[str, list[list[Fit]]], seconds: float) -> pd.DataFrame:
    """Each strategy's best validation fitness by time: the mean over its searches, from when all have one."""
    found = {name: [np.array(fit.best_so_far).T for folds in fits[name] for fit in folds] for name in STRATEGIES}
    end = max(seconds, *(times[-1] for searches in found.values() for times, _ in searches))
    grid, means = np.linspace(0, end, 201), {}
    for name, searches in found.items():
        steps = [np.r_[np.nan, best][np.searchsorted(times, grid, "right")] for times, best in searches]
        means[name] = np.mean(steps, axis=0)
    return pd.DataFrame({"seconds": grid} | means).dropna(how="all", subset=list(STRATEGIES)).reset_index(drop=True)


def _listed(names: list[str]) -> str:
    return in_prose([{"optuna": "Optuna", "random": "random search"}.get(name, name) for name in names])
