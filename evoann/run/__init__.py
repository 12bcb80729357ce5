"""Run folders. Reading one needs only NumPy and pandas."""

from evoann.run.folder import FINAL, FORMAT, HeldOut, Run, load, open_run

__all__ = ["FINAL", "FORMAT", "HeldOut", "Run", "load", "open_run"]
