"""Rows below the header that are not samples: units, annotations, detection limits, totals, footnotes, headers."""

import re

import numpy as np

from evoann.data.cell_text import key, tidy
from evoann.errors import EvoANNError
from evoann.reading.cells import NUMBER, VALUE, WORD, array, matches
from evoann.reading.sheet import Sheet

_PLAINLY_SUMMARY = (
    r"(grand |sub)?totals?|sum|summe|gesamt|units?|(\D*[ <(])?(lo[dq]|mdl)\b\D*|(detection|quantification) limits?"
    r"|limits? of \D*|st(an)?d(ard)?\.? ?dev(iation)?|合计|总计|单位|检出限|标准差"
)
_SUMMARY = rf"{_PLAINLY_SUMMARY}|mean|average|avg|median|mittelwert|平均值?|均值"
# These could name a sample, so they count only next to a row that is surely none.
_MAYBE_SUMMARY = r"n|count|min(imum)?|max(imum)?|sd|std|sem?|%? ?(rsd|cv) ?%?|range"
_UNIT = re.compile(r"[(\[]?(?=[^+]*[%‰°µμ/]|[^\W\d]{1,4}[)\]]?$)(.{1,20}?)[)\]]?")
MAX_READ_ROWS = 30  # Of the remarks, so many are read for their units and names.


def without_remarks(sheet: Sheet, inputs: set[str], annotations: int, unlike: int) -> Sheet:
    """`inputs` holds the keys of the columns whose words are known to be data.

    The first rows are so many `annotations`, and then so many that are only `unlike` the samples. Those stay.
    """
    if not len(sheet):
        return sheet
    remarks = _remark_rows(sheet, inputs, annotations)
    sheet.unlike_rows = tuple(sheet.rows[annotations : annotations + unlike].tolist())
    listed = np.flatnonzero(remarks)[:MAX_READ_ROWS]
    rows = [sheet.row(row) for row in listed]
    samples_above = (listed - np.arange(len(listed))).tolist()
    on_top = samples_above.count(0)
    if remarks.any():
        sheet.note_omission(remarks, "units, notes or totals")
    if annotations and sheet.has_header:
        sheet.notes.append(f"If the first of those are samples, give --header {sheet.first_row - 1}.")
    sheet = sheet.only(~remarks)
    sheet.heading += rows[:on_top]
    # Each block of samples may have a row of units. A second one above it is that of the detection limits.
    blocks: dict[int, dict[str, str]] = {}
    for above, row in [*((0, row) for row in sheet.heading), *zip(samples_above, rows, strict=True)]:
        if above < len(sheet) and not blocks.get(above):
            blocks[above] = _units(sheet, row)
    for name, unit in (pair for units in blocks.values() for pair in units.items()):
        earlier = sheet.measured_in.setdefault(name, unit)
        if not same_unit(earlier, unit):
            raise EvoANNError(f"{sheet.file} gives {name!r} in both {earlier} and {unit}. Convert it to one unit.")
    return sheet


def _units(sheet: Sheet, row: list[str]) -> dict[str, str]:
    """By column, if this is a row of units."""
    cells = zip(sheet.names, row, sheet.seen, strict=True)
    texts = {name: text for name, text, seen in cells if seen & VALUE and text.strip("-–—")}
    units = {name: found[1] for name, text in texts.items() if text != name and (found := _UNIT.fullmatch(text))}
    return units if 2 * len(units) > len(texts) else {}


def same_unit(first: str, second: str) -> bool:
    return len({key(unit).replace(" ", "").replace("μ", "u") for unit in (first, second)}) == 1


def _remark_rows(sheet: Sheet, inputs: set[str], annotations: int) -> np.ndarray:
    remarks = np.arange(len(sheet)) < annotations
    wordy = np.flatnonzero(np.array(sheet.seen) & WORD)
    if wordy.size:
        words = sheet.flags[wordy] == WORD
        numeric = np.array([_mostly_numbers(sheet.flags[column]) for column in wordy])
        if key(sheet.names[wordy[0]]) not in inputs or numeric[0]:
            remarks |= _summaries(sheet, wordy[0], words, numeric)
        # Dashes under the header, where samples have words too, say "no unit".
        remarks[0] |= not sheet.flags[:, 0].any() and _only_dashes(sheet)
        alone = words.any(axis=0) & ((sheet.flags[0] == 0) | (sheet.flags[-1] == 0))
        alone[alone] = np.count_nonzero(sheet.flags[:, alone], axis=0) == 1
        suspects = np.flatnonzero(alone | words[numeric].any(axis=0))
        # Past a few thousand, they are the table's own rows.
        for row in suspects[:2000].tolist():
            # A block of samples below others has its own header and units.
            on_top = (row < 200 and bool(remarks[:row].all())) or _is_header(sheet, row - 1)
            remarks[row] |= _is_remark(sheet, row, wordy[numeric], wordy[~numeric], on_top, inputs)
    remarks[-1] |= _is_sum_of_the_others(sheet, remarks)
    return remarks


