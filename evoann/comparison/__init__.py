"""The genetic search beside its rivals, and a run's evaluations in Optuna's terms."""

from evoann.comparison.contest import compare
from evoann.comparison.outcome import Comparison
from evoann.comparison.study import to_optuna

__all__ = ["Comparison", "compare", "to_optuna"]
