"""A run's result, from the outcomes of its searches."""

import numpy as np

from evoann.experiment.data import RunData
from evoann.families.sparse.network import is_small, small_network
from evoann.model.surface import is_quadratic
from evoann.prediction.domain import Domain
from evoann.runs import Run
from evoann.runs.records import (
    SMALL,
    BestGenome,
    HeldOutPredictions,
    ScoredOn,
    SearchOutcome,
    SizeScore,
    SmallScore,
    Summary,
)
from evoann.scoring.baselines import linear_model
from evoann.scoring.intervals import METHOD, MIN_GROUPS_TO_TELL, intervals, scores
from evoann.scoring.metrics import constant_predictions, rmse
from evoann.scoring.outer_folds import FINAL, OuterFold, method_name, tested_rows
from evoann.scoring.single_input import dominant_input
from evoann.search.libraries import single_blas_thread
from evoann.wording import counted

GROUP_METRICS = ("accuracy", "log_loss", "rmse", "mae")
MAX_SCORED_GROUPS = 12  # more would be a list that nobody reads; heldout.csv has them all


def summarise(run: Run, run_data: RunData, folds: list[OuterFold]) -> None:
    """Score the searches' predictions of their test rows, and finish the run."""
    outcomes = {fold.name: outcome for fold in folds if (outcome := run.outcome(fold.name))}
    scored_folds = [fold for fold in folds if len(fold.test)]
    scored = [outcomes[fold.name] for fold in scored_folds]
    order = np.argsort(tested_rows(scored_folds))  # from fold after fold, back to the table's order
    held = _held_out(run_data, scored_folds, order, scored)
    baselines = {"linear": np.concatenate([np.asarray(each.linear) for each in scored])}
    baselines["majority" if held.y.ndim == 1 else "mean"] = constant_predictions(held.y, held.predictions.shape[1])
    data = run.record.data
    settings = run.record.settings
    state = run.state()
    model = run.model()
    max_inputs = min(settings.max_features or data.features, data.features)
    times_chosen = sum((each.support for name, each in outcomes.items() if name != FINAL), np.zeros(data.features, int))
    summary = Summary(
        task=data.task,
        rows=data.rows,
        features=data.features,
        targets=data.targets,
        simulated=data.simulated,
        data=data.name,
        evaluations=len(state.history),
        test=scores(held.y, held.predictions),
        intervals=intervals(held.y, [held.predictions], held.groups),
        baselines={name: scores(held.y, each[order]) for name, each in baselines.items()},
        better_than_chance=run.record.verdict_on(held),
        scored_on=ScoredOn(method=_method(run, scored_folds), rows=len(held.y), units=len(np.unique(held.groups))),
        best=BestGenome(run.record.metric, state.population[0]),
        inputs=model.inputs,
        derived=model.derived,
        networks=len(model.members),
        weights=model.n_weights,
        chosen_by_outer_folds={name: int(count) for name, count in zip(data.names, times_chosen, strict=True) if count},
        work={name: each.spent for name, each in outcomes.items()},
        notes=data.notes + _cautions(run, run_data, held),
        linear_model=linear_model(run_data.table.under_cap(settings.max_features)),
        linear_inputs=max_inputs if max_inputs < data.features else None,
        held_out=run.record.held_out,
        interval_method=METHOD,
        by_group=_by_group(held, data.targets),
    )
    if len(data.targets) > 1:
        targets = enumerate(data.targets)
        summary.by_target = {name: scores(held.y[:, [i]], held.predictions[:, [i]]) for i, name in targets}
    if small := {
        name: np.concatenate([each.small_predictions[name] for each in scored])[order]
        for name in scored[0].small_predictions
    }:
        run.write_small_held_out(small)
        summary.small = None if is_quadratic(model) else _small_score(run, held, small[SMALL])
        summary.sizes = _by_size(run, held.y, small, scored) or None
    with single_blas_thread():
        run.write_domain(Domain.of(model, run.sample()))
    run.finish(summary, held, baselines, model.outputs)


