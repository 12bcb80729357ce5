"""Evolves neural networks for tables, with scores from rows that the search never saw."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Imported on first use, so that `evoann --help` and a saved model never wait for numba or scikit-learn.
_HOMES = {
    "BPClassifier": "bp",
    "BPRegressor": "bp",
    "EvoANNClassifier": "estimators",
    "EvoANNError": "errors",
    "EvoANNRegressor": "estimators",
    "compare": "comparison",
    "export": "exporting",
    "grade": "grading",
    "load": "run",
    "load_dataset": "tables",
    "open_run": "run",
    "predict": "prediction",
    "read_table": "tables",
    "response_curves": "explain",
    "resume": "experiment",
    "run_search": "experiment",
    "sensitivity": "explain",
    "to_optuna": "comparison",
    "validate": "permutation",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name in ("classical", "inspection", "plots", "scoring", "studies"):
        return import_module(f"evoann.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'evoann' has no attribute {name!r}")
    return getattr(import_module(f"evoann.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
