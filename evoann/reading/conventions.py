"""How a training table was written, so that another file can be read like it."""

from typing import Any

from pydantic import BaseModel


class Conventions(BaseModel):
    source: dict[str, Any]  # As `Source.to_dict` gives it.
    sheet: str | None
    comma: bool  # Whether that is the decimal mark.
    id: str | None
    target: list[str]
    names: list[str]  # Of every column, input or not.
    has_header: bool
    levels: dict[str, list[str]]  # Of each category.
    dates: dict[str, str] = {}  # The format of each input that is a date.
    percent: list[str]  # The columns whose cells have a % sign.
    measured_in: dict[str, str] = {}  # Each column's unit, where the file gives one.
    header_rows: list[str] = []  # What each row above the samples begins with.

    def with_unit(self, name: str) -> str:
        """A column's name, as an axis shows it."""
        unit = self.measured_in.get(name, "")
        return f"{name} ({unit})" if unit and not name.endswith((f"({unit})", f"[{unit}]", f" {unit}")) else name
