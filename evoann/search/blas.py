"""Keeps BLAS to one thread. Its own threads would compete with the workers, and change the order of sums."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)  # finding the libraries takes milliseconds
_limits: list[Any] = []  # one entry for each search in progress; only the first holds a limit
_lock = threading.Lock()


@contextmanager
def single_blas_thread() -> Iterator[None]:
    """The limit belongs to the whole process, so searches that overlap share it, and the last one lifts it."""
    with _lock:
        _limits.append(None if _limits else _controller().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _lock:
            if limit := _limits.pop():
                limit.restore_original_limits()
