"""The samples of a file under their column names. Each column can be read as numbers or as labels."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from evoann.data.cell_text import DASHES, MISSING, Spellings, key, tidy
from evoann.data.dates import read_dates
from evoann.data.spelling import usual_spellings
from evoann.errors import EvoANNError, suggest
from evoann.reading.cells import COMMA, NUMBER, PERCENT, POINT, TEXT, UNSURE, WORD, array, matches, scan
from evoann.reading.questions import Question
from evoann.wording import listed, stretches

_WITH_UNIT = r"^\s*-?\d+([.,]\d+ ?| )(±.*|[a-zµμ°‰/]{1,8})\s*$"  # A measurement, such as 5.2 mg.
ROW_NUMBER = ("row", "file row")  # What options call a row's number. The second serves where a column is called Row.
MAX_LISTED_PLACES = 40  # Rows or stretches of them. A methods paragraph must name them, but has no room for more.


@dataclass
class Sheet:
    file: str
    names: list[str]
    cells: list[pa.ChunkedArray]
    positions: np.ndarray  # The samples' places in `cells`.
    first_row: int  # The file's number for place 0.
    values: np.ndarray  # (columns, samples)
    flags: np.ndarray  # (columns, samples)
    notes: list[str]
    transposed: bool = False
    has_header: bool = True
    worksheet: str | None = None  # Its name, in a workbook.
    decimal: int = 0  # POINT or COMMA where the file shows which, else 0.
    decimal_is_given: bool = False
    percent_as_fraction: bool = False
    heading: list[list[str]] = field(default_factory=list)  # The header's rows, then any rows of remarks below it.
    measured_in: dict[str, str] = field(default_factory=dict)  # From a row of units.
    joined: tuple[str, ...] = ()  # The columns that came from --labels.
    joined_by: str | None = None  # The column that matched the samples to their labels.
    label_ids: pd.Series | None = None  # The id of the label that each sample took, by its position.
    categorical: frozenset[str] = frozenset()  # The columns that the file itself declares to be categories.
    declared_gaps: dict[str, np.ndarray] = field(default_factory=dict)  # By column, the rows that --missing blanked.
    unlike_rows: tuple[int, ...] = ()  # First rows that may be samples, or may describe the columns.
    omissions: list[str] = field(default_factory=list)  # Those of the notes that name rows or cells that were left out.
    questions: list[Question] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def rows(self) -> np.ndarray:
        return self.positions + self.first_row

    @property
    def joined_ids(self) -> pd.Series | None:
        """The `label_ids` of the samples that are left."""
        return None if self.label_ids is None else self.label_ids.loc[self.positions].reset_index(drop=True)

    def places(self, which: np.ndarray | list[int]) -> str:
        """Where these samples are in the file, for a message."""
        return stretches("column" if self.transposed else "row", self.rows[which].tolist(), MAX_LISTED_PLACES)

    def note_omission(self, which: np.ndarray, what: str) -> None:
        """Say that these samples are left out."""
        self.omissions.append(f"Left out {what}: {self.places(which)}.")
        self.notes.append(self.omissions[-1])

    def means_row_number(self, name: str) -> bool:
        """Whether an option that names this means the row's number, and no column."""
        return key(name) in ROW_NUMBER and self.spellings.find(name) is None

    def rule_for(self, sample: int) -> str:
        """What --exclude takes for this sample."""
        return f"{next(filter(self.means_row_number, ROW_NUMBER))}={self.rows[sample]}"

    @cached_property
    def seen(self) -> list[int]:
        """Each column's flags, together."""
        return np.bitwise_or.reduce(self.flags, axis=1).tolist()

    @cached_property
    def spellings(self) -> Spellings:
        return Spellings(self.names)

    @cached_property
    def _encoded(self) -> dict[int, pa.DictionaryArray]:
        return {}

    def only(self, wanted: np.ndarray) -> "Sheet":
        if wanted.all():
            return self
        values, flags = (np.compress(wanted, each, axis=1) for each in (self.values, self.flags))
        return replace(self, positions=self.positions[wanted], values=values, flags=flags)

    def with_columns(self, columns: dict[str, pa.Array]) -> "Sheet":
        """Each has a cell for each sample."""
        sample = np.zeros(len(self.cells[0]), int)
        sample[self.positions] = np.arange(len(self))
        added = [pa.chunked_array([each]) for each in columns.values()]
        values, flags = (np.vstack(pair) for pair in zip((self.values, self.flags), scan(added, True), strict=True))
        cells = [*self.cells, *(each.take(sample) for each in added)]
        return replace(self, names=[*self.names, *columns], cells=cells, values=values, flags=flags)

    def unit(self, column: int) -> str:
        """What the column is measured in, if the file says."""
        return "%" if self.seen[column] & PERCENT else self.measured_in.get(self.names[column], "")

    def row(self, sample: int) -> list[str]:
        return [tidy(str(cells[self.positions[sample]].as_py() or "")) for cells in self.cells]

    def column(self, name: str, option: str) -> int:
        """The column that an option names."""
        found = self.spellings.find(name)
        if found is not None:
            return found
        hint = suggest(name, self.names)
        if not self.has_header:
            hint = f"It has no header: name its row with --header, or use {self.names[0]} to {self.names[-1]}."
        elif key(name) in map(key, self.text(0).slice(0, 10_000).to_pylist()):
            hint = "Leave out --transpose." if self.transposed else "If the samples are in columns, add --transpose."
        raise EvoANNError(f"{self.file} has no column {name!r} ({option}). {hint}")

    def cell(self, column: int, sample: int) -> str:
        """Names a cell and what it holds, to begin a message."""
        along, across = ("column", "row") if self.transposed else ("row", "column")
        text = tidy(str(self.cells[column][self.positions[sample]].as_py() or ""))
        where = f"{self.file}, {along} {self.rows[sample]}, {across} {self.names[column]!r}"
        return f"{where}: {listed([text]) if text else 'an empty cell'}"

    def text(self, column: int) -> pa.Array:
        cells = self.cells[column]
        return (cells if len(cells) == len(self) else cells.take(self.positions)).cast(TEXT).combine_chunks()

    def is_numeric(self, column: int) -> bool:
        """Whether it is meant as numbers, even if a few cells are not."""
        if self.names[column] in self.categorical:
            return False
        if not self.seen[column] & WORD:
            return True
        if not self.seen[column] & NUMBER:
            levels = self.text(column).slice(0, 1000).drop_null().unique()
            return len(levels) > 8 and bool(matches(levels, _WITH_UNIT).mean() > 0.8)
        words, numbers = self.flags[column] == WORD, self.flags[column] & NUMBER > 0
        if 2 * words.sum() <= np.count_nonzero(self.flags[column]):
            return True
        return len(np.unique(self.values[column, numbers])) > 2 * len(self.text(column).filter(words).unique())

    def numbers(self, column: int, other_fix: str = "") -> np.ndarray:
        """The column as numbers: NaN where missing, -inf for a non-detect."""
        values, flags, seen = self.values[column], self.flags[column], self.seen[column]
        if seen & WORD:
            words = np.flatnonzero(flags == WORD)
            more = f" (nor are {len(words) - 1:,} more in this column)" if len(words) > 1 else ""
            raise EvoANNError(
                f"{self.cell(column, words[0])} is not a number{more}. Correct or clear it{other_fix}."
                " --missing TEXT declares a gap, and --header FIRST:LAST a header of several rows."
            )
        infinite = np.isinf(values)
        if infinite.any() and (infinite := infinite & (flags & NUMBER > 0)).any():
            raise EvoANNError(f"{self.cell(column, int(infinite.argmax()))} is infinite. Correct or clear it.")
        if seen & PERCENT and ((flags & (NUMBER | PERCENT) == NUMBER) & (values != 0)).any():
            first = int((flags & PERCENT).argmax())
            raise EvoANNError(f"{self.cell(column, first)} has a % sign and others have none. Write them all alike.")
        if not seen & UNSURE:
            return values / 100 if seen & PERCENT and self.percent_as_fraction else values
        mark = self.decimal if self.decimal_is_given else decimal_mark(flags) or self.decimal
        unsure = flags & UNSURE > 0
        if not mark:
            raise EvoANNError(
                f"{self.cell(column, int(unsure.argmax()))} may have a decimal mark or a thousands mark. "
                "Say which mark is decimal with --decimal point or --decimal comma."
            )
        return np.where(unsure & (flags & mark == 0), np.round(values * 1000), values)

    def dates(self, column: int, usual_format: str) -> np.ndarray:
        """The column as day numbers."""
        return read_dates(self.ids(column).where(self.flags[column] > 0), usual_format)

    def labels(self, column: int, quietly: bool = False) -> pd.Categorical:
        """The column as sorted labels, each in its commonest spelling."""
        if column not in self._encoded:
            self._encoded[column] = self.text(column).dictionary_encode(null_encoding="encode")
        encoded = self._encoded[column]
        codes = array(encoded.indices)
        texts = [tidy(text) for text in encoded.dictionary.to_pylist()]
        counts: Counter[str] = Counter()
        for text, count in zip(texts, np.bincount(codes).tolist(), strict=True):
            counts[text] += count
        for text in _missing(counts):
            del counts[text]
        usual = usual_spellings(counts)
        if not quietly and (merged := [f"{text!r} as {to!r}" for text, to in usual.items() if text != to]):
            more = " …" if len(merged) > 4 else ""
            self.notes.append(f"In {self.names[column]!r}, read {', '.join(merged[:4])}{more}.")
        levels = {level: code for code, level in enumerate(sorted(set(usual.values())))}
        recoded = np.array([levels[usual[text]] if text in usual else -1 for text in texts], np.int32)
        return pd.Categorical.from_codes(recoded[codes], pd.Index(list(levels), dtype=str), validate=False)

    def ids(self, column: int) -> pd.Series:
        """The column as it was typed."""
        text = self.text(column).fill_null("")
        ids = text.to_pandas().astype(str).rename(self.names[column])
        untidy = matches(text, r"[^!#-~]")
        ids[untidy] = [tidy(each) for each in ids[untidy]]
        return ids

    def frame(self, columns: dict[str, np.ndarray | pd.Categorical]) -> pd.DataFrame:
        """A few long columns are quickest left where they are, and many columns as one block."""
        if 0 < len(columns) <= 64:
            return pd.DataFrame(columns, copy=False)
        numbers = {name: each for name, each in columns.items() if isinstance(each, np.ndarray)}
        block = np.array(list(numbers.values()), float).reshape(len(numbers), len(self))
        frame = pd.DataFrame(block.T, columns=pd.Index(list(numbers), dtype=str), copy=False)
        if labels := {name: each for name, each in columns.items() if name not in numbers}:
            return pd.concat([frame, pd.DataFrame(labels)], axis=1)[list(columns)]
        return frame


def decimal_mark(flags: np.ndarray) -> int:
    """The one decimal mark that these cells show beyond doubt, or 0."""
    marks = int(np.bitwise_or.reduce(flags, axis=None, where=flags & UNSURE == 0)) & (POINT | COMMA)
    return marks if marks in (POINT, COMMA) else 0


def _missing(texts: Counter[str]) -> list[str]:
    """Spellings of missing, except where the other labels show them to be labels: NA beside EU, - beside +."""
    missing = [text for text in texts if text.lower() in MISSING or text in DASHES]
    others = texts.keys() - missing
    labels = {"Na"}
    if (
        others
        and all(len(text) == 2 and text.isalpha() and text.isupper() for text in others)
        and others != {"OK", "NG"}
    ):
        labels.add("NA")
    if any(text.startswith("+") for text in others):
        labels |= DASHES
    return [text for text in missing if text not in labels]
