"""The one error that users are meant to see, and the messages that many places share."""

from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Integral
from typing import Any


class EvoANNError(ValueError):
    """Bad input. The message names the cause and the fix; the CLI prints it without a traceback."""


def suggest(name: str, known: Iterable[str]) -> str:
    """The sentence that follows an unknown name: the nearest known one, or else the first few."""
    names = [str(each) for each in known]
    folded = {each.casefold(): each for each in names}
    if nearest := get_close_matches(str(name).casefold(), folded, n=1):
        return f"Did you mean {folded[nearest[0]]!r}?"
    return "Choose from " + ", ".join(map(repr, names[:12])) + (", …" if len(names) > 12 else ".")


def missing_extra(feature: str, extra: str) -> EvoANNError:
    return EvoANNError(f'{feature} needs the {extra} extra. In the evoann checkout, run: pip install ".[{extra}]"')


def whole_number(name: str, value: Any, lowest: int = 1) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < lowest:
        raise EvoANNError(f"{name} must be a whole number of at least {lowest}, not {value!r}.")
    return int(value)
