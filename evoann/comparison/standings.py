"""From held-out predictions to scores, paired differences and plain verdicts. The sample is the unit, never a seed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from evoann.scoring.intervals import difference, intervals, scores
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


def standings(fits: dict[str, list[list[Fit]]], y: np.ndarray, units: np.ndarray, metric: str) -> dict[str, Any]:
    """For each method, from its fits by seed and fold. Seeds' scores are averaged; their predictions never are."""
    predicted = {
        name: [np.concatenate([fit.predictions for fit in folds]) for folds in seeds] for name, seeds in fits.items()
    }
    methods = {}
    for name, seeds in predicted.items():
        points = pd.DataFrame([scores(y, each) for each in seeds])
        every = [fit for folds in fits[name] for fit in folds]
        gap = None if name == REFERENCE else difference(metric, y, seeds, predicted[REFERENCE], units)._asdict()
        methods[name] = {
            "test": points.mean().to_dict(),
            "intervals": {key: each and list(each) for key, each in intervals(y, seeds, units).items()},
            "by_seed": points[metric].tolist(),
            "difference": gap and gap | {"interval": gap["interval"] and list(gap["interval"])},
        }
        methods[name]["cut_short"] = any(fit.cut_short for fit in every)
        for key in ("seconds", "evaluations", "inputs", "size"):
            values = [getattr(fit, key) for fit in every]
            methods[name][key] = None if values[0] is None else float(np.mean(values))
    return methods


def verdicts(methods: dict[str, Any], metric: str, starts: int) -> list[str]:
    def those(verdict: str) -> list[str]:
        return [
            name for name, each in methods.items() if name != REFERENCE and each["difference"]["verdict"] == verdict
        ]

    sign = 1 if metric in HIGHER_IS_BETTER else -1
    best = max(methods, key=lambda name: sign * methods[name]["test"][metric])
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
    if hurried := [name for name, each in methods.items() if each["cut_short"]]:
        sentences.append(f"Time ran out for {_listed(hurried)}, which may do better with more. Give more --time.")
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
