"""The python format: standalone.py, with a model written into it."""

import base64
import io
import re
from importlib.resources import files
from itertools import count
from pprint import pformat
from typing import Any

import numpy as np

from evoann.exporting.tracing import Program, Value, trace
from evoann.model.ensemble import Model
from evoann.plain import to_plain

FIRST_BLANK = "_apply: Any = None"  # the model takes the place of all from here on


def script(model: Model, about: dict[str, Any]) -> str:
    """Users' names enter only as the literals that repr writes, so none can become code."""
    facts = {
        "about": about,
        "inputs": model.inputs,
        "schema": to_plain(model.schema),
        "outputs": to_plain(model.outputs),
        "block_rows": model.block_rows,
    }
    function, arrays = _function(trace(model))
    archive = io.BytesIO()
    np.savez_compressed(archive, *arrays)
    return (
        f"{_template()}{function}\n\n\n"
        f"FACTS: dict[str, Any] = {pformat(_builtin(facts), width=120, compact=True, sort_dicts=False)}\n"
        f'ARRAYS = """\n{base64.encodebytes(archive.getvalue()).decode()}"""\n'
    )


def _template() -> str:
    """standalone.py up to its model, with the text of cell_text.py in place of its import."""
    template = files(__package__).joinpath("standalone.py").read_text(encoding="utf-8")
    cell_text = files("evoann.data").joinpath("cell_text.py").read_text(encoding="utf-8")
    before, after = re.split(r"from evoann.*\n", template.partition(FIRST_BLANK)[0])
    return before + cell_text.partition("\n")[2] + "\n" + after


def _function(program: Program) -> tuple[str, list[np.ndarray]]:
    """The source of a function that makes the program's calls, and the arrays that it takes beside the rows."""
    last_use = {value: call for call in program.calls for value in _values(call.arguments)}
    names, arrays = {program.inputs: "x0"}, list[np.ndarray]()

    def written(argument: Any) -> str:
        if isinstance(argument, Value):
            return names[argument]
        if isinstance(argument, list):
            return f"[{', '.join(map(written, argument))}]"
        if isinstance(argument, np.ndarray):
            arrays.append(argument)
            return f"arrays[{len(arrays) - 1}]"
        return repr(_builtin(argument)).replace("inf", "np.inf").replace("nan", "np.nan")

    lines = ["def _apply(x0: np.ndarray, arrays: list[np.ndarray]) -> np.ndarray:"]
    for call in program.calls:
        arguments = [*map(written, call.arguments), *(f"{name}={written(each)}" for name, each in call.options.items())]
        # A name is used again once its value is no longer needed, which frees the memory.
        names = {value: name for value, name in names.items() if last_use.get(value) is not call}
        names[call.result] = next(f"x{number}" for number in count() if f"x{number}" not in names.values())
        lines.append(f"{names[call.result]} = np.{call.function}({', '.join(arguments)})")
    lines.append(f"return {names[program.result]}")
    return "\n    ".join(lines), arrays


def _values(argument: Any) -> list[Value]:
    if isinstance(argument, list):
        return [value for each in argument for value in _values(each)]
    return [argument] if isinstance(argument, Value) else []


def _builtin(value: Any) -> Any:
    """With only the types whose repr is a literal; a label of any other type becomes its text."""
    if isinstance(value, dict):
        return {key: _builtin(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_builtin(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return value if value is None or type(value) in (bool, int, float) else str(value)
