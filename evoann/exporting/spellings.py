"""The ways to spell a level, for the exports that cannot run `Spellings`: a list for a workbook, a pattern for ONNX."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache

from evoann.data.cell_text import Spellings, key

_UNSEEN = r"[\s\p{Z}\x{200b}\x{200e}\x{200f}\x{2060}\x{feff}]"  # in RE2's syntax


def listed_spellings(levels: Sequence[str]) -> dict[str, int]:
    """With the position of the level that each stands for."""
    known = Spellings(levels)
    texts = [text for level in levels for text in _forms(level)]
    return {text: position for text in texts if (position := known.find(text)) is not None}


def level_patterns(levels: Sequence[str]) -> list[str]:
    """Levels that differ only in case or the like must be spelt exactly, but for spaces."""
    alike = Counter(map(key, levels))
    patterns = []
    for level in levels:
        is_distinct = alike[key(level)] == 1
        forms = _forms(level) if is_distinct else [level]
        choices = ["".join(_letter_pattern(letter, is_distinct) for letter in form) for form in forms]
        if is_distinct and re.fullmatch(r"-?\d+", key(level)):
            choices.append(f"{key(level)}[.,]0+")
        patterns.append(f"{_UNSEEN}*(?:{'|'.join(dict.fromkeys(choices))}){_UNSEEN}*")
    return patterns


def _forms(level: str) -> list[str]:
    plain = key(level)
    forms = [level, plain, unicodedata.normalize("NFD", level), plain.replace(".", ",")]
    forms += [plain + end for end in (".", ".0", ",0")]
    return [form for form in dict.fromkeys(forms) if key(form) == plain]


def _letter_pattern(letter: str, in_any_form: bool) -> str:
    if letter == " ":
        return f"{_UNSEEN}+"
    letters = _letters_by_plain_form()[_plain(letter)] if in_any_form else ()
    return "[" + "".join(rf"\x{{{ord(each):x}}}" for each in sorted({letter, *letters})) + "]"


@cache
def _letters_by_plain_form() -> dict[str, list[str]]:
    """Such as a, A and their full-width forms."""
    found = defaultdict(list)
    for letter in map(chr, range(0x10000)):
        found[_plain(letter)].append(letter)
    return found


def _plain(letter: str) -> str:
    return unicodedata.normalize("NFKC", letter).casefold()
