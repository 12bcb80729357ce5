"""A table made ready to learn from."""

import os
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from evoann.data.schema import Schema
from evoann.data.spectrum import axis_order
from evoann.data.spelling import column_range
from evoann.data.table import Table, encode_target
from evoann.errors import EvoANNError
from evoann.reading import counters, policy, roles, targets
from evoann.reading.cells import COMMA, NON_DETECT, PERCENT, WITH_ERROR, WORD
from evoann.reading.designs import coded_copies
from evoann.reading.header import row_label
from evoann.reading.labels import open_labelled
from evoann.reading.questions import ask
from evoann.reading.sheet import MAX_LISTED_PLACES, Sheet
from evoann.reading.source import Conventions, Source
from evoann.wording import counted, listed

Data = str | os.PathLike[str] | Source


@dataclass(frozen=True, eq=False)
class Dataset:
    source: Source
    conventions: Conventions
    inputs: pd.DataFrame  # float64 or categories. NaN is missing, -inf is a non-detect, and a date is a day number.
    ids: pd.Series | None
    rows: np.ndarray  # Each sample's row number in the file; its column number in a transposed one.
    notes: list[str]
    omissions: list[str] = field(default_factory=list)  # Those of the notes that name rows or cells that were left out.
    target: pd.DataFrame = field(default_factory=pd.DataFrame)
    task: str = ""  # Empty when there is no target.
    group_names: np.ndarray | None = None
    left_out: dict[str, str] = field(default_factory=dict)  # Why each other column is no input.
    sample_ids: list[pd.Series] = field(default_factory=list)  # Each column that names samples, and not just rows.
    label_ids: pd.Series | None = None  # The id of the label that each row took in a join.
    dates: list[np.ndarray] = field(default_factory=list)  # The day numbers of each column of dates, input or not.
    spectrum: list[int] | None = None  # The positions of the inputs that the user named as one.

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def simulated(self) -> bool:
        return self.source.simulated

    @property
    def credit(self) -> str | None:
        return self.source.credit

    @cached_property
    def table(self) -> Table:
        """As numbers, ready for a search."""
        self.require_variety()
        pa.default_memory_pool().release_unused()  # Arrow keeps what reading the file needed: as much as the table.
        table = Table.build(
            self.inputs,
            self.target,
            self.task,
            self.group_names,
            [*self.sample_ids, *([] if self.label_ids is None else [self.label_ids])],
            self.source.independent,
            self.spectrum,
            [*self.dates, self.rows],
        )
        return replace(table, schema=self.conventions.applied_to(table.schema))

    def table_with(self, groups: np.ndarray, **known: Any) -> Table:
        """With the groups, and any other fields, that are known of it already."""
        schema = Schema.infer(self.inputs)
        outputs, y = encode_target(self.target, self.task)
        return Table(self.conventions.applied_to(schema), outputs, schema.matrix(self.inputs), y, groups, **known)

    def require_variety(self) -> None:
        for name, values in self.target.items():
            if values.nunique() == 1:
                raise EvoANNError(f"Every row has {values.tolist()[0]!r} for {name!r}: there is nothing to tell apart.")


