"""Another file, read like the one that a model was trained on."""

import os
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from evoann.errors import EvoANNError
from evoann.reading import targets
from evoann.reading.cells import PERCENT
from evoann.reading.conventions import Conventions
from evoann.reading.dataset import Data, Dataset, read_groups
from evoann.reading.layout import open_sheet
from evoann.reading.roles import names_samples
from evoann.reading.sheet import Sheet
from evoann.reading.source import Source
from evoann.reading.spelling import Spellings
from evoann.wording import counted, listed


def read_samples(
    path: str | os.PathLike[str],
    conventions: Conventions,
    needed: Sequence[str],
    only: str | None = None,
    **overrides: Any,
) -> Dataset:
    """Every sample in a file, labelled or not, with the `needed` inputs under their training names and kinds.

    `only` is COL=VALUE. The overrides are sheet, transpose, encoding, decimal and id.
    """
    source = Source.of(path, **overrides)
    sheet = _open(source, conventions, list(needed))
    if only:
        sheet = sheet.only(targets.rows_named(sheet, only, "--only"))
    return _dataset(sheet, source, conventions, list(needed))


def load_test(data: Data, dataset: Dataset, only: str | None = None) -> Dataset:
    """A labelled file with the inputs, task, groups and label spellings of `dataset`.

    `only` is the COL=VALUE of the test rows, where they are in the training table's own file.
    """
    trained, conventions, needed = dataset.source, dataset.conventions, list(dataset.inputs.columns)
    source = Source.of(data).changed(cut=trained.cut)
    sheet = _open(source, conventions, needed)
    if only:
        sheet = sheet.only(targets.rows_named(sheet, only, "--test-where"))
    excluded = tuple(rule for rule in dict.fromkeys(trained.exclude + source.exclude) if rule != only)
    sheet = targets.without_excluded(sheet, excluded, strict=False)
    columns = [sheet.column(name, "the target") for name in dataset.target]
    sheet = targets.with_targets(sheet, columns, dataset.task)
    if dataset.task == "classification":
        target = _labels_like(dataset.target.iloc[:, 0], sheet, columns[0]).to_frame(dataset.target.columns[0])
    else:
        target = sheet.frame(
            {name: targets.measured(sheet, at) for name, at in zip(dataset.target, columns, strict=True)}
        )
    group = sheet.spellings.find(trained.group) if trained.group else None
    groups = None if group is None else read_groups(sheet, group)
    test = _dataset(sheet, source, conventions, needed)
    return replace(test, target=target, task=dataset.task, groups=groups, sample_ids=_sample_ids(sheet, dataset))


def _sample_ids(sheet: Sheet, dataset: Dataset) -> list[pd.Series]:
    """The test rows' ids for each of the training table's columns of ids, or blanks. The first may be renamed."""
    names = [str(ids.name) for ids in dataset.sample_ids]
    columns = [_id_column(sheet, names[0]), *map(sheet.spellings.find, names[1:])] if names else []
    return [pd.Series([""] * len(sheet), dtype=str) if at is None else sheet.ids(at) for at in columns]


def _dataset(sheet: Sheet, source: Source, conventions: Conventions, needed: list[str]) -> Dataset:
    inputs, ids = _inputs(sheet, conventions, needed), _ids(sheet, source, conventions)
    return Dataset(source, conventions, inputs, ids, sheet.rows, sheet.notes)


def _open(source: Source, conventions: Conventions, needed: list[str]) -> Sheet:
    trained = conventions.source
    if not source.encoding and "encoding" in trained and _is_written_in(source, trained["encoding"]):
        source = source.changed(encoding=trained["encoding"])
    sheet = open_sheet(source, needed, conventions)
    if source.simulated:
        sheet.notes.insert(0, "These samples are simulated.")
    if sheet.has_header:
        return sheet
    if conventions.has_header:
        raise EvoANNError(f"{sheet.file} has no header. Add a first row that names the columns: {listed(needed)}.")
    # With no names to go by, only the same columns in the same order are safe.
    for names in (conventions.names, [name for name in conventions.names if name not in conventions.target]):
        if len(names) == len(sheet.names):
            return replace(sheet, names=names)
    raise EvoANNError(
        f"{sheet.file} has no header and {len(sheet.names)} columns. It needs the {len(conventions.names)} columns "
        "of the training table in their order, with or without the target."
    )


