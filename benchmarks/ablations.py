"""evoann with one part taken out, as methods for the yardstick. The product itself has no switch for most of them."""

from unittest.mock import patch

import numpy as np
from peers import METHODS, evolved

from evoann.families.dense.genome import DenseGenome
from evoann.search.small.evaluator import Evaluator
from evoann.search.small.strategies import FRESH_STEPS

SPACES = {
    "no-codings": {"codings": "standard"},
    "no-ensemble": {"ensemble": 1},
    "no-derived": {"derived": 0},
    "no-crossover": {"evolution": {"crossover": 0}},
}
PATCHES = {
    "starts-alone": lambda: patch("evoann.search.strategies.genetic.Genetic.ask", lambda *_: None),
    "no-inheritance": lambda: patch.object(DenseGenome, "can_inherit", lambda *_: False),
    "no-niches": lambda: patch("evoann.search.selection.NICHE_SIZE", np.inf),
    "no-eras": lambda: patch("evoann.search.eras.MIN_EVALUATIONS", 10**9),
}
ABLATIONS = {
    name: lambda *given, name=name: evolved(*given, search_space=SPACES.get(name)) for name in SPACES | PATCHES
}


def from_random_weights(self, network, goal, trained=Evaluator.trained):
    """A child forgets its parent's weights, and is trained for as long as the rival strategies' candidates are."""
    fresh = network.with_weights(np.random.default_rng(hash(network.sources) % 2**32).normal(0, 0.5, network.size))
    return trained(self, fresh, FRESH_STEPS, goal)


SMALL_PATCHES = {
    "small-no-inheritance": lambda: patch.object(Evaluator, "trained", from_random_weights),
    "small-no-crossover": lambda: patch("evoann.families.sparse.operators.CROSSOVER_ODDS", 0),
    "small-no-teacher": lambda: patch("evoann.search.small.evolution.CLEAR_LEAD", np.inf),
}
PATCHES |= SMALL_PATCHES
ABLATIONS |= dict.fromkeys(SMALL_PATCHES, METHODS["small"])
