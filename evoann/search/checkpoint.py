"""What is saved of a search."""

from typing import NamedTuple

import numpy as np

from evoann.search.history import State
from evoann.search.sparse.record import EvolutionRecord


class Checkpoint(NamedTuple):
    state: State
    inner_folds: np.ndarray
    small: EvolutionRecord | None
