"""A run's result, from the outcomes of its searches."""

import numpy as np

from evoann.experiment.data import ExternalTest
from evoann.reading import Dataset
from evoann.runs import Run
from evoann.runs.records import BestGenome, HeldOutPredictions, ScoredOn, SearchOutcome, SizeScore, Summary
from evoann.scoring.intervals import intervals, scores
from evoann.scoring.outer_folds import FINAL, OuterFold, method_name, tested_rows
from evoann.search.history import Evaluation, Population

SIZES = (1, 2, 3, 5, 10, 15, 20, 30, 50, 100)  # round numbers of inputs, for the size objective's table
HURRIED_RESAMPLES = 100
_SEEDED = (
    "An earlier run's best structures seeded the final search only. The outer searches started afresh, "
    "since those structures were chosen on their test rows."
)


def best_within_sizes(population: Population, max_inputs: int) -> dict[int, Evaluation]:
    """For each round number of inputs, the best genome that needs no more."""
    sizes = [size for size in (*SIZES, max_inputs) if size <= max_inputs]
    fitting = {size: [each for each in population if each.n_inputs <= size] for size in sizes}
    return {size: found[0] for size, found in fitting.items() if found}


def summarise(run: Run, tested: Dataset | ExternalTest, folds: list[OuterFold], hurried: bool) -> None:
    """Score the searches' predictions of the `tested` rows, and finish the run."""
    outcomes = {fold.name: outcome for fold in folds if (outcome := run.outcome(fold.name))}
    scored = [fold for fold in folds if len(fold.test)]
    order = np.argsort(tested_rows(scored))  # from fold after fold, back to the table's order
    held = _held_out(tested, scored, order, [outcomes[fold.name] for fold in scored])
    data, settings, state, model = run.record.data, run.record.settings, run.state(), run.model()
    outputs = tested.table.outputs
    baselines = {name: scores(held.y, each[order]) for name, each in run.baselines().items()}
    if "majority" in baselines:  # it ranks nothing; pooling the folds' class shares would only add noise
        baselines["majority"]["auc"] = 0.5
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
        intervals=intervals(held.y, held.predictions, held.units, HURRIED_RESAMPLES if hurried else None),
        baselines=baselines,
        scored_on=ScoredOn(method=method_name(scored), rows=len(held.y), units=len(np.unique(held.units))),
        best=BestGenome(run.record.metric, state.population[0]),
        inputs=model.inputs,
        networks=len(model.members),
        weights=model.n_weights,
        chosen_by_outer_folds={name: int(count) for name, count in zip(data.names, times_chosen, strict=True) if count},
        work={name: each.spent for name, each in outcomes.items()},
        notes=[*data.notes, _SEEDED] if settings.starts else data.notes,
    )
    if len(outputs.names) > 1:
        targets = enumerate(outputs.names)
        summary.by_target = {name: scores(held.y[:, [i]], held.predictions[:, [i]]) for i, name in targets}
    if settings.objective == "size":
        by_size = [outcomes[fold.name].predictions_by_size for fold in scored]
        max_inputs = min(settings.max_features or data.features, data.features)
        summary.sizes = [
            SizeScore(
                inputs=size,
                genome=best.id,
                names=[data.names[i] for i in best.genome.inputs(data.features)],
                test=scores(held.y, np.concatenate([each[size] for each in by_size])[order]),
            )
            for size, best in best_within_sizes(state.population, max_inputs).items()
            if all(size in each for each in by_size)
        ]
    run.finish(summary, held, outputs)


def _held_out(
    tested: Dataset | ExternalTest, folds: list[OuterFold], order: np.ndarray, outcomes: list[SearchOutcome]
) -> HeldOutPredictions:
    table, rows = tested.table, tested_rows(folds)[order]
    fold_numbers = np.repeat(np.arange(len(folds)), [len(fold.test) for fold in folds])[order]
    predictions = np.concatenate([np.asarray(each.predictions) for each in outcomes])[order]
    ids = np.zeros(0, str) if tested.ids is None else np.array(tested.ids.iloc[rows].fillna("").tolist(), str)
    return HeldOutPredictions(tested.rows[rows], ids, fold_numbers, table.units[rows], table.y[rows], predictions)
