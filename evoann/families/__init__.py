"""The kinds of network, each in a folder of its own."""

from typing import Annotated

from evoann.families.dense.genome import DenseGenome
from evoann.families.dense.network import DenseNetwork
from evoann.families.genome import Genome
from evoann.families.radial.genome import RadialGenome
from evoann.families.radial.network import RadialNetwork
from evoann.families.sparse.network import SparseNetwork
from evoann.plain import by_kind

# Those that compete for a place in the ensemble. Sparse networks evolve apart, since one costs a 64th as much.
FAMILIES: dict[str, type[Genome]] = {each.kind: each for each in (DenseGenome, RadialGenome)}
NETWORKS = (DenseNetwork, RadialNetwork, SparseNetwork)  # a saved model can hold only steps that have been imported

AnyGenome = Annotated[Genome, *by_kind(FAMILIES)]  # for a field that is saved
