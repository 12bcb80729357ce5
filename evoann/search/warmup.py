"""One-time costs, paid before any budget starts."""

from importlib import import_module

from evoann.network.net import compile_kernel
from evoann.search.workers import single_blas_thread


def warm_up(strategy: str = "genetic") -> None:
    compile_kernel()
    if strategy == "optuna":
        import_module("evoann.search.strategies.tpe")
    with single_blas_thread():
        pass
