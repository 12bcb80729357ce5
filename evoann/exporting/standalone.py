"""A model exported by evoann. It needs only NumPy.

    predict(X)        labels, or values
    predict_proba(X)  a column for each of FACTS["outputs"]["classes"]

X is any data frame, a dict of columns or a list of dicts, with the names in FACTS["inputs"]; or rows of values in that
order, or in the order of all the training table's inputs. A category is given by its text, a date as one or as
2024-01-31, a gap as None, NaN or "", and a non-detect as -inf, "n.d." or text that begins with "<".
"""

from __future__ import annotations

import base64
import io
import re
import unicodedata
from datetime import datetime, timedelta
from functools import cache, lru_cache
from typing import Any

import numpy as np

BLOCK_CELLS = 2**18
DAY_ZERO = datetime(1899, 12, 30)
ACTIVATIONS: dict[str, Any] = {
    "relu": lambda z: np.maximum(z, 0),
    "linear": lambda z: z,
    "softplus": lambda z: np.logaddexp(0, z),
    "gauss": lambda z: np.exp(-z * z),
    "square": np.square,
    "tanh": np.tanh,
    "logistic": lambda z: 0.5 + 0.5 * np.tanh(0.5 * z),
    "silu": lambda z: z * (0.5 + 0.5 * np.tanh(0.5 * z)),
}
UNIT_SHAPES: dict[str, Any] = {
    "gauss": lambda distance: np.exp(-distance * distance),
    "matern": lambda distance: (1 + distance) * np.exp(-distance),
    "laplace": lambda distance: np.exp(-distance),
}


def predict(X: Any) -> np.ndarray:
    values, classes = _evaluate(X), FACTS["outputs"]["classes"]
    if classes is not None:
        return np.array(classes)[values.argmax(axis=1)]
    return values[:, 0] if values.shape[1] == 1 else values


def predict_proba(X: Any) -> np.ndarray:
    if FACTS["outputs"]["classes"] is None:
        raise ValueError("This is a regression model, so it has no class probabilities. Use predict.")
    return _evaluate(X)


