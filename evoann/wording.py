"""Numbers and names as a person reads them, the same in the terminal and in the report."""

import os
import shlex
from collections.abc import Sequence
from subprocess import list2cmdline
from typing import Any, SupportsInt

from evoann.metrics import HIGHER_IS_BETTER

_METRICS = {"auc": "AUC", "rmse": "RMSE", "mae": "MAE", "r2": "R²"}


def metric_words(metric: str) -> str:
    return _METRICS.get(metric, metric.replace("_", " "))


def fitness_name(metric: str) -> str:
    return "1 − " * (metric in HIGHER_IS_BETTER) + metric_words(metric)


def fitness_words(info: dict[str, Any]) -> str:
    """What the fitness of a run's genomes is, such as 'validation 1 − AUC'."""
    metric, several = info["settings"]["metric"], len(info["data"]["targets"]) > 1
    return "validation " + fitness_name(metric) + " (standardised)" * several


def headline_metric(info: dict[str, Any]) -> str:
    """The one held-out score that stands for a run. Several targets have their own units, so theirs is R²."""
    if len(info["data"]["targets"]) > 1:
        return "r2"
    return {"log_loss": "accuracy"}.get(metric := info["settings"]["metric"], metric)


def number(value: float) -> str:
    if abs(value) >= 1e9 or 0 < abs(value) < 0.1:
        return f"{value:#.3g}"
    return f"{value:,.{3 if abs(value) < 10 else 2 if abs(value) < 100 else 1 if abs(value) < 1000 else 0}f}"


def counted(count: SupportsInt, noun: str) -> str:
    return f"{int(count):,} {noun}" + "s" * (int(count) != 1)


def listed(items: Sequence[object], most: int = 6) -> str:
    """The first few items, with text in quotes, for a message."""
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(repr(item[:60]) if isinstance(item, str) else str(item) for item in items[:most]) + more


def some(names: Sequence[Any], most: int = 15) -> str:
    """The first few names, as prose: a, b and c."""
    shown = [str(name) for name in names[:most]] + [f"{len(names) - most:,} more"] * (len(names) > most)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def shell_words(*words: Any) -> str:
    """A command that can be pasted into this system's shell."""
    return (list2cmdline if os.name == "nt" else shlex.join)([str(word) for word in words])
