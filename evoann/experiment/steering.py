"""The functions that a user gives a run. A run holds no code, so they are given again whenever it goes on."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from evoann.errors import EvoANNError
from evoann.runs import Run
from evoann.search.history import Generation
from evoann.search.search import Search
from evoann.search.settings import Settings

MetricFunction = Callable[..., float]  # from the truth and the predictions to a loss
Callback = Callable[[Generation], object]  # a true result stops the search


def name_of(function: MetricFunction) -> str:
    return getattr(function, "__name__", type(function).__name__)


def settings_with(run: Run, metric: MetricFunction | None) -> Settings:
    """The run's settings, with the function that was its metric."""
    name, settings = run.record.metric_function, run.record.settings
    given = name_of(metric) if callable(metric) else metric
    if given == name:
        return replace(settings, metric=metric) if metric else settings
    if not name:
        raise EvoANNError(f"{run.folder} was searched by {settings.metric}, which cannot change. Leave out metric.")
    raise EvoANNError(
        f"The metric of {run.folder} is the function {name}, and a run keeps no code. "
        f"Do this from Python, and give it again: metric={name}."
    )


def check_callback(callback: Callback | None, settings: Settings) -> None:
    if callback is not None and not callable(callback):
        raise EvoANNError(f"The callback must be a function that takes a generation, not {callback!r}.")
    if callback and settings.only_small:
        raise EvoANNError("A callback follows the search for an ensemble. Leave it out, or max_weights and objective.")


@dataclass
class GenerationWatch:
    """Shows a callback each generation of one search, once."""

    callback: Callback
    shown: int  # evaluations

    def stops(self, search: Search) -> bool:
        """Called after every result. The last generation may be a short one."""
        count, size = len(search.state.history), search.settings.space.population
        is_complete = count % size == 0 or count == search.evaluation_limit
        if count == self.shown or not is_complete or not search.state.population:
            return False
        self.shown = count
        return bool(self.callback(Generation.latest(search.state, size)))
