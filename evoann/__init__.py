"""Evolves neural networks for tables, with scores from rows that the search never saw."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Imported on first use, so that `evoann --help` and a saved model never wait for numba or scikit-learn.
_HOMES = {
    "BPClassifier": "estimators.backpropagation",
    "BPRegressor": "estimators.backpropagation",
    "EvoANNClassifier": "estimators.evolved",
    "EvoANNError": "errors",
    "EvoANNRegressor": "estimators.evolved",
    "compare": "comparison",
    "export": "exporting",
    "grade": "grading",
    "load": "runs",
    "load_dataset": "reading",
    "open_run": "runs",
    "optimize": "optimization",
    "predict": "prediction",
    "read_table": "reading",
    "replay": "experiment",
    "response_curves": "inspection.explain",
    "resume": "experiment",
    "run_search": "experiment",
    "sensitivity": "inspection.explain",
    "to_optuna": "exporting.study",
    "train": "experiment",
    "validate": "comparison",
}
_PACKAGES = ("classical", "inspection", "plots", "report", "studies")
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"evoann.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'evoann' has no attribute {name!r}")
    return getattr(import_module(f"evoann.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, *_PACKAGES]
