"""The operators, in words that need no glossary. Run folders and JSON keep the short names."""

from collections.abc import Sequence

from evoann.wording import in_prose

WORDS = {
    "start": "preset",
    "fallback": "quick linear fallback",
    "given": "given in a file",
    "random": "drawn at random",
    "grid": "grid point",
    "optuna": "proposed by Optuna",
    "crossover": "parents crossed",
    "training": "training settings changed",
    "units": "a layer resized",
    "layers": "a layer added or removed",
    "activation": "unit type changed",
    "coding": "input scaling changed",
    "target_coding": "target on or off logs",
    "inputs": "inputs added or removed",
    "pretreatment": "pretreatment changed",
    "bands": "bands added or removed",
    "weights": "weights nudged",
    "add link": "link added",
    "remove link": "link removed",
    "replace link": "link replaced",
    "add levels": "category added",
    "add unit": "unit added",
    "add product": "product added",
    "change activation": "unit type changed",
    "bend": "sum passed through a new unit",
    "keep training": "trained further",
}
# A radial network has one layer, and inherits only its input scales, so these operators change other things.
RADIAL_WORDS = {
    "training": "spread of scales changed",
    "units": "scales nudged",
    "weights": "scales nudged",
    "layers": "unit type changed",
}


def operator_words(operator: str, is_radial: bool = False) -> str:
    return (RADIAL_WORDS.get(operator) if is_radial else None) or WORDS.get(operator, operator)


def origin_words(made_by: str, parents: Sequence[int]) -> str:
    """Such as 'a layer resized, from 12'."""
    return f"{made_by}, from {in_prose(parents)}" if parents else made_by
