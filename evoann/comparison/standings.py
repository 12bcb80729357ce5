"""From held-out predictions to scores, paired differences and plain verdicts. The sample is the unit, never a seed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from evoann.scoring.intervals import intervals, resamples, scores
from evoann.scoring.metrics import HIGHER_IS_BETTER, SCORES, task_of
from evoann.wording import in_prose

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


def standings(fits: dict[str, list[list[Fit]]], y: np.ndarray, units: np.ndarray, metric: str) -> dict[str, Any]:
    """For each method, from its fits by seed and fold. Seeds' scores are averaged; their predictions never are."""
    predicted = {
        name: [np.concatenate([fit.predictions for fit in folds]) for folds in seeds] for name, seeds in fits.items()
    }
    draws = 100 if len(y) > 5000 else None
    differences = paired_differences(predicted, y, units, metric, draws)
    methods = {}
    for name, seeds in predicted.items():
        points = pd.DataFrame([scores(y, each) for each in seeds])
        bounds = [intervals(y, each, units, draws) for each in seeds]
        every = [fit for folds in fits[name] for fit in folds]
        methods[name] = {
            "test": points.mean().to_dict(),
            "intervals": {key: np.mean([each[key] for each in bounds], axis=0).tolist() for key in bounds[0]},
            "by_seed": points[metric].tolist(),
            "difference": differences.get(name),
        } | {
            key: None if getattr(every[0], key) is None else float(np.mean([getattr(fit, key) for fit in every]))
            for key in ("seconds", "evaluations", "inputs", "size")
        }
    return methods


def paired_differences(
    predicted: dict[str, list[np.ndarray]], y: np.ndarray, units: np.ndarray, metric: str, draws: int | None = None
) -> dict[str, dict[str, Any]]:
    """Each rival's score minus the genetic search's, with a 95% interval from scoring both on the same resamples."""
    score, count = SCORES[task_of(y)][metric], len(np.unique(units))

    def gaps(rows: np.ndarray) -> np.ndarray:
        means = {name: np.mean([score(y[rows], each[rows]) for each in seeds]) for name, seeds in predicted.items()}
        return np.array(list(means.values())) - means[REFERENCE]

    # Student's t on the bootstrap's standard error: with few units, its percentiles would be too close together.
    errors = np.std([gaps(rows) for rows in resamples(units, draws)], axis=0, ddof=1) * (count / (count - 1)) ** 0.5
    found = {}
    for name, gap, margin in zip(predicted, gaps(np.arange(len(y))), errors * stdtrit(count - 1, 0.975), strict=True):
        ahead = (gap > 0) == (metric in HIGHER_IS_BETTER)
        verdict = "within noise" if abs(gap) <= margin + 1e-12 * abs(gap) else "better" if ahead else "worse"
        found[name] = {"value": float(gap), "interval": [float(gap - margin), float(gap + margin)], "verdict": verdict}
    return {name: each for name, each in found.items() if name != REFERENCE}


def verdicts(methods: dict[str, Any], metric: str, starts: int) -> list[str]:
    def those(verdict: str) -> list[str]:
        return [
            name for name, each in methods.items() if name != REFERENCE and each["difference"]["verdict"] == verdict
        ]

    sign = 1 if metric in HIGHER_IS_BETTER else -1
    best = max(methods, key=lambda name: sign * methods[name]["test"][metric])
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
    if methods[REFERENCE]["evaluations"] < 2 * starts:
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
