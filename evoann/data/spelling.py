"""Finding a column or a label by its name, however that is spelt."""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from difflib import get_close_matches

from evoann.data.cell_text import Spellings, key
from evoann.errors import EvoANNError

NUMBER = re.compile(r"-?\d+(?:[.,]\d+)?")


def usual_spellings(counts: Counter[str]) -> dict[str, str]:
    """Each text's commonest spelling."""
    keys = {text: key(text) for text in counts}
    # AA, Aa and aa are genotypes, not slips of the shift key.
    genotypes = {keys[text] for text in counts if len(text) == 2 and text[0] != text[1] == text[0].lower()}
    usual: dict[str, str] = {}
    return {
        text: text if keys[text] in genotypes else usual.setdefault(keys[text], text)
        for text, _ in counts.most_common()
    }


def match_columns(needed: Iterable[str], names: Sequence[str], trained: Collection[str]) -> dict[str, int]:
    """The position among `names` of each needed input that is there. Co is not CO, if training had both."""
    spellings = Spellings(names)
    found = ((name, spellings.find(name)) for name in needed)
    return {name: at for name, at in found if at is not None and (names[at] == name or names[at] not in trained)}


def missing_columns_advice(missing: Sequence[str], spare: Sequence[str]) -> str:
    """What to do, given the columns of the same table that the model has no use for."""
    axis = {name: first_number(name) for name in spare if NUMBER.search(name)}
    if len(missing) > 1 and len(axis) > 1 and all(map(NUMBER.search, missing)):
        point = first_number(missing[0])
        nearest = min(axis, key=lambda name: abs(axis[name] - point))
        return (
            f"Its axis differs from the training table's: the nearest to {missing[0]!r} is {nearest!r}. If that is "
            "only rounding, copy the training table's header; if not, interpolate onto the training table's axis."
        )
    if near := get_close_matches(missing[0], spare, n=1):
        return f"If {near[0]!r} is {missing[0]!r}, rename it."
    return "Add what is missing; cells may be empty."


def first_number(name: str) -> float:
    """Such as a column's wavelength. NaN if there is none."""
    found = NUMBER.search(name)
    return float(found[0].replace(",", ".")) if found else math.nan


def column_range(text: str, names: Sequence[str], option: str, refuse: Callable[[str, str], object]) -> range:
    """FIRST:LAST, by name or by number from 1. Names may hold colons, as fatty acids do: C16:0:C18:3.

    `refuse(name, option)` raises the error for a name that is not there.
    """
    spellings = Spellings(names)

    def position(name: str, default: int) -> int | None:
        found = spellings.find(name)
        if found is not None or not name.strip():
            return default if found is None else found
        return int(name) - 1 if name.strip().isdecimal() and 0 < int(name) <= len(names) else None

    splits = [(text[:at], text[at + 1 :]) for at, letter in enumerate(text) if letter == ":"]
    for first, last in splits:
        start = position(first, 0)
        if start is not None and (end := position(last, len(names) - 1)) is not None:
            return range(min(start, end), max(start, end) + 1)
    for name in splits[len(splits) // 2] if splits else ():
        if position(name, 0) is None:
            refuse(name, option)
    raise EvoANNError(f"{option} takes FIRST:LAST, such as '{names[0]}:{names[-1]}', not {text!r}.")
