"""What a fitted model responds to: its sensitivity to each input, and its response curves."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from evoann.errors import EvoANNError, suggest

PAIRS = 512  # of rows, whose values are swapped
WORK_CELLS = 4_000_000  # rows predicted × inputs, when the caller does not say how many rows
SAMPLE_ROWS = 4096
BATCH_CELLS = 2_000_000
MOST_CURVES = 12
MOST_LEVELS = 12
CURVE_COLUMNS = ("input", "value", "output", "response")


class Probe:
    """Asks a model about altered copies of a table's rows, in a few calls of bounded size.

    It holds a sample of the table as one float matrix, `values`, in which a category is its position in `levels`.
    """

    def __init__(self, model: Any, X: Any, random: np.random.Generator) -> None:
        if not hasattr(model, "predict") and not hasattr(model, "predict_proba"):
            raise EvoANNError(f"Expected a fitted model with predict or predict_proba, not {type(model).__name__}.")
        self.model = model
        self.classes = getattr(model, "classes_", None)
        self.classifies = self.classes is not None or not hasattr(model, "predict")
        self.takes_frames = isinstance(X, pd.DataFrame)
        table = _sample(X, getattr(model, "feature_names_in_", None), random)
        self.columns = table.columns
        self.names = list(table.columns)
        self.outputs: list[Any] = []  # known after the first prediction
        kinds = np.array([dtype.kind for dtype in table.dtypes])
        numeric = np.isin(kinds, list("iuf"))
        self.whole = np.flatnonzero(np.isin(kinds, list("iu")))
        self.values = np.empty(table.shape)
        self.values[:, numeric] = table.iloc[:, numeric].to_numpy(dtype=float, na_value=np.nan)
        self.levels: dict[int, pd.Index] = {}
        for column in np.flatnonzero(~numeric).tolist():
            self.values[:, column], self.levels[column] = pd.factorize(table.iloc[:, column], use_na_sentinel=False)

    def position(self, name: Any) -> int:
        """An input's column, from its name or its number."""
        if name in self.names:
            return self.names.index(name)
        if isinstance(name, int | np.integer) and 0 <= name < len(self.names):
            return int(name)
        raise EvoANNError(f"There is no input {name!r}. {suggest(name, self.names)}")

    def grid(self, column: int, points: int) -> list[Any]:
        """Values to sweep: the commonest categories, or even steps from the 1st to the 99th percentile."""
        values = self.values[:, column]
        if column in self.levels:
            commonest = np.argsort(-np.bincount(values.astype(int)), kind="stable")
            return list(self.levels[column][commonest].dropna()[:MOST_LEVELS].sort_values(key=lambda x: x.astype(str)))
        values = np.sort(values[np.isfinite(values)])
        if len(distinct := np.unique(values)) <= 2:
            return distinct.tolist()
        tail = len(values) // 100 if values[len(values) // 100] < values[-1 - len(values) // 100] else 0
        steps = np.linspace(values[tail], values[-1 - tail], points)
        if column in self.whole:  # these may be codes, which mean nothing between the values seen
            steps = np.unique(distinct[np.abs(distinct - steps[:, None]).argmin(axis=1)])
        return steps.tolist()

    def encode(self, column: int, value: Any) -> float:
        """A user's value as `values` holds it."""
        if column in self.levels:
            if value not in (levels := self.levels[column]):
                raise EvoANNError(f"{self.names[column]!r} is never {value!r} in these rows. {suggest(value, levels)}")
            return levels.get_loc(value)
        try:
            return float(value)
        except (TypeError, ValueError):
            raise EvoANNError(f"{self.names[column]!r} takes numbers, not {value!r}.") from None

    def predict(self, rows: np.ndarray, columns: Any = None, values: Any = None) -> np.ndarray:
        """Outputs for `rows`, the i-th with its `columns[i]` set to `values[i]`: (rows, classes or targets)."""
        size = max(1, BATCH_CELLS // len(self.names))
        batches = []
        for start in range(0, len(rows), size):
            part = slice(start, start + size)
            batch = self.values[rows[part]]
            if columns is not None:
                np.put_along_axis(batch, columns[part], values[part], axis=1)
            batches.append(self._ask(self._decoded(batch)))
        return np.vstack(batches)

    def _decoded(self, batch: np.ndarray) -> Any:
        """The rows in the form and types that the table came in."""
        if not self.takes_frames and not self.levels:
            return batch
        table = pd.DataFrame(batch, copy=False)
        whole = self.whole[(np.round(part := batch[:, self.whole]) == part).all(axis=0)]
        if len(whole) or self.levels:
            categories = {column: levels.take(batch[:, column].astype(int)) for column, levels in self.levels.items()}
            parts = [table.drop(columns=[*whole, *categories]), table[whole].astype(int), pd.DataFrame(categories)]
            table = pd.concat(parts, axis=1)[table.columns]
        table.columns = self.columns
        return table if self.takes_frames else table.to_numpy()

    def _ask(self, table: Any) -> np.ndarray:
        if self.classifies and hasattr(self.model, "predict_proba"):
            answer = self.model.predict_proba(table)
        elif self.classifies:
            answer = np.asarray(self.model.predict(table)).reshape(-1, 1) == np.asarray(self.classes)
        else:
            answer = self.model.predict(table)
        if isinstance(self.classes, list) and np.ndim(self.classes[0]):
            raise EvoANNError("This model predicts several class targets at once. Explain one model for each.")
        outputs = np.asarray(answer, dtype=float).reshape(len(table), -1)
        if self.classes is not None:
            self.outputs = np.asarray(self.classes).tolist()
        elif isinstance(answer, pd.DataFrame):
            self.outputs = list(answer.columns)
        else:
            count = outputs.shape[1]
            self.outputs = ["prediction"] if count == 1 else [f"output {number + 1}" for number in range(count)]
        return outputs


def _sample(X: Any, fitted_names: Any, random: np.random.Generator) -> pd.DataFrame:
    """Some rows of the columns that the model was fitted on. An array's columns are called x0, x1, …"""
    if not isinstance(X, pd.DataFrame | np.ndarray):
        X = np.array(X, dtype=object)
    if X.ndim != 2 or X.shape[0] < 2 or X.shape[1] < 1:
        raise EvoANNError(f"X must be a table of at least two rows and one column; its shape is {X.shape}.")
    if len(X) > SAMPLE_ROWS:
        X = X.take(random.choice(len(X), SAMPLE_ROWS, replace=False), axis=0)
    if isinstance(X, np.ndarray):
        return pd.DataFrame(X, columns=[f"x{column}" for column in range(X.shape[1])]).infer_objects()
    if fitted_names is not None and set(fitted_names) <= set(X.columns):
        return X[list(fitted_names)]
    return X


def sensitivity(model: Any, X: Any, *, draws: int | None = None, seed: int = 0) -> pd.DataFrame:
    """Ranks the inputs by how far the prediction moves, on average, when one takes its value from another row.

    The move is in probability for classes, and in standard deviations of the prediction for regression. `draws` is
    the number of swaps tried for each input: by default 256, and fewer on wide tables. No labels are needed.
    Returns the columns `input`, `sensitivity`, `share` and `rank`, the most sensitive input first.
    """
    random = np.random.default_rng(seed)
    probe = Probe(model, X, random)
    count, width = probe.values.shape
    draws = _count("draws", draws, default=int(np.clip(WORK_CELLS // width**2, 2, 256)))
    order = random.permutation(count)
    pairs = np.arange(max(PAIRS, draws))
    # Each lap over a short table pairs its rows at another offset.
    offsets = 1 + random.permutation(count - 1)[pairs // count % (count - 1)]
    rows, donors = order[pairs % count], order[(pairs + offsets) % count]
    chosen, weights = _draw(_gaps(probe, rows, donors), draws, random)

    used, position = np.unique(rows[chosen], return_inverse=True)
    before = probe.predict(used)
    columns = np.repeat(np.arange(width), draws)[:, None]
    after = probe.predict(rows[chosen].ravel(), columns, probe.values[donors[chosen].reshape(-1, 1), columns])
    moves = np.abs(after - before[position.ravel()])
    if probe.classifies:
        moved = moves.sum(axis=1) / 2
    else:
        spread = before.std(axis=0)
        moved = (moves / np.where(spread > 0, spread, 1)).mean(axis=1)
    scores = (moved.reshape(width, draws) * weights).mean(axis=1)
    ranking = pd.DataFrame({"input": probe.names, "sensitivity": scores, "share": scores / (scores.sum() or 1)})
    ranking = ranking.sort_values("sensitivity", ascending=False, kind="stable", ignore_index=True)
    return ranking.assign(rank=np.arange(1, width + 1))


def _gaps(probe: Probe, rows: np.ndarray, donors: np.ndarray) -> np.ndarray:
    """How much each swap changes its input, (inputs, pairs), as a multiple of that input's typical change."""
    first, second = probe.values.T[:, rows], probe.values.T[:, donors]
    differ = (first != second) & ~(np.isnan(first) & np.isnan(second))
    with np.errstate(invalid="ignore"):
        gaps = np.abs(first - second)
    measurable = differ & np.isfinite(gaps)
    measurable[list(probe.levels)] = False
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
    held = {probe.position(name): _listed(values) for name, values in (at or {}).items()}
    if inputs is None:
        names = probe.names if len(probe.names) <= MOST_CURVES else sensitivity(model, X, seed=seed)["input"]
        inputs = [name for name in names if probe.position(name) not in held][:MOST_CURVES]
    asked = inputs if isinstance(inputs, Mapping) else dict.fromkeys(_listed(inputs))
    sweeps = {probe.position(name): values for name, values in asked.items()}
    if both := sweeps.keys() & held.keys():
        raise EvoANNError(f"{probe.names[both.pop()]!r} cannot be both swept and held. Take it out of `at`.")
    settings = [
        ((column, *held), (value, *fixed))
        for column, values in sweeps.items()
        for fixed, value in product(
            product(*held.values()), probe.grid(column, points) if values is None else _listed(values)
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

    names = probe.outputs if outputs is None else _listed(outputs)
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


def _listed(values: Any) -> list[Any]:
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]


def _count(name: str, value: int | None, default: int = 0) -> int:
    value = default if value is None else value
    if not isinstance(value, int | np.integer) or value < 1:
        raise EvoANNError(f"{name} must be a whole number above 0, not {value!r}.")
    return value
