"""How the workbook reads and checks a sample's cells, as formulas. They follow `data/cell_text.py`.

Users' text never enters a formula. It stands in cells of the sheet Names, to which formulas refer.
"""

from collections.abc import Sequence
from typing import Any

from xlsxwriter.utility import xl_col_to_name

from evoann.data.cell_text import MISSING_NUMBER, key, numbers_among
from evoann.data.schema import Schema
from evoann.exporting.spellings import listed_spellings
from evoann.families.formula import written
from evoann.prediction.domain import MIN_EXCESS

GAP, NON_DETECT, NEW = '"gap"', '"low"', '"new"'  # what a cell is read as, if not as a number or a level's number
# What a check gives, the worst last. A blank alone is no fault.
FINE, BLANK, OUT_OF_RANGE, UNKNOWN_LEVEL, UNREADABLE = range(5)
FAULTS = ("it is outside the training range", "training had no such level", "it cannot be read")


class Names:
    """The sheet Names: lists, each under a heading."""

    def __init__(self) -> None:
        self.columns: list[list[Any]] = []

    def add(self, heading: str, cells: Sequence[Any]) -> str:
        """Gives their range."""
        letter = xl_col_to_name(len(self.columns))
        self.columns.append([heading, *cells])
        return f"Names!${letter}$2:${letter}${max(len(cells), 1) + 1}"


class CellReader:
    def __init__(self, schema: Schema, names: Names) -> None:
        self.schema, self.names = schema, names
        codes = [text.lower() for code in schema.gap_codes for text in listed_spellings([code])]
        self.gap_words = names.add("gaps", sorted({*MISSING_NUMBER, *codes} - {""}))

    def read(self, input: int, cell: str) -> str:
        text = f'TRIM(SUBSTITUTE({cell}, "\N{NO-BREAK SPACE}", " "))'
        is_blank = f'OR({text} = "", SUMPRODUCT(1 * EXACT(LOWER({text}), {self.gap_words})) > 0)'
        if self.schema.levels[input] is not None:
            level = self._level(input, text)
            return f"IF({level} > 0, {level}, IF({is_blank}, {GAP}, {NEW}))"
        is_low = f'OR(LEFT({text}) = "<", SUBSTITUTE(LOWER({text}), ".", "") = "nd")'
        return f"IF({is_blank}, {GAP}, IF({is_low}, {NON_DETECT}, {self._number(input, cell, text)}))"

    def is_gap(self, input: int, read: str) -> str:
        """`read` is the cell with the input as it was read. A code may be written in too many ways to list them."""
        codes = numbers_among(self.schema.gap_codes) if self.schema.levels[input] is None else []
        return f"OR({', '.join(f'{read} = {each}' for each in (GAP, *map(written, codes)))})"

    def count_known(self, points: str) -> str:
        codes = numbers_among(self.schema.gap_codes)
        return " - ".join([f"COUNT({points})", *(f"COUNTIF({points}, {written(code)})" for code in set(codes))])

    def check(self, input: int, read: str, limits: tuple[str, str] | None) -> str:
        """`limits` are the cells with the lowest and the highest value in training."""
        found = str(FINE)
        if self.schema.levels[input] is not None:
            found = f"IF({read} = {NEW}, {UNKNOWN_LEVEL}, {FINE})"
        elif limits:
            # A wrong unit shows by the second test, even where the range reaches almost to zero.
            is_outside = f"OR({_beyond(read, *limits)} > 0, AND({limits[0]} > 0, {read} < {limits[0]} / 2))"
            found = f"IF(ISNUMBER({read}), IF({is_outside}, {OUT_OF_RANGE}, {FINE}), {FINE})"
        return f"IF(ISERROR({read}), {UNREADABLE}, IF({self.is_gap(input, read)}, {BLANK}, {found}))"

    def check_spectrum(self, points: str, limits: tuple[str, str] | None) -> str:
        found = f"IF(SUMPRODUCT({_beyond(points, *limits)}) > 0, {OUT_OF_RANGE}, {FINE})" if limits else FINE
        return f"IF({self.count_known(points)} < COLUMNS({points}), {UNREADABLE}, {found})"

    def _number(self, input: int, cell: str, text: str) -> str:
        """A spreadsheet holds a typed 8% as 0.08, and only the cell's format tells."""
        one_percent = self.schema.one_percent.get(self.schema.names[input])
        shows_percent = f'LEFT(CELL("format", {cell})) = "P"'
        if one_percent is None:  # so that it still works in a program that cannot tell a format
            shows_percent = f"IFERROR({shows_percent}, FALSE)"
        is_percent = f'IF(ISNUMBER({cell}), {shows_percent}, RIGHT({text}) = "%")'
        # No mark is taken for one of thousands, so 1,5 as text is an error in every language.
        number = f'IF(ISNUMBER({cell}), {cell}, _xlfn.NUMBERVALUE({text}, ".", "|"))'
        return f"{number} * IF({is_percent}, {written(100 * one_percent) if one_percent else 'NA()'}, 1)"

    def _level(self, input: int, text: str) -> str:
        """Its number from 1, or 0. Each call lists the spellings on the sheet Names."""
        name, levels = self.schema.names[input], self.schema.levels[input] or ()
        spellings = listed_spellings(levels)
        if len(set(map(key, levels))) == len(levels):  # then case is no part of a level
            text = f"LOWER({text})"
            spellings = {spelling.lower(): position for spelling, position in spellings.items()}
        known = self.names.add(name, list(spellings))
        numbers = self.names.add("level", [position + 1 for position in spellings.values()])
        return f"SUMPRODUCT(EXACT({text}, {known}) * {numbers})"


def warning(checks: str, headings: str, most_blanks: float) -> str:
    """Of the worst among these cells of checks, which it names by its heading."""
    worst = f"MAX({checks})"
    fault = f"CHOOSE({worst} - {BLANK}, {', '.join(map(_quoted, FAULTS))})"
    named = f'INDEX({headings}, 1, MATCH({worst}, {checks}, 0)) & ": " & {fault}'
    mostly_blank = f'IF(COUNTIF({checks}, {BLANK}) > {most_blanks:g}, "Most inputs are blank", "")'
    return f"IF({worst} > {BLANK}, {named}, {mostly_blank})"


def _quoted(text: str) -> str:
    return f'"{text}"'


def _beyond(values: str, low: str, high: str) -> str:
    """A little is allowed, since new samples often pass a range that few rows have set."""
    margin = f"{MIN_EXCESS} * ({high} - {low})"
    return f"({values} < {low} - {margin}) + ({values} > {high} + {margin})"
