"""evoann with one part taken out, as methods for the yardstick. The product itself has no switch for most of them."""

from contextlib import contextmanager
from unittest.mock import patch

from peers import evolved

from evoann.search.strategies import genetic


@contextmanager
def without_niches():
    with (
        patch("evoann.search.population.niche", lambda each: each.id),
        patch.object(genetic, "niche", lambda each: each.id),
    ):
        yield


SPACES = {"no-codings": {"codings": "standard"}, "no-ensemble": {"ensemble": 1}}
PATCHES = {
    "no-inheritance": lambda: patch.object(genetic.Genetic, "_inherits", lambda *_: False),
    "no-crossover": lambda: patch.dict(genetic.OPERATORS, crossover=0),
    "no-niches": without_niches,
}
ABLATIONS = {
    name: lambda *given, name=name: evolved(*given, search_space=SPACES.get(name)) for name in SPACES | PATCHES
}
