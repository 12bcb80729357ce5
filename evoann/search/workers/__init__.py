"""Whole searches go to an executor, and threads serve the evaluations inside one. Results never depend on either."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from evoann.errors import missing_extra
from evoann.search.workers.base import Executor, Workers
from evoann.search.workers.computer import Computer
from evoann.search.workers.spread import Spread
from evoann.search.workers.threads import Submit, Threads

__all__ = ["Computer", "Executor", "Spread", "Submit", "Threads", "Workers", "make_executor"]


@contextmanager
def make_executor(jobs: int | None = -1, client: Any = None) -> Iterator[Executor]:
    """This computer's cores; or a Dask cluster, given its client or its scheduler's address."""
    if client is None:
        yield Computer(jobs)
        return
    if not find_spec("distributed"):
        raise missing_extra("Searching on a cluster", "dask")
    from evoann.search.workers.cluster import connected

    with connected(client) as cluster:
        yield cluster
