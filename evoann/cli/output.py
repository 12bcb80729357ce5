"""Printing, the same in every command. Users' text is never read as markup."""

import json
import math
import sys
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

import typer

from evoann.wording import data_name

Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def plain(value: Any) -> Any:
    """The value as strict JSON holds it: NumPy's types unwrapped, NaN and infinity as null."""
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    return None if isinstance(value, float) and not math.isfinite(value) else value


def print_json(value: Any) -> None:
    print(json.dumps(plain(value), ensure_ascii=False, indent=2, default=str))


def note(message: str) -> None:
    """A remark for the person, kept out of piped output."""
    print(message, file=sys.stderr)


def print_heading(result: dict[str, Any]) -> None:
    """The table and its reading notes, from a run's or a comparison's result."""
    print(
        f"{data_name(result['data'], result['simulated'])}: {result['rows']:,} rows, {result['features']:,} inputs, "
        f"{result['task']} of {', '.join(result['targets'])}"
    )
    for remark in dict.fromkeys(result["notes"]):
        print(f"  {remark}")


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Aligned columns that are never wrapped or cut, whatever the terminal's width."""
    from rich.cells import cell_len

    lines = [[_cell(value) for value in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = (text + " " * (width - cell_len(text)) for text, width in zip(line, widths, strict=True))
        print("  " + "  ".join(cells).rstrip())


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.4g}"
    return "" if value is None else str(value)
