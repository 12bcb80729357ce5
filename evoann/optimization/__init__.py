"""The inputs at which a run's model predicts the best outcome, and the experiments to do next."""

from evoann.optimization.optimum import Optimum, optimize

__all__ = ["Optimum", "optimize"]
