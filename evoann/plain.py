"""Typed records as plain dicts and lists, and back. pydantic does the work, by the records' annotations."""

import json
from collections.abc import Callable, Mapping
from functools import cache
from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import ConfigDict, PlainSerializer, PlainValidator, TypeAdapter

T = TypeVar("T")

# An array that is saved as a list. Any other stays an array, for an archive to hold.
ListedArray = Annotated[np.ndarray, PlainValidator(np.array), PlainSerializer(lambda array: array.tolist())]


def to_plain(record: Any, **options: Any) -> Any:
    return _adapter(type(record)).dump_python([record], **options)[0]


def to_json(record: Any, **options: Any) -> Any:
    """As it reads back from JSON, with lists for tuples."""
    return json.loads(json.dumps(to_plain(record, **options)))


def from_plain(kind: type[T], plain: Any) -> T:
    return _adapter(kind).validate_python([plain])[0]


def by_kind(kinds: Mapping[str, type]) -> tuple[PlainValidator, PlainSerializer]:
    """Annotations for a field that may hold any of these classes. Its name is saved beside its fields, as `kind`."""

    def restore(value: Any) -> Any:
        return from_plain(kinds[value["kind"]], value) if isinstance(value, dict) else value

    def describe(value: Any) -> dict[str, Any]:
        return {"kind": value.kind, **to_plain(value)}

    return PlainValidator(restore), PlainSerializer(describe)


def replaced(plain: Any, is_wanted: Callable[[Any], bool], change: Callable[[Any], Any]) -> Any:
    """A copy, in which each wanted part is changed."""
    if is_wanted(plain):
        return change(plain)
    if isinstance(plain, dict):
        return {key: replaced(part, is_wanted, change) for key, part in plain.items()}
    if isinstance(plain, list | tuple):
        return [replaced(part, is_wanted, change) for part in plain]
    return plain


def _new_adapter(kind: Any) -> TypeAdapter:
    """Of a list, since pydantic takes no settings for a bare dataclass."""
    return TypeAdapter(list[kind], config=ConfigDict(arbitrary_types_allowed=True))


_adapter: Callable[[Any], TypeAdapter] = cache(_new_adapter)


def is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray)
