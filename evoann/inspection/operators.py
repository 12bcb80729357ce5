"""The operators, in words that need no glossary. Run folders and JSON keep the short names."""

from collections.abc import Sequence

from evoann.families import FAMILIES
from evoann.search.variation import mutations_of
from evoann.wording import in_prose

WORDS = {
    "start": "preset",
    "fallback": "quick linear fallback",
    "given": "given in a file",
    "random": "drawn at random",
    "grid": "grid point",
    "optuna": "proposed by Optuna",
    "crossover": "parents crossed",
    "copy": "trained again",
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


def operator_words(operator: str, kind: str = "dense") -> str:
    """`kind` is the family of the genome that it made."""
    mutation = mutations_of(FAMILIES[kind]).get(operator)
    return mutation.words if mutation else WORDS.get(operator, operator)


def origin_words(made_by: str, parents: Sequence[int]) -> str:
    """Such as 'a layer resized, from 12'."""
    return f"{made_by}, from {in_prose(parents)}" if parents else made_by
