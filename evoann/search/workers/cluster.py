"""Workers on a Dask cluster: making them ready, and giving them each search's data."""

import asyncio
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from importlib import import_module
from typing import Any
from uuid import uuid4

import distributed
import numpy as np

from evoann import __version__
from evoann.errors import EvoANNError
from evoann.search.problem import Problem
from evoann.search.workers.base import Submit
from evoann.search.workers.connection import Connection, open_client
from evoann.search.workers.dispatch import Dispatcher
from evoann.search.workers.plugins import SearchPlugin, TablePlugin, require_version


@contextmanager
def connected(client: Any) -> Iterator["Cluster"]:
    """Given a scheduler's address or a Dask cluster object; or a Client, which is left open."""
    with open_client(client) as opened, ExitStack() as table_lifetime:
        yield Cluster(Connection(opened), table_lifetime)


class Cluster:
    def __init__(self, connection: Connection, table_lifetime: ExitStack) -> None:
        self.connection, self.client = connection, connection.client
        self._table_lifetime = table_lifetime  # closing it takes the table off the workers
        self._table_values: np.ndarray | None = None
        self._table_plugin = ""
        with connection.explaining_errors():
            self._prepare_workers()
            self._remove_orphans()

    @property
    def count(self) -> int:
        return self.connection.threads

    @contextmanager
    def on(self, problem: Problem) -> Iterator[Submit]:
        if problem.values is not self._table_values:  # the searches of a run share one table
            self._table_lifetime.close()
            self._table_plugin = self._table_lifetime.enter_context(self._installed(TablePlugin(problem.values)))
            self._table_values = problem.values
        without_values = replace(problem, values=np.zeros((0, 0)))
        with self._installed(SearchPlugin(without_values, self._table_plugin)) as plugin:
            yield Dispatcher(self.connection, plugin).submit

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
