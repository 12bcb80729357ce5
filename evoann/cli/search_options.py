"""The options of a search, shared by the commands that start one."""

from pathlib import Path
from typing import Annotated

import typer

RunFolder = Annotated[Path, typer.Argument(metavar="RUN", help="A run folder.")]
Space = Annotated[
    str | None, typer.Option("--space", metavar="NAME", help="A search space: a built-in name, or a TOML file.")
]
Metric = Annotated[
    str | None,
    typer.Option(
        "--metric",
        metavar="NAME",
        help="The fitness: log_loss (default), accuracy, balanced_accuracy, auc; or rmse (default), mae, r2.",
    ),
]
MaxFeatures = Annotated[
    int | None, typer.Option("--max-features", metavar="N", help="The most inputs that the model may need.")
]
Seed = Annotated[
    int, typer.Option("--seed", metavar="N", help="With the same seed and evaluations, the result is the same.")
]
Jobs = Annotated[int, typer.Option("--jobs", metavar="N", help="Cores to use. Default: all.", show_default=False)]
Cluster = Annotated[
    str | None, typer.Option("--cluster", metavar="ADDRESS", help="Evaluate on the Dask cluster with this scheduler.")
]
MovedData = Annotated[Path | None, typer.Option("--data", metavar="FILE", help="The run's table, if it has moved.")]
MaxWeights = Annotated[
    int | None, typer.Option("--max-weights", metavar="N", help="The model is one small network of at most N weights.")
]
Test = Annotated[
    Path | None, typer.Option("--test", metavar="FILE", help="Score on this file's rows, not by outer folds.")
]
TestSheet = Annotated[
    str | None,
    typer.Option("--test-sheet", metavar="NAME", help="Score on this sheet: of the --test workbook, or else of DATA."),
]
TestWhere = Annotated[
    str | None,
    typer.Option(
        "--test-where", metavar="COL=VALUE", help="Hold out these rows, such as a harvest year, and score on them."
    ),
]
Out = Annotated[
    Path | None, typer.Option("--out", metavar="DIR", help="The run folder. Default: a new one under runs/.")
]
