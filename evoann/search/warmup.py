"""One-time costs, paid before any budget starts."""

from evoann.families.sparse.training import compile_sparse_kernel
from evoann.network.net import compile_kernel
from evoann.search.deriving.gain import compile_binning
from evoann.search.libraries import single_blas_thread
from evoann.search.strategies import strategy_class


def warm_up(strategy: str = "genetic", sparse: bool = False) -> None:
    compile_kernel()
    compile_binning()
    if sparse:
        compile_sparse_kernel()
    strategy_class(strategy)  # importing Optuna is slow
    with single_blas_thread():  # its first use looks for the BLAS libraries
        pass
