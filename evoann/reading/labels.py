"""Targets and groups from another file or sheet, joined to the samples by their ids."""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from evoann.errors import EvoANNError
from evoann.model.spelling import Spellings
from evoann.reading.cells import WORD
from evoann.reading.conventions import Conventions
from evoann.reading.layout import open_sheet
from evoann.reading.roles import names_samples
from evoann.reading.sheet import Sheet
from evoann.reading.source import Source
from evoann.wording import counted, listed

ID_COLUMNS = 3  # Unless its name says what it is, an id is among the first few columns.


class _Match(NamedTuple):
    sheet: Sheet
    column: int
    labels_column: int
    rows: np.ndarray  # Each sample's row of the labels, or -1.


def open_labelled(source: Source, expected: Collection[str] = (), conventions: Conventions | None = None) -> Sheet:
    """As `open_sheet`, with the columns of --labels."""
    if not (source.labels or source.labels_sheet):
        return open_sheet(source, expected, conventions)
    labels = open_sheet(
        Source.of(source.labels or source.path).with_options(
            sheet=source.labels_sheet, target=source.target, group=source.group, missing=source.missing
        )
    )
    own = source.changed(target=(), group=None)
    match = _best_match(sheet := open_sheet(own, expected, conventions), labels, source)
    if (
        not match
        and not source.transpose
        and any(_matched_rows(pd.Series(sheet.names), labels.ids(at)).max() >= 0 for at in _id_columns(labels))
    ):
        match = _best_match(open_sheet(own.changed(transpose=True), expected, conventions), labels, source)
    if not match:
        raise EvoANNError(
            f"No sample of {sheet.file} has an id that the labels have, such as {labels.ids(0)[0]!r}. Name the column "
            "of ids with --id; if the samples are in columns, add --transpose."
        )
    return _joined(match, labels, source)


def _best_match(sheet: Sheet, labels: Sheet, source: Source) -> _Match | None:
    """Ids in words come first: plain numbers may only count the rows, in another order in each table."""
    asked = {labels.spellings.find(name) for name in (*source.target, source.group) if name}
    found = []
    for column in [sheet.column(source.id, "--id")] if source.id else _id_columns(sheet):
        for other in (at for at in _id_columns(labels) if at not in asked):
            in_words = bool(sheet.seen[column] & labels.seen[other] & WORD)
            is_namesake = labels.spellings.find(sheet.names[column]) == other
            if in_words or source.id or is_namesake or names_samples(sheet.names[column]):
                rows = _matched_rows(sheet.ids(column), labels.ids(other))
                rank = in_words, len(set(rows.tolist()) - {-1}), is_namesake
                found.append((rank, _Match(sheet, column, other, rows)))
    # Columns of categories match too, but name few of the rows.
    most = max((rank[1] for rank, _ in found), default=0)
    return max((each for each in found if 2 * each[0][1] > most), key=lambda each: each[0])[1] if most else None


def _id_columns(sheet: Sheet) -> list[int]:
    return [at for at, name in enumerate(sheet.names) if at < ID_COLUMNS or names_samples(name)]


def _matched_rows(ids: pd.Series, known: pd.Series) -> np.ndarray:
    """An id matches as it is, or else without what an instrument adds: 'a.mzML Peak area' is 'a.mzML'."""
    spellings = Spellings(known.tolist())

    def row(id: str) -> int:
        ends = [len(id), *(found.start() for found in reversed(list(re.finditer(r"[ _.-]\D", id))))]
        return next((at for end in ends if end and (at := spellings.find(id[:end])) is not None), -1)

    return np.array([row(id) for id in ids.tolist()])


def _joined(match: _Match, labels: Sheet, source: Source) -> Sheet:
    sheet, known = match.sheet, labels.ids(match.labels_column)
    asked = [labels.column(name, "--target") for name in source.target]
    asked += [at for at in [labels.spellings.find(source.group or "")] if at is not None]
    for column in asked:
        if sheet.spellings.find(name := labels.names[column]) is not None and column != match.labels_column:
            raise EvoANNError(f"Both {sheet.file} and its labels have a column {name!r}. Rename one of them.")
        if (versions := labels.ids(column).groupby(known[known != ""]).nunique()).max() > 1:
            raise EvoANNError(f"The labels give {versions.idxmax()!r} more than one {name!r}. Keep one row for it.")
    sheet.notes += [f"Labels: {note}" for note in labels.notes]
    sheet.notes.append(f"Joined the labels by {sheet.names[match.column]!r} and {known.name!r}.")
    if lost := sheet.ids(match.column)[match.rows < 0].tolist():
        sheet.notes.append(f"Left out {counted(len(lost), 'sample')} that the labels lack: {listed(lost, 20)}.")
    if unused := known[~known.isin(known.iloc[match.rows[match.rows >= 0]])].tolist():
        sheet.notes.append(f"No sample matches {counted(len(unused), 'label')}: {listed(unused, 20)}.")
    rows = match.rows[match.rows >= 0]
    added = {
        name: labels.text(at).take(rows) for at, name in enumerate(labels.names) if sheet.spellings.find(name) is None
    }
    sheet = sheet.only(match.rows >= 0).with_columns(added)
    return replace(sheet, joined=tuple(added), measured_in=labels.measured_in | sheet.measured_in)
