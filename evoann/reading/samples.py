"""Another file, read like the one that a model was trained on."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from evoann.data.cell_text import Spellings
from evoann.data.spelling import match_columns, missing_columns_advice
from evoann.errors import EvoANNError
from evoann.model.ensemble import Model
from evoann.reading import targets
from evoann.reading.cells import NUMBER, PERCENT
from evoann.reading.dataset import Data, Dataset, given_id, labelled_rows, note_cells, read_groups
from evoann.reading.labels import open_labelled
from evoann.reading.layout import with_cut
from evoann.reading.questions import ask
from evoann.reading.remarks import same_unit
from evoann.reading.roles import names_samples
from evoann.reading.sheet import Sheet
from evoann.reading.source import Conventions, Source
from evoann.wording import counted, listed

_INHERITED = ("missing", "as_typed", "percent_as_fraction", "format2_rules")  # By every file that a run reads.


def read_samples(
    path: str | os.PathLike[str],
    conventions: Conventions,
    needed: Sequence[str],
    only: str | None = None,
    model: Model | None = None,
    **overrides: Any,
) -> Dataset:
    """Every sample in a file, labelled or not, with the `needed` inputs under their training names and kinds.

    `only` is COL=VALUE. The overrides are the options that say how a file was saved. Where the file has the target of
    a `model`, it also gives all that scoring needs. No fault in those columns stands in the way of the predictions.
    """
    source = Source.of(path, **overrides)
    sheet = _open(source, conventions, list(needed))
    if only:
        sheet = sheet.only(targets.rows_named(sheet, only, "--only"))
    samples = _dataset(sheet, source, conventions, _inputs(sheet, conventions, list(needed)))
    try:
        return _with_measured(samples, sheet, model) if model else samples
    except EvoANNError as error:
        samples.notes.append(f"The predictions are not scored. {error}")
        return samples


def _with_measured(samples: Dataset, sheet: Sheet, model: Model) -> Dataset:
    conventions, outputs = samples.conventions, model.outputs
    sheet = with_cut(sheet, samples.source.changed(cut=conventions.source.get("cut")))
    columns = match_columns(outputs.names, sheet.names, set(conventions.names))
    if not columns:
        return samples
    if outputs.classes is None:
        _refuse_targets_in_other_units(sheet, columns, conventions)
        target = sheet.frame({name: _numbers_among_words(sheet, at) for name, at in columns.items()})
    else:
        target = sheet.frame({name: _categories_like(outputs.labels, sheet, at) for name, at in columns.items()})
    samples = replace(samples, target=target)
    if target.isna().all(axis=None):
        return samples
    quiet = replace(sheet, notes=[])
    with suppress(EvoANNError):  # the other inputs help to tell which rows are training rows
        samples = replace(samples, inputs=_inputs(quiet, conventions, list(model.schema.names)))
    group = sheet.spellings.find(conventions.source.get("group", ""))
    with suppress(EvoANNError):
        samples = replace(samples, group_names=None if group is None else read_groups(quiet, group))
    return samples


def _numbers_among_words(sheet: Sheet, column: int) -> np.ndarray:
    """NaN for any other cell, such as "pending"."""
    is_number = sheet.flags[column] & NUMBER > 0
    values = np.full(len(sheet), np.nan)
    values[is_number] = sheet.only(is_number).numbers(column)
    return values


def _refuse_targets_in_other_units(sheet: Sheet, columns: dict[str, int], conventions: Conventions) -> None:
    if not conventions.source.get("percent_as_fraction"):  # Format 1 did not record a target's % sign.
        _refuse_other_units(sheet, columns, conventions)


def reload_dataset(source: Source, conventions: Conventions, inputs: Sequence[str]) -> Dataset:
    """A run's table once more, with these `inputs` as the run read them. Nothing is guessed or asked again."""
    sheet = open_labelled(source)
    if source.format2_rules and len(sheet.names) == len(conventions.names):
        sheet = replace(sheet, names=conventions.names)  # Another row of the header may name the columns now.
    sheet, columns = labelled_rows(sheet, source)
    dataset = _dataset(sheet, source, conventions, _inputs(sheet, conventions, list(inputs)))
    group_names = read_groups(sheet, sheet.column(source.group, "--group")) if source.group else None
    task = str(source.task)
    return replace(dataset, target=targets.read_target(sheet, columns, task), task=task, group_names=group_names)


def load_test(data: Data, dataset: Dataset, only: str | None = None) -> Dataset:
    """A labelled file with the inputs, task, groups and label spellings of `dataset`.

    `only` is the COL=VALUE of the test rows, where they are in the training table's own file.
    """
    trained, conventions, needed = dataset.source, dataset.conventions, list(dataset.inputs.columns)
    source = Source.of(data).changed(cut=trained.cut)
    sheet = _open(source, conventions, needed)
    if (trained.labels or trained.labels_sheet) and sheet.spellings.find(trained.target[0]) is None:
        source = _with_training_labels(source, trained, sheet)
        sheet = _open(source, conventions, needed)
    excluded = _exclusions(sheet, source, dataset)
    sheet = targets.without_excluded(sheet, tuple(rule for rule in excluded if rule != only), strict=False)
    if only:
        sheet = sheet.only(targets.rows_named(sheet, only, "--test-where"))
    columns = [sheet.column(name, "the target") for name in dataset.target]
    sheet = targets.with_targets(sheet, columns, dataset.task)
    if dataset.task == "classification":
        target = _labels_like(dataset.target.iloc[:, 0], sheet, columns[0]).to_frame(dataset.target.columns[0])
    else:
        measured = dict(zip(dataset.target, columns, strict=True))
        _refuse_targets_in_other_units(sheet, measured, conventions)
        target = sheet.frame({name: targets.measured(sheet, at) for name, at in measured.items()})
    test = _dataset(sheet, source, conventions, _inputs(sheet, conventions, needed))
    used = match_columns(needed, sheet.names, set(conventions.names)).values()
    note_cells(sheet, source.with_options(missing=trained.missing), [*used, *columns])
    group = sheet.spellings.find(trained.group) if trained.group else None
    group_names = None if group is None else read_groups(sheet, group)
    test = replace(test, target=target, task=dataset.task, group_names=group_names, label_ids=sheet.joined_ids)
    return replace(test, sample_ids=_sample_ids(sheet, dataset))


