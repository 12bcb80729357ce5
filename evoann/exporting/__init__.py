"""A model as a file that works without evoann."""

from evoann.exporting.formats import export

__all__ = ["export"]
