"""Searches on a Dask cluster. They travel as bytes, so the scheduler needs no evoann."""

import asyncio
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import cloudpickle

from evoann import __version__
from evoann.errors import EvoANNError
from evoann.search.deadline import Check, never_stop
from evoann.search.workers.base import Workers, result_of
from evoann.search.workers.connection import Connection, open_client
from evoann.search.workers.remote import Remote

REPLACEMENT_SECONDS = 120.0  # for a new worker to join once all have died: time to restart one by hand
RECOUNT_SECONDS = 5.0  # between counts of the workers, each of which is a round trip to the scheduler


@contextmanager
def connected(client: Any) -> Iterator["Cluster"]:
    """Given a scheduler's address or a Dask cluster object; or a Client, which is left open."""
    # Dask would have a large table scattered, but scattered data is lost with its worker.
    warnings.filterwarnings("ignore", "Sending large graph", UserWarning)
    with open_client(client) as opened:
        yield Cluster(Connection(opened))


class Cluster:
    def __init__(self, connection: Connection) -> None:
        self.connection, self.client = connection, connection.client
        with connection.explaining_errors():
            self._prepare_workers()

    @property
    def count(self) -> int:
        return sum(self.connection.threads)

    def divided(self, searches: int, check: Check = never_stop, in_processes: bool = False) -> list[Workers]:
        """A search keeps to one worker, and takes several of its threads if there are enough for all."""
        threads = min(max(self.count // searches, 1), *self.connection.threads)
        return [_Worker(self.connection, threads, check)] * searches

    def _prepare_workers(self) -> None:
        """Check their versions, and have them compile before any budget starts."""

        async def prepare(wanted: str) -> str | None:  # nested, so that it travels to a worker without evoann
            try:
                version = import_module("evoann").__version__
            except ImportError:
                return None
            if version == wanted:
                await asyncio.to_thread(lambda: import_module("evoann.search.warmup").warm_up(sparse=True))
            return version

        for worker, version in self.client.run(prepare, __version__, on_error="return").items():
            if not isinstance(version, Exception):
                _require_version(worker, version)
            elif not isinstance(version, OSError):  # one that has just died does no harm
                raise EvoANNError(f"The Dask worker {worker} cannot load evoann: {version}. Install it again there.")


@dataclass
class _Worker(Remote):
    """Whichever is free. If it dies, Dask gives its work to another."""

    connection: Connection
    count: int
    check: Check

    def warm_up(self, strategy: str) -> None:
        """The next call may go to another worker, so each pays as it goes."""

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        # Nested, so that it is pickled whole and the scheduler imports nothing of evoann.
        def unpack(wanted: str, task: bytes) -> tuple[str, bytes]:
            version = import_module("evoann").__version__
            if version != wanted:
                return version, b""
            function, arguments = cloudpickle.loads(task)
            return version, cloudpickle.dumps(function(*arguments))

        counted_at = time.monotonic()

        async def fetch() -> Any:
            return await client.gather(future, asynchronous=True)

        def check() -> None:
            nonlocal counted_at
            self.check()
            if time.monotonic() > counted_at + RECOUNT_SECONDS:
                self.connection.await_workers(REPLACEMENT_SECONDS, self.check)
                counted_at = time.monotonic()

        client: Any = self.connection.client
        with self.connection.explaining_errors():
            future = client.submit(unpack, __version__, cloudpickle.dumps((function, arguments)), pure=False)
            try:
                version, result = result_of(asyncio.run_coroutine_threadsafe(fetch(), client.loop.asyncio_loop), check)
            finally:
                future.release()
        _require_version("that joined last", version)
        return cloudpickle.loads(result)


def _require_version(worker: str, found: str | None) -> None:
    if found != __version__:
        has = f"evoann {found}" if found else "no evoann"
        raise EvoANNError(f"The Dask worker {worker} has {has}. Install evoann {__version__} there, and restart it.")
