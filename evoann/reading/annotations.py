"""First rows that describe the columns, as a second axis or a molecular weight does."""

import re
from collections import Counter

import numpy as np

from evoann.data.cell_text import key
from evoann.reading.cells import NUMBER, VALUE, WORD
from evoann.reading.header import is_axis, row_label
from evoann.reading.sheet import Sheet
from evoann.reading.source import Source

MAX_ANNOTATIONS, MIN_SAMPLES_TO_COMPARE = 30, 6
COMPARED = 200  # So many rows and columns show what a sample is like.
# By its numbers alone, a control is as unlike the samples as a molecular weight is. Other names get a question.
_PROPERTY = re.compile(r"\b(mol\w*\.? ?(weight|mass)|mw|m/z|rt|retention|wave\w+|nm|cm-1)\b")
_SAMPLE = re.compile(r"\b(control|blank|standard)\b")


def count_annotations(sheet: Sheet, source: Source) -> tuple[int, int]:
    """How many first rows are certainly no samples, and how many after those may be none."""
    unlike = _count_unlike(sheet) if len(sheet) else 0
    if source.format2_rules:
        return unlike, 0
    unlike = next((row for row in range(unlike) if _is_sample(sheet, row)), unlike)
    certain = max((row + 1 for row in range(unlike) if _is_annotation(sheet, row, source)), default=0)
    return certain, unlike - certain


def _is_sample(sheet: Sheet, row: int) -> bool:
    """Of a row that is unlike the later ones. The first class of a sorted table is too, but its label comes again."""
    if not (sheet.flags[:, row] & NUMBER).any():
        return False
    own = sheet.row(row)
    worded = np.flatnonzero(sheet.flags[:, row] == WORD)[:COMPARED]
    recurs = any(sheet.ids(at)[:COMPARED].tolist().count(own[at]) > 2 for at in worded)
    return recurs or bool(_SAMPLE.search(row_label(own)))


def _is_annotation(sheet: Sheet, row: int, source: Source) -> bool:
    """Of a row that is unlike the samples."""
    targets = [column for column in map(sheet.spellings.find, source.target) if column is not None]
    numbers = sheet.values[sheet.flags[:, row] & NUMBER > 0, row]
    if not len(numbers) or not sheet.flags[targets, row].all():
        return True
    counts_replicates = numbers.max() > 1 and ((numbers == 1) | (np.diff(numbers, prepend=0) == 1)).all()
    is_second_axis = is_axis(numbers) and not is_axis(sheet.values[sheet.flags[:, row] & NUMBER > 0, -1])
    return bool(counts_replicates or is_second_axis or _PROPERTY.search(row_label(sheet.row(row))))


def _count_unlike(sheet: Sheet) -> int:
    """How many first rows are unlike the samples, in both their numbers and their names."""
    values, flags = sheet.values[:COMPARED, :COMPARED].T, sheet.flags[:COMPARED, :COMPARED].T
    later = flags[len(flags) // 2 :]
    numeric, worded = ((later & kind > 0).mean(axis=0) >= 0.8 for kind in (VALUE, WORD))
    texts = [[key(text) for text in sheet.text(at)[:COMPARED].to_pylist()] for at in np.flatnonzero(worded)[:5]]
    most = min(MAX_ANNOTATIONS, len(flags) - MIN_SAMPLES_TO_COMPARE)

    def is_unlike(row: int, first_sample: int) -> bool:
        samples, own = np.maximum(values[first_sample:, numeric], -1e300), values[row, numeric]
        low = np.fmin.reduce(samples)
        high = np.fmax.reduce(samples)
        unlike = (np.abs(own - (low + high) / 2) > 1.5 * (high - low)) & (high > low) & np.isfinite(own)
        has_label = any(each[row] and each[row] in each[first_sample:] for each in texts)
        return not has_label and 2 * int(np.sum(unlike | np.isnan(own))) > len(own) > 1

    stems = [text[:2] for text in texts[0]] if texts else []
    usual = [stem for stem, count in Counter(stems[-len(later) :]).items() if count >= 0.8 * len(later)]
    if usual and (first := stems.index(usual[0])) <= most:  # The samples' names show where they begin.
        return max((row + 1 for row in range(first) if is_unlike(row, first)), default=0)
    count = 0
    while count < most and is_unlike(count, min(count + 2, most)):
        if (flags[count] & VALUE > 0).all() and not is_axis(values[count]):
            break
        count += 1
    return count
