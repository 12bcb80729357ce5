"""What other people's computers do: damaged caches, virus scanners, network drives and containers."""

import errno
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import joblib
import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from evoann import EvoANNError
from evoann.network import compiling, kernel
from evoann.search import libraries
from evoann.search.workers import Computer, Threads
from evoann.storage import files
from evoann.storage.lock import lock


def double(x):
    return 2 * x


@pytest.fixture
def start_process(tmp_path, monkeypatch):
    """Loads a small stand-in for the kernel as a new process would, with its cache in `tmp_path`."""
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))

    def start():
        double.__qualname__ = "double"
        monkeypatch.setattr(kernel, "sweep", compiling.kernel(double))
        compiling.load_kernel(kernel, "sweep", lambda: kernel.sweep(1))
        assert kernel.sweep(21) == 42
        return kernel.sweep

    return start


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize("content", [b"", b"no cache"])
def test_a_damaged_cache_is_made_again(start_process, tmp_path, pattern, content):
    start_process()
    [cached] = tmp_path.rglob(pattern)
    cached.write_bytes(content)
    assert not start_process().stats.cache_hits
    assert start_process().stats.cache_hits


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_a_cache_that_cannot_be_written_is_done_without(start_process, tmp_path, pattern):
    start_process()
    [cached] = tmp_path.rglob(pattern)
    cached.unlink()
    cached.mkdir()
    assert not start_process().stats.cache_hits


@pytest.mark.parametrize("refusals", [2, 100])
def test_a_file_that_is_held_open_is_waited_for_and_never_lost(tmp_path, monkeypatch, refusals):
    path, replace, left = tmp_path / "run.json", os.replace, [PermissionError()] * refusals
    path.write_bytes(b"old")

    def held(source, target):
        if left:
            raise left.pop()
        replace(source, target)

    monkeypatch.setattr(files, "SWAP_PAUSES", (0, 0, 0))
    monkeypatch.setattr(os, "replace", held)
    if refusals == 2:
        files.write_bytes(path, b"new")
    else:
        with pytest.raises(PermissionError):
            files.write_bytes(path, b"new")
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"new" if refusals == 2 else b"old"]


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP])
def test_a_drive_without_locks_still_has_one_writer(tmp_path, monkeypatch, code):
    def refuse(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", refuse)
    for _ in range(2):
        with lock(tmp_path), pytest.raises(EvoANNError, match=r"Another evoann process.*delete .*lock\.held"):
            lock(tmp_path)


def test_jobs_may_be_a_numpy_integer_and_follow_a_quota(monkeypatch):
    monkeypatch.delenv("NUMBA_NUM_THREADS", raising=False)
    monkeypatch.setattr(joblib, "cpu_count", lambda: 7)
    assert [Computer(np.int64(jobs)).count for jobs in (3, -1, -2)] == [3, 7, 6]


def blas_threads():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


def test_after_a_limit_any_thread_can_set_another():
    def limits_seen():
        with threadpool_limits(3, "blas"):
            users = blas_threads()
        with libraries.single_blas_thread():
            return users, blas_threads()

    before = blas_threads()
    with libraries.single_blas_thread():
        assert blas_threads() == {1}
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(limits_seen).result() == limits_seen() == ({3}, {1})
    assert blas_threads() == before


def test_a_limit_that_holds_for_one_thread_reaches_the_workers(monkeypatch):
    limited = threading.local()

    def limit_this_thread():
        limited.to_one = True
        return mock.MagicMock()

    monkeypatch.setattr(libraries, "_limit", limit_this_thread)
    with libraries.single_blas_thread(), Threads(2).on(None) as submit:
        assert submit(lambda *_: getattr(limited, "to_one", False), np.inf)()
