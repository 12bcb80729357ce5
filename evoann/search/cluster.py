"""Workers on a Dask cluster.

Data travels in worker plugins, not as Dask futures: the scheduler gives a plugin to each worker exactly once, also to
one that joins later, and never drops a copy to save memory. Tasks travel as bytes, so the scheduler needs no evoann.
"""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Iterator
from concurrent import futures
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any
from uuid import uuid4

import numpy as np

from evoann import __version__
from evoann.errors import EvoANNError, missing_extra
from evoann.search.fitness import Stopped
from evoann.search.problem import Problem
from evoann.search.warmup import warm_up
from evoann.search.workers import Submit, Task, single_blas_thread, until

try:
    import cloudpickle
    import distributed
except ImportError:
    raise missing_extra("Evaluating on a cluster", "dask") from None

CONNECT_SECONDS = 3
FIRST_WORKER_SECONDS = 5.0
REPLACEMENT_SECONDS = 120.0  # for a new worker to join, once all have died
CLOCK_TOLERANCE = 0.5
MOST_TRIES = 10
SMALL_SECONDS = 0.03  # a task of fewer nominal seconds costs about as much to send as to do, so it shares a trip


@contextmanager
def connected(client: Any) -> Iterator["Cluster"]:
    """Given a scheduler's address or a Dask cluster object; or a Client, which is left open."""
    with ExitStack() as stack:
        if not isinstance(client, distributed.Client):
            log = logging.getLogger("distributed.client")  # it would print tracebacks for what `talking` explains
            stack.callback(log.setLevel, log.level)
            log.setLevel(logging.CRITICAL)
            client = stack.enter_context(_connect(getattr(client, "scheduler_address", client)))
        if client.status != "running":
            raise EvoANNError("The Dask client is closed. Give an open one, or the scheduler's address.")
        yield Cluster(client, stack.enter_context(ExitStack()))


def _connect(address: Any) -> distributed.Client:
    example = "Give the address that `dask scheduler` prints, such as tcp://127.0.0.1:8786."
    if not isinstance(address, str) or not address.strip():
        raise EvoANNError(f"{address!r} is neither a Dask client nor a scheduler's address. {example}")
    try:
        return distributed.Client(address.strip(), timeout=CONNECT_SECONDS, set_as_default=False)
    except OSError:
        raise EvoANNError(f"No Dask scheduler answers at {address}. Check that it is running. {example}") from None
    except (ValueError, TypeError) as error:
        raise EvoANNError(f"Cannot use {address!r} as a Dask scheduler's address: {error}. {example}") from None


class Cluster:
    def __init__(self, client: distributed.Client, cleanup: ExitStack) -> None:
        self.client, self.cleanup, self.address = client, cleanup, client.scheduler.address
        self.values: np.ndarray | None = None  # those that the workers hold, under the name `table`
        self.table, self.count = "", 0
        self.await_workers(FIRST_WORKER_SECONDS)
        with self.talking():
            self._prepare_workers()
            self._remove_orphans()
            # Monotonic clocks share no origin, so deadlines travel in the scheduler's time, which workers track.
            self.clock_offset = client.run_on_scheduler(time.time) - time.monotonic()

    @contextmanager
    def on(self, problem: Problem) -> Iterator[Submit]:
        with ExitStack() as stack:
            if problem.values is not self.values:  # the searches of a run share one table
                self.cleanup.close()
                self.table = self.cleanup.enter_context(self._installed(_Table(problem.values)))
                self.values = problem.values
            host = _Host(replace(problem, values=np.zeros((0, 0))), self.table)
            yield _Dispatcher(self, stack.enter_context(self._installed(host))).submit

    @contextmanager
    def talking(self) -> Iterator[None]:
        try:
            yield
        except distributed.KilledWorker:
            raise EvoANNError("One evaluation killed several Dask workers in turn. Give them more memory.") from None
        except Exception as error:
            if self.client.status == "running" and not isinstance(error, OSError | futures.CancelledError):
                raise
            raise EvoANNError(f"Lost the Dask scheduler at {self.address}. Start it again.") from None

    def await_workers(self, patience: float, deadline: float = np.inf) -> None:
        """Count the workers' threads, waiting until there is one."""
        check, end = until(deadline), time.monotonic() + patience
        with self.talking():
            while not (count := sum(self.client.nthreads().values())):
                check()
                if time.monotonic() > end:
                    raise EvoANNError(f"The Dask cluster has no workers. Start some: dask worker {self.address}")
                time.sleep(0.1)
        self.count = count

    def _prepare_workers(self) -> None:
        """Check their versions, and have them compile before any budget starts."""

        async def prepare(wanted: str) -> str | None:  # nested, so that it travels to a worker without evoann
            try:
                version = import_module("evoann").__version__
            except ImportError:
                return None
            if version == wanted:
                await asyncio.to_thread(lambda: import_module("evoann.search.cluster").warm_up())
            return version

        for worker, version in self.client.run(prepare, __version__, on_error="return").items():
            if not isinstance(version, Exception):
                _require_version(worker, version, __version__)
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
            with self.talking():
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


