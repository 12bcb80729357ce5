"""The options of a search, shared by the commands that start one."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from evoann.search.options import Option, takes_options

RunFolder = Annotated[Path, typer.Argument(metavar="RUN", help="A run folder.")]
Seed = Annotated[
    int, typer.Option("--seed", metavar="N", help="With the same seed and evaluations, the result is the same.")
]
Jobs = Annotated[int, typer.Option("--jobs", metavar="N", help="Cores to use. Default: all.", show_default=False)]
Cluster = Annotated[
    str | None, typer.Option("--cluster", metavar="ADDRESS", help="Search on the Dask cluster with this scheduler.")
]
MovedData = Annotated[Path | None, typer.Option("--data", metavar="FILE", help="The run's table, if it has moved.")]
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


def _as_flag(option: Option) -> Any:
    metavar = {int: "N", float: "S", str: "NAME"}.get(option.type)
    return Annotated[option.type | None, typer.Option(option.flag, metavar=metavar, help=option.help)]


searches = partial(takes_options, annotate=_as_flag)  # shows Typer the options of a search
