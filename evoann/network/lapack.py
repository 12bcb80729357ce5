"""SciPy's LAPACK, called so that other threads can run meanwhile. SciPy's own wrappers hold the GIL.

Matrices are float64 in Fortran's order, and a factor is Cholesky's lower one.
"""

import ctypes
from functools import cache
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address


def factorise(matrix: np.ndarray) -> bool:
    """Overwrites a symmetric matrix with its factor, and says whether it has one."""
    size = len(matrix)
    failed = ctypes.c_int()
    _call("dpotrf", b"L", size, matrix, max(size, 1), failed)
    if size > 1:
        _call("dlaset", b"U", size - 1, size - 1, 0.0, 0.0, matrix[:, 1:], size)
    return not failed.value


def invert(factor: np.ndarray) -> np.ndarray:
    """Overwrites the factor with the lower triangle of its matrix's inverse."""
    _call("dpotri", b"L", len(factor), factor, len(factor), ctypes.c_int())
    return factor


def solve_lower(factor: np.ndarray, right: np.ndarray, transposed: bool = False) -> np.ndarray:
    size = len(factor)
    solved = np.array(right, np.float64, order="F")
    if len(solved) != size:  # LAPACK checks no bounds
        raise RuntimeError(f"a factor of {size} rows cannot solve {solved.shape}")
    if solved.size:
        side = b"T" if transposed else b"N"
        _call("dtrtrs", b"L", side, b"N", size, solved.size // size, factor, size, solved, size, ctypes.c_int())
    return solved


def _call(name: str, *arguments: Any) -> None:
    _routine(name, len(arguments))(*map(_pointer, arguments))


@cache
def _routine(name: str, arguments: int) -> Any:
    address = get_cython_function_address("scipy.linalg.cython_lapack", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * arguments)(address)


def _pointer(value: Any) -> Any:
    """Fortran takes everything by its address."""
    if isinstance(value, np.ndarray):
        if value.dtype != np.float64 or not value.flags.f_contiguous:
            raise RuntimeError("LAPACK needs float64 in Fortran's order")
        return value.ctypes.data
    if isinstance(value, int | float):
        value = ctypes.c_int(value) if isinstance(value, int) else ctypes.c_double(value)
    return value if isinstance(value, bytes) else ctypes.byref(value)
