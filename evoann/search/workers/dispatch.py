"""Sending tasks to Dask workers, and waiting for them. Tasks travel as bytes, so the scheduler needs no evoann."""

import asyncio
import time
from collections.abc import Callable
from concurrent import futures
from dataclasses import dataclass
from typing import Any

import cloudpickle
import distributed
import numpy as np

from evoann.errors import EvoANNError
from evoann.search.deadline import Check, Stopped, until
from evoann.search.workers.base import POLL_SECONDS, Task
from evoann.search.workers.connection import Connection

SMALL_TASK_SECONDS = 0.03  # a shorter task costs about as much to send as to do, so several travel together
REPLACEMENT_SECONDS = 120.0  # for a new worker to join once all have died: time to restart one by hand
RECOUNT_SECONDS = 1.0  # between counts of the workers, each of which is a round trip to the scheduler
CLOCK_TOLERANCE_SECONDS = 0.5  # a worker knows the scheduler's clock only this well
MAX_TRIES = 10  # a task that is given up so often shows a fault, and not workers that come and go


@dataclass
class _PendingTask:
    task: Task
    deadline: float
    batch: futures.Future | None = None  # None until it is sent
    place: int = 0  # in its batch


class Dispatcher:
    """Sends a large task at once. Small ones gather until a worker is idle, and then go together."""

    def __init__(self, connection: Connection, plugin: str, check: Check) -> None:
        self.connection, self.plugin, self.check = connection, plugin, check
        self.unsent: list[_PendingTask] = []
        self.running: set[futures.Future] = set()

    def submit(self, task: Task, estimated_seconds: float, deadline: float) -> Callable[[], Any]:
        pending = _PendingTask(task, deadline)
        self.unsent.append(pending)
        if estimated_seconds >= SMALL_TASK_SECONDS:
            self._send(1)
        return lambda: self._result(pending)

    def _result(self, pending: _PendingTask) -> Any:
        for _ in range(MAX_TRIES):
            result = self._wait(pending)
            if result is not None:
                return cloudpickle.loads(result)
            if time.monotonic() > pending.deadline - CLOCK_TOLERANCE_SECONDS:
                raise Stopped
            pending.batch = None  # its worker was told to shut down
            self.unsent.append(pending)
        raise EvoANNError("The Dask workers keep giving up their tasks. Look in their logs, and restart them.")

    def _wait(self, pending: _PendingTask) -> bytes | None:
        check = until(pending.deadline, also=self.check)
        counted_at = time.monotonic()
        while not (pending.batch and pending.batch.done()):
            check()
            self.running = {batch for batch in self.running if not batch.done()}
            idle = self.connection.threads - len(self.running)
            if idle > 0 and self.unsent:
                self._send(idle)
            futures.wait(self.running, min(POLL_SECONDS, pending.deadline - time.monotonic()), futures.FIRST_COMPLETED)
            if time.monotonic() > counted_at + RECOUNT_SECONDS:
                self.connection.await_workers(REPLACEMENT_SECONDS, pending.deadline)
                counted_at = time.monotonic()
        with self.connection.explaining_errors():
            results = pending.batch.result()
        return results[pending.place] if results else None

    def _send(self, batches: int) -> None:
        # Nested, so that it is pickled whole and the scheduler imports nothing of evoann.
        def evaluate(name: str, tasks: bytes) -> list[bytes | None] | None:
            worker: Any = distributed.get_worker()
            plugin = worker.plugins.get(name)  # gone once its search has ended
            return plugin and plugin.run(worker, tasks)

        async def fetch(future: distributed.Future) -> Any:
            return await client.gather(future, asynchronous=True)

        client: Any = self.connection.client
        unsent, self.unsent = self.unsent, []
        for places in np.array_split(np.arange(len(unsent)), min(batches, len(unsent))):
            chosen = [unsent[place] for place in places]
            tasks = cloudpickle.dumps([(each.task, each.deadline + self.connection.clock_offset) for each in chosen])
            with self.connection.explaining_errors():
                future = client.submit(evaluate, self.plugin, tasks, pure=False)
            batch = asyncio.run_coroutine_threadsafe(fetch(future), client.loop.asyncio_loop)
            self.running.add(batch)
            for place, pending in enumerate(chosen):
                pending.batch, pending.place = batch, place
