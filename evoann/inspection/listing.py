"""The runs in a folder."""

from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from evoann.errors import EvoANNError
from evoann.runs import Run

COLUMNS = (
    *("run", "created", "data", "simulated", "target", "rows", "inputs"),
    *("status", "metric", "score", "low", "high", "problem"),
    *("strategy", "space", "budget", "inputs_used", "held_out"),
)


def runs(folder: str | PathLike[str] = "runs") -> pd.DataFrame:
    """A row for each run, the newest last. `low` to `high` is the 95% interval of its `score`."""
    root = Path(folder)
    if not root.is_dir() and root != Path("runs"):
        raise EvoANNError(f"There is no folder {root}. Give the one that holds the run folders.")
    found = [_describe(path.parent) for path in sorted([*root.glob("run.json"), *root.glob("*/run.json")])]
    kinds = dict.fromkeys(("rows", "inputs", "inputs_used"), "Int64") | dict.fromkeys(
        ("simulated", "held_out"), "boolean"
    )
    table = pd.DataFrame(found, columns=COLUMNS).astype(kinds)
    return table.sort_values("created", kind="stable", ignore_index=True)


def _describe(folder: Path) -> dict[str, Any]:
    row: dict[str, Any] = {"run": str(folder)}
    try:
        run = Run(folder)
        data, metric = run.record.data, run.record.headline_metric
        row |= {"created": run.record.created, "status": run.record.status}
        row |= {"data": data.name, "simulated": data.simulated, "target": ", ".join(data.targets)}
        row |= {"rows": data.rows, "inputs": data.features, "held_out": run.record.held_out}
        row |= {
            "strategy": run.record.strategy_words,
            "space": run.record.space_words,
            "budget": run.record.budget_words,
        }
        if run.finished:
            low, high = run.summary.intervals[metric] or (None, None)
            row |= {"metric": metric, "score": run.summary.test[metric], "low": low, "high": high}
            row["inputs_used"] = len(run.summary.inputs)
    except EvoANNError as error:
        row |= {"status": "unreadable", "problem": str(error)}
    except (LookupError, TypeError, ValueError):
        row |= {"status": "unreadable", "problem": f"{folder} is damaged. Restore it from a copy."}
    return row
