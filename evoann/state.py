"""All that a search has found so far: enough to carry on as if it had never stopped."""

from dataclasses import dataclass, field

from evoann.genome import Evaluation


@dataclass
class State:
    rows: int = 0  # how many the search uses; a very short time budget cannot use them all
    rankings: tuple[tuple[int, ...], ...] = ()  # of the inputs, where masks are capped
    screening_rounds: int = 0
    history: list[Evaluation] = field(default_factory=list)  # by id, without weights
    # The population after each of the last few evaluations, with weights. A new candidate sees the oldest of them,
    # since those asked for after it may still be in flight.
    populations: list[tuple[Evaluation, ...]] = field(default_factory=list)

    @property
    def population(self) -> tuple[Evaluation, ...]:
        """The best first."""
        return self.populations[-1] if self.populations else ()
