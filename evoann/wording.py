"""Numbers and names as a person reads them, the same in the terminal and in the report."""

import html
import math
import os
import shlex
from collections.abc import Callable, Mapping, Sequence
from subprocess import list2cmdline
from typing import Any, SupportsInt

TOO_FEW = "too few to tell"


def number(value: float) -> str:
    """About four significant digits, in plain decimals unless the value is tiny or huge."""
    size = abs(value)
    if size >= 1e9 or 0 < size < 0.1:
        return f"{value:#.3g}"
    decimals = sum(size < limit for limit in (10, 100, 1000))
    return f"{value:,.{decimals}f}"


def like(reference: float) -> Callable[[float], str]:
    """Writes numbers with the decimals that give this one three digits. More would only look exact."""
    if not 1e-6 < abs(reference) < 1e9:
        return number
    decimals = max(2 - math.floor(math.log10(abs(reference))), 0)
    return lambda value: f"{value:z,.{decimals}f}"


def interval_words(interval: Sequence[float] | None, form: Callable[[float], str] = number) -> str:
    return " to ".join(map(form, interval)) if interval else TOO_FEW


def counted(count: SupportsInt, noun: str) -> str:
    return f"1 {noun}" if int(count) == 1 else f"{int(count):,} {noun}s"


def listed(items: Sequence[object], limit: int = 6) -> str:
    """The first few items, with text in quotes, for a message."""
    more = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(repr(item[:60]) if isinstance(item, str) else str(item) for item in items[:limit]) + more


def in_prose(names: Sequence[Any], limit: int = 15) -> str:
    """The first few names, as in a sentence: a, b and c."""
    shown = [str(name) for name in names[:limit]]
    if len(names) > limit:
        shown.append(f"{len(names) - limit:,} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def stretches(noun: str, numbers: Sequence[int], limit: int) -> str:
    """Ascending numbers, as in: rows 2 to 9, 14 and 15."""
    runs: list[list[int]] = []
    for each in numbers:
        if runs and each == runs[-1][-1] + 1:
            runs[-1].append(each)
        else:
            runs.append([each])
    words = []
    for run in runs[:limit]:
        words += [f"{run[0]} to {run[-1]}"] if len(run) > 2 else [str(each) for each in run]
    if more := sum(map(len, runs[limit:])):
        words.append(f"{more:,} more")
    return f"{noun if len(numbers) == 1 else noun + 's'} {in_prose(words, len(words))}"


def data_name(name: str, simulated: bool) -> str:
    return f"{name} (simulated data)" if simulated else name


def shell_words(*words: Any) -> str:
    """A command that can be pasted into this system's shell."""
    return (list2cmdline if os.name == "nt" else shlex.join)([str(word) for word in words])


def facts_html(heading: str, facts: Mapping[str, Any]) -> str:
    """A small table, for a notebook."""
    cell = '<{0} style="text-align: left">{1}</{0}>'.format
    rows = (cell("th", html.escape(name)) + cell("td", html.escape(str(fact))) for name, fact in facts.items())
    return f"<p><b>{html.escape(heading)}</b></p><table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"
