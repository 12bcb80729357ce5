"""`evoann predict`: a run's predictions for new samples."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer

from evoann.cli.output import Json, note, print_json, print_table
from evoann.cli.search_options import RunFolder
from evoann.cli.table_options import FOR_SAMPLES, reads_table
from evoann.wording import counted, number

PRINTED_DECIMALS = 4  # of a probability; a file and JSON keep every digit

Genome = Annotated[
    str | None, typer.Option("--genome", metavar="ID", help="In place of the ensemble: small, best, or a genome's id.")
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the --out file if it exists.")]


@reads_table(only=FOR_SAMPLES)
def predict(
    folder: RunFolder,
    file: Annotated[str, typer.Argument(metavar="FILE", help="The samples: CSV, TSV, xlsx, xls, ods or Parquet.")],
    confidence: Annotated[
        float, typer.Option("--confidence", metavar="P", help="How often a class set or interval holds the truth.")
    ] = 0.9,
    only: Annotated[
        str | None,
        typer.Option("--only", metavar="COL=VALUE", help="Predict these rows alone. COL= takes empty cells."),
    ] = None,
    genome: Genome = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Add the three inputs that most drove each prediction.")
    ] = False,
    out: Annotated[Path | None, typer.Option("--out", metavar="FILE", help="Write to this CSV or xlsx file.")] = None,
    overwrite: Overwrite = False,
    json: Json = False,
    **reading: Any,
) -> None:
    """Predict new samples, and say how far each prediction can be trusted."""
    import evoann
    from evoann.exporting.destination import check_destination
    from evoann.reading import Source
    from evoann.storage.tables import write_table

    run = evoann.open_run(folder)
    if out:
        check_destination(out, overwrite, run, [Path(file), Source.of(file).path])
    frame = evoann.predict(run, file, confidence=confidence, genome=genome, explain=explain, only=only, **reading)
    facts, frame.attrs = frame.attrs, {}
    if out:
        write_table(frame, out)
    elif not json:
        write_table(frame.round({name: PRINTED_DECIMALS for name in frame if name.startswith("probability_")}))
    if json:
        samples = frame.astype(object).where(frame.notna(), None).to_dict("records")
        print_json({"run": folder, "rows": len(frame), **facts, "out": out, "predictions": samples})
        return
    if facts["test"]:
        with redirect_stdout(sys.stdout if out else sys.stderr):  # a pipe gets the predictions alone
            _print_test(facts["test"], facts["confidence"], run.record.score_kind)
    for message in facts["notes"]:
        note(message)
    if out:
        note(f"Wrote {counted(len(frame), 'prediction')} to {out}")


def _print_test(test: dict[str, Any], confidence: float | None, score_kind: str) -> None:
    held_out = test["held_out"] or {}
    columns = {"these rows": test, f"the run, {score_kind}": held_out, **test.get("by_target", {})}
    print(f"\nScores on {counted(test['rows'], 'measured row')}")
    metrics = dict.fromkeys(name for each in columns.values() for name in each if isinstance(each[name], float))
    rows = [
        [metric, *("" if each.get(metric) is None else number(each[metric]) for each in columns.values())]
        for metric in metrics
    ]
    print_table(["", *columns], rows)
    if confidence:
        print(f"  Coverage is the share whose interval or set holds the measured value. It should be {confidence:g}.")
    if test["worse_than_held_out"] is False:
        print(f"The errors are within what the run's {score_kind} errors allow.")
