"""`evoann export`: a run's model as a file that works without evoann."""

from pathlib import Path
from typing import Annotated

import typer

from evoann.cli.output import Json, print_json
from evoann.cli.predict import Genome, Overwrite, RunFolder


def export(
    folder: RunFolder,
    out: Annotated[Path, typer.Option("--out", metavar="FILE", help="The file to write.")],
    format: Annotated[
        str | None,
        typer.Option("--format", metavar="NAME", help="onnx, python (NumPy only) or csv. Default: by FILE's suffix."),
    ] = None,
    genome: Genome = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Write a run's model as ONNX, as one Python file, or as a table of weights."""
    import evoann
    from evoann.exporting.formats import format_of
    from evoann.tables.spelling import counted, listed

    run, format = evoann.open_run(folder), format_of(format, out)
    out, model = evoann.export(run, format, out, genome, overwrite), run.model(genome)
    if json:
        size = {"networks": len(model.members), "weights": model.n_weights, "bytes": out.stat().st_size}
        print_json({"run": folder, "format": format, "out": out, "inputs": model.inputs, **size})
        return
    trained = ", trained on simulated data" * run.info["data"]["simulated"]
    print(f"Wrote {out}: {counted(len(model.members), 'network')}, {counted(model.n_weights, 'weight')}{trained}.")
    print(f"It needs {counted(len(model.inputs), 'input')}: {listed(model.inputs, 15)}.")
