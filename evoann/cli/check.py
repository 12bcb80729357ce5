"""`evoann check`: how a table is read, before any time is spent on it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from evoann.cli.output import Json, print_json, print_table
from evoann.cli.table_options import Data, reads_table
from evoann.wording import counted, listed, shell_words

if TYPE_CHECKING:
    import pandas as pd

    from evoann.reading import Dataset

SHOWN = 40


@reads_table()
def check(
    data: Data,
    save: Annotated[
        Path | None, typer.Option(metavar="FILE.toml", help="Save these options as a data set file, to use as DATA.")
    ] = None,
    json: Json = False,
    **reading: Any,
) -> None:
    """Show how a table is read, and the search command for it."""
    from evoann.reading import command_line, load_dataset

    dataset = load_dataset(data, **reading)
    summary = _summary(dataset)
    if save:
        dataset.source.save(save)
    arguments = ["evoann", "search", *([str(save)] if save else command_line(dataset.source))]
    command = shell_words(*arguments)
    summary |= {"saved": save and str(save), "command": command}
    print_json(summary) if json else _show(summary)


def _summary(dataset: "Dataset") -> dict[str, Any]:
    inputs, table = _describe(dataset.inputs), dataset.table
    for each in inputs:
        if each["name"] in table.schema.dates:
            each["kind"] = "date"
    spectrum = table.spectrum
    classes = dataset.target.iloc[:, 0].value_counts().sort_index() if dataset.task == "classification" else {}
    return {
        "name": dataset.name,
        "simulated": dataset.simulated,
        "credit": dataset.credit,
        "rows": len(dataset.inputs),
        "features": len(inputs),
        "task": dataset.task,
        "target": list(dataset.target.columns),
        "classes": {str(label): int(count) for label, count in classes.items()},
        "target_ranges": _describe(dataset.target) if dataset.task == "regression" else [],
        "id": None if dataset.ids is None else dataset.ids.name,
        "groups": None if dataset.group_names is None else len(set(dataset.group_names)),
        "samples": table.n_groups,
        "spectrum": [inputs[at]["name"] for at in (spectrum.start, spectrum.stop - 1)] if spectrum else None,
        "missing": sum(each["missing"] for each in inputs),
        "non_detects": sum(each["non_detects"] for each in inputs),
        "copies": int(dataset.inputs.duplicated().sum()),
        "inputs": inputs,
        "left_out": dataset.left_out,
        "notes": dataset.notes + table.notes,
    }


def _describe(frame: "pd.DataFrame") -> list[dict[str, Any]]:
    import numpy as np

    described: dict[Any, dict[str, Any]] = {}
    numbers = frame.select_dtypes(float)
    for name, values in zip(numbers.columns, numbers.to_numpy().T, strict=True):
        detected = values[np.isfinite(values)]
        missing = int(np.isnan(values).sum())
        low, high = (float(detected.min()), float(detected.max())) if len(detected) else (None, None)
        non_detects = len(values) - len(detected) - missing
        described[name] = {"kind": "number", "missing": missing, "non_detects": non_detects, "min": low, "max": high}
    for name, labels in frame.select_dtypes("category").items():
        missing = int(labels.isna().sum())
        levels = list(labels.cat.categories)
        described[name] = {"kind": "category", "missing": missing, "non_detects": 0, "levels": levels}
    return [{"name": name} | described[name] for name in frame.columns]


def _values(column: dict[str, Any]) -> str:
    from evoann.data.dates import date_of

    if column["kind"] == "date":
        return f"{date_of(column['min'])} to {date_of(column['max'])}"
    if column["kind"] == "category":
        return listed(column["levels"], 4)
    return "" if column["min"] is None else f"{column['min']:.6g} to {column['max']:.6g}"


def _show(summary: dict[str, Any]) -> None:
    name = f"{summary['name']} (simulated)" if summary["simulated"] else summary["name"]
    size = f"{counted(summary['rows'], 'row')}, {counted(summary['features'], 'input')}"
    print(f"{name}: {size}, {summary['task']} of {listed(summary['target'])}")
    if summary["credit"]:
        print(summary["credit"])
    _section(["class", "rows"], list(summary["classes"].items()))
    _section(["target", "values"], [(each["name"], _values(each)) for each in summary["target_ranges"]])
    _section(
        ["input", "kind", "missing", "non-detects", "values"],
        [(c["name"], c["kind"], c["missing"] or "", c["non_detects"] or "", _values(c)) for c in summary["inputs"]],
    )
    _section(["left out", "why"], list(summary["left_out"].items()))
    print(
        f"\n{counted(summary['missing'], 'missing value')}, {counted(summary['non_detects'], 'non-detect')}, "
        f"{counted(summary['copies'], 'row')} with the same inputs as an earlier one."
    )
    if summary["id"]:
        print(f"Samples are named by {summary['id']!r}.")
    if summary["groups"]:
        print(f"The rows form {counted(summary['groups'], 'group')}.")
    for note in summary["notes"]:
        print(note)
    if summary["saved"]:
        print(f"Saved these options in {summary['saved']}.")
    print(f"\nNext:\n  {summary['command']}")


def _section(header: list[str], rows: list[Any]) -> None:
    if rows:
        print()
        print_table(header, rows[:SHOWN])
    if len(rows) > SHOWN:
        print(f"  … and {len(rows) - SHOWN:,} more, which --json lists")