def _is_written_in(source: Source, encoding: str) -> bool:
    """Whether the training table's --encoding applies. It does not to a file saved as UTF-8 or UTF-16 since."""
    with source.path.open("rb") as file:
        start = file.read(1 << 20)
    return start.decode("utf-8", "replace")[:-3].count("\ufffd") > 0 and start[:2] not in (b"\xff\xfe", b"\xfe\xff")


def _inputs(sheet: Sheet, conventions: Conventions, needed: list[str]) -> pd.DataFrame:
    trained = set(conventions.names)
    columns = {}
    for name in needed:
        found = sheet.spellings.find(name)
        # Co is not CO, if the training table had both.
        if found is not None and (sheet.names[found] == name or sheet.names[found] not in trained):
            columns[name] = found
    if missing := [name for name in needed if name not in columns]:
        near = get_close_matches(missing[0], [name for name in sheet.names if name not in trained], n=1)
        hint = f"If {near[0]!r} is {missing[0]!r}, rename it." if near else "Add what is missing; cells may be empty."
        raise EvoANNError(f"{sheet.file} lacks {counted(len(missing), 'needed column')}: {listed(missing, 12)}. {hint}")
    if empty := [name for name, at in columns.items() if not sheet.seen[at] and name not in conventions.levels]:
        sheet.notes.append(f"No sample has a value for {listed(empty)}.")
    levels, percent = conventions.levels, set(conventions.percent)
    return sheet.frame(
        {
            name: _categories_like(levels[name], sheet, at) if name in levels else _numbers(sheet, at, name in percent)
            for name, at in columns.items()
        }
    )


def _numbers(sheet: Sheet, column: int, was_percent: bool) -> np.ndarray:
    values = sheet.numbers(column)
    if was_percent and not sheet.seen[column] & PERCENT and (values > 1).any():
        raise EvoANNError(
            f"{sheet.cell(column, int((values > 1).argmax()))} had a % sign in training. Add it here too."
        )
    return values


def _categories_like(levels: list[str], sheet: Sheet, column: int) -> pd.Categorical:
    """The training levels, in their spelling and order, then any new ones."""
    known = Spellings(levels)
    codes, texts = pd.factorize(sheet.ids(column))
    own = sheet.labels(column, quietly=True)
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
        sheet.notes.append(f"{sheet.names[column]!r} has values that the training table had not: {listed(unseen)}.")
    return pd.Categorical.from_codes(np.array(recoded)[codes], pd.Index(list(positions), dtype=str))


def _labels_like(trained: pd.Series, sheet: Sheet, column: int) -> pd.Series:
    classes = trained.drop_duplicates()
    labels = _categories_like([str(label) for label in classes.tolist()], sheet, column)
    if (unseen := labels.codes >= len(classes)).any():
        raise EvoANNError(
            f"{sheet.cell(column, int(unseen.argmax()))} is not a training class: {listed(classes.tolist())}. "
            "Correct it, or clear it to leave the row out."
        )
    return classes.iloc[labels.codes].reset_index(drop=True)


def _ids(sheet: Sheet, source: Source, conventions: Conventions) -> pd.Series | None:
    if source.id:
        return sheet.ids(sheet.column(source.id, "--id"))
    found = _id_column(sheet, conventions.id)
    return None if found is None else sheet.ids(found)


def _id_column(sheet: Sheet, trained: str | None) -> int | None:
    """The one of the training table's name, or else the first that is named as an id."""
    if trained and (found := sheet.spellings.find(trained)) is not None:
        return found
    return next((at for at, name in enumerate(sheet.names) if names_samples(name)), None)
