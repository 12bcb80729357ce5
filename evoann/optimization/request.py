"""What the user asks for: goals and limits, on inputs or on what the model predicts."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from evoann.data.cell_text import Spellings
from evoann.errors import EvoANNError, suggest
from evoann.model.ensemble import Model

MAX_GOALS = 6  # with more, nearly every setting is on the front
Names = str | Iterable[Any] | None
Pairs = str | Iterable[str] | Mapping[Any, Any] | None


class Goal(NamedTuple):
    """Its `column` is a position in [outputs, inputs], side by side."""

    column: int
    kind: str  # maximize, minimize or aim
    value: float = 0.0  # to aim at

    def losses(self, table: np.ndarray) -> np.ndarray:
        values = table[..., self.column]
        return np.abs(values - self.value) if self.kind == "aim" else -values if self.kind == "maximize" else values


@dataclass
class Request:
    model: Model
    goals: list[Goal] = field(default_factory=list)
    limits: dict[int, tuple[float, float]] = field(default_factory=dict)  # by column; an open end is infinite
    continuous: set[int] = field(default_factory=set)  # columns
    whole: set[int] = field(default_factory=set)

    @classmethod
    def read(
        cls,
        model: Model,
        maximize: Names,
        minimize: Names,
        aim: Pairs,
        within: Pairs,
        fix: Pairs,
        continuous: Names,
        whole: Names,
    ) -> "Request":
        request = cls(model)
        for kind, names in (("maximize", maximize), ("minimize", minimize)):
            request.goals += [Goal(request._number_column(name, f"--{kind}"), kind) for name in _as_list(names)]
        for name, value in request._pairs(aim, "--aim", "VALUE"):
            request.goals.append(Goal(request._number_column(name, "--aim"), "aim", _number(value, "--aim")))
        request._check_goals()
        for name, ends in request._pairs(within, "--within", "LOW:HIGH"):
            request._limit(request._number_column(name, "--within"), *_range(ends, name))
        for name, value in request._pairs(fix, "--fix", "VALUE"):
            request._fix(request._column(name, "--fix"), value)
        request.continuous = {request._number_column(name, "--continuous") for name in _as_list(continuous)}
        request.whole = {request._number_column(name, "--whole") for name in _as_list(whole)}
        if both := request.continuous & request.whole:
            raise EvoANNError(f"{request.names[min(both)]!r} has both --continuous and --whole. Give one of them.")
        return request

    @property
    def names(self) -> list[str]:
        """Of each column."""
        return [*self.model.outputs.labels, *self.model.schema.names]

    @property
    def n_outputs(self) -> int:
        return self.model.outputs.count

    @property
    def outputs_used(self) -> list[int]:
        return sorted(each for each in {*(goal.column for goal in self.goals), *self.limits} if each < self.n_outputs)

    def _column(self, name: Any, option: str) -> int:
        found = Spellings(self.names).find(str(name))
        if found is not None:
            return found
        outputs = self.model.outputs
        if outputs.classes is not None and Spellings(outputs.names).find(str(name)) is not None:
            raise EvoANNError(f"{name!r} holds classes. Give {option} one of them. {suggest('', outputs.labels)}")
        raise EvoANNError(
            f"{option} names {name!r}, which is no input or target of the run. {suggest(name, self.names)}"
        )

    def _levels(self, column: int) -> tuple[str, ...] | None:
        return self.model.schema.levels[column - self.n_outputs] if column >= self.n_outputs else None

    def _number_column(self, name: Any, option: str) -> int:
        column = self._column(name, option)
        if self._levels(column) is not None:
            raise EvoANNError(f"{name!r} has categories, and {option} needs numbers. Choose one with --fix COL=VALUE.")
        return column

    def _pairs(self, given: Pairs, option: str, form: str) -> list[tuple[Any, Any]]:
        """A name may itself hold an equals sign."""
        if isinstance(given, Mapping):
            return list(given.items())
        pairs, known = [], Spellings(self.names)
        for text in map(str, _as_list(given)):
            splits = [(text[:at], text[at + 1 :]) for at, letter in enumerate(text) if letter == "="]
            if not splits:
                raise EvoANNError(f"{option} takes COL={form}, not {text!r}.")
            pairs.append(next((each for each in splits if known.find(each[0]) is not None), splits[0]))
        return pairs

    def _check_goals(self) -> None:
        columns = [goal.column for goal in self.goals]
        if not columns:
            raise EvoANNError(
                f"Give a goal with --maximize, --minimize or --aim, such as: --maximize {self.names[0]!r}"
            )
        if len(set(columns)) < len(columns):
            raise EvoANNError(f"{self.names[max(columns, key=columns.count)]!r} has two goals. Give it one.")
        if len(columns) > MAX_GOALS:
            raise EvoANNError(f"There may be {MAX_GOALS} goals at most. Turn the others into limits, with --within.")

    def _limit(self, column: int, low: float, high: float) -> None:
        old_low, old_high = self.limits.get(column, (-math.inf, math.inf))
        self.limits[column] = max(low, old_low), min(high, old_high)
        if self.limits[column][0] > self.limits[column][1]:
            raise EvoANNError(
                f"The limits on {self.names[column]!r} contradict each other. Give one --within or --fix."
            )

    def _fix(self, column: int, value: Any) -> None:
        if column < self.n_outputs:
            raise EvoANNError(f"{self.names[column]!r} is predicted, so it cannot be fixed. Use --aim or --within.")
        levels = self._levels(column)
        if levels is None:
            return self._limit(column, *[_number(value, "--fix")] * 2)
        level = Spellings(levels).find(str(value))
        if level is None:
            raise EvoANNError(f"{self.names[column]!r} is never {value!r} in the table. {suggest(value, levels)}")
        self._limit(column, level, level)


def _as_list(given: Names) -> list[Any]:
    if given is None:
        return []
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _number(value: Any, option: str) -> float:
    try:
        number = float(value.replace("−", "-") if isinstance(value, str) else value)
    except (TypeError, ValueError):
        number = math.nan
    if not math.isfinite(number):
        raise EvoANNError(f"{option} needs a plain number with a decimal point, not {value!r}.")
    return number


def _range(ends: Any, name: Any) -> tuple[float, float]:
    """From LOW:HIGH or a pair. Either end may be empty or None."""
    pair = ends.split(":") if isinstance(ends, str) else _as_list(ends)
    if len(pair) != 2:
        raise EvoANNError(f"--within takes COL=LOW:HIGH, and {name!r} has {ends!r}. For one value, use --fix.")
    low, high = (
        open_end if each is None or each == open_end or not str(each).strip() else _number(each, "--within")
        for each, open_end in zip(pair, (-math.inf, math.inf), strict=True)
    )
    if low > high:
        raise EvoANNError(f"The range of {name!r} is empty. Write the lower end first: {high:g}:{low:g}")
    return low, high
