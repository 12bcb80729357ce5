"""The benchmark tables. docs/benchmarks.md describes the data folder, and where each table is published."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold

# The suite for networks of 30 weights: tables with one output.
SMALL = [
    *("airfoil", "aniline_coupling", "concrete", "credit_g", "pac_retention", "pima", "plasma_lcms"),
    *("qsar_fish_toxicity", "rice_taste", "sacurine_lcms", "slovenia_garlic", "slovenia_strawberry", "sonar"),
    *("tecator_meat", "wine_quality_red_binary"),
]


@dataclass
class Table:
    name: str
    x: pd.DataFrame
    y: np.ndarray  # class numbers, or values
    classify: bool
    folds: np.ndarray | None = None  # TabArena's own

    def splits(self, seed):
        """Three pairs of training and test rows. Equal rows share a fold."""
        copies = pd.factorize(pd.util.hash_pandas_object(self.x, index=False))[0]
        folds = (StratifiedGroupKFold if self.classify else GroupKFold)(3, shuffle=True, random_state=seed)
        return list(folds.split(self.x, self.y, copies))


def add_data_argument(parser):
    parser.add_argument("data", type=Path, help="a folder with manifest.csv and tables/")
    return parser


def load_tables(folder, suite="core", names=None):
    manifest = pd.read_csv(folder / "manifest.csv", keep_default_na=False)
    names = names or (SMALL if suite == "small" else None)
    for entry in manifest[manifest["name"].isin(names) if names else manifest["suite"] == suite].itertuples():
        frame, classify = pd.read_csv(folder / "tables" / f"{entry.name}.csv"), entry.task == "classification"
        y = pd.factorize(frame[entry.target], sort=True)[0] if classify else frame[entry.target].to_numpy(float)
        yield Table(entry.name, frame.drop(columns=[entry.target, *filter(None, entry.drop.split("|"))]), y, classify)


def load_arena(folder):
    for entry in pd.read_csv(folder / "manifest.csv", keep_default_na=False).itertuples():
        texts = dict.fromkeys(filter(None, entry.categorical.split("|")), str)
        frame = pd.read_csv(folder / "tables" / f"{entry.name}.csv", dtype=texts, keep_default_na=False, na_values=[""])
        folds, y, classify = frame.pop("fold").to_numpy(), frame.pop(entry.target), entry.task == "classification"
        yield Table(
            entry.name, frame, pd.factorize(y, sort=True)[0] if classify else y.to_numpy(float), classify, folds
        )
