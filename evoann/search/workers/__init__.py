"""Where tasks run: on this computer's cores, or on a Dask cluster. Results never depend on it."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from evoann.errors import missing_extra
from evoann.search.workers.base import Submit, Workers
from evoann.search.workers.spread import Spread
from evoann.search.workers.threads import Threads

__all__ = ["Spread", "Submit", "Threads", "Workers", "make_workers"]


@contextmanager
def make_workers(jobs: int | None = -1, client: Any = None) -> Iterator[Workers]:
    """This computer's cores; or a Dask cluster, given its client or its scheduler's address."""
    if client is None:
        yield Threads(jobs)
        return
    if not find_spec("distributed"):
        raise missing_extra("Evaluating on a cluster", "dask")
    from evoann.search.workers.cluster import connected

    with connected(client) as cluster:
        yield cluster