def load_dataset(data: Data, require_target: bool = True, **options: Any) -> Dataset:
    """Read a table, a data set file or a built-in data set. The options are those of `Source`."""
    source = Source.of(data, **options)
    sheet = open_labelled(source)
    if require_target and not source.target:
        raise EvoANNError(f"Name the column to predict with --target. {sheet.file} has {listed(sheet.names, 20)}.")
    sheet, target_columns = labelled_rows(sheet, source)
    task = source.task or (targets.choose_task(sheet, target_columns) if target_columns else "")
    target = targets.read_target(sheet, target_columns, task)

    kept = {sheet.column(name, "--keep") for name in source.keep}
    reasons = _set_aside(sheet, source, target_columns, kept)
    by_rule = roles.no_inputs(sheet, [at for at in range(len(sheet.names)) if at not in reasons and at not in kept])
    if task == "regression":
        others = [at for at in range(len(sheet.names)) if at not in reasons and at not in by_rule]
        by_rule |= {column: roles.CODED_COPY for column in coded_copies(sheet, others) if column not in kept}
    chosen = [column for column in range(len(sheet.names)) if column not in reasons and column not in by_rule]
    if not chosen:
        why = "; ".join(f"{sheet.names[column]!r} is {reason}" for column, reason in list(by_rule.items())[:5])
        raise EvoANNError(
            f"{sheet.file} has no inputs left. " + (f"{why}. Use one with --keep COL." if why else "Add some.")
        )
    dates = _date_formats(sheet, [column for column in chosen if column in kept])
    inputs = {sheet.names[column]: _input(sheet, column, column in kept, dates) for column in chosen}
    policy.review(sheet, source, inputs, target if require_target else pd.DataFrame(), task)

    spectrum = _spectrum(sheet, source.spectrum, chosen)
    frame = _in_axis_order(sheet.frame(inputs), spectrum, sheet.notes)
    id_columns, row_counters = _id_columns(sheet, source, reasons, by_rule)
    id_column = next(iter(id_columns + row_counters), None)
    _explain(sheet, by_rule, chosen, inputs)
    note_cells(sheet, source, chosen + target_columns)
    if source.simulated:
        sheet.notes.insert(0, "This table is simulated: its scores say nothing about real samples.")
    conventions = Conventions(
        source=source.to_dict(),
        sheet=sheet.worksheet,
        comma=sheet.decimal == COMMA,
        id=None if id_column is None else sheet.names[id_column],
        target=list(target.columns),
        names=sheet.names,
        has_header=sheet.has_header,
        levels={name: list(each.categories) for name, each in inputs.items() if isinstance(each, pd.Categorical)},
        dates=dates,
        percent=[sheet.names[at] for at in chosen + target_columns if sheet.seen[at] & PERCENT],
        measured_in={sheet.names[at]: sheet.unit(at) for at in chosen + target_columns if sheet.unit(at)},
        header_rows=[label for row in sheet.heading if (label := row_label(row))],
    )
    left_out = {sheet.names[at]: why for at, why in sorted((reasons | by_rule).items()) if at not in target_columns}
    return Dataset(
        source=source,
        conventions=conventions,
        inputs=frame,
        ids=None if id_column is None else sheet.ids(id_column),
        rows=sheet.rows,
        notes=sheet.notes,
        omissions=sheet.omissions,
        target=target,
        task=task,
        group_names=read_groups(sheet, sheet.column(source.group, "--group")) if source.group else None,
        left_out=left_out,
        sample_ids=[sheet.ids(column) for column in id_columns],
        label_ids=sheet.joined_ids,
        dates=_all_dates(sheet, sorted(kept.union(reasons, by_rule))),
        spectrum=spectrum,
    )


def labelled_rows(sheet: Sheet, source: Source) -> tuple[Sheet, list[int]]:
    """The rows that have a target and are not excluded; and the target's columns."""
    columns = list(dict.fromkeys(sheet.column(name, "--target") for name in source.target))
    return targets.with_targets(targets.without_excluded(sheet, source.exclude), columns, source.task), columns


def read_table(data: Data, **options: Any) -> pd.DataFrame:
    """A table's samples with all their columns but the dropped ones: numbers as float64, the rest as text.

    Missing values are NaN and non-detects are -inf. `frame.attrs["notes"]` says how the file was read.
    """
    source = Source.of(data, **options)
    sheet = targets.without_excluded(open_labelled(source), source.exclude)
    ask(sheet.questions)
    dropped = {sheet.column(name, "--drop") for name in source.drop}
    kept = {sheet.column(name, "--keep") for name in source.keep}
    id_column = given_id(sheet, source)
    named = {sheet.column(name, "an option") for name in (*source.target, source.group) if name} | {id_column}
    within = _span(sheet, source.columns) if source.columns else range(len(sheet.names))
    columns = {}
    for column, name in enumerate(sheet.names):
        if column not in dropped and (column in within or column in kept | named):
            is_id = column == id_column or (sheet.seen[column] & WORD and roles.names_samples(name))
            is_text = is_id or roles.holds_codes(sheet, column)
            columns[name] = (
                pd.Categorical(sheet.ids(column).replace("", None))
                if is_text
                else _input(sheet, column, column in kept, {})
            )
    frame = sheet.frame(columns)
    for name, each in columns.items():
        if isinstance(each, pd.Categorical):
            frame[name] = frame[name].astype(each.categories.dtype)
    frame.attrs["notes"] = sheet.notes
    return frame


