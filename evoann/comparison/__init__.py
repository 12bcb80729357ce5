"""Answers for a referee: the search beside its rivals, one run beside another, and a run against shuffled labels."""

from os import PathLike
from pathlib import Path
from typing import Any

from evoann.comparison.contest import contest
from evoann.comparison.outcome import Comparison
from evoann.comparison.permutation import validate
from evoann.comparison.side_by_side import SideBySide, side_by_side
from evoann.errors import EvoANNError
from evoann.runs import Run

__all__ = ["Comparison", "SideBySide", "compare", "validate"]


def compare(data: Any, *runs: Any, **options: Any) -> Any:
    """What `evoann compare` does.

    Given a table or a data frame, it gives the Comparison of all methods on it; `contest` lists the options.
    Given finished runs, one after another or in a list, it sets them SideBySide, perhaps by another `metric`.
    """
    if not are_runs(data, *runs):
        return contest(data, **options)
    if unused := [name for name in options if name != "metric"]:
        raise EvoANNError(f"Finished runs are compared as they are, and take only a metric. Leave out {unused[0]}.")
    return side_by_side([*(data if isinstance(data, list | tuple) else [data]), *runs], **options)


def are_runs(first: Any, *others: Any) -> bool:
    """Whether `compare` was given runs, and not one table."""
    if others or isinstance(first, list | tuple | Run):
        return True
    return isinstance(first, str | PathLike) and Path(first, "run.json").is_file()
