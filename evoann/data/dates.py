"""Dates as people type them, and as numbers in time: days since the end of 1899, as spreadsheets count them."""

import re
from collections.abc import Sequence
from datetime import datetime

import numpy as np
import pandas as pd

from evoann.errors import EvoANNError

DAY_ZERO = pd.Timestamp("1899-12-30")
LAST_DAY_NUMBER = 1_000_000  # a larger number is a date in digits, such as 20240131
ISO = "ISO8601"  # pandas' name for 2024-01-31, with or without a time
FIRST_YEAR, LAST_YEAR = 1900, 2100  # eight digits outside these years are some other number

# With hyphens the year must have four digits: 10-10-10 is a fertiliser.
_DAYS = (
    *("%Y/%m/%d", "%Y.%m.%d", "%Y年%m月%d日"),
    *("%d.%m.%Y", "%d.%m.%y", "%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%d-%m-%Y", "%m-%d-%Y"),
    *("%d-%b-%Y", "%d-%b-%y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"),
)
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_WITH_MARKS = tuple(day + time for day in _DAYS for time in _TIMES)
_DIGITS_ONLY = ("%Y%m%d", "%d%m%Y", "%m%d%Y")


def date_formats(texts: Sequence[str]) -> list[str]:
    """The formats in which every text is a real date. There are two where day and month could be swapped."""
    if not len(texts):
        return []
    return [form for form in _formats_like(texts[0]) if not np.isnan(day_numbers(texts, form)).any()]


def day_numbers(texts: Sequence[str], form: str) -> np.ndarray:
    """NaN where a text is no date in this format."""
    typed = pd.Series(texts, dtype=object)
    if form in _DIGITS_ONLY:
        typed = typed.str.zfill(8)  # a spreadsheet drops the first zero
    dates = pd.to_datetime(typed, format=form, errors="coerce", utc=True)
    return _days(dates.where(dates.dt.year.between(FIRST_YEAR, LAST_YEAR)))


def holds_dates(column: pd.Series) -> bool:
    """By its type, and not by how its text looks."""
    return column.dtype.kind == "M" or pd.api.types.infer_dtype(column).startswith("date")


def read_dates(column: pd.Series, usual_format: str) -> np.ndarray:
    """Day numbers, with NaN for a gap. The cells may be dates, day numbers, or text in any one format."""
    if holds_dates(column):
        return _days(pd.to_datetime(column, utc=True))
    codes, cells = pd.factorize(column.replace("", None))
    numbers = pd.to_numeric(pd.Series(cells, dtype=object), errors="coerce").to_numpy(float)
    if (numbers < LAST_DAY_NUMBER).all():
        return np.append(numbers, np.nan)[codes]
    texts = [str(cell).strip().removesuffix(".0") for cell in cells]
    formats = date_formats(texts)
    if usual_format in formats:
        formats = [usual_format]
    if len(formats) != 1:
        fault = "could have the day or the month first" if formats else "are not all dates in one format"
        raise EvoANNError(f"The cells of {column.name!r}, such as {texts[0]!r}, {fault}. Write them as 2024-01-31.")
    return np.append(day_numbers(texts, formats[0]), np.nan)[codes]


def date_of(day_number: float) -> str:
    return f"{DAY_ZERO + pd.Timedelta(days=day_number):%Y-%m-%d}"


def _days(dates: pd.Series) -> np.ndarray:
    elapsed = dates.dt.tz_localize(None) - DAY_ZERO
    return (elapsed / pd.Timedelta(days=1)).to_numpy(float, na_value=np.nan)


def _formats_like(text: str) -> list[str]:
    """Those that read this one text. Most text is ruled out at a glance, which a wide table needs."""
    if re.match(r"\d{4}-\d\d?-\d\d?\b", text):
        return [ISO]
    if re.fullmatch(r"\d{7,8}", text):
        return [form for form in _DIGITS_ONLY if _is_date(text.zfill(8), form)]
    if re.search(r"\d[^\d]+\d\d", text):
        return [form for form in _WITH_MARKS if _is_date(text, form)]
    return []


def _is_date(text: str, form: str) -> bool:
    try:
        return FIRST_YEAR <= datetime.strptime(text, form).year <= LAST_YEAR
    except ValueError:
        return False
