"""Keeps BLAS to one thread. Its own threads would compete with the workers, and change the order of sums."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401  It has a BLAS of its own, which must be loaded to be found.
from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)  # finding the libraries takes milliseconds
_limits: list[Any] = []  # one entry for each search in progress; only the first holds a limit
_lock = threading.Lock()


@contextmanager
def single_blas_thread() -> Iterator[None]:
    """The limit belongs to the whole process, so searches that overlap share it, and the last one lifts it."""
    with _lock:
        _limits.append(None if _limits else _by_passing_thread(lambda: _controller().limit(limits=1, user_api="blas")))
    try:
        yield
    finally:
        with _lock:
            if limit := _limits.pop():
                _by_passing_thread(limit.restore_original_limits)


def _by_passing_thread(change: Callable[[], Any]) -> Any:
    """threadpoolctl heeds only the first thread to set a limit, while that lives. It must not be a pool's thread."""
    if threading.current_thread() is threading.main_thread():
        return change()
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(change).result()