def _held_out(
    data: RunData, folds: list[OuterFold], order: np.ndarray, outcomes: list[SearchOutcome]
) -> HeldOutPredictions:
    table, rows, tested = folds[0].tested, tested_rows(folds)[order], data.test or data.dataset
    fold_numbers = np.repeat(np.arange(len(folds)), [len(fold.test) for fold in folds])[order]
    predictions = np.concatenate([np.asarray(each.predictions) for each in outcomes])[order]
    ids = np.array([] if tested.ids is None else tested.ids.iloc[rows].fillna("").tolist(), str)
    group_names = np.array([] if tested.group_names is None else tested.group_names[rows], str)
    return HeldOutPredictions(
        tested.rows[rows], ids, fold_numbers, table.groups[rows], table.y[rows], predictions, group_names
    )


def _method(run: Run, folds: list[OuterFold]) -> str:
    data = run.record.data
    if data.test_where:
        return f"test rows where {data.test_where}"
    if data.test_sheet:
        return f"test sheet {data.test_sheet!r}"
    return method_name(folds) if run.record.held_out else method_name(folds).replace("hold-out", "one split")


def _cautions(run: Run, data: RunData, held: HeldOutPredictions) -> list[str]:
    said, record = [run.record.caution] if run.record.caution else [], run.record
    if name := dominant_input(data.table, held.y, held.predictions):
        said.append(
            f"{name!r} alone does nearly all the work. If it records how samples were handled, or follows from the "
            "target, leave it out with --drop."
        )
    groups = len(np.unique(held.groups))
    if groups < MIN_GROUPS_TO_TELL:
        said.append(
            f"The score rests on {counted(groups, record.data.group_noun)}: too few to tell it from a baseline's."
        )
    if record.settings.starts and not record.data.has_test_rows:
        said.append(
            "An earlier run's best structures seeded the final search only. The outer searches started afresh, "
            "since those structures were chosen on their test rows."
        )
    return said


def _by_group(held: HeldOutPredictions, targets: list[str]) -> dict[str, dict[str, int | float]] | None:
    """Only the scores that mean something in a group, which may have one class or one value of the target."""
    names = np.unique(held.group_names)
    if not 0 < len(names) <= MAX_SCORED_GROUPS:
        return None
    found = {}
    for name in names.tolist():
        rows = held.group_names == name
        y, predictions = held.y[rows], held.predictions[rows]
        if len(targets) > 1:
            own = {f"rmse {target}": rmse(y[:, i], predictions[:, i]) for i, target in enumerate(targets)}
        else:
            own = {key: each for key, each in scores(y, predictions).items() if key in GROUP_METRICS}
        found[name] = {"rows": int(rows.sum())} | own
    return found


def _small_score(run: Run, held: HeldOutPredictions, predictions: np.ndarray) -> SmallScore:
    model = run.model(SMALL)
    evolution = run.evolution()
    assert is_small(model) and evolution
    return SmallScore(
        weights=model.n_weights,
        inputs=model.inputs,
        test=scores(held.y, predictions),
        intervals=intervals(held.y, [predictions], held.groups),
        structure=small_network(model).structure,
        evaluations=evolution.evaluations,
    )


def _by_size(run: Run, y: np.ndarray, small: dict[str, np.ndarray], scored: list[SearchOutcome]) -> list[SizeScore]:
    """Each network that the final search chose comes once, at the smallest size that allows it."""
    found: dict[int, SizeScore] = {}
    for name in [name for name in small if name != SMALL]:
        model = run.model(name)
        size = SizeScore(
            weights=int(name.removeprefix(f"{SMALL}-")),
            inputs=len(model.inputs),
            genome=name,
            names=model.inputs,
            test=scores(y, small[name]),
            same_inputs=sum(np.array_equal(each.small_supports[name], model.support_) for each in scored),
        )
        found.setdefault(model.members[0].genome, size)
    return list(found.values())
