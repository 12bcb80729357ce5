"""Run folders and their records. Reading one needs neither numba nor scikit-learn."""

from evoann.runs.folder import Run, RunOrFolder, load, open_run

__all__ = ["Run", "RunOrFolder", "load", "open_run"]