def _with_training_labels(source: Source, trained: Source, sheet: Sheet) -> Source:
    """For test rows that have no target of their own."""
    if trained.id and sheet.means_row_number(trained.id):
        raise EvoANNError(
            f"{sheet.file} has no column {trained.target[0]!r}, and no ids to find its labels by. Add it."
        )
    return source.changed(
        labels=trained.labels or trained.path,
        labels_sheet=trained.labels_sheet,
        labels_id=trained.labels_id,
        id=trained.id if trained.id and sheet.spellings.find(trained.id) is not None else None,
        target=trained.target,
        group=trained.group,
    )


def _exclusions(sheet: Sheet, source: Source, dataset: Dataset) -> list[str]:
    """The test file's own, and the training table's. A row's number holds only in its own sheet."""
    trained = dataset.source
    is_same_sheet = (source.path, sheet.worksheet) == (trained.path, dataset.conventions.sheet)
    inherited = [
        rule
        for rule in trained.exclude
        if is_same_sheet or not sheet.means_row_number(targets.column_and_value(sheet, rule, "--exclude")[0])
    ]
    return list(dict.fromkeys([*inherited, *source.exclude]))


def _sample_ids(sheet: Sheet, dataset: Dataset) -> list[pd.Series]:
    """The test rows' ids for each of the training table's columns of ids, or blanks. The first may be renamed."""
    names = [str(ids.name) for ids in dataset.sample_ids]
    columns = [_id_column(sheet, names[0]), *map(sheet.spellings.find, names[1:])] if names else []
    return [pd.Series([""] * len(sheet), dtype=str) if at is None else sheet.ids(at) for at in columns]


def _dataset(sheet: Sheet, source: Source, conventions: Conventions, inputs: pd.DataFrame) -> Dataset:
    return Dataset(
        source, conventions, inputs, _ids(sheet, source, conventions), sheet.rows, sheet.notes, sheet.omissions
    )


def _open(source: Source, conventions: Conventions, needed: list[str]) -> Sheet:
    trained = conventions.source
    inherited = {name: trained[name] for name in _INHERITED if name in trained}
    source = source.changed(**inherited | {"missing": (*source.missing, *inherited.get("missing", ()))})
    sheet = open_labelled(source, needed, conventions)
    ask(sheet.questions)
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


def _inputs(sheet: Sheet, conventions: Conventions, needed: list[str]) -> pd.DataFrame:
    trained = set(conventions.names)
    columns = match_columns(needed, sheet.names, trained)
    if missing := [name for name in needed if name not in columns]:
        hint = missing_columns_advice(missing, [name for name in sheet.names if name not in trained])
        raise EvoANNError(f"{sheet.file} lacks {counted(len(missing), 'needed column')}: {listed(missing, 12)}. {hint}")
    if empty := [name for name, at in columns.items() if not sheet.seen[at] and name not in conventions.levels]:
        sheet.notes.append(f"No sample has a value for {listed(empty)}.")
    levels = conventions.levels
    _refuse_other_units(sheet, {name: at for name, at in columns.items() if name not in levels}, conventions)
    return sheet.frame({name: _input_like(name, conventions, sheet, at) for name, at in columns.items()})


def _input_like(name: str, conventions: Conventions, sheet: Sheet, column: int) -> np.ndarray | pd.Categorical:
    if name in conventions.levels:
        return _categories_like(conventions.levels[name], sheet, column)
    return sheet.dates(column, conventions.dates[name]) if name in conventions.dates else sheet.numbers(column)


def _refuse_other_units(sheet: Sheet, columns: dict[str, int], conventions: Conventions) -> None:
    """A file with no row of units is taken on trust. But beside 9.5%, a plain number may be 9.5 or 0.095."""
    for name, column in columns.items():
        then = conventions.unit_of(name)
        now = sheet.unit(column)
        differs = (then and now and not same_unit(then, now)) or (sheet.seen[column] & PERCENT and not then)
        if (differs or (name in conventions.percent and not now)) and np.nan_to_num(
            sheet.values[column], neginf=0
        ).any():
            was, now = (f"in {unit}" if unit else "a plain number" for unit in (then, now))
            raise EvoANNError(f"{sheet.file}: {name!r} is {now}, but was {was} in training. Write it as it was then.")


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
    unseen = labels.codes >= len(classes)
    if unseen.any():
        raise EvoANNError(
            f"{sheet.cell(column, int(unseen.argmax()))} is not a training class: {listed(classes.tolist())}. "
            "Correct it, or clear it to leave the row out."
        )
    return classes.iloc[labels.codes].reset_index(drop=True)


def _ids(sheet: Sheet, source: Source, conventions: Conventions) -> pd.Series | None:
    found = given_id(sheet, source) if source.id else _id_column(sheet, conventions.id)
    return None if found is None else sheet.ids(found)


def _id_column(sheet: Sheet, trained: str | None) -> int | None:
    """The one of the training table's name, or else the first that is named as an id."""
    if trained and (found := sheet.spellings.find(trained)) is not None:
        return found
    return next((at for at, name in enumerate(sheet.names) if names_samples(name)), None)
