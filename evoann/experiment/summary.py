"""A run's result, from the outcomes of its searches."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from evoann.data.table import Outputs
from evoann.experiment.outer import NEVER_TESTED
from evoann.experiment.subject import Subject
from evoann.genome import Evaluation
from evoann.run import FINAL, HeldOut, Run
from evoann.scoring import intervals, scores
from evoann.tables import write_table

SIZES = (1, 2, 3, 5, 10, 15, 20, 30, 50, 100)


def search_names(folds: np.ndarray) -> list[str]:
    return [FINAL, *(f"outer-{fold + 1}" for fold in range(folds.max() + 1))]


def outcome_name(search: str) -> str:
    return f"searches/{search}/outcome"


def size_ladder(population: Sequence[Evaluation], cap: int) -> dict[int, Evaluation]:
    """For each round number of inputs, the best genome that needs no more."""
    fitting = {size: [each for each in population if each.n_inputs <= size] for size in (*SIZES, cap) if size <= cap}
    return {size: found[0] for size, found in fitting.items() if found}


def summarise(run: Run, subject: Subject, folds: np.ndarray, hurried: bool) -> None:
    outcomes = {name: run.read(outcome_name(name)) for name in search_names(folds)}
    tested = [arrays for _, arrays in outcomes.values() if "predictions" in arrays]
    if subject.test_table and subject.test_dataset and subject.test_positions is not None:
        table, dataset, method = subject.test_table, subject.test_dataset, "test file"
        rows, positions, folds = np.arange(len(table.y)), subject.test_positions, np.zeros(len(table.y), int)
    else:
        table, dataset = subject.table, subject.dataset
        method = "hold-out" if NEVER_TESTED in folds else f"{len(tested)} outer folds"
        rows = positions = np.flatnonzero(folds != NEVER_TESTED)
    order = np.argsort(np.argsort(folds[rows], kind="stable"))  # from fold after fold, back to the table's order

    def joined(name: str) -> np.ndarray:
        return np.concatenate([arrays[name] for arrays in tested])[order]

    ids = np.zeros(0, str) if dataset.ids is None else np.array(dataset.ids.iloc[positions].fillna("").tolist(), str)
    held = HeldOut(dataset.rows[positions], ids, folds[rows], table.units[rows], table.y[rows], joined("predictions"))
    data, settings, state, model = run.info["data"], run.info["settings"], run.state(), run.model()
    draws = 100 if hurried else None
    result: dict[str, Any] = {key: data[key] for key in ("task", "rows", "features", "targets", "simulated")} | {
        "data": data["name"],
        "evaluations": len(state.history),
        "test": scores(held.y, held.predictions),
        "intervals": intervals(held.y, held.predictions, held.units, draws),
        "baselines": {name: scores(held.y, each[order]) for name, each in run.read("baselines")[1].items()},
        "scored_on": {"method": method, "rows": len(rows), "units": len(np.unique(held.units))},
        "best": {"metric": settings["metric"], **state.population[0].to_record()},
        "inputs": model.inputs,
        "networks": len(model.members),
        "weights": model.n_weights,
        "chosen_by_outer_folds": _selection(
            table.schema.names, [a["support"] for n, (_, a) in outcomes.items() if n != FINAL]
        ),
        "work": {name: facts["work"] for name, (facts, _) in outcomes.items()},
        "notes": data["notes"] + ([_SEEDED] if settings["starts"] else []),
    }
    if "majority" in result["baselines"]:  # it ranks nothing; pooling the folds' class shares would only add noise
        result["baselines"]["majority"]["auc"] = 0.5
    if table.outputs.classes is None and table.outputs.count > 1:
        names = enumerate(table.outputs.names)
        result["by_target"] = {name: scores(held.y[:, [i]], held.predictions[:, [i]]) for i, name in names}
    if settings["objective"] == "size":
        cap = min(settings["max_features"] or data["features"], data["features"])
        result["sizes"] = [
            {
                "inputs": size,
                "genome": each.id,
                "names": [data["names"][i] for i in each.genome.inputs(data["features"])],
            }
            | {"test": scores(held.y, joined(f"size{size}"))}
            for size, each in size_ladder(state.population, cap).items()
            if all(f"size{size}" in arrays for arrays in tested)
        ]
    write_table(_readable(held, table.outputs), run.folder / "heldout.csv")
    run.write_result(result, held)


_SEEDED = (
    "An earlier run's best structures seeded the final search only. The outer searches started afresh, "
    "since those structures were chosen on their test rows."
)


def _selection(names: Sequence[str], supports: list[np.ndarray]) -> dict[str, int]:
    counts = np.sum(supports, axis=0) if supports else []
    return {name: int(count) for name, count in zip(names, counts, strict=False) if count}


def _readable(held: HeldOut, outputs: Outputs) -> pd.DataFrame:
    columns: dict[str, Any] = (
        {"row": held.rows} | ({"id": held.ids} if len(held.ids) else {}) | {"fold": held.folds + 1}
    )
    if outputs.classes is not None:
        columns |= {"measured": outputs.classes[held.y], "prediction": outputs.classes[held.predictions.argmax(axis=1)]}
        columns |= {f"probability_{label}": held.predictions[:, i] for i, label in enumerate(outputs.classes)}
    else:
        for i, name in enumerate(outputs.names):
            suffix = f"_{name}" if outputs.count > 1 else ""
            columns |= {f"measured{suffix}": held.y[:, i], f"prediction{suffix}": held.predictions[:, i]}
    return pd.DataFrame(columns)
