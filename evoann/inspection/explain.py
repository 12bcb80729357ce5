"""What a fitted model responds to: its sensitivity to each input, and its response curves."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from evoann.errors import EvoANNError
from evoann.inspection.probe import Probe

PAIRS = 512  # of rows, whose values are swapped
WORK_CELLS = 4_000_000  # rows predicted × inputs, when the caller does not say how many rows
MAX_CURVES = 12
CURVE_COLUMNS = ("input", "value", "output", "response")


def sensitivity(model: Any, X: Any, *, inputs: Any = None, draws: int | None = None, seed: int = 0) -> pd.DataFrame:
    """Ranks the inputs by how far the prediction moves, on average, when one takes its value from another row.

    The move is in probability for classes, and in standard deviations of the prediction for regression. `draws` is
    the number of swaps tried for each input: by default 256, and fewer on wide tables. No labels are needed.
    `inputs` limits it to those of these names or positions.
    Returns the columns `input`, `sensitivity`, `share` and `rank`, the most sensitive input first.
    """
    random = np.random.default_rng(seed)
    probe = Probe(model, X, random)
    tried = np.arange(len(probe.names)) if inputs is None else np.array([*map(probe.position, _as_list(inputs))], int)
    count = len(probe.values)
    width = _count("The number of inputs", len(tried))
    draws = _count("draws", draws, default=int(np.clip(WORK_CELLS // (width * len(probe.names)), 2, 256)))
    order = random.permutation(count)
    pairs = np.arange(max(PAIRS, draws))
    # Each lap over a short table pairs its rows at another offset.
    offsets = 1 + random.permutation(count - 1)[pairs // count % (count - 1)]
    rows, donors = order[pairs % count], order[(pairs + offsets) % count]
    chosen, weights = _draw(_gaps(probe, tried, rows, donors), draws, random)

    used, position = np.unique(rows[chosen], return_inverse=True)
    before = probe.predict(used)
    columns = np.repeat(tried, draws)[:, None]
    after = probe.predict(rows[chosen].ravel(), columns, probe.values[donors[chosen].reshape(-1, 1), columns])
    moved = movement(after - before[position.ravel()], before, probe.classifies)
    scores = (moved.reshape(width, draws) * weights).mean(axis=1)
    ranking = pd.DataFrame(
        {"input": [probe.names[at] for at in tried], "sensitivity": scores, "share": scores / (scores.sum() or 1)}
    )
    ranking = ranking.sort_values("sensitivity", ascending=False, kind="stable", ignore_index=True)
    return ranking.assign(rank=np.arange(1, width + 1))


def movement(changes: np.ndarray, predictions: np.ndarray, classifies: bool) -> np.ndarray:
    """The size of changes along their last axis: in probability, or in deviations of the usual `predictions`."""
    if classifies:
        return np.abs(changes).sum(axis=-1) / 2
    spread = predictions.std(axis=0)
    return (np.abs(changes) / np.where(spread > 0, spread, 1)).mean(axis=-1)


def _gaps(probe: Probe, tried: np.ndarray, rows: np.ndarray, donors: np.ndarray) -> np.ndarray:
    """How much each swap changes its input, (inputs, pairs), as a multiple of that input's typical change."""
    first, second = (probe.values.T[tried][:, each] for each in (rows, donors))
    differ = (first != second) & ~(np.isnan(first) & np.isnan(second))
    with np.errstate(invalid="ignore"):
        gaps = np.abs(first - second)
    measurable = differ & np.isfinite(gaps)
    measurable[np.isin(tried, list(probe.levels))] = False
    gaps[~measurable] = np.inf
    # The median of the measurable gaps, and the cap below, keep an outlier from taking every draw.
    typical = np.sort(gaps, axis=1)[np.arange(len(gaps)), measurable.sum(axis=1) // 2]
    gaps /= np.where(np.isfinite(typical), typical, 1)[:, None]
    return np.where(measurable, np.minimum(gaps, 4), differ)


def _draw(gaps: np.ndarray, draws: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Picks pairs in proportion to their gap, with the weights that undo that bias: both (inputs, draws).

    A linear response then needs only one draw, which is what makes thousands of inputs affordable.
    """
    gaps[~gaps.any(axis=1)] = 1  # a constant input: any swap shows that nothing moves
    marks = (np.arange(draws) + random.random()) / draws
    chosen = np.array([np.searchsorted(edges, marks * edges[-1], side="right") for edges in gaps.cumsum(axis=1)])
    return chosen, gaps.mean(axis=1, keepdims=True) / np.take_along_axis(gaps, chosen, axis=1)


def response_curves(
    model: Any,
    X: Any,
    inputs: Any = None,
    *,
    at: Mapping[Any, Any] | None = None,
    points: int = 25,
    rows: int | None = None,
    outputs: Sequence[str] | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """The mean prediction as one input sweeps its range, while the others keep the values that they have in X.

    `inputs` is a name, several, or a mapping from a name to the values to try; by default all, or the 12 most
    sensitive. `at` holds other inputs at a value or at each of several: `at={"inlet": [0.08, 0.12]}`. The mean is
    over `rows` rows of X: by default 64, and fewer on wide tables. `outputs` names the targets of a regression.
    Returns the columns `input`, `value`, one for each held input, `output` (class or target) and `response`.
    """
    random = np.random.default_rng(seed)
    probe = Probe(model, X, random)
    points = _count("points", points)
    held = {probe.position(name): _as_list(values) for name, values in (at or {}).items()}
    if inputs is None:
        names = probe.names if len(probe.names) <= MAX_CURVES else sensitivity(model, X, seed=seed)["input"]
        inputs = [name for name in names if probe.position(name) not in held][:MAX_CURVES]
    asked = inputs if isinstance(inputs, Mapping) else dict.fromkeys(_as_list(inputs))
    sweeps = {probe.position(name): values for name, values in asked.items()}
    if both := sweeps.keys() & held.keys():
        raise EvoANNError(f"{probe.names[both.pop()]!r} cannot be both swept and held. Take it out of `at`.")
    settings = [
        ((column, *held), (value, *fixed))
        for column, values in sweeps.items()
        for fixed, value in product(
            product(*held.values()), probe.grid(column, points) if values is None else _as_list(values)
        )
    ]
    if not settings:
        raise EvoANNError("There is no curve to draw. Name an input that has values and is not held.")

    count, width = probe.values.shape
    rows = _count("rows", rows, default=int(np.clip(WORK_CELLS // (width * len(settings)), 8, 64)))
    background = random.permutation(count)[: rows if len(held) + 1 < width else 1]
    columns = np.repeat([setting[0] for setting in settings], len(background), axis=0)
    values = np.repeat([list(map(probe.encode, *setting)) for setting in settings], len(background), axis=0)
    predicted = probe.predict(np.tile(background, len(settings)), columns, values)
    responses = predicted.reshape(len(settings), len(background), -1).mean(axis=1)

    names = probe.outputs if outputs is None else _as_list(outputs)
    if len(names) != responses.shape[1]:
        raise EvoANNError(f"The model has {responses.shape[1]} outputs, but `outputs` names {len(names)}.")
    titles = [f"{name} (held)" if name in CURVE_COLUMNS else name for name in (probe.names[each] for each in held)]
    records = [
        (probe.names[swept[0]], *setting, name, response)
        for (swept, setting), row in zip(settings, responses, strict=True)
        for name, response in zip(names, row, strict=True)
    ]
    curves = pd.DataFrame(records, columns=[*CURVE_COLUMNS[:2], *titles, *CURVE_COLUMNS[2:]])
    curves.attrs["probabilities"] = probe.classifies
    return curves


def _as_list(values: Any) -> list[Any]:
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]


def _count(name: str, value: int | None, default: int = 0) -> int:
    value = default if value is None else value
    if not isinstance(value, int | np.integer) or value < 1:
        raise EvoANNError(f"{name} must be a whole number above 0, not {value!r}.")
    return value
