"""The python format: standalone.py, with a model written into it."""

import base64
import io
from importlib.resources import files
from pprint import pformat
from typing import Any

import numpy as np

from evoann.model.ensemble import Model

BLANKS = 'FACTS: dict[str, Any] = {}\nARRAYS = """"""\n'


def script(model: Model, about: dict[str, Any]) -> str:
    """Users' names enter only as the literals that repr writes, so none can become code."""
    facts, arrays = model.to_arrays()
    facts = {"about": about, "inputs": model.inputs} | facts
    archive = io.BytesIO()
    np.savez_compressed(archive, **arrays)  # type: ignore[arg-type]
    literal = pformat(_builtin(facts), width=120, compact=True, sort_dicts=False)
    filled = f'FACTS: dict[str, Any] = {literal}\nARRAYS = """\n{base64.encodebytes(archive.getvalue()).decode()}"""\n'
    head, tail = files(__package__).joinpath("standalone.py").read_text(encoding="utf-8").split(BLANKS)
    return head + filled + tail


def _builtin(value: Any) -> Any:
    """With only the types whose repr is a literal; a label of any other type becomes its text."""
    if isinstance(value, dict):
        return {key: _builtin(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_builtin(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return value if value is None or type(value) in (bool, int, float) else str(value)
