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
    percent: list[str]  # The inputs that have a % sign.
