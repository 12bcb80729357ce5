"""Replicates by their ids: the same id, or the same but for a last counter or letter."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from evoann.model.replicates.likeness import MIN_LIKENESS, MIN_Z, Ruler, likeness

# S01-2, S01_rep2, S01 (2), S01b and S01-2.raw all have the stem S01. A letter counts only after a digit or a mark.
_MARKS = r"[\s_.:#/(-]"
_ENDING = r"\)?(?:\.[a-z]\w{1,4})?$"
_NUMBERED = rf"^(?P<stem>.*?){_MARKS}*(?P<counter>\d+){_ENDING}"
_LETTERED = rf"^(?P<stem>.*(?:\d|{_MARKS}))(?P<counter>[a-z]){_ENDING}"
USUAL_REPLICATES = 5  # a counter that stops by here needs no other evidence
# One that runs on may count the samples of a site or a year instead, so its rows must also look alike.
MAX_REPLICATES, MIN_STEMS = 32, 6
FIRST_LOOK_IDS = 5000  # if none of these has a short counter, a long table's others are not taken apart


def by_whole_id(ids: pd.Series) -> np.ndarray:
    """A numbering of the rows. A row with no id stands alone."""
    texts, codes = _encoded(ids)
    return _numbered(codes, np.arange(len(texts)))


def by_ids(ids: pd.Series, values: np.ndarray, y: np.ndarray, ruler: Ruler) -> list[np.ndarray]:
    """Numberings of the rows, by the whole id and by its stem."""
    texts, codes = _encoded(ids)
    whole = _numbered(codes, np.arange(len(texts)))
    if not (_stems(texts[:FIRST_LOOK_IDS])[1] <= MAX_REPLICATES).any():
        return [whole]
    stems, highest = _stems(texts)
    usual, longer = (
        _numbered(codes, _by_stem(texts, stems, highest <= limit)) for limit in (USUAL_REPLICATES, MAX_REPLICATES)
    )
    if longer.max() < usual.max() and longer.max() + 1 >= MIN_STEMS:
        chance, z = likeness(values, y, longer, ruler)
        if chance >= MIN_LIKENESS and z >= MIN_Z:
            return [whole, longer]
    return [whole, usual]


def _encoded(ids: pd.Series) -> tuple[pa.Array, np.ndarray]:
    """The distinct ids in lower case, and each row's place among them: -1 where it has none."""
    encoded = pc.utf8_lower(pa.chunked_array([pa.array(ids, pa.large_string())])).combine_chunks().dictionary_encode()
    texts, codes = encoded.dictionary, encoded.indices.to_numpy()
    return texts, np.where(pc.equal(texts, "").to_numpy(zero_copy_only=False)[codes], -1, codes)


def _numbered(codes: np.ndarray, of_each_text: np.ndarray) -> np.ndarray:
    return pd.factorize(np.where(codes < 0, -1 - np.arange(len(codes)), of_each_text[codes]))[0]


def _stems(texts: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """Each id's stem, and the highest counter among ids of its shape; infinity where it ends in no counter.

    C1 and K12 have one shape, so if K counts on to 40, C1 to C3 are no replicates either.
    """
    stems, counters = texts, np.full(len(texts), np.inf)
    for pattern in (_LETTERED, _NUMBERED):
        parts = pc.extract_regex(texts, pattern)
        found = parts.is_valid().to_numpy(zero_copy_only=False)
        counter = parts.field("counter").filter(found)
        if pattern is _NUMBERED:
            counters[found] = counter.cast(pa.float64()).to_numpy()
        else:
            counters[found] = [ord(letter) - ord("a") + 1 for letter in counter.to_pylist()]
        stems = pc.if_else(found, pc.utf8_rtrim(parts.field("stem"), " _.:#/(-"), stems)
    shapes = pc.replace_substring_regex(pc.replace_substring_regex(texts, r"\d+", "0"), r"\pL+", "a")
    shape = shapes.dictionary_encode().indices.to_numpy()
    highest = np.zeros(shape.max() + 1)
    np.maximum.at(highest, shape[np.isfinite(counters)], counters[np.isfinite(counters)])
    is_bare = pc.equal(stems, "").to_numpy(zero_copy_only=False)  # a plain number has no stem
    return stems, np.where(np.isfinite(counters) & ~is_bare, highest[shape], np.inf)


def _by_stem(texts: pa.Array, stems: pa.Array, shortened: np.ndarray) -> np.ndarray:
    """An id that keeps its ending may still be another's stem, as 13 is of 13b."""
    return pc.if_else(shortened, stems, texts).dictionary_encode().indices.to_numpy().astype(np.int64)