def given_id(sheet: Sheet, source: Source) -> int | None:
    """The column of --id, or the one that the labels were joined by. With --id row there is none."""
    name = source.id or sheet.joined_by
    return sheet.column(name, "--id") if name and not sheet.means_row_number(name) else None


def read_groups(sheet: Sheet, column: int) -> np.ndarray:
    labels = sheet.labels(column)
    blank = labels.codes < 0
    if blank.any():
        raise EvoANNError(f"{sheet.cell(column, int(blank.argmax()))} names no group. Give every sample one.")
    return np.asarray(labels, object)


def _set_aside(sheet: Sheet, source: Source, target_columns: list[int], kept: set[int]) -> dict[int, str]:
    """The columns that the options keep from being inputs."""
    reasons = {sheet.names.index(name): "from --labels" for name in sheet.joined}
    if source.columns:
        within = _span(sheet, source.columns)
        reasons |= {column: "outside --columns" for column in range(len(sheet.names)) if column not in within}
    if source.cut and source.cut.name in source.target:
        reasons[sheet.column(source.cut.column, "[cut]")] = "another target"
    reasons |= {sheet.column(name, "outcomes"): "another target" for name in source.outcomes}
    reasons |= {sheet.column(source.group, "--group"): "the group"} if source.group else {}
    id_column = given_id(sheet, source)
    if id_column is not None:
        reasons[id_column] = "the id"
    reasons = {column: reason for column, reason in reasons.items() if column not in kept}
    dropped = {sheet.column(name, "--drop") for name in source.drop}
    if both := sorted(dropped & kept):
        raise EvoANNError(f"{sheet.names[both[0]]!r} has both --drop and --keep. Give one of them.")
    return reasons | dict.fromkeys(dropped, "dropped") | dict.fromkeys(target_columns, "the target")


def _span(sheet: Sheet, ranges: tuple[str, ...]) -> set[int]:
    return {column for text in ranges for column in column_range(text, sheet.names, "--columns", sheet.column)}


def _spectrum(sheet: Sheet, text: str | None, chosen: list[int]) -> list[int] | None:
    """The positions, among the chosen columns, of those that --spectrum names."""
    if text is None:
        return None
    if text.strip().lower() == "none":
        return []
    within = column_range(text, sheet.names, "--spectrum", sheet.column)
    positions = [at for at, column in enumerate(chosen) if column in within]
    if not positions:
        raise EvoANNError(f"--spectrum {text!r} holds no input. Name the first and the last column of the spectrum.")
    return positions


def _in_axis_order(inputs: pd.DataFrame, spectrum: list[int] | None, notes: list[str]) -> pd.DataFrame:
    """A filter needs a spectrum's points in order. Sorted as text, 800 comes after 1685."""
    candidates = inputs if spectrum is None else inputs.iloc[:, spectrum]
    moved = axis_order(candidates.select_dtypes(float))
    if not moved:
        return inputs
    notes.append(f"The columns {moved[0]!r} to {moved[-1]!r} were put in the order of their axis.")
    order = inputs.columns.to_numpy(object, copy=True)
    order[inputs.columns.isin(moved)] = moved
    return inputs[order]


def _date_formats(sheet: Sheet, columns: list[int]) -> dict[str, str]:
    """For each of these columns that holds dates."""
    found = {}
    for column in columns:
        formats = roles.typed_date_formats(sheet, column)
        if len(formats) > 1:
            first = int(sheet.flags[column].argmax())
            raise EvoANNError(
                f"{sheet.cell(column, first)} could have the day or the month first. Write the dates as 2024-01-31."
            )
        if formats:
            found[sheet.names[column]] = formats[0]
    return found


