"""Targets and groups from another file or sheet, joined to the samples by their ids."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from evoann.data.cell_text import Spellings, key
from evoann.errors import EvoANNError
from evoann.reading.cells import WORD
from evoann.reading.layout import open_sheet
from evoann.reading.questions import Answer, Question
from evoann.reading.roles import names_samples
from evoann.reading.sheet import Sheet
from evoann.reading.source import Conventions, Source
from evoann.wording import counted, listed

ID_COLUMNS = 3  # Unless its name says what it is, an id is among the first few columns.
NO_MATCH = -1


class _Join(NamedTuple):
    column: int
    labels_column: int
    rows: np.ndarray  # Each sample's row of the labels, or NO_MATCH.

    @property
    def labels_used(self) -> int:
        return len(np.unique(self.rows[self.rows != NO_MATCH]))


def open_labelled(source: Source, expected: Collection[str] = (), conventions: Conventions | None = None) -> Sheet:
    """As `open_sheet`, with the columns of --labels."""
    if not (source.labels or source.labels_sheet):
        return open_sheet(source, expected, conventions)
    labels = open_sheet(_labels_source(source))
    own = source.changed(target=(), group=None)
    sheet = open_sheet(own, expected, conventions)
    asked = [labels.column(name, "--target") for name in source.target]
    if source.group and (group := labels.spellings.find(source.group)) is not None:
        asked.append(group)
    if source.id and sheet.means_row_number(source.id):
        return _joined_by_position(sheet, labels, asked)
    joins = _likely_joins(sheet, labels, asked, source)
    if not joins and not source.transpose and _has_ids_in_header(sheet, labels):
        sheet = open_sheet(own.changed(transpose=True), expected, conventions)
        joins = _likely_joins(sheet, labels, asked, source)
    if not joins:
        raise EvoANNError(
            f"No sample of {sheet.file} has an id that the labels have, such as {labels.ids(0)[0]!r}. Name the column "
            "of ids with --id; if both list the samples in the same order, give --id row; and if the samples are in "
            "columns, add --transpose."
        )
    if any(_disagree(joins[0], other, labels, asked) for other in joins[1:]):
        sheet.questions.append(_which_join(sheet, labels, joins))
    return _joined_by_ids(sheet, labels, asked, joins[0])


def _labels_source(source: Source) -> Source:
    options = {"target": source.target, "group": source.group, "missing": source.missing}
    labels = Source.of(source.labels or source.path, sheet=source.labels_sheet, **options)
    return labels.changed(format2_rules=source.format2_rules)


def _id_columns(sheet: Sheet, given: str | None = None, option: str = "") -> list[int]:
    if given:
        return [sheet.column(given, option)]
    return [at for at, name in enumerate(sheet.names) if at < ID_COLUMNS or names_samples(name)]


def _has_ids_in_header(sheet: Sheet, labels: Sheet) -> bool:
    return any(_matched_rows(pd.Series(sheet.names), labels.ids(at)).max() != NO_MATCH for at in _id_columns(labels))


def _likely_joins(sheet: Sheet, labels: Sheet, asked: list[int], source: Source) -> list[_Join]:
    """The one that matches most comes first. Columns of one name, and ids in words, go before plain numbers."""
    joins = [
        _Join(column, other, _matched_rows(sheet.ids(column), labels.ids(other), source.format2_rules))
        for column in _id_columns(sheet, source.id, "--id")
        for other in _id_columns(labels, source.labels_id, "--labels-id")
        if other not in asked
    ]
    # Columns of categories match too, but name few of the rows.
    most = max((join.labels_used for join in joins), default=0)
    joins = sorted((join for join in joins if 2 * join.labels_used > most), key=lambda join: -join.labels_used)

    def is_preferred(join: _Join) -> bool:
        has_one_name = labels.spellings.find(sheet.names[join.column]) == join.labels_column
        return has_one_name or bool(sheet.seen[join.column] & labels.seen[join.labels_column] & WORD)

    def is_by_id(join: _Join) -> bool:
        """A measurement matches a few numbers by chance."""
        is_first = join.column == 0 and 2 * join.labels_used > min(len(sheet), len(labels))
        return bool(source.id) or is_first or names_samples(sheet.names[join.column])

    return list(filter(is_preferred, joins)) or (joins if any(map(is_by_id, joins)) else [])


def _matched_rows(ids: pd.Series, known: pd.Series, as_format2: bool = False) -> np.ndarray:
    """An id matches as it is, or without endings: 'a.mzML Peak area' is 'a.mzML', and 'S1_2' is a scan of 'S1'."""
    spellings = Spellings(known.tolist())
    plain = [] if as_format2 else [_plain(id) for id in known.tolist()]
    counts = Counter(plain)
    by_plain = {id: row for row, id in enumerate(plain) if counts[id] == 1}
    ending = re.compile(r"[ _.-]\D" if as_format2 else r"[ _-].|\.\D")  # 1.25 is no scan of 1

    def row(id: str) -> int:
        for end in [len(id), *reversed([found.start() for found in ending.finditer(id)])]:
            found = spellings.find(id[:end])
            if found is None:
                found = by_plain.get(_plain(id[:end]))
            if end and found is not None:
                return found
        return NO_MATCH

    return np.array([row(id) for id in ids.tolist()])


def _plain(id: str) -> str:
    """Without what programs change: a spreadsheet makes 101 of 0101, and R makes X101.A of 101-A."""
    without_zeros = re.sub(r"^x?0*(?=\d)", "", key(id))
    return re.sub(r"\W", ".", without_zeros)


def _disagree(first: _Join, second: _Join, labels: Sheet, asked: list[int]) -> bool:
    """Whether any sample would get other labels."""
    both = (first.rows != NO_MATCH) & (second.rows != NO_MATCH)
    columns = [labels.ids(column).to_numpy() for column in asked]
    return any((texts[first.rows[both]] != texts[second.rows[both]]).any() for texts in columns)


def _which_join(sheet: Sheet, labels: Sheet, joins: list[_Join]) -> Question:
    answers = []
    for join in joins:
        matched = counted(np.count_nonzero(join.rows != NO_MATCH), "sample")
        columns: dict[str, str | bool] = {"id": sheet.names[join.column], "labels_id": labels.names[join.labels_column]}
        answers.append(Answer(f"matches {matched}", columns))
    return Question(
        f"{sheet.file} can be joined to its labels in ways that give different labels. Which columns name the samples?",
        answers,
    )


def _joined_by_position(sheet: Sheet, labels: Sheet, asked: list[int]) -> Sheet:
    if len(sheet) != len(labels):
        raise EvoANNError(
            f"--id row joins row by row, but {sheet.file} has {counted(len(sheet), 'sample')} and its labels have "
            f"{len(labels):,}. Give each sample a row, with NA where it has no label, or join by a column of ids."
        )
    sheet.notes.append("Joined the labels row by row.")
    return _with_labels(sheet, labels, asked, np.arange(len(sheet)))


def _joined_by_ids(sheet: Sheet, labels: Sheet, asked: list[int], join: _Join) -> Sheet:
    known, is_matched = labels.ids(join.labels_column), join.rows != NO_MATCH
    for column in asked:
        versions = labels.ids(column).groupby(known[known != ""]).nunique()
        if versions.max() > 1:
            name = labels.names[column]
            raise EvoANNError(f"The labels give {versions.idxmax()!r} more than one {name!r}. Keep one row for it.")
    sheet.notes.append(f"Joined the labels by {sheet.names[join.column]!r} and {known.name!r}.")
    if lost := sheet.ids(join.column)[~is_matched].tolist():
        sheet.note_omission(~is_matched, f"{counted(len(lost), 'sample')} that the labels lack ({listed(lost, 20)})")
    rows = join.rows[is_matched]
    if unused := known[~known.isin(known.iloc[rows])].tolist():
        sheet.notes.append(f"No sample matches {counted(len(unused), 'label')}: {listed(unused, 20)}.")
    label_ids = known.iloc[rows].set_axis(sheet.positions[is_matched])
    sheet = replace(sheet.only(is_matched), joined_by=sheet.names[join.column], label_ids=label_ids)
    return _with_labels(sheet, labels, asked, rows)


def _with_labels(sheet: Sheet, labels: Sheet, asked: list[int], rows: np.ndarray) -> Sheet:
    """`rows` is each sample's row of the labels."""
    for name in (labels.names[column] for column in asked):
        if sheet.spellings.find(name) is not None:
            raise EvoANNError(f"Both {sheet.file} and its labels have a column {name!r}. Rename one of them.")
    sheet.notes += [f"Labels: {note}" for note in labels.notes]
    added = {
        name: labels.text(at).take(rows) for at, name in enumerate(labels.names) if sheet.spellings.find(name) is None
    }
    return replace(
        sheet.with_columns(added),
        joined=tuple(added),
        measured_in=labels.measured_in | sheet.measured_in,
        categorical=sheet.categorical | labels.categorical.intersection(added),
    )
