"""A cache bounded by bytes, shared by threads."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

Value = TypeVar("Value")
USUAL_BYTES, MOST_BYTES, FEWEST_ENTRIES = 80e6, 450e6, 16


class Cache:
    """Of arrays, or objects made of them. The least recently used go first, and none travels to a cluster's workers."""

    def __init__(self) -> None:
        self._entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._lock, self._bytes = threading.Lock(), 0

    def __reduce__(self) -> tuple[Any, ...]:
        return Cache, ()

    def get(self, key: Hashable, make: Callable[[], Value]) -> Value:
        with self._lock:
            if key in self._entries:
                self._entries.move_to_end(key)
                return self._entries[key][0]
        value = make()  # outside the lock: two threads making one value cost less than one waiting for the other
        parts = [value] if isinstance(value, np.ndarray) else vars(value).values()
        size = 20_000 + sum(getattr(part, "nbytes", 0) for part in parts)
        with self._lock:
            if key not in self._entries:
                self._entries[key] = value, size
                self._bytes += size
            while self._bytes > (USUAL_BYTES if len(self._entries) > FEWEST_ENTRIES else max(MOST_BYTES, size)):
                self._bytes -= self._entries.popitem(last=False)[1][1]
        return value
