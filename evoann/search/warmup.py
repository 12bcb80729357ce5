"""One-time costs, paid before any budget starts."""

from evoann.network.net import compile_kernel
from evoann.search.blas import single_blas_thread
from evoann.search.strategies import strategy_class


def warm_up(strategy: str = "genetic") -> None:
    compile_kernel()
    strategy_class(strategy)  # importing Optuna is slow
    with single_blas_thread():  # its first use looks for the BLAS libraries
        pass
