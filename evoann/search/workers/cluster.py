"""Workers on a Dask cluster: making them ready, and giving them each search's data."""

import asyncio
import math
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from copy import copy
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any
from uuid import uuid4

import distributed
import numpy as np

from evoann import __version__
from evoann.errors import EvoANNError
from evoann.search.deadline import Check, never_stop
from evoann.search.problem import Problem
from evoann.search.workers.base import Job, Submit
from evoann.search.workers.connection import Connection, open_client
from evoann.search.workers.dispatch import Dispatcher
from evoann.search.workers.plugins import SearchPlugin, TablePlugin, require_version
from evoann.search.workers.threads import Threads

QUEUED_SEARCHES = 4  # for each worker, so that one slow search holds none of them up


@contextmanager
def connected(client: Any) -> Iterator["Cluster"]:
    """Given a scheduler's address or a Dask cluster object; or a Client, which is left open."""
    with open_client(client) as opened, ExitStack() as table_lifetime:
        yield Cluster(Connection(opened), table_lifetime)


class Cluster:
    check: Check = staticmethod(never_stop)

    def __init__(self, connection: Connection, table_lifetime: ExitStack) -> None:
        self.connection, self.client = connection, connection.client
        self._table_lifetime = table_lifetime  # closing it takes the tables off the workers
        self._tables: list[tuple[np.ndarray, str]] = []  # with their plugins. Shares of the cluster have the same list
        self._lock, self._share = threading.Lock(), 0
        with connection.explaining_errors():
            self._prepare_workers()
            self._remove_orphans()

    @property
    def count(self) -> int:
        return self._share or self.connection.threads

    @contextmanager
    def on(self, problem: Problem) -> Iterator[Submit]:
        without_values = replace(problem, values=np.zeros((0, 0)))
        with self._installed(SearchPlugin(without_values, self._table_plugin(problem.values))) as plugin:
            yield Dispatcher(self.connection, plugin, self.check).submit

    def share(self, count: int, check: Check) -> "Cluster":
        """Its tasks still go to any worker. With a count of at least 2, a search keeps its window in flight."""
        shared = copy(self)
        shared._share, shared.check = max(count, 2), check
        return shared

    def takes_whole(self, searches: int, seconds: float) -> bool:
        """With more workers than searches, single evaluations keep more of them busy."""
        return searches >= self.count

    def whole(self, job: Job, shared: Any, items: Sequence[Any], lanes: int) -> Generator[Any, None, None]:
        with self._installed(SearchPlugin(shared)) as plugin:
            submit = Dispatcher(self.connection, plugin, self.check).submit
            waits = deque[Callable[[], Any]]()
            for item in items:
                waits.append(submit(partial(_whole_search, job, item), math.inf, math.inf))
                if len(waits) > QUEUED_SEARCHES * self.count:
                    yield waits.popleft()()
            yield from (wait() for wait in waits)

    def _table_plugin(self, values: np.ndarray) -> str:
        """The searches of a run share one table."""
        with self._lock:
            found = next((name for table, name in self._tables if table is values), None)
            if not found:
                found = self._table_lifetime.enter_context(self._installed(TablePlugin(values)))
                self._tables.append((values, found))
            return found

    def _prepare_workers(self) -> None:
        """Check their versions, and have them compile before any budget starts."""

        async def prepare(wanted: str) -> str | None:  # nested, so that it travels to a worker without evoann
            try:
                version = import_module("evoann").__version__
            except ImportError:
                return None
            if version == wanted:
                await asyncio.to_thread(lambda: import_module("evoann.search.warmup").warm_up())
            return version

        for worker, version in self.client.run(prepare, __version__, on_error="return").items():
            if not isinstance(version, Exception):
                require_version(worker, version, __version__)
            elif not isinstance(version, OSError):  # one that has just died does no harm
                raise EvoANNError(f"The Dask worker {worker} cannot load evoann: {version}. Install it again there.")

    def _remove_orphans(self) -> None:
        """A client that was killed leaves its data on the cluster."""

        def orphans(dask_scheduler: Any) -> list[str]:
            ours = [name for name in dask_scheduler.worker_plugins if name.startswith("evoann/")]
            return [name for name in ours if name.split("/")[1] not in dask_scheduler.clients]

        for name in self.client.run_on_scheduler(orphans):
            self._remove(name)

    @contextmanager
    def _installed(self, plugin: distributed.WorkerPlugin) -> Iterator[str]:
        name = f"evoann/{self.client.id}/{uuid4().hex}"
        try:
            with self.connection.explaining_errors():
                try:
                    self.client.register_plugin(plugin, name=name)
                except OSError:  # a worker died on the way, which may have cut the others short
                    self.client.register_plugin(plugin, name=name)
            yield name
        finally:
            self._remove(name)

    def _remove(self, name: str) -> None:
        if self.client.status == "running":
            with suppress(Exception):  # tidying up must not hide the result, or the error that led here
                self.client.unregister_worker_plugin(name)


def _whole_search(job: Job, item: Any, shared: Any, check: Check) -> Any:
    result = job(shared, item, Threads(1, check))
    check()  # a search that is abandoned ends early, and must not pass for a whole one
    return result
