"""Replicates by their ids: the same id, or the same but for its last word."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from evoann.data.replicates.likeness import MIN_LIKENESS, Scaler, likeness, targets_agree
from evoann.data.replicates.partitions import count_of

# S01-2, S01b, S01 (2) and S01_ScanB all have the stem S01. A word is a run of digits, or one of letters.
_LAST_WORD = r"[^\pL\d]*(\d+|\pL+)[^\pL\d]*$"
MAX_DROPPED_WORDS = 4  # endings that every id has, such as ".raw" or ".mzML Peak area", go first
USUAL_REPLICATES = 5  # a longer series may count the samples of a site or a year instead, so its rows must look alike
MIN_SERIES = 6  # fewer long series are kinds of sample
MIN_REPEATS_TO_DOUBT = 10  # with fewer repeated ids, the data could not speak against them
SIGNIFICANT_Z = 2.5


def by_whole_id(ids: pd.Series) -> np.ndarray:
    """A numbering of the rows. A row with no id stands alone."""
    texts, codes = _encoded(ids)
    return _numbered(codes, texts)


def by_ids(ids: pd.Series, values: np.ndarray, y: np.ndarray, scaler: Scaler) -> list[np.ndarray]:
    """Numberings of the rows, by the whole id and by its stem, where the data bear them out."""
    texts, codes = _encoded(ids)
    whole = _numbered(codes, texts)
    stems = _stems(texts)
    found = []
    if len(whole) - count_of(whole) < MIN_REPEATS_TO_DOUBT or _are_related(whole, values, y, scaler):
        found.append(whole)
    series = _numbered(codes, stems)
    short_series = _numbered(codes, pc.if_else(_is_in_short_series(texts, stems), stems, texts))
    if MIN_SERIES <= count_of(series) < count_of(short_series):
        chance, z = likeness(values, y, series, scaler)
        if chance >= MIN_LIKENESS and z >= SIGNIFICANT_Z:
            return [*found, series]
    if count_of(short_series) < count_of(whole) and _are_related(short_series, values, y, scaler):
        found.append(short_series)
    return found


def _are_related(groups: np.ndarray, values: np.ndarray, y: np.ndarray, scaler: Scaler) -> bool:
    """Rows that are alike in neither their targets nor their inputs cannot give each other away."""
    rows = np.argsort(groups, kind="stable")
    is_pair = np.diff(groups[rows]) == 0
    if targets_agree(y, rows[:-1][is_pair], rows[1:][is_pair]):
        return True
    targets = y if y.ndim == 2 else (y[:, None] == np.arange(y.max() + 1)).astype(float)
    _, of_inputs = likeness(values, targets, groups, scaler)
    _, of_targets = likeness(targets, targets, groups, Scaler.fit(targets))
    return max(of_inputs, of_targets) >= SIGNIFICANT_Z


def _encoded(ids: pd.Series) -> tuple[pa.Array, np.ndarray]:
    """The distinct ids in lower case, and each row's place among them: -1 where it has none."""
    encoded = pc.utf8_lower(pa.chunked_array([pa.array(ids, pa.large_string())])).combine_chunks().dictionary_encode()
    texts, codes = encoded.dictionary, encoded.indices.to_numpy()
    return texts, np.where(pc.equal(texts, "").to_numpy(zero_copy_only=False)[codes], -1, codes)


def _numbers(texts: pa.Array) -> np.ndarray:
    return texts.dictionary_encode().indices.to_numpy().astype(np.int64)


def _numbered(codes: np.ndarray, names: pa.Array) -> np.ndarray:
    """Rows share a number where their ids have the same one of these `names`."""
    return pd.factorize(np.where(codes < 0, -1 - np.arange(len(codes)), _numbers(names)[codes]))[0]


def _stems(texts: pa.Array) -> pa.Array:
    """Without the last word in which any differ. An id of one word is its own stem."""
    stems = texts
    for _ in range(MAX_DROPPED_WORDS):
        shorter = pc.replace_substring_regex(stems, _LAST_WORD, "")
        stems = pc.if_else(pc.equal(shorter, ""), stems, shorter)
        if len(stems.unique()) < len(texts):
            break
    return stems


def _is_in_short_series(texts: pa.Array, stems: pa.Array) -> np.ndarray:
    """Ids of one shape are judged together: if K counts on to 40, then C1 to C3 are no replicates either.

    An id that keeps its ending may still be another's stem, as S13 is of S13b.
    """
    shapes = _numbers(pc.replace_substring_regex(pc.replace_substring_regex(texts, r"\d+", "0"), r"\pL+", "a"))
    series = _numbers(stems)
    longest = np.zeros(shapes.max() + 1, int)
    np.maximum.at(longest, shapes, np.bincount(series)[series])
    return longest[shapes] <= USUAL_REPLICATES
