"""How every compiled function is built and cached."""

from collections.abc import Callable
from pathlib import Path
from typing import Any
from zlib import crc32

import numba

from evoann.network.simd import CPU_FEATURES

# numba watches only the caller's own file, so a digest of its callees' files goes into the cached name.
# So does the kind of CPU: two kinds that share a home folder would otherwise race for one file.
_CALLEES = b"".join(Path(__file__).with_name(name).read_bytes() for name in ("simd.py", "layers.py"))
_DIGEST = crc32(_CALLEES + CPU_FEATURES.encode())
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls: cached on disk where a folder is writable, and free of the GIL."""
    function.__qualname__ += f"_{_DIGEST:08x}"
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:
        return uncached(function)


def uncached(function: Callable[..., Any]) -> Any:
    return numba.njit(**_OPTIONS)(function)


def routine(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call. It allocates nothing, so it needs no reference counts.

    `_nrt` is private to numba, and is the only way to leave those counts out. They would be atomic operations at
    every call. tests/test_network.py checks that the option still works.
    """
    return numba.njit(no_cpython_wrapper=True, _nrt=False, **_OPTIONS)(function)
