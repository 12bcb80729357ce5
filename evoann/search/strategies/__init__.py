"""Ways to choose the next candidate. A strategy neither trains nor reads or writes anything."""

from evoann.search.strategies.base import Strategy
from evoann.search.strategies.genetic import Genetic
from evoann.search.strategies.plain import GridSearch, RandomSearch


def strategy_class(name: str) -> type[Strategy]:
    if name == "optuna":  # imported only when asked for, since that takes a second
        from evoann.search.strategies.tpe import TPE

        return TPE
    classes: dict[str, type[Strategy]] = {"genetic": Genetic, "random": RandomSearch, "grid": GridSearch}
    return classes[name]
