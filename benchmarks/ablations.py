"""evoann with one part taken out, as methods for the yardstick. The product itself has no switch for most of them."""

from unittest.mock import patch

from peers import evolved

from evoann.search.strategies import genetic

SPACES = {"no-codings": {"codings": "standard"}, "no-ensemble": {"ensemble": 1}}
PATCHES = {
    "no-inheritance": lambda: patch.object(genetic.Genetic, "_inherits", lambda *_: False),
    "no-crossover": lambda: patch.dict(genetic.OPERATORS, crossover=0),
    "no-niches": lambda: patch("evoann.search.selection.niche", lambda each: each.id),
}
ABLATIONS = {
    name: lambda *given, name=name: evolved(*given, search_space=SPACES.get(name)) for name in SPACES | PATCHES
}
