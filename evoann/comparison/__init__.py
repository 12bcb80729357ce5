"""Answers for a referee: the search beside its rivals, and against shuffled labels."""

from evoann.comparison.contest import compare
from evoann.comparison.outcome import Comparison
from evoann.comparison.permutation import validate

__all__ = ["Comparison", "compare", "validate"]
