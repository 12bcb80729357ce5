"""The connection to a Dask scheduler, and plain messages for what can go wrong with it."""

import logging
import platform
import time
from collections.abc import Iterator
from concurrent import futures
from contextlib import contextmanager
from typing import Any

import distributed

from evoann.errors import EvoANNError
from evoann.search.deadline import Check, never_stop
from evoann.search.workers.base import POLL_SECONDS

CONNECT_SECONDS = 3  # a running scheduler answers at once, and Dask's own 30 s would look like a hang
FIRST_WORKER_SECONDS = 5.0  # long enough for a worker that was started just before the search
ORDERED_WORKER_SECONDS = 600.0  # for a worker that the cluster has ordered, which may sit in a job queue


class Connection:
    """An open client of a cluster that has at least one worker."""

    def __init__(self, client: distributed.Client) -> None:
        if client.status != "running":
            raise EvoANNError("The Dask client is closed. Give an open one, or the scheduler's address.")
        self.client, self.address = client, client.scheduler.address
        self.threads: list[int] = []  # of each worker
        self.await_workers(FIRST_WORKER_SECONDS)
        with self.explaining_errors():
            _require_our_python(client.get_versions())

    @contextmanager
    def explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except distributed.KilledWorker:
            raise EvoANNError("One search killed several Dask workers in turn. Give them more memory.") from None
        except Exception as error:
            if self.client.status == "running" and not isinstance(error, OSError | futures.CancelledError):
                raise
            raise EvoANNError(f"Lost the Dask scheduler at {self.address}. Start it again.") from None

    def await_workers(self, patience: float, check: Check = never_stop) -> None:
        """Count the workers' threads, waiting up to `patience` seconds until there is one."""
        start = time.monotonic()
        demand = None
        with self.explaining_errors():
            while not (threads := list(self.client.nthreads().values())):
                check()
                demand = demand or self.client.submit(int, pure=False)  # An adaptive cluster grows only for a task.
                ordered = getattr(self.client.cluster, "plan", None)
                if time.monotonic() - start > (ORDERED_WORKER_SECONDS if ordered else patience):
                    raise EvoANNError(f"The Dask cluster has no workers. Start some: dask worker {self.address}")
                time.sleep(POLL_SECONDS)
        self.threads = threads


def _require_our_python(versions: Any) -> None:
    """Functions travel as bytecode, which crashes another minor version of Python."""
    ours = ".".join(platform.python_version_tuple()[:2])
    workers = {f"worker {address}": facts for address, facts in versions["workers"].items()}
    for name, facts in ({"scheduler": versions["scheduler"]} | workers).items():
        theirs = facts["host"]["python"]
        if not theirs.startswith(f"{ours}."):
            version = ".".join(theirs.split(".")[:2])
            raise EvoANNError(f"The Dask {name} runs Python {version}. Start it with Python {ours}, as used here.")


@contextmanager
def open_client(given: Any) -> Iterator[distributed.Client]:
    """A client for a scheduler's address or a Dask cluster object. A user's own Client is left open."""
    if isinstance(given, distributed.Client):
        yield given
        return
    log = logging.getLogger("distributed.client")  # it would print tracebacks for the errors that we explain
    level = log.level
    log.setLevel(logging.CRITICAL)
    try:
        with _connect(given) as client:
            yield client
    finally:
        log.setLevel(level)


def _connect(given: Any) -> distributed.Client:
    address = getattr(given, "scheduler_address", given)
    example = "Give the address that `dask scheduler` prints, such as tcp://127.0.0.1:8786."
    if not isinstance(address, str) or not address.strip():
        raise EvoANNError(f"{address!r} is neither a Dask client nor a scheduler's address. {example}")
    try:
        # A cluster object is passed on whole, since it carries its security settings.
        target = given if isinstance(given, distributed.deploy.Cluster) else address.strip()
        return distributed.Client(target, timeout=CONNECT_SECONDS, set_as_default=False)
    except OSError:
        raise EvoANNError(f"No Dask scheduler answers at {address}. Check that it is running. {example}") from None
    except (ValueError, TypeError) as error:
        raise EvoANNError(f"Cannot use {address!r} as a Dask scheduler's address: {error}. {example}") from None
