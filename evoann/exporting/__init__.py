"""A model as a file that works without evoann, and a search as an Optuna study."""

from evoann.exporting.formats import export

__all__ = ["export"]