@dataclass
class _Ticket:
    task: Task
    deadline: float
    batch: futures.Future | None = None
    place: int = 0


class _Dispatcher:
    """Sends a large task at once. Small ones gather until a worker is idle, and then go together."""

    def __init__(self, cluster: Cluster, host: str) -> None:
        self.cluster, self.host = cluster, host
        self.unsent: list[_Ticket] = []
        self.flying: set[futures.Future] = set()

    def submit(self, task: Task, nominal: float, deadline: float) -> Callable[[], Any]:
        self.unsent.append(ticket := _Ticket(task, deadline))
        if nominal >= SMALL_SECONDS:
            self._send(1)
        return lambda: self._result(ticket)

    def _result(self, ticket: _Ticket) -> Any:
        for _ in range(MOST_TRIES):
            if (result := self._wait(ticket)) is not None:
                return cloudpickle.loads(result)
            if time.monotonic() > ticket.deadline - CLOCK_TOLERANCE:
                raise Stopped
            ticket.batch = None  # its worker was told to shut down
            self.unsent.append(ticket)
        raise EvoANNError("The Dask workers keep giving up their tasks. Look in their logs, and restart them.")

    def _wait(self, ticket: _Ticket) -> bytes | None:
        check, counted = until(ticket.deadline), time.monotonic()
        while not (ticket.batch and ticket.batch.done()):
            check()
            self.flying = {batch for batch in self.flying if not batch.done()}
            if (idle := self.cluster.count - len(self.flying)) > 0 and self.unsent:
                self._send(idle)
            futures.wait(self.flying, min(0.1, ticket.deadline - time.monotonic()), futures.FIRST_COMPLETED)
            if time.monotonic() > counted + 1:
                self.cluster.await_workers(REPLACEMENT_SECONDS, ticket.deadline)
                counted = time.monotonic()
        with self.cluster.talking():
            results = ticket.batch.result()
        return results[ticket.place] if results else None

    def _send(self, batches: int) -> None:
        def evaluate(
            host: str, tasks: bytes
        ) -> list[bytes | None] | None:  # nested, so that the scheduler imports nothing
            worker: Any = distributed.get_worker()
            plugin = worker.plugins.get(host)  # gone once its search has ended
            return plugin and plugin.run(worker, tasks)

        async def fetch(future: distributed.Future) -> Any:
            return await client.gather(future, asynchronous=True)

        client: Any = self.cluster.client
        tickets, self.unsent = self.unsent, []
        for places in np.array_split(np.arange(len(tickets)), min(batches, len(tickets))):
            chosen = [tickets[place] for place in places]
            tasks = cloudpickle.dumps([(each.task, each.deadline + self.cluster.clock_offset) for each in chosen])
            with self.cluster.talking():
                future = client.submit(evaluate, self.host, tasks, pure=False)
            self.flying.add(batch := asyncio.run_coroutine_threadsafe(fetch(future), client.loop.asyncio_loop))
            for place, ticket in enumerate(chosen):
                ticket.batch, ticket.place = batch, place


class _Table(distributed.WorkerPlugin):
    def __init__(self, values: np.ndarray) -> None:
        self.values = values


class _Host(distributed.WorkerPlugin):
    """Lives on each worker for one search, with the problem and its cache of coded inputs."""

    def __init__(self, problem: Problem, table: str) -> None:
        self.problem, self.table, self.version = problem, table, __version__

    async def setup(self, worker: distributed.Worker) -> None:
        self.abandoned = threading.Event()
        await asyncio.to_thread(warm_up)  # a worker that joins late gets no tasks until it has compiled

    def teardown(self, worker: distributed.Worker) -> None:
        self.abandoned.set()

    def run(self, worker: Any, tasks: bytes) -> list[bytes | None]:
        """Each task's result, or None where it was stopped."""
        _require_version(worker.address, __version__, self.version)
        if not (table := worker.plugins.get(self.table)):
            return []
        self.problem.values = table.values
        offset = time.time() + worker.scheduler_delay - time.monotonic()
        results: list[bytes | None] = []
        with single_blas_thread():
            for task, deadline in cloudpickle.loads(tasks):
                try:
                    results.append(cloudpickle.dumps(task(self.problem, until(deadline - offset, self.abandoned))))
                except Stopped:
                    results.append(None)
        return results


def _require_version(worker: str, found: str | None, wanted: str) -> None:
    if found != wanted:
        has = f"evoann {found}" if found else "no evoann"
        raise EvoANNError(f"The Dask worker {worker} has {has}. Install evoann {wanted} there, and restart it.")
