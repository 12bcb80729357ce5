"""`evoann.optimize`: from a run and a request to the answer, with all that is needed to judge it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from evoann.errors import EvoANNError, whole_number
from evoann.model.ensemble import Model
from evoann.model.surface import plausible_range, quadratic_coding
from evoann.optimization import experiments, genetic
from evoann.optimization.landscape import Balance, Candidates, Landscape
from evoann.optimization.leeway import leeway
from evoann.optimization.region import Region
from evoann.optimization.request import Names, Pairs, Request
from evoann.prediction.basis import RunBasis
from evoann.prediction.frame import predict
from evoann.reading.roles import names_block
from evoann.runs import Run, RunOrFolder, open_run
from evoann.scoring.chance import beats_a_constant
from evoann.scoring.metrics import r2
from evoann.wording import counted, in_prose, number

MAX_INPUTS, MAX_EXPERIMENTS = 100, 500
PROBABILITY_TOLERANCE, INPUT_TOLERANCE = 0.05, 0.02  # what counts as little: in probability; of an input's range
_EDGES = {"low": "the low end of its range", "high": "the high end of its range", "domain": "the edge of the data"}


@dataclass
class Optimum:
    """docs/optimizing.md explains each field."""

    best: dict[str, Any]
    predicted: dict[str, float]
    intervals: dict[str, list[float]]
    confidence: float | None
    outside_domain: bool
    leeway: dict[str, list[Any]]
    edges: dict[str, str]
    best_measured: dict[str, Any] | None
    front: pd.DataFrame | None = field(repr=False)
    next: pd.DataFrame | None = field(repr=False)
    notes: list[str]


def optimize(
    run: RunOrFolder,
    *,
    maximize: Names = None,
    minimize: Names = None,
    aim: Pairs = None,
    within: Pairs = None,
    fix: Pairs = None,
    continuous: Names = None,
    whole: Names = None,
    next: int | None = None,
    seed: int = 0,
) -> Optimum:
    """What `evoann optimize` does. `aim` and `fix` map a name to a value, and `within` to (low, high)."""
    run = open_run(run)
    rng = np.random.default_rng(whole_number("The seed", seed, 0))
    model = _settable_model(run)
    request = Request.read(model, maximize, minimize, aim, within, fix, continuous, whole)
    if next is not None and whole_number("--next", next) > MAX_EXPERIMENTS:
        raise EvoANNError(f"--next proposes {MAX_EXPERIMENTS} experiments at most. Ask for fewer.")
    errors = _held_out_errors(run, request)
    landscape = Landscape(
        request, Region.of(request, run.sample().values, run.record.data.designed), RunBasis(run).domain
    )
    front = genetic.front(landscape, rng) if len(request.goals) > 1 else None
    balance = Balance.of(front.losses if front else np.zeros((1, 1)))
    optimum = genetic.readable(landscape, genetic.best_setting(landscape, balance, rng, front), balance, rng)
    _require_limits(landscape, optimum)

    region, names = landscape.region, model.schema.names
    little = np.r_[
        errors if model.classes_ is None else [PROBABILITY_TOLERANCE] * len(errors), INPUT_TOLERANCE * region.width
    ]
    tolerances = little[[goal.column for goal in request.goals]]
    room = {names[at]: leeway(landscape, optimum, at, tolerances, balance) for at in region.free.tolist()}
    best = model.schema.frame(optimum.settings)
    table = landscape.table(optimum.settings)
    checked = predict(run, best)
    is_blend = region.runs.holds(optimum.settings[:, ~region.categorical])[0]
    found = Optimum(
        best=_readable(landscape, optimum.settings).to_dict("records")[0],  # type: ignore[arg-type]
        predicted=dict(zip(model.outputs.labels, table[0].tolist(), strict=False)),
        intervals=_intervals(run, model, optimum.settings, checked),
        confidence=checked.attrs["confidence"] if model.classes_ is None else None,
        outside_domain=bool(checked["outside_domain"].iloc[0] or not is_blend),
        leeway={name: each.allowed for name, each in room.items()},
        edges={name: each.edge for name, each in room.items() if each.edge},
        best_measured=_best_measured(run, landscape, balance),
        front=_with_predictions(landscape, front.settings) if front else None,
        next=None,
        notes=[],
    )
    if next:
        proposed = experiments.propose(landscape, optimum, balance, experiments.committee(run, model), next, rng)
        found.next = _with_predictions(landscape, proposed)
    found.notes = _notes(run, landscape, optimum, found, tolerances, next)
    return found


def _settable_model(run: Run) -> Model:
    data = run.record.data
    if data.spectrum:
        raise EvoANNError(
            "This run's inputs hold a spectrum, which is measured and cannot be set. Optimize a run on settings."
        )
    if data.features > MAX_INPUTS:
        raise EvoANNError(
            f"optimize takes {MAX_INPUTS} inputs at most, and the run has {data.features:,}. Search with fewer."
        )
    return run.model()


def _held_out_errors(run: Run, request: Request) -> np.ndarray:
    """The RMSE of each output. Those that the request uses must be predicted better than by chance."""
    held, outputs = run.held_out(), request.model.outputs
    truth = held.y if outputs.classes is None else np.eye(outputs.count)[held.y]
    for column in request.outputs_used:
        measured, predicted = truth[:, column], held.predictions[:, column]
        # An optimum needs the values, and not only their order.
        if run.summary.found_nothing or (
            outputs.classes is None and not beats_a_constant(measured, predicted, held.groups)
        ):
            raise EvoANNError(
                f"The model predicts {request.names[column]!r} no better than chance "
                f"({run.record.score_kind} R² {r2(measured, predicted):.2f}), so an optimum would be a guess. "
                "Add runs, or widen the ranges of the inputs."
            )
    return np.sqrt(np.mean((held.predictions - truth) ** 2, axis=0))


def _intervals(run: Run, model: Model, setting: np.ndarray, checked: pd.DataFrame) -> dict[str, list[float]]:
    """Those of `predict`. A design's held-out runs cannot show the shape between them, so it gets room for that too."""
    outputs, sample, found = model.outputs, run.sample(), {}
    for at, name in enumerate(outputs.names):
        if outputs.column("lower", name) not in checked:
            continue
        low, middle, high = (checked[outputs.column(each, name)].iloc[0] for each in ("lower", "prediction", "upper"))
        if run.record.data.has_surface and np.ptp(sample.y[:, at]):
            coding = quadratic_coding(sample.values, model.schema.categorical)
            terms = coding.apply(sample.values)
            new = coding.apply(setting)[0]
            least, most = plausible_range(terms, sample.y[:, at], new, checked.attrs["confidence"])
            low = low + min(least - middle, 0)
            high = high + max(most - middle, 0)
        found[name] = [float(max(low, outputs.floor[at])), float(high)]
    return found


