"""Coverage and width of conformal predictions, and the domain check's flags, on rows that a run never saw.

python benchmarks/trust.py DATA_FOLDER
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from suites import Table, add_data_argument, load_tables

import evoann
from evoann.data.folds import assign_folds
from evoann.data.table import Table as NumericTable
from evoann.prediction.calibration import SET_SEPARATOR
from evoann.runs import Run

FOLDS = 4
CONFIDENCES = (0.8, 0.9, 0.95)


def folds(data: Table, runs: Path, evaluations: int) -> Iterator[tuple[Run, pd.DataFrame]]:
    """For each fold, a run on the other rows, and its own rows. Copies and replicates share a fold."""
    table, task = data.x.copy().assign(target=data.y), "classification" if data.classify else "regression"
    units = NumericTable.build(data.x, data.y, task).groups
    # Not stratified: that would make the test rows more like the training rows than new ones are.
    fold = assign_folds(units, np.zeros(len(units), int), FOLDS, np.random.default_rng(0))
    for number in range(FOLDS):
        out = runs / f"{data.name}-{number}"
        if not out.exists():
            # Shuffled, since the test rows are drawn at random too: a table in order might count as a log.
            table[fold != number].sample(frac=1, random_state=0).to_csv(file := out.with_suffix(".csv"), index=False)
            evoann.run_search(file, target="target", task=task, n_evaluations=evaluations, n_jobs=1, out=out)
        yield evoann.open_run(out), table[fold == number]


def measure(run: Run, test: pd.DataFrame) -> pd.DataFrame:
    """One row for each test row."""
    found = {}
    for confidence in CONFIDENCES:
        result = evoann.predict(run, test, confidence=confidence)
        if "prediction_set" in result:
            sets = result["prediction_set"].str.split(SET_SEPARATOR, regex=False)
            covered = [str(label) in labels for label, labels in zip(test["target"], sets, strict=True)]
            width = sets.str.len()
        else:
            covered = test["target"].between(result["lower"], result["upper"])
            width = (result["upper"] - result["lower"]) / run.model().outputs.scale[0]
        found[f"cover {confidence}"] = covered
        if confidence == 0.9:
            found["width 0.9"] = width
    return pd.DataFrame(found | {"flagged": result["outside_domain"]} | wrong_units(run, test))


def wrong_units(run: Run, test: pd.DataFrame) -> dict[str, pd.Series]:
    """Whether a row is flagged and the right input blamed, once a random non-zero cell is 1,000 times off."""
    numbers = test[run.model().inputs].select_dtypes("number").astype(float)
    draws = np.random.default_rng(0).random(numbers.shape) * (numbers.abs() > 0)
    wrong, found = draws.idxmax(axis=1), {}
    for name, factor in (("x1000", 1e3), ("/1000", 1e-3)):
        changed = numbers.mask(wrong.to_numpy()[:, None] == numbers.columns.to_numpy(), numbers * factor)
        found[name] = evoann.predict(run, test.assign(**changed), confidence=None)["outside_input"] == wrong
    return found


def garlic(run: Run, test: pd.DataFrame, strawberries: pd.DataFrame) -> dict[str, pd.Series]:
    manganese = next(name for name in test if name.startswith("Mn"))
    cases = {
        "held-out garlic": test,
        "Mn 1,000 times too small": test.assign(**{manganese: test[manganese] / 1000}),
        "strawberries": strawberries,
    }
    return {name: evoann.predict(run, rows)["outside_domain"] for name, rows in cases.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add_data_argument(parser)
    parser.add_argument("--suite", default="core")
    parser.add_argument("--evaluations", type=int, default=12)
    parser.add_argument("--runs", type=Path, help="Keep the runs in this folder, and reuse those that it holds.")
    arguments = parser.parse_args()
    results, cases = {}, []
    with tempfile.TemporaryDirectory() as scratch:
        (runs := arguments.runs or Path(scratch)).mkdir(parents=True, exist_ok=True)
        for data in load_tables(arguments.data, arguments.suite):
            parts = list(folds(data, runs, arguments.evaluations))
            results[data.name] = pd.concat([measure(*part) for part in parts]).mean()
            if data.name == "slovenia_garlic":
                strawberries = next(load_tables(arguments.data, names=["slovenia_strawberry"])).x
                cases = [garlic(*part, strawberries) for part in parts]
    table = pd.DataFrame(results).T
    table.loc["mean"] = table.mean()
    print(table.to_string(float_format="{:.3f}".format))
    for confidence in CONFIDENCES:
        gap = (table[f"cover {confidence}"].drop("mean") - confidence).abs().mean()
        print(f"Mean absolute gap between coverage and {confidence}: {gap:.3f}")
    for name in cases[0] if cases else ():
        print(f"Flagged, {name}: {pd.concat([case[name] for case in cases]).mean():.3f}")


if __name__ == "__main__":
    main()
