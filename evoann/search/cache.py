"""A cache bounded by bytes, shared by threads."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

Value = TypeVar("Value")

USUAL_BYTES = 80e6  # holds every coding of every fold of a small table
MAX_BYTES = 450e6  # for a large table, where coding the rows again would cost more than training on them
MIN_ENTRIES = 16  # up to this many entries may fill MAX_BYTES: about what the candidates in flight need
ENTRY_OVERHEAD_BYTES = 20_000  # counted for each entry, so that tiny ones cannot pile up without bound


class Cache:
    """Holds arrays, or objects made of arrays. The least recently used are evicted first."""

    def __init__(self) -> None:
        self._entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._lock = threading.Lock()
        self._bytes = 0

    def __reduce__(self) -> tuple[Any, ...]:
        """A cache that is sent to another process arrives empty."""
        return Cache, ()

    def get(self, key: Hashable, make: Callable[[], Value]) -> Value:
        with self._lock:
            if key in self._entries:
                self._entries.move_to_end(key)
                return self._entries[key][0]
        value = make()  # outside the lock: two threads making one value cost less than one waiting for the other
        size = ENTRY_OVERHEAD_BYTES + _bytes_of(value)
        with self._lock:
            if key not in self._entries:
                self._entries[key] = value, size
                self._bytes += size
            while self._bytes > (USUAL_BYTES if len(self._entries) > MIN_ENTRIES else max(MAX_BYTES, size)):
                _, (_, freed) = self._entries.popitem(last=False)
                self._bytes -= freed
        return value


def _bytes_of(value: Any) -> int:
    if isinstance(value, np.ndarray):
        return value.nbytes
    return sum(map(_bytes_of, vars(value).values())) if hasattr(value, "__dict__") else 0
