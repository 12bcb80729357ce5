"""How every compiled function is built and cached."""

import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any
from zlib import crc32

import numba
from numba.core.event import Event, Listener, install_listener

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


def load_kernel(module: ModuleType, name: str, call: Callable[[], object], words: str = "") -> None:
    """Load a module's kernel from its cache, or compile it and say so in `words`. A bad cache costs only time."""

    if getattr(module, name).overloads:
        return

    def attempt() -> None:
        with install_listener("numba:compile", _Announcer(getattr(module, name), words)):
            call()

    def mend() -> None:
        getattr(module, name).recompile()  # This empties the cache, so the next process finds a sound one.
        attempt()

    for way in (attempt, mend):
        if not getattr(module, name).signatures:
            with suppress(Exception):  # A damaged file can raise anything. The kernel's own fault shows below.
                way()
    if not getattr(module, name).signatures:
        setattr(module, name, uncached(getattr(module, name).py_func))
        attempt()


@dataclass
class _Announcer(Listener):
    kernel: Any
    words: str

    def on_start(self, event: Event) -> None:
        if self.words and event.data["dispatcher"] is self.kernel:
            print(f"Compiling {self.words} for this CPU. This happens once, and takes a few seconds.", file=sys.stderr)

    def on_end(self, event: Event) -> None:
        pass