def _require_limits(landscape: Landscape, optimum: Candidates) -> None:
    if optimum.excess[0] > 0:
        request, nearest = landscape.request, landscape.table(optimum.settings)[0]
        limited = [f"{request.names[at]} {number(nearest[at])}" for at in request.limits if at < request.n_outputs]
        raise EvoANNError(
            f"No setting keeps the limits of --within. The nearest gives {in_prose(limited)}. Widen them."
        )


def _beyond_the_data(landscape: Landscape, optimum: Candidates) -> list[str]:
    (low, high), setting = landscape.training_range, optimum.settings[0]
    return [landscape.request.model.schema.names[at] for at in np.flatnonzero((setting < low) | (setting > high))]


def _readable(landscape: Landscape, settings: np.ndarray) -> pd.DataFrame:
    """With categories as text, and whole numbers as integers. A design's block is no setting."""
    table, region = landscape.request.model.schema.frame(settings), landscape.region
    is_whole = (region.has_steps | (region.decimals == 0)) & (settings == np.round(settings)).all(axis=0)
    kinds = zip(table.columns, region.categorical, is_whole | region.categorical, strict=True)
    table = table.astype({name: object if is_category else int for name, is_category, whole in kinds if whole})
    return table.drop(columns=[name for name in table if names_block(name)])


