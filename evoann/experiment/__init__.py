"""A whole run: searches inside outer folds for an honest score, and one on all rows for the model."""

from evoann.experiment.launch import replay, resume, run_search
from evoann.experiment.training import train

__all__ = ["replay", "resume", "run_search", "train"]