def _all_dates(sheet: Sheet, columns: list[int]) -> list[np.ndarray]:
    """In each way that they can be read, since only their order matters."""
    dates = [sheet.dates(column, form) for column in columns for form in roles.typed_date_formats(sheet, column)]
    return dates + [sheet.values[column] for column in columns if roles.holds_day_numbers(sheet, column)]


def _input(sheet: Sheet, column: int, kept: bool, dates: dict[str, str]) -> np.ndarray | pd.Categorical:
    seen, name = sheet.seen[column], sheet.names[column]
    if name in dates:
        return sheet.dates(column, dates[name])
    if not sheet.is_numeric(column) or roles.names_block(name) or (kept and (seen & WORD or seen == NON_DETECT)):
        return sheet.labels(column)
    return sheet.numbers(column, ", leave the column out with --drop, or use it as categories with --keep")


def _id_columns(
    sheet: Sheet, source: Source, reasons: dict[int, str], by_rule: dict[int, str]
) -> tuple[list[int], list[int]]:
    """The columns that name the samples, the likeliest first; and those that only count the rows."""
    unused = [column for column, why in reasons.items() if why not in ("the target", "the group")]
    found = sorted((roles.no_inputs(sheet, unused) | by_rule).items())
    ids = [column for column, why in found if why == roles.ID]
    ids += [column for column in unused if column not in ids and _numbers_samples(sheet, column)]
    ids.sort(key=lambda column: not roles.names_samples(sheet.names[column]))
    given = given_id(sheet, source)
    if given is not None:
        ids = list(dict.fromkeys([given, *ids]))
    return ids, [column for column, why in found if why == roles.COUNTER]


def _numbers_samples(sheet: Sheet, column: int) -> bool:
    """As 1, 1, 2, 2, 3, 3 does."""
    values = sheet.values[column]
    known = counters.countable(values)
    return known is not None and counters.climbs(known) and 2 * len(pd.unique(values)) <= len(values) + 1


def note_cells(sheet: Sheet, source: Source, columns: list[int]) -> None:
    """Say which cells of these columns were not read as they stand."""
    if with_errors := [sheet.names[at] for at in columns if sheet.seen[at] & WITH_ERROR]:
        sheet.notes.append(f"Read the number before each ± in {listed(with_errors)}.")
    names = [sheet.names[at] for at in columns if sheet.names[at] in sheet.declared_gaps]
    blanked = {name: is_gap for name in names if (is_gap := np.isin(sheet.rows, sheet.declared_gaps[name])).any()}
    if blanked:
        cells = counted(sum(is_gap.sum() for is_gap in blanked.values()), "cell")
        places = [f"{name!r} in {sheet.places(blanked[name])}" for name in list(blanked)[:MAX_LISTED_PLACES]]
        if len(blanked) > len(places):
            places.append(f"and {counted(len(blanked) - len(places), 'other column')}")
        sheet.omissions.append(f"Left out {cells} that said {listed(source.missing)}: {'; '.join(places)}.")
        sheet.notes.append(sheet.omissions[-1])


def _explain(sheet: Sheet, by_rule: dict[int, str], chosen: list[int], inputs: dict[str, Any]) -> None:
    for reason in dict.fromkeys(by_rule.values()):
        names = [sheet.names[column] for column, why in by_rule.items() if why == reason]
        sheet.notes.append(f"Not an input, being {reason}: {listed(names)}.")
    numeric = [at for at in chosen if isinstance(inputs[sheet.names[at]], np.ndarray)]
    if low := [at for at in numeric if sheet.seen[at] & NON_DETECT]:
        cells = np.count_nonzero(sheet.flags[low] == NON_DETECT)
        sheet.notes.append(
            f"{counted(cells, 'non-detect')} in {counted(len(low), 'column')}"
            " will count as half of the column's smallest detected training value."
        )


def encode_like(table: Table, test: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """The test rows' inputs and targets, as numbers that mean what the training table's do."""
    values, classes = table.schema.matrix(test.inputs), table.outputs.classes
    return values, test.target.to_numpy() if classes is None else pd.Index(classes).get_indexer(test.target.iloc[:, 0])
