"""Writes a table so that a spreadsheet shows its text as text."""

import codecs
import math
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from evoann.errors import EvoANNError
from evoann.reading.cells import TEXT, matches
from evoann.storage.files import replacing

SEPARATORS = {".csv": ",", ".tsv": "\t"}
_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
# Signs alone, or a signed number, call no function and name no cell.
_HARMLESS = r"^([+\-/]+|[+-][\d.,]+(e[+-]?\d+)?%?)$"
_SHEET_ROWS, _SHEET_COLUMNS = 1_048_576, 16_384


def write_table(frame: pd.DataFrame, path: str | os.PathLike[str] | None = None) -> None:
    """Write CSV to standard output, or CSV, TSV or xlsx to a file by its suffix. A failure leaves the old file."""
    if path is None:
        sys.stdout.write(_delimited(frame, ","))
        return
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix in (".xls", ".xlsm", ".ods", ".parquet", ".json") or path.is_dir():
        raise EvoANNError(f"Cannot write a table to {path}. Give a file name that ends in .csv or .xlsx.")
    with replacing(path) as file:
        if suffix == ".xlsx":
            _write_workbook(frame, file)
        else:
            text = _delimited(frame, SEPARATORS.get(suffix, ","))
            file.write(_mark(text.isascii()) + text.encode())


def write_parts(parts: Iterable[pd.DataFrame], path: Path, is_ascii: bool) -> None:
    """One table that comes in parts. A text file takes them one at a time, so they need not fit the memory."""
    separator = SEPARATORS.get(path.suffix.lower())
    if not separator:
        write_table(pd.concat(parts), path)
        return
    with replacing(path) as file:
        file.write(_mark(is_ascii))
        for number, part in enumerate(parts):
            header, _, lines = _delimited(part, separator).partition("\n")
            file.write((lines if number else f"{header}\n{lines}").encode())


def _mark(is_ascii: bool) -> bytes:
    """Excel takes a file for UTF-8 only after a byte-order mark."""
    return b"" if is_ascii else codecs.BOM_UTF8


def _delimited(frame: pd.DataFrame, separator: str) -> str:
    header = separator.join(_safe(pa.array(map(str, frame.columns), TEXT), separator).to_pylist())
    if frame.empty:
        return header + "\n"
    is_float = (frame.dtypes == np.float64).to_numpy()
    floats = _numbers(pa.array(frame.iloc[:, is_float].to_numpy(float).ravel("F"), from_pandas=True))  # all at once
    starts = len(frame) * (is_float.cumsum() - 1)
    columns = [
        floats.slice(start, len(frame)) if is_float[at] else _cells(frame.iloc[:, at], separator)
        for at, start in enumerate(starts)
    ]
    lines = _join(*columns, separator=separator, null='""' if len(columns) == 1 else "")
    return "\n".join([header, *lines.to_pylist(), ""])


def _cells(column: pd.Series, separator: str) -> pa.Array:
    if column.dtype.kind in "iuf":
        return _numbers(pa.array(column, from_pandas=True))
    text = pa.chunked_array([pa.array(column.astype("string"), TEXT, from_pandas=True)]).combine_chunks()
    encoded = text.dictionary_encode()
    return _safe(encoded.dictionary, separator).take(encoded.indices)


def _numbers(values: pa.Array) -> pa.Array:
    """Whole floats keep their .0, which Arrow leaves out."""
    text = values.cast(TEXT)
    if not pa.types.is_floating(values.type):
        return text
    whole = pc.equal(values, pc.floor(values)).fill_null(False)
    return pc.replace_with_mask(text, whole, pc.replace_substring_regex(text.filter(whole), r"^(-?\d+)$", r"\1.0"))


def _safe(text: pa.Array, separator: str) -> pa.Array:
    risky = matches(text, _FORMULA)
    if risky.any():
        text = pc.if_else(risky & ~matches(text, _HARMLESS), _join("'", text), text)
    special = matches(text, f'["\r\n\t;{separator}]')
    # Semicolons and tabs too: a spreadsheet that splits on them would find a new cell, and perhaps a formula.
    if special.any():
        text = pc.if_else(special, _join('"', pc.replace_substring(text, '"', '""'), '"'), text)
    return text


def _join(*parts: pa.Array | str, separator: str = "", null: str = "") -> pa.Array:
    pieces = [pa.scalar(part, TEXT) if isinstance(part, str) else part for part in (*parts, separator)]
    return pc.binary_join_element_wise(*pieces, null_handling="replace", null_replacement=null)


def _write_workbook(frame: pd.DataFrame, file: IO[bytes]) -> None:
    import xlsxwriter

    if len(frame) >= _SHEET_ROWS or frame.shape[1] > _SHEET_COLUMNS:
        raise EvoANNError(f"A sheet holds {_SHEET_ROWS:,} rows and {_SHEET_COLUMNS:,} columns. Write a .csv instead.")
    with xlsxwriter.Workbook(file, {"constant_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        for column, name in enumerate(map(str, frame.columns)):
            sheet.set_column(column, column, min(max(12, len(name) + 2), 40))
            sheet.write_string(0, column, name)
        columns = [column.astype(object).where(column.notna(), None).tolist() for _, column in frame.items()]
        for row, values in enumerate(zip(*columns, strict=True), 1):
            for column, value in enumerate(values):
                if isinstance(value, bool):
                    sheet.write_boolean(row, column, value)
                elif isinstance(value, int | float) and math.isfinite(value):
                    sheet.write_number(row, column, value)
                elif value is not None:
                    sheet.write_string(row, column, str(value))
