"""The options of a search, declared once. The commands, the functions, the estimators and the report all take them
from here. It imports little, so that `evoann --help` is quick.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, fields
from inspect import Parameter, signature
from typing import Any, NamedTuple, Self, TypeVar

from evoann.errors import EvoANNError, suggest, whole_number

Function = TypeVar("Function", bound=Callable[..., Any])
Metric = str | Callable[..., float]

STRATEGIES = ("genetic", "optuna", "random", "grid")


class Option(NamedTuple):
    default: Any
    flag: str  # on the command line
    type: type  # there. An int is a count, of at least 1
    help: str
    choices: tuple[str, ...] = ()


def option(*facts: Any) -> Any:
    """A field with these facts of an `Option`."""
    declared = Option(*facts)
    return field(default=declared.default, metadata={"option": declared})


@dataclass(kw_only=True, eq=False, repr=False)
class ModelOptions:
    """What to search for. These go into a search's `Settings` as they are, and a run records them."""

    metric: Metric | None = option(
        None,
        "--metric",
        str,
        "The fitness: log_loss (default), accuracy, balanced_accuracy, auc; or rmse (default), mae, r2.",
    )
    max_features: int | None = option(None, "--max-features", int, "The most inputs that the whole model may need.")
    max_weights: int | None = option(
        None, "--max-weights", int, "The model is one small network, of at most so many weights and biases."
    )
    objective: str = option(
        "loss", "--objective", str, "loss, or size for small networks of each size.", ("loss", "size")
    )
    strategy: str = option("genetic", "--strategy", str, "genetic, optuna, random or grid.", STRATEGIES)


@dataclass(kw_only=True, eq=False, repr=False)
class SearchOptions(ModelOptions):
    """With where to search, and for how long."""

    search_space: Any = option(None, "--space", str, "A search space: a built-in name, or a TOML file.")
    time_budget: float | None = option(None, "--time", float, "Seconds in all.")
    n_evaluations: int | None = option(
        None, "--evaluations", int, "Candidates in each search. By default, up to 150 while they gain."
    )

    @classmethod
    def taken_from(cls, keywords: dict[str, Any]) -> Self:
        """Removes them from the `keywords`."""
        return cls(**{name: keywords.pop(name) for name in OPTIONS if name in keywords})

    def checked(self) -> dict[str, Any]:
        """The values of the `ModelOptions`."""
        values = {each.name: getattr(self, each.name) for each in fields(ModelOptions)}
        for name, value in values.items():
            choices = OPTIONS[name].choices
            if choices and value not in choices:
                raise EvoANNError(f"There is no {name} {value!r}. {suggest(value, choices)}")
            if OPTIONS[name].type is int and value is not None:
                values[name] = whole_number(name, value)
        return values


OPTIONS: dict[str, Option] = {each.name: each.metadata["option"] for each in fields(SearchOptions)}
# A comparison tries every strategy, for a time of its own.
COMPARED = [name for name in OPTIONS if name not in ("strategy", "objective", "time_budget", "n_evaluations")]


def takes_options(
    names: Collection[str] = OPTIONS, annotate: Callable[[Option], Any] | None = None
) -> Callable[[Function], Function]:
    """Shows these options in a function's signature, after its first argument. Its `**keywords` receive them."""

    def declare(function: Any) -> Any:
        first, *others = signature(function).parameters.values()
        options = [
            Parameter(
                name,
                Parameter.KEYWORD_ONLY,
                default=OPTIONS[name].default,
                annotation=annotate(OPTIONS[name]) if annotate else Parameter.empty,
            )
            for name in names
        ]
        function.__signature__ = signature(function).replace(parameters=[first, *options, *others])
        return function

    return declare
