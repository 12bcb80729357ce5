"""A table made ready to learn from."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from evoann.errors import EvoANNError
from evoann.model.schema import Schema
from evoann.model.spectrum import Spectrum
from evoann.model.spelling import column_range
from evoann.model.table import Table, encode_target
from evoann.reading import roles, targets
from evoann.reading.cells import COMMA, NON_DETECT, PERCENT, WORD
from evoann.reading.conventions import Conventions
from evoann.reading.header import row_label
from evoann.reading.labels import open_labelled
from evoann.reading.leaks import refuse_leaks
from evoann.reading.sheet import Sheet
from evoann.reading.slips import without_slips
from evoann.reading.source import Source
from evoann.wording import counted, listed

Data = str | os.PathLike[str] | Source


@dataclass(frozen=True, eq=False)
class Dataset:
    source: Source
    conventions: Conventions
    inputs: pd.DataFrame  # float64 or categories. NaN is missing, and -inf is a non-detect.
    ids: pd.Series | None
    rows: np.ndarray  # Each sample's row number in the file; its column number in a transposed one.
    notes: list[str]
    target: pd.DataFrame = field(default_factory=pd.DataFrame)
    task: str = ""  # Empty when there is no target.
    groups: np.ndarray | None = None
    left_out: dict[str, str] = field(default_factory=dict)  # Why each other column is no input.
    sample_ids: list[pd.Series] = field(default_factory=list)  # Each column that names samples, and not just rows.
    slips: list[str] = field(default_factory=list)  # Those of the notes that name slips.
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
        return Table.build(
            self.inputs, self.target, self.task, self.groups, self.sample_ids, self.source.independent, self.spectrum
        )

    def table_with(self, units: np.ndarray, spectrum: Spectrum | None = None, designed: bool = False) -> Table:
        """With what is known of it already."""
        schema = Schema.infer(self.inputs)
        outputs, y = encode_target(self.target, self.task)
        return Table(schema, outputs, schema.matrix(self.inputs), y, units, designed, spectrum=spectrum)

    def require_variety(self) -> None:
        for name, values in self.target.items():
            if values.nunique() == 1:
                raise EvoANNError(f"Every row has {values.tolist()[0]!r} for {name!r}: there is nothing to tell apart.")


def load_dataset(data: Data, require_target: bool = True, **options: Any) -> Dataset:
    """Read a table, a data set file or a built-in data set. The options are those of `Source`."""
    source = Source.of(data, **options)
    unfiltered = open_labelled(source)
    if require_target and not source.target:
        raise EvoANNError(
            f"Name the column to predict with --target. {unfiltered.file} has {listed(unfiltered.names, 20)}."
        )
    target_columns = list(dict.fromkeys(unfiltered.column(name, "--target") for name in source.target))
    sheet = targets.with_targets(targets.without_excluded(unfiltered, source.exclude), target_columns, source.task)
    task = source.task or (targets.choose_task(sheet, target_columns) if target_columns else "")
    target = _target(sheet, target_columns, task)
    classes = pd.factorize(target.iloc[:, 0])[0] if task == "classification" and target_columns else None

    kept = {sheet.column(name, "--keep") for name in source.keep}
    reasons = _set_aside(sheet, source, target_columns, kept)
    others = [column for column in range(len(sheet.names)) if column not in reasons and column not in kept]
    by_rule = roles.no_inputs(sheet, others, unfiltered, classes)
    chosen = [column for column in range(len(sheet.names)) if column not in reasons and column not in by_rule]
    if not chosen:
        why = "; ".join(f"{sheet.names[column]!r} is {reason}" for column, reason in list(by_rule.items())[:5])
        raise EvoANNError(
            f"{sheet.file} has no inputs left. " + (f"{why}. Use one with --keep COL." if why else "Add some.")
        )
    inputs = {sheet.names[column]: _input(sheet, column, column in kept) for column in chosen}
    slips: list[str] = []
    if require_target and not source.as_typed:
        sheet, inputs, target, slips = without_slips(sheet, inputs, target, task)
    if require_target:
        refuse_leaks({sheet.names[at]: inputs[sheet.names[at]] for at in chosen if at not in kept}, target, classes)

    id_columns, counters = _id_columns(sheet, unfiltered, reasons, by_rule)
    if source.id:
        id_columns = list(dict.fromkeys([sheet.column(source.id, "--id"), *id_columns]))
    id_column = next(iter(id_columns + counters), None)
    groups = read_groups(sheet, sheet.column(source.group, "--group")) if source.group else None
    _explain(sheet, by_rule, chosen, inputs)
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
        percent=[sheet.names[at] for at in chosen + target_columns if sheet.seen[at] & PERCENT],
        measured_in={sheet.names[at]: sheet.unit(at) for at in chosen + target_columns if sheet.unit(at)},
        header_rows=[label for row in sheet.heading if (label := row_label(row))],
    )
    left_out = {sheet.names[at]: why for at, why in sorted((reasons | by_rule).items()) if at not in target_columns}
    sample_ids = [sheet.ids(column) for column in id_columns]
    ids = None if id_column is None else sheet.ids(id_column)
    return Dataset(
        source,
        conventions,
        sheet.frame(inputs),
        ids,
        sheet.rows,
        sheet.notes,
        target,
        task,
        groups,
        left_out,
        sample_ids,
        slips,
        _spectrum(sheet, source.spectrum, chosen),
    )


def read_table(data: Data, **options: Any) -> pd.DataFrame:
    """A table's samples with all their columns but the dropped ones: numbers as float64, the rest as text.

    Missing values are NaN and non-detects are -inf. `frame.attrs["notes"]` says how the file was read.
    """
    source = Source.of(data, **options)
    sheet = targets.without_excluded(open_labelled(source), source.exclude)
    dropped = {sheet.column(name, "--drop") for name in source.drop}
    kept = {sheet.column(name, "--keep") for name in source.keep}
    named = {sheet.column(name, "an option") for name in (*source.target, source.id, source.group) if name}
    id_column = sheet.column(source.id, "--id") if source.id else None
    within = _span(sheet, source.columns) if source.columns else range(len(sheet.names))
    columns = {}
    for column, name in enumerate(sheet.names):
        if column not in dropped and (column in within or column in kept | named):
            is_id = column == id_column or (sheet.seen[column] & WORD and roles.names_samples(name))
            is_text = is_id or roles.holds_codes(sheet, column)
            columns[name] = (
                pd.Categorical(sheet.ids(column).replace("", None))
                if is_text
                else _input(sheet, column, column in kept)
            )
    frame = sheet.frame(columns)
    for name, each in columns.items():
        if isinstance(each, pd.Categorical):
            frame[name] = frame[name].astype(each.categories.dtype)
    frame.attrs["notes"] = sheet.notes
    return frame


def read_groups(sheet: Sheet, column: int) -> np.ndarray:
    labels = sheet.labels(column)
    if (blank := labels.codes < 0).any():
        raise EvoANNError(f"{sheet.cell(column, int(blank.argmax()))} names no group. Give every sample one.")
    return np.asarray(labels, object)


def _target(sheet: Sheet, columns: list[int], task: str) -> pd.DataFrame:
    if task != "classification" or not columns:
        return sheet.frame({sheet.names[column]: targets.measured(sheet, column) for column in columns})
    if len(columns) > 1:
        raise EvoANNError("Classification takes one --target. Search for each in turn.")
    name, labels = sheet.names[columns[0]], sheet.labels(columns[0])
    if len(labels.categories) > max(5, 0.9 * len(sheet)):
        fix = (
            "For a measurement, pass --task regression." if sheet.is_numeric(columns[0]) else "Choose another --target."
        )
        raise EvoANNError(
            f"{name!r} has {len(labels.categories):,} different values in {len(sheet):,} rows, so they are "
            f"not classes. {fix} If the samples are in columns, add --transpose."
        )
    return targets.typed(labels).to_frame(name)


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
    reasons |= {sheet.column(source.id, "--id"): "the id"} if source.id else {}
    reasons = {column: reason for column, reason in reasons.items() if column not in kept}
    dropped = {sheet.column(name, "--drop") for name in source.drop}
    if both := sorted(dropped & kept):
        raise EvoANNError(f"{sheet.names[both[0]]!r} has both --drop and --keep. Give one of them.")
    return reasons | dict.fromkeys(dropped, "dropped") | dict.fromkeys(target_columns, "the target")


def _span(sheet: Sheet, text: str) -> range:
    return column_range(text, sheet.names, "--columns", sheet.column)


def _spectrum(sheet: Sheet, text: str | None, chosen: list[int]) -> list[int] | None:
    """The positions, among the chosen columns, of those that --spectrum names."""
    if text is None:
        return None
    if text.strip().lower() == "none":
        return []
    within = column_range(text, sheet.names, "--spectrum", sheet.column)
    if not (positions := [at for at, column in enumerate(chosen) if column in within]):
        raise EvoANNError(f"--spectrum {text!r} holds no input. Name the first and the last column of the spectrum.")
    return positions


def _input(sheet: Sheet, column: int, kept: bool) -> np.ndarray | pd.Categorical:
    seen = sheet.seen[column]
    if not sheet.is_numeric(column) or (kept and (seen & WORD or seen == NON_DETECT)):
        return sheet.labels(column)
    return sheet.numbers(column, ", leave the column out with --drop, or use it as categories with --keep")


def _id_columns(
    sheet: Sheet, unfiltered: Sheet, reasons: dict[int, str], by_rule: dict[int, str]
) -> tuple[list[int], list[int]]:
    """The columns that name the samples, the likeliest first; and those that only count the rows."""
    unused = [column for column, why in reasons.items() if why not in ("the target", "the group")]
    found = sorted((roles.no_inputs(sheet, unused, unfiltered, None) | by_rule).items())
    ids = [column for column, why in found if why == roles.ID]
    ids.sort(key=lambda column: not roles.names_samples(sheet.names[column]))
    return ids, [column for column, why in found if why == roles.COUNTER]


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
