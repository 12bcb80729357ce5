"""Takes the slips out of a table, and names their cells."""

from typing import Any

import numpy as np
import pandas as pd

from evoann.model.slips import find_slips, slip_notes
from evoann.reading.sheet import Sheet


def without_slips(
    sheet: Sheet, inputs: dict[str, Any], target: pd.DataFrame, task: str
) -> tuple[Sheet, dict[str, Any], pd.DataFrame, list[str]]:
    """A slip in an input becomes a gap, and a row with one in its target is left out. The notes come last."""
    numbers = {name: each for name, each in inputs.items() if isinstance(each, np.ndarray)}
    classes = pd.factorize(target.iloc[:, 0])[0] if task == "classification" else None
    numbers |= {str(name): each.to_numpy() for name, each in target.items() if classes is None}
    names, kept, cells = list(numbers), np.ones(len(sheet), bool), []
    for at, rows in find_slips(list(numbers.values()), classes).items():
        if (name := names[at]) in target:
            kept[rows] = False
        else:
            inputs[name] = np.where(np.isin(np.arange(len(sheet)), rows), np.nan, inputs[name])
        cells.append((sheet.cell(sheet.column(name, "an input"), rows[0]), len(rows), name in target))
    sheet.notes += (notes := slip_notes(cells, "add --as-typed"))
    if not kept.all():
        inputs, target = {name: each[kept] for name, each in inputs.items()}, target[kept].reset_index(drop=True)
    return sheet.only(kept), inputs, target, notes
