"""Settings of other libraries that hold for a whole process or thread: BLAS's threads, and Optuna's log.

BLAS is kept to one thread, since its own would compete with the workers, and change the order of sums.
The limit of MKL, and of any BLAS on OpenMP, holds for the thread that sets it. That of other OpenBLAS builds holds for
the whole process, and threadpoolctl lets only one living thread change it. So both are set.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401  It has a BLAS of its own, which must be loaded to be found.
from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)  # finding the libraries takes milliseconds
_process_limits: list[Any] = []  # one entry for each search in progress; only the first holds a limit
_lock = threading.Lock()


@contextmanager
def single_blas_thread() -> Iterator[None]:
    """Searches that overlap share the process's limit, and the last one lifts it."""
    with _lock:
        _process_limits.append(None if _process_limits else _in_new_thread(_limit))
    try:
        with _limit():
            yield
    finally:
        with _lock:
            if limit := _process_limits.pop():
                _in_new_thread(limit.restore_original_limits)


def single_blas_pool(threads: int, name: str) -> ThreadPoolExecutor:
    """For use inside `single_blas_thread`. Each of its threads has the limit for as long as it lives."""
    return ThreadPoolExecutor(threads, name, initializer=_limit)


def _limit() -> Any:
    return _controller().limit(limits=1, user_api="blas")


def _in_new_thread(change: Callable[[], Any]) -> Any:
    """One that ends at once, and so leaves the limit for any other thread to change."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(change).result()


@contextmanager
def quiet_optuna() -> Iterator[None]:
    """Optuna announces each new study on stderr."""
    import optuna  # which takes a second

    level = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(level)
