"""Other Python processes on this computer, which are kept for further searches.

This module imports little, so that a command can start them first. They then import side by side with it.
"""

import io
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from importlib import import_module
from multiprocessing import resource_tracker

import joblib
from joblib.externals import loky  # unlike multiprocessing, it does not run the user's script again in each process

IDLE_SECONDS = 120  # after which a process ends, and frees its memory
ORPHAN_POLL_SECONDS = 0.5

_started: list[loky.ProcessPoolExecutor] = []
_lock = threading.Lock()


def cores_for(jobs: int) -> int:
    """As in scikit-learn, -1 is all of them, and -2 is all but one."""
    return jobs if jobs > 0 else max(1, _usable_cores() + 1 + jobs)


def _usable_cores() -> int:
    cores = joblib.cpu_count()  # it knows the process's affinity and a container's quota
    # A joblib worker is told its share of the cores through this variable.
    share = os.environ.get("NUMBA_NUM_THREADS", "")
    return min(cores, int(share)) if share.isdigit() else cores


def start(count: int) -> list[loky.ProcessPoolExecutor]:
    """So many executors of one process each; or none, where Python forbids them."""
    if multiprocessing.current_process().daemon:
        return []
    with _lock:
        _started[:] = filter(_is_alive, _started)
        while len(_started) < count:
            executor = loky.ProcessPoolExecutor(1, timeout=IDLE_SECONDS, initializer=_begin, initargs=(os.getpid(),))
            with _deaf_to_ctrl_c():
                executor.submit(warm_up, "genetic")
            _started.append(executor)
        return _started[:count]


def _is_alive(executor: loky.ProcessPoolExecutor) -> bool:
    """The system may have killed its process while that was idle."""
    try:
        with _deaf_to_ctrl_c():
            executor.submit(os.getpid)
    except loky.BrokenProcessPool:
        return False
    return True


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """A process that starts meanwhile inherits this, so Ctrl-C cannot break off its imports with a traceback."""
    if os.name != "posix":
        yield
        return
    resource_tracker.ensure_running()  # loky would start it later, and that lets Ctrl-C through again
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def stop(executor: loky.ProcessPoolExecutor | None = None) -> None:
    """End one, or all, whatever they are doing."""
    with _lock:
        for each in [each for each in _started if executor in (None, each)]:
            _started.remove(each)
            each.shutdown(kill_workers=True)


def warm_up(strategy: str) -> None:
    """In silence, since the first process says all that there is to say."""
    with redirect_stderr(io.StringIO()):
        import_module("evoann.search.search")
        import_module("evoann.search.warmup").warm_up(strategy, sparse=True)


def _begin(parent: int) -> None:
    """Ctrl-C is the parent's to handle. If that is killed, this process must not live on."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def end_with_parent() -> None:
        while os.getppid() == first_parent:
            time.sleep(ORPHAN_POLL_SECONDS)
        os._exit(1)

    # On Windows a launcher stands between the two.
    first_parent = parent if os.name == "posix" else os.getppid()
    threading.Thread(target=end_with_parent, daemon=True).start()
