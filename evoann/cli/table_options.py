"""The options for reading a table, shared by every command that reads one. Each is a keyword of `load_dataset`."""

from collections.abc import Callable
from inspect import Parameter, Signature, signature
from typing import Annotated, Any, get_args

import typer

from evoann.cli.questions import prompting

Data = Annotated[
    str,
    typer.Argument(
        metavar="DATA",
        help="A table (CSV, TSV, xlsx, xls, ods, Parquet), a data set file (TOML), "
        "or one of wine, wine-red, wine-white and soy-sauce (simulated).",
    ),
]
Target = Annotated[
    list[str] | None, typer.Option("--target", metavar="COL", help="The column to predict. Repeat for several numbers.")
]
Drop = Annotated[list[str] | None, typer.Option("--drop", metavar="COL", help="A column that is no input. Repeatable.")]
Keep = Annotated[
    list[str] | None, typer.Option("--keep", metavar="COL", help="An input that would be left out. Repeatable.")
]
Group = Annotated[
    str | None,
    typer.Option(
        "--group", metavar="COL", help="Rows that share this value stay in one fold, as those of a farm or batch must."
    ),
]
Independent = Annotated[
    bool, typer.Option("--independent", help="The rows are separate samples: look for no replicates.")
]
Id = Annotated[
    str | None,
    typer.Option("--id", metavar="COL", help="The column that names the samples; or row, to join labels row by row."),
]
Task = Annotated[
    str | None, typer.Option("--task", metavar="TASK", help="classification or regression. Default: from the target.")
]
Sheet = Annotated[str | None, typer.Option("--sheet", metavar="NAME", help="The workbook's sheet to read.")]
Labels = Annotated[
    str | None, typer.Option("--labels", metavar="FILE", help="Take targets and groups from this file, by sample id.")
]
LabelsSheet = Annotated[
    str | None, typer.Option("--labels-sheet", metavar="NAME", help="The sheet that holds the targets and groups.")
]
LabelsId = Annotated[
    str | None, typer.Option("--labels-id", metavar="COL", help="The column of the labels that names the samples.")
]
Header = Annotated[
    str | None, typer.Option("--header", metavar="ROW", help="The header's row, or its rows as FIRST:LAST.")
]
Missing = Annotated[
    list[str] | None, typer.Option("--missing", metavar="TEXT", help="A cell that says this is a gap. Repeatable.")
]
AsTyped = Annotated[
    bool, typer.Option("--as-typed", help="Far values, codes such as -999 and odd first rows are right.")
]
Transpose = Annotated[bool, typer.Option("--transpose", help="The samples are in columns.")]
Columns = Annotated[
    list[str] | None,
    typer.Option("--columns", metavar="FIRST:LAST", help="Take the inputs from these columns. Repeatable."),
]
Spectrum = Annotated[
    str | None,
    typer.Option(
        "--spectrum", metavar="FIRST:LAST", help="These columns are a spectrum; or none. Default: look for one."
    ),
]
Exclude = Annotated[
    list[str] | None, typer.Option("--exclude", metavar="COL=VALUE", help="Leave out these rows, or row=N. Repeatable.")
]
Encoding = Annotated[
    str | None, typer.Option("--encoding", metavar="NAME", help="A text file's encoding, such as gbk or cp1251.")
]
Decimal = Annotated[
    str | None, typer.Option("--decimal", metavar="MARK", help="point or comma, where 1,234 could be read either way.")
]

_OPTIONS = {
    "target": Target,
    "drop": Drop,
    "keep": Keep,
    "group": Group,
    "independent": Independent,
    "id": Id,
    "task": Task,
    "labels": Labels,
    "labels_sheet": LabelsSheet,
    "labels_id": LabelsId,
    "sheet": Sheet,
    "header": Header,
    "transpose": Transpose,
    "columns": Columns,
    "spectrum": Spectrum,
    "exclude": Exclude,
    "missing": Missing,
    "as_typed": AsTyped,
    "encoding": Encoding,
    "decimal": Decimal,
}


# A file of new samples needs only these: the run knows the rest.
FOR_SAMPLES = ("id", "sheet", "header", "transpose", "missing", "encoding", "decimal")


def reads_table(without: tuple[str, ...] = (), only: tuple[str, ...] = tuple(_OPTIONS)) -> Callable[[Any], Any]:
    """Shows Typer these options in place of a command's `**reading`, which then receives them."""

    def declare(command: Any) -> Any:
        *own, _ = (each.replace(kind=Parameter.KEYWORD_ONLY) for each in signature(command).parameters.values())
        options = [
            Parameter(
                name,
                Parameter.KEYWORD_ONLY,
                default=False if get_args(kind)[0] is bool else None,
                annotation=kind,
            )
            for name, kind in _OPTIONS.items()
            if name in only and name not in without
        ]
        command = prompting(command)
        # What is required comes first in --help.
        command.__signature__ = Signature(sorted([*options, *own], key=lambda each: each.default is not each.empty))
        return command

    return declare
