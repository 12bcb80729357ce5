"""What one cell of a model's input says. The Python export holds a copy of this file, so it imports no evoann."""

import math
import re
import unicodedata
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

_INVISIBLE = re.compile("\x1b\\[[0-9;]*m|[\x00-\x08\x0e-\x1f\u200b\u200e\u200f\u2060\ufeff]")
_DECIMAL = re.compile(r"(-?\d+)[.,](\d+)")
_SCIENTIFIC = re.compile(r"-?\d[.,]\d+e[+-]\d+")  # as instruments write wavelengths; 1E2 may be a well

_SPREADSHEET_ERRORS = ("#n/a", "#na", "#nv", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!")
MISSING = frozenset(
    ["", "?", "na", "n/a", "n.a.", "n.a", "nan", "null", "<na>", "missing", "\\n", *_SPREADSHEET_ERRORS]
)
DASHES = frozenset(["-", "--", "---", "–", "—", "——", "."])
# Among words these can be answers: "none" for a preservative.
MISSING_NUMBER = MISSING | DASHES | {"/", "...", "none", "nm", "n.m.", "not measured", "not available", "缺失", "未测"}
_LIMIT = r"(l\.?o\.?[dq]|ll?oq|m?[dq]l|m?rl|ld|lq)\.?"
NON_DETECT_PATTERN = (
    rf"^((<=?|≤) ?([\d.,]+(e[+-]?\d+)? ?%?|{_LIMIT}( ?\(.*\))?)|(below |b){_LIMIT}|n[./]? ?[dq]\.?|b\.d\.(l\.)?"
    r"|(not|non)[ -]?detect(ed|able)?|undetected|below (the )?detection( limit)?|tr\.?|traces?|未检出)$"
)


def tidy(text: str | None) -> str:
    """The text as its writer saw it: no stray spaces, invisible characters or leftover quotes."""
    text = " ".join(_INVISIBLE.sub("", text or "").split())
    if len(text) > 1 and text[0] == text[-1] == '"' and text.count('"') == 2:
        text = text[1:-1].strip()
    return unicodedata.normalize("NFC", text)


def key(text: str | None) -> str:
    """Equal for texts that differ only in spaces, letter case, width, a full stop or how a number is written."""
    text = unicodedata.normalize("NFKC", tidy(text)).casefold()
    if _SCIENTIFIC.fullmatch(text):
        return f"{float(text.replace(',', '.')):.12g}"
    if number := _DECIMAL.fullmatch(text):
        return f"{number[1]}.{number[2]}" if number[2].strip("0") else number[1]
    return text.removesuffix(".") or text


class Spellings:
    """Finds a text among known ones: spelt exactly if it can, or else by its key."""

    def __init__(self, known: Iterable[str]) -> None:
        self._known = list(known)
        self._exact = {text: position for position, text in reversed(list(enumerate(self._known)))}

    @cached_property
    def _by_key(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for position, text in enumerate(self._known):
            positions.setdefault(key(text), []).append(position)
        return positions

    def find(self, text: str) -> int | None:
        position = self._exact.get(text if text in self._exact else tidy(text))
        if position is not None:
            return position
        alike = self._by_key.get(key(text), [])
        return alike[0] if len(alike) == 1 else None


def level_text(cell: Any) -> str:
    """2.0 is 2, since one gap turns a column of integers into floats."""
    if isinstance(cell, (float, np.floating)):
        return "" if math.isnan(cell) else str(int(cell) if cell.is_integer() else cell)
    return "" if cell is None else str(cell)


def is_gap_code(cell: Any, gap_codes: Collection[str]) -> bool:
    return key(level_text(cell)) in map(key, gap_codes)


def numbers_among(gap_codes: Iterable[str]) -> list[float]:
    found = []
    for code in gap_codes:
        with suppress(ValueError):
            found.append(float(key(code)))
    return [number for number in found if math.isfinite(number)]


def read_number(cell: Any, gap_codes: Collection[str], one_percent: float | None) -> float:
    """NaN for a gap, and -inf for a non-detect. `one_percent` is what 1% stands for, if the input may have the sign."""
    with suppress(ValueError, TypeError):
        return float(cell)
    text = unicodedata.normalize("NFKC", tidy(level_text(cell))).lower()
    if text in MISSING_NUMBER or is_gap_code(cell, gap_codes):
        return math.nan
    if re.match(NON_DETECT_PATTERN, text):
        return -math.inf
    if text.endswith("%"):
        if one_percent is None:
            raise ValueError(f"{cell!r} has a % sign, which the training table had not")
        with suppress(ValueError):
            return one_percent * float(text.removesuffix("%"))
    raise ValueError(f"{cell!r} is no number")