def _only_dashes(sheet: Sheet) -> bool:
    return not any(text.strip("-–—") for text in sheet.row(0))


def _mostly_numbers(flags: np.ndarray) -> bool:
    return bool((flags & NUMBER).any() and 2 * np.count_nonzero(flags & VALUE) >= np.count_nonzero(flags))


def _is_header(sheet: Sheet, row: int) -> bool:
    """The header again, whatever its first cell says."""
    words = np.flatnonzero(sheet.flags[:, row] == WORD)
    same = [key(sheet.cells[at][sheet.positions[row]].as_py()) == key(sheet.names[at]) for at in words]
    return sum(same) > 1 and all(same[1:])


def _is_remark(
    sheet: Sheet, row: int, numeric: np.ndarray, textual: np.ndarray, on_top: bool, inputs: set[str]
) -> bool:
    flags = sheet.flags[:, row]
    texts = {at: tidy(sheet.cells[at][sheet.positions[row]].as_py()) for at in np.flatnonzero(flags == WORD)}
    if _is_header(sheet, row):
        return True
    if np.count_nonzero(flags) == 1 and len(flags) > 2:
        # A footnote or a heading, unless it could be the id or label of a sample that was not measured.
        ((column, text),) = texts.items()
        is_prose = text.startswith(("*", "#", "`", "†")) or ":" in text or len(text.split()) > 3
        return column in numeric or (is_prose and key(sheet.names[column]) not in inputs)
    if not on_top or (flags[numeric] == WORD).sum() <= np.count_nonzero(flags & VALUE):
        return False
    # Units, unless it has a sample's category, label or id: then its words are strays, to be named.
    for at in set(textual.tolist()).intersection(texts):
        if key(sheet.names[at]) in inputs and not re.search(r"[/()\[\]%]|unit|text", texts[at]):
            return False
        others = sheet.text(at).slice(row + 1, 1000)
        if texts[at] in others.to_pylist() or (texts[at][-1:].isdigit() and matches(others, r"\d$").all()):
            return False
    return True


def _summaries(sheet: Sheet, column: int, words: np.ndarray, numeric: np.ndarray) -> np.ndarray:
    """Rows that begin with a word, such as Total or LOD, that says what they are."""
    leading = words[0] & (sheet.flags[:column].max(axis=0, initial=0) == 0)
    if not leading.any():
        return leading
    text = sheet.text(column)

    def saying(pattern: str) -> np.ndarray:
        return leading & matches(text, rf"^\s*({pattern})\s*:?\s*$")

    sure = saying(_SUMMARY)
    if not sure.any():
        return sure
    samples = ~(sure | saying(_MAYBE_SUMMARY))
    runs = np.cumsum(samples)
    usual = ~numeric[1:] & (5 * words[1:, samples].sum(axis=1) > 4 * samples.sum())
    has_labels = words[1:][usual].any(axis=0)
    if numeric[0]:
        sure &= ~has_labels
    elif not 2 * len(text.filter(samples).unique()) > samples.sum() > 2 and (not usual.any() or has_labels[sure].any()):
        # Among categories, "average" is an answer, and so is a "total" that comes more than once.
        encoded = array(text.fill_null("").dictionary_encode().indices)
        once = np.bincount(encoded)[encoded] == 1
        sure = saying(_PLAINLY_SUMMARY) & once & ((runs == 0) | (runs == runs[-1]))
        samples |= ~once
    return ~samples & np.isin(runs, runs[sure])


def _is_sum_of_the_others(sheet: Sheet, remarks: np.ndarray) -> bool:
    last = sheet.values[:, -1]
    columns = np.flatnonzero(np.isfinite(last) & (last != 0))
    if len(columns) < 2 or np.count_nonzero(~remarks) < 6:
        return False
    others = (sheet.values[column, :-1][~remarks[:-1]] for column in columns)
    return all(
        np.count_nonzero(values := each[np.isfinite(each)]) > 2 and np.isclose(values.sum(), last[column], 1e-4, 0)
        for column, each in zip(columns, others, strict=True)
    )
