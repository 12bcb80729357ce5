"""Another file, read like the one that a model was trained on."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from evoann.errors import EvoANNError
from evoann.tables import targets
from evoann.tables.cells import PERCENT
from evoann.tables.dataset import Dataset, read_groups
from evoann.tables.layout import open_table
from evoann.tables.roles import names_samples
from evoann.tables.source import Source
from evoann.tables.spelling import Spellings
from evoann.tables.table import Table
from evoann.wording import counted, listed


@dataclass(frozen=True, eq=False)
class Samples:
    inputs: pd.DataFrame
    ids: pd.Series | None
    rows: np.ndarray
    notes: list[str]


def read_samples(
    path: str | os.PathLike[str],
    reading: dict[str, Any],
    needed: Sequence[str],
    only: str | None = None,
    **overrides: Any,
) -> Samples:
    """Every sample in a file, labelled or not, with the `needed` inputs under their training names and kinds.

    `reading` is a `Dataset`'s, and `only` is COL=VALUE. The overrides are sheet, transpose, encoding, decimal and id.
    """
    source = Source.of(path, **overrides)
    table = _open(source, reading, list(needed))
    if only:
        table = table.only(targets.rows_named(table, only, "--only"))
    return Samples(_inputs(table, reading, list(needed)), _ids(table, source, reading), table.rows, table.notes)


def load_test(path: str | os.PathLike[str], dataset: Dataset) -> Dataset:
    """A labelled file with the inputs, task and label spellings of `dataset`."""
    trained, reading, needed = dataset.source, dataset.reading, list(dataset.inputs.columns)
    source = replace(Source.of(path), cut=trained.cut)
    table = _open(source, reading, needed)
    table = targets.without_excluded(table, trained.exclude + source.exclude, strict=False)
    columns = [table.column(name, "the target") for name in dataset.target]
    table = targets.with_targets(table, columns, dataset.task)
    if dataset.task == "classification":
        target = _labels_like(dataset.target.iloc[:, 0], table, columns[0]).to_frame(dataset.target.columns[0])
    else:
        target = table.frame(
            {name: targets.measured(table, at) for name, at in zip(dataset.target, columns, strict=True)}
        )
    group = table.spellings.find(trained.group) if trained.group else None
    return replace(
        dataset,
        name=source.name,
        source=source,
        inputs=_inputs(table, reading, needed),
        target=target,
        ids=_ids(table, source, reading),
        rows=table.rows,
        groups=None if group is None else read_groups(table, group),
        notes=table.notes,
        simulated=source.simulated,
        credit=source.credit,
    )


def _open(source: Source, reading: dict[str, Any], needed: list[str]) -> Table:
    trained = reading["source"]
    if not source.encoding and "encoding" in trained and _is_written_in(source, trained["encoding"]):
        source = replace(source, encoding=trained["encoding"])
    table = open_table(source, needed, reading)
    if source.simulated:
        table.notes.insert(0, "These samples are simulated.")
    if table.has_header:
        return table
    if reading["has_header"]:
        raise EvoANNError(f"{table.file} has no header. Add a first row that names the columns: {listed(needed)}.")
    # With no names to go by, only the same columns in the same order are safe.
    for names in (reading["names"], [name for name in reading["names"] if name not in reading["target"]]):
        if len(names) == len(table.names):
            return replace(table, names=names)
    raise EvoANNError(
        f"{table.file} has no header and {len(table.names)} columns. It needs the {len(reading['names'])} columns "
        "of the training table in their order, with or without the target."
    )


def _is_written_in(source: Source, encoding: str) -> bool:
    """Whether the training table's --encoding applies. It does not to a file saved as UTF-8 or UTF-16 since."""
    with source.path.open("rb") as file:
        start = file.read(1 << 20)
    return start.decode("utf-8", "replace")[:-3].count("\ufffd") > 0 and start[:2] not in (b"\xff\xfe", b"\xfe\xff")


def _inputs(table: Table, reading: dict[str, Any], needed: list[str]) -> pd.DataFrame:
    trained = set(reading["names"])
    columns = {}
    for name in needed:
        found = table.spellings.find(name)
        # Co is not CO, if the training table had both.
        if found is not None and (table.names[found] == name or table.names[found] not in trained):
            columns[name] = found
    if missing := [name for name in needed if name not in columns]:
        near = get_close_matches(missing[0], [name for name in table.names if name not in trained], n=1)
        hint = f"If {near[0]!r} is {missing[0]!r}, rename it." if near else "Add what is missing; cells may be empty."
        raise EvoANNError(f"{table.file} lacks {counted(len(missing), 'needed column')}: {listed(missing, 12)}. {hint}")
    if empty := [name for name, at in columns.items() if not table.seen[at] and name not in reading["levels"]]:
        table.notes.append(f"No sample has a value for {listed(empty)}.")
    levels, percent = reading["levels"], set(reading["percent"])
    return table.frame(
        {
            name: _categories_like(levels[name], table, at) if name in levels else _numbers(table, at, name in percent)
            for name, at in columns.items()
        }
    )


def _numbers(table: Table, column: int, was_percent: bool) -> np.ndarray:
    values = table.numbers(column)
    if was_percent and not table.seen[column] & PERCENT and (values > 1).any():
        raise EvoANNError(
            f"{table.cell(column, int((values > 1).argmax()))} had a % sign in training. Add it here too."
        )
    return values


def _categories_like(levels: list[str], table: Table, column: int) -> pd.Categorical:
    """The training levels, in their spelling and order, then any new ones."""
    known = Spellings(levels)
    codes, texts = pd.factorize(table.ids(column))
    own = table.labels(column, quietly=True)
    own_codes = np.zeros(len(texts), np.int64)
    own_codes[codes] = own.codes
    positions = {level: at for at, level in enumerate(levels)}
    recoded = []
    for text, own_code in zip(texts, own_codes, strict=True):
        found = known.find(text)
        if found is None:
            found = -1 if own_code < 0 else positions.setdefault(own.categories[own_code], len(positions))
        recoded.append(found)
    if unseen := list(positions)[len(levels) :]:
        table.notes.append(f"{table.names[column]!r} has values that the training table had not: {listed(unseen)}.")
    return pd.Categorical.from_codes(np.array(recoded)[codes], pd.Index(list(positions), dtype=str))


def _labels_like(trained: pd.Series, table: Table, column: int) -> pd.Series:
    classes = trained.drop_duplicates()
    labels = _categories_like([str(label) for label in classes.tolist()], table, column)
    if (unseen := labels.codes >= len(classes)).any():
        raise EvoANNError(
            f"{table.cell(column, int(unseen.argmax()))} is not a training class: {listed(classes.tolist())}. "
            "Correct it, or clear it to leave the row out."
        )
    return classes.iloc[labels.codes].reset_index(drop=True)


def _ids(table: Table, source: Source, reading: dict[str, Any]) -> pd.Series | None:
    if source.id:
        return table.ids(table.column(source.id, "--id"))
    found = table.spellings.find(reading["id"]) if reading["id"] else None
    if found is None:
        found = next((at for at, name in enumerate(table.names) if names_samples(name)), None)
    return None if found is None else table.ids(found)