def _with_predictions(landscape: Landscape, settings: np.ndarray) -> pd.DataFrame:
    model = landscape.request.model
    prefix = "predicted" if model.classes_ is None else "probability"
    predicted = pd.DataFrame(model.evaluate(settings), columns=[f"{prefix}_{name}" for name in model.outputs.labels])
    return pd.concat([_readable(landscape, settings), predicted], axis=1)


def _best_measured(run: Run, landscape: Landscape, balance: Balance) -> dict[str, Any] | None:
    """By its measured targets; of those that keep the limits, if any do. Classes have no measured probability."""
    request, sample, region = landscape.request, run.sample(), landscape.region
    if request.model.classes_ is not None:
        return None
    table = np.hstack([sample.y, region.rows])
    broken = sum(
        ((table[:, at] < low) | (table[:, at] > high) for at, (low, high) in request.limits.items()),
        np.zeros(len(table)),
    )
    row = int(np.lexsort((balance(landscape.losses(table)), broken))[0])
    inputs = _readable(landscape, region.rows[[row]]).to_dict("records")[0]
    measured = dict(zip(request.model.outputs.names, sample.y[row].tolist(), strict=True))
    return {"inputs": inputs, "measured": measured, "keeps_limits": not broken[row]}


def _notes(
    run: Run, landscape: Landscape, optimum: Candidates, found: Optimum, tolerances: np.ndarray, next: int | None
) -> list[str]:
    request, region, data = landscape.request, landscape.region, run.record.data
    names, said = request.model.schema.names, ["The model was trained on simulated data."] if data.simulated else []
    if found.outside_domain:
        beyond = _beyond_the_data(landscape, optimum)
        where = (
            f"beyond the measured range of {in_prose(beyond)}"
            if beyond
            else "that is unlike the training rows, or no blend of them"
        )
        said.append(
            f"OUTSIDE THE DATA: the limits lead to a setting {where}. The prediction and its interval may be wrong."
        )
    for edge, words in _EDGES.items():
        if on_edge := [name for name, each in found.edges.items() if each == edge]:
            said.append(f"At {words}: {in_prose(on_edge)}. A better setting may lie beyond; runs there would tell.")
    for goal, loss, tolerance in zip(request.goals, optimum.losses[0], tolerances, strict=True):
        if goal.kind == "aim" and loss > tolerance:
            said.append(f"The aim for {request.names[goal.column]} is missed by {number(loss)}.")
    stepped = [at for at in region.free if region.has_steps[at]]
    if unasked := [names[at] for at in stepped if at + request.n_outputs not in request.whole]:
        steps = "their two levels" if data.designed else "whole numbers, as in the table"
        said.append(f"Kept to {steps}: {in_prose(unasked)}. --continuous COL allows any value between.")
    for name in filter(names_block, names):
        level = request.model.schema.frame(optimum.settings)[name].iloc[0]
        said.append(f"{name} is fitted, and is no setting. The prediction is for {name} {level}.")
    if unused := [name for name in names if name not in request.model.inputs]:
        said.append(f"The model does not use {in_prose(unused)}.")
    if len(region.rows) < data.rows and found.best_measured:
        said.append(f"The best run measured is among the {len(region.rows):,} rows that the run folder keeps.")
    if request.model.classes_ is None and not found.intervals:
        said.append("There are too few runs for an interval.")
    if next and found.next is not None and len(found.next) < next:
        said.append(f"The limits leave only {counted(len(found.next), 'different experiment')}.")
    return said
