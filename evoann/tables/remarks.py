"""Rows below the header that are not samples: units, detection limits, totals, footnotes, the header again."""

import numpy as np

from evoann.tables.cells import NUMBER, VALUE, WORD, array, matches
from evoann.tables.spelling import key, tidy
from evoann.tables.table import Table

_TOTAL = r"(grand |sub)?totals?|sum|summe|gesamt|合计|总计"
_SUMMARY = (
    rf"{_TOTAL}|units?|.*\b(lo[dq]|mdl)\b.*|(detection|quantification) limits?|limits? of .*|mean|average|avg|median"
    r"|st(an)?d(ard)?\.? ?dev(iation)?|mittelwert|单位|检出限|平均值?|均值|标准差"
)
# These could name a sample, so they count only next to a row that is surely none.
_MAYBE_SUMMARY = r"n|count|min(imum)?|max(imum)?|sd|std|sem?|%? ?(rsd|cv) ?%?|range"


def remark_rows(table: Table, wanted: set[str]) -> np.ndarray:
    """Which rows are remarks. `wanted` holds the keys of the columns whose words are known to be data."""
    if not len(table):
        return np.zeros(0, bool)
    wordy = np.flatnonzero(np.array(table.seen) & WORD)
    words = table.flags[wordy] == WORD
    numeric = np.array([_mostly_numbers(table.flags[column]) for column in wordy], bool)
    remarks = _summaries(table, wordy, words, numeric, wanted) if len(wordy) else np.zeros(len(table), bool)

    misplaced = words[numeric].sum(axis=0)
    for row in np.flatnonzero(
        misplaced | (words.sum(axis=0) == 1) & ((table.flags > 0).sum(axis=0, dtype=np.int32) == 1)
    ):
        remarks[row] |= _is_remark(table, row, wordy[numeric], wordy[~numeric], on_top=bool(remarks[:row].all()))
    remarks[-1] |= _is_sum_of_the_others(table, remarks)
    return remarks


def _mostly_numbers(flags: np.ndarray) -> bool:
    return bool((flags & NUMBER).any()) and 2 * np.count_nonzero(flags & VALUE) >= np.count_nonzero(flags)


def _is_remark(table: Table, row: int, numeric: np.ndarray, textual: np.ndarray, on_top: bool) -> bool:
    flags = table.flags[:, row]
    texts = {at: tidy(table.cells[at][table.positions[row]].as_py()) for at in np.flatnonzero(flags == WORD)}
    if len(texts) > 1 and all(key(text) == key(table.names[at]) for at, text in texts.items()):
        return True
    if np.count_nonzero(flags) == 1 and len(flags) > 2:
        # A footnote or a heading, unless it could be the id of a sample that was not measured.
        ((column, text),) = texts.items()
        return column in numeric or not text[0].isalnum() or ":" in text or len(text.split()) > 3
    if not on_top or (flags[numeric] == WORD).sum() <= np.count_nonzero(flags & VALUE):
        return False
    # A row with a label that others share is a sample, whose words are then named as strays.
    return not any((array(table.text(at)) == texts[at]).sum() > 1 for at in textual if at in texts) or len(texts) > 5


def _summaries(table: Table, wordy: np.ndarray, words: np.ndarray, numeric: np.ndarray, wanted: set[str]) -> np.ndarray:
    """Rows whose first word, such as Total or LOD, says what they are."""
    column = wordy[0]
    text = table.text(column)
    encoded = text.dictionary_encode(null_encoding="encode")
    sure, maybe, total = (
        matches(encoded.dictionary, rf"^\s*({pattern})\s*:?\s*$")[array(encoded.indices)]
        for pattern in (_SUMMARY, _MAYBE_SUMMARY, _TOTAL)
    )
    if not sure.any():
        return sure
    # Among categories, "average" is an answer. There the row must also lack the words that samples have.
    samples = ~(sure | maybe)
    is_id = 2 * len(text.filter(samples).unique()) > samples.sum() > 3
    if not numeric[0] and not (is_id and (key(table.names[column]) not in wanted or (is_id and samples.sum() > 20))):
        usual = ~numeric & (5 * words[:, samples].sum(axis=1) > 4 * samples.sum())
        usual[0] = False
        lacking = ~words[usual].any(axis=0) & usual.any()
        last_total = total & (np.arange(len(table)) == len(table) - 1) & (total.sum() == 1)
        if key(table.names[column]) in wanted or (sure & ~lacking & ~last_total).any():
            return last_total
    runs = np.cumsum(samples)
    return ~samples & np.isin(runs, runs[sure])


def _is_sum_of_the_others(table: Table, remarks: np.ndarray) -> bool:
    last = table.values[:, -1]
    columns = np.flatnonzero(np.isfinite(last) & (last != 0))
    if len(columns) < 2 or np.count_nonzero(~remarks) < 6:
        return False
    others = (table.values[column, :-1][~remarks[:-1]] for column in columns)
    return all(
        np.count_nonzero(values := each[np.isfinite(each)]) > 2 and np.isclose(values.sum(), last[column], 1e-4, 0)
        for column, each in zip(columns, others, strict=True)
    )