def _evaluate(X: Any) -> np.ndarray:
    values, outputs = _matrix(X), FACTS["outputs"]
    classify = outputs["classes"] is not None
    total = np.zeros((len(values), len(outputs["classes" if classify else "names"])))
    step = max(64, BLOCK_CELLS // max(256, values.shape[1]))
    for start in range(0, len(values), step):
        coded = [_code(values[start : start + step], number) for number in range(len(FACTS["codings"]))]
        for number, member in enumerate(FACTS["members"]):
            last = _forward(coded[member["coding"]], number)
            total[start : start + step] += member["share"] * (_softmax(last) if classify else last)
    if classify:
        return _softmax(FACTS["sharpness"] * np.log(np.maximum(total, 1e-30)))
    total = total * outputs["scale"] + outputs["center"]
    return np.maximum(total, np.where(outputs["never_negative"] or False, 0, -np.inf))


def _code(values: np.ndarray, number: int) -> np.ndarray:
    """Fill gaps, apply asinh, scale, clip outliers, and project, bin or multiply. Then add a 0 or 1 for each level."""
    facts, coding = FACTS["codings"][number], _arrays()[f"coding{number}"]
    treated = _pretreat(values, coding, **facts["pretreatment"]) if "pretreatment" in facts else values
    z, bent = treated[:, coding["numeric"]], coding["knee"] > 0
    z = np.where(np.isnan(z), coding["fill"], np.where(z == -np.inf, coding["floor"], z))
    z[:, bent] = np.arcsinh(z[:, bent] / coding["knee"][bent])
    z = np.clip((z - coding["center"]) * coding["gain"], -facts["limit"], facts["limit"])
    if facts["soft"]:
        z /= np.sqrt(1 + (z / facts["soft"]) ** 2)
    bins = np.clip((z[:, coding["bin_source"]] - coding["bin_middle"]) * coding["bin_slope"], -1, 1)
    first, second = np.triu_indices(z.shape[1] if facts["name"] == "quadratic" else 0)
    flagged = values[:, coding["flag_input"]]
    flags = np.where(coding["flag_level"] < 0, np.isnan(flagged), flagged == coding["flag_level"])
    return np.hstack(
        [z @ coding["projection"] if coding["projection"].size else z, bins, z[:, first] * z[:, second], flags]
    )


def _pretreat(values: np.ndarray, coding: Any, start: int, stop: int, holes: Any, scatter: str, **_: Any) -> np.ndarray:
    """Fill the spectrum's gaps from their neighbours, correct its scatter, and filter the points that are read."""
    reference, spectra, every = coding["reference"], values[:, start:stop], np.arange(stop - start)
    edges = np.array([0, *holes, stop - start])
    if not np.isfinite(spectra).all():
        offsets = np.where(spectra == -np.inf, coding["spectrum_floor"], spectra) - reference
        known, offsets = ~np.isnan(offsets), np.nan_to_num(offsets)
        overall = offsets.sum(axis=1, keepdims=True) / np.maximum(known.sum(axis=1, keepdims=True), 1)
        sums, counts = (_filter(each, np.ones(5), every, edges) for each in (offsets, known))
        spectra = reference + np.where(known, offsets, np.where(counts > 0, sums / np.maximum(counts, 1), overall))
    if scatter != "none":
        spectra, shape = spectra - spectra.mean(axis=1, keepdims=True), reference - reference.mean()
        divisors = spectra.std(axis=1) if scatter == "snv" else spectra @ shape / (shape @ shape + 1e-300)
        spectra = spectra / np.where(divisors == 0, 1, divisors)[:, None]
    treated, points = values.copy(), np.intersect1d(coding["numeric"] - start, every)
    weights = coding["filter"] if len(coding["filter"]) else np.ones(1)
    treated[:, start + points] = _filter(spectra, weights, points, edges)
    return treated


def _filter(spectra: np.ndarray, weights: np.ndarray, points: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """No window crosses one of the `edges`: an end of the axis, or a hole in it."""
    stretch = np.searchsorted(edges, points, side="right")
    first, after = edges[stretch - 1], edges[stretch]
    starts = np.maximum(np.minimum(points - len(weights) // 2, after - len(weights)), first)
    return spectra[:, np.minimum(starts[:, None] + np.arange(len(weights)), after[:, None] - 1)] @ weights


def _radial(coded: np.ndarray, shape: str, arrays: Any) -> np.ndarray:
    scaled, centres = coded * arrays["scales"], arrays["centres"].astype(np.float64)
    squares = np.square(scaled).sum(axis=1, keepdims=True) - 2 * scaled @ centres.T + np.square(centres).sum(axis=1)
    answers, linear = UNIT_SHAPES[shape](np.sqrt(np.maximum(squares, 0))), arrays["linear_weights"]
    return answers @ arrays["unit_weights"] + coded @ linear[:-1] + linear[-1]


def _forward(values: np.ndarray, number: int) -> np.ndarray:
    member, arrays = FACTS["members"][number], _arrays().get(f"member{number}", {})
    weights = arrays.get("", np.zeros(0))
    if "network" in member:
        values = _sparse(values, **member["network"])
        values = np.hstack([np.zeros_like(values), values]) if member["two_classes"] else values
    if "shape" in member:
        values = _radial(values, member["shape"], arrays)
    for depth, units in enumerate(member.get("units", ())):
        size = units * (values.shape[1] + 1)
        layer, weights = weights[:size].reshape(units, -1).astype(np.float64), weights[size:]
        values = values @ layer[:, :-1].T + layer[:, -1]
        if depth < len(member["activations"]):
            values = ACTIVATIONS[member["activations"][depth]](values)
    if "ceiling" in arrays:  # it learnt the logs of the targets
        logs = np.clip(values * arrays["scale"] + arrays["center"], -arrays["ceiling"], arrays["ceiling"])
        return arrays["gain"] * np.sinh(logs) + arrays["offset"]
    return values


def _sparse(coded: np.ndarray, activations: Any, nodes: Any, sources: Any, weights: Any) -> np.ndarray:
    """A link's source is a coded column from 0, the bias at -1, or a node from -2 downwards. Outputs are linear."""
    values = {-1: np.ones(len(coded)), **dict(enumerate(coded.T))}
    for node, activation in enumerate(activations):
        links = [(values[sources[link]], weights[link]) for link in range(len(nodes)) if nodes[link] == node]
        if activation == "product":
            values[-2 - node] = np.prod([source + weight for source, weight in links], axis=0)
        else:
            values[-2 - node] = ACTIVATIONS[activation](sum(source * weight for source, weight in links))
    return np.array([values[-2 - node] for node, each in enumerate(activations) if each == "linear"]).T


def _softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def _matrix(X: Any) -> np.ndarray:
    """A column for each input of the training table: numbers, or the positions of levels."""
    columns, schema = _columns(X), FACTS["schema"]
    others = [name for name in columns if name not in schema["names"]]
    for name in set(FACTS["inputs"]).difference(columns):
        if (found := _find(name, others)) is not None:
            columns[name] = columns[others[found]]
    if absent := [name for name in FACTS["inputs"] if name not in columns]:
        raise ValueError(f"The table lacks the inputs {absent}. Add them, under those names.")
    needed = {name: np.atleast_1d(np.asarray(columns[name])) for name in FACTS["inputs"]}
    values = np.full((max(map(len, needed.values())), len(schema["names"])), np.nan, order="F")
    for i, name in enumerate(schema["names"]):
        if name in needed and name in schema["dates"]:
            values[:, i] = [_day_number(cell, schema["dates"][name]) for cell in needed[name]]
        elif name in needed and schema["levels"][i] is None:
            values[:, i] = _numbers(needed[name], name)
        elif name in needed:
            texts = [_spelling(cell) for cell in np.atleast_1d(np.asarray(columns[name], object))]
            positions = {text: _find(text, schema["levels"][i]) for text in set(texts) if text is not None}
            values[:, i] = np.array([positions.get(text or "") for text in texts], float)
    return values


def _columns(X: Any) -> dict[str, Any]:
    if hasattr(X, "items"):
        return {str(name): column for name, column in X.items()}
    # Arrow, polars and the like; and NumPy's record arrays.
    if (
        names := getattr(X, "column_names", None)
        or getattr(X, "columns", None)
        or getattr(getattr(X, "dtype", None), "names", None)
    ):
        return {name: X[name] for name in names}
    if len(X) and isinstance(X[0], dict):
        return {str(name): [row.get(name) for row in X] for name in {name for row in X for name in row}}
    rows = np.atleast_2d(X if isinstance(X, np.ndarray) else np.array(X, object))
    for names in (FACTS["inputs"], FACTS["schema"]["names"]):
        if rows.shape[1:] == (len(names),):
            return {name: rows[:, i] for i, name in enumerate(names)}
    raise ValueError(f"Expected rows of {len(FACTS['inputs'])} inputs, got an array of shape {rows.shape}.")


def _find(text: str, known: Any) -> int | None:
    """Spelt exactly if it can be, or else alike but for case, spaces and how a number is written."""
    if text in known:
        return known.index(text)
    alike = [at for at, each in enumerate(known) if _key(each) == _key(text)]
    return alike[0] if len(alike) == 1 else None


@cache
def _key(text: str) -> str:
    text = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", text).removesuffix(".")


def _numbers(column: np.ndarray, name: str) -> np.ndarray:
    if column.dtype.kind in "mM":
        raise ValueError(f"Input {name!r} holds dates or times. Turn it into numbers.")
    try:
        numbers = column if column.dtype.kind in "biuf" else np.array([_number(cell) for cell in column.tolist()])
    except (ValueError, TypeError) as error:
        raise ValueError(f"Input {name!r} is numeric, but {error}. Correct that value.") from None
    if (numbers == np.inf).any():
        raise ValueError(f"Input {name!r} holds infinity. Give a number, or NaN for a missing value.")
    return numbers


def _number(cell: Any) -> float:
    text = str(cell).strip().lower()
    if text in ("", "none", "na", "n/a", "<na>"):
        return np.nan
    return -np.inf if text.startswith("<") or text in ("n.d.", "nd") else float(cell)


def _day_number(cell: Any, form: str) -> float:
    """As a spreadsheet counts them, from a date, a day number, or text in the training table's format or in ISO's."""
    text = (_spelling(cell) or "").strip()
    if text.lower() in ("", "na", "n/a", "<na>", "nat"):
        return np.nan
    if re.fullmatch(r"\d{1,6}(\.\d+)?", text):
        return float(text)
    try:
        date = datetime.strptime(text.zfill(8) if text.isdecimal() else text, form)
    except ValueError:
        date = datetime.fromisoformat(text)
    return (date.replace(tzinfo=None) - (date.utcoffset() or timedelta()) - DAY_ZERO) / timedelta(days=1)


def _spelling(cell: Any) -> str | None:
    """A level's text; 2.0 is 2, since one gap turns a column of integers into floats."""
    if isinstance(cell, (float, np.floating)):
        return None if np.isnan(cell) else str(int(cell) if cell.is_integer() else cell)
    return None if cell is None else str(cell)


@lru_cache(maxsize=1)
def _arrays() -> dict[str, dict[str, np.ndarray]]:
    found: dict[str, dict[str, np.ndarray]] = {}
    with np.load(io.BytesIO(base64.b64decode(ARRAYS)), allow_pickle=False) as archive:
        for key in archive.files:
            owner, _, part = key.partition(".")
            found.setdefault(owner, {})[part] = archive[key]
    return found


# The model: its facts, then its codings and weights as a NumPy .npz file in base 64.
FACTS: dict[str, Any] = {}
ARRAYS = """"""
