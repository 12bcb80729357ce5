"""The lock that makes a process a folder's one writer."""

import errno
from contextlib import AbstractContextManager
from pathlib import Path

from filelock import FileLock, SoftFileLock, Timeout

from evoann.errors import EvoANNError

_NO_LOCKS = {errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP}  # what some network drives answer


def lock(folder: Path) -> AbstractContextManager[object]:
    """The system frees its lock however the process ends. Where it has none, a marker file stands in."""
    busy = f"Another evoann process is writing to {folder}. Wait for it, or stop it."
    try:
        return FileLock(folder / "lock", fallback_to_soft=False).acquire(timeout=0)
    except Timeout:
        raise EvoANNError(busy) from None
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise
    marker = folder / "lock.held"
    try:
        return SoftFileLock(marker).acquire(timeout=0)
    except Timeout:
        raise EvoANNError(f"{busy} If it was killed, delete {marker}.") from None
