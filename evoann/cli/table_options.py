"""The options for reading a table, shared by every command that reads one. Each is a keyword of `load_dataset`."""

from typing import Annotated

import typer

Data = Annotated[
    str,
    typer.Argument(
        metavar="DATA",
        help="A table (CSV, TSV, xlsx, xls, Parquet), a data set file (TOML), "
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
    str | None, typer.Option("--group", metavar="COL", help="Rows that share this value stay in one fold: replicates.")
]
Id = Annotated[str | None, typer.Option("--id", metavar="COL", help="The column that names the samples.")]
Task = Annotated[
    str | None, typer.Option("--task", metavar="TASK", help="classification or regression. Default: from the target.")
]
Sheet = Annotated[str | None, typer.Option("--sheet", metavar="NAME", help="The workbook's sheet to read.")]
Transpose = Annotated[bool, typer.Option("--transpose", help="The samples are in columns.")]
Columns = Annotated[
    str | None, typer.Option("--columns", metavar="FIRST:LAST", help="Take the inputs from this range of columns.")
]
Exclude = Annotated[
    list[str] | None, typer.Option("--exclude", metavar="COL=VALUE", help="Leave out these rows. Repeatable.")
]
Encoding = Annotated[
    str | None, typer.Option("--encoding", metavar="NAME", help="A text file's encoding, such as gbk or cp1251.")
]
Decimal = Annotated[
    str | None, typer.Option("--decimal", metavar="MARK", help="point or comma, where 1,234 could be read either way.")
]
