"""The kinds of network, each in a folder of its own."""

from evoann.families.dense.network import DenseNetwork
from evoann.families.radial.network import RadialNetwork
from evoann.families.sparse.network import SparseNetwork

__all__ = ["DenseNetwork", "RadialNetwork", "SparseNetwork"]
