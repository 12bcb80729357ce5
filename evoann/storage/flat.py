"""Dataclasses of arrays, numbers and other such dataclasses, as the flat entries of an archive."""

from dataclasses import fields, is_dataclass
from typing import Any, TypeVar, get_args, get_type_hints

import numpy as np

from evoann.storage.files import Arrays

T = TypeVar("T")


def to_arrays(value: Any, name: str = "") -> Arrays:
    if not is_dataclass(value):
        return {} if value is None else {name: np.asarray(value)}
    parts = (to_arrays(getattr(value, each.name), f"{name}.{each.name}".lstrip(".")) for each in fields(value))
    return {key: array for part in parts for key, array in part.items()}


def from_arrays(kind: type[T], arrays: Arrays) -> T:
    values: dict[str, Any] = {}
    for name, hint in get_type_hints(kind).items():
        inner = {key.partition(".")[2]: array for key, array in arrays.items() if key.startswith(f"{name}.")}
        values[name] = from_arrays((*get_args(hint), hint)[0], inner) if inner else arrays.get(name)
    return kind(**values)
