"""`evoann export`: a run's model as a file that works without evoann."""

from pathlib import Path
from typing import Annotated

import typer

from evoann.cli.output import Json, print_json
from evoann.cli.predict import Genome, Overwrite
from evoann.cli.search_options import RunFolder
from evoann.wording import counted, listed


def export(
    folder: RunFolder,
    out: Annotated[Path, typer.Option("--out", metavar="FILE", help="The file to write.")],
    format: Annotated[
        str | None,
        typer.Option(
            "--format", metavar="NAME", help="onnx, python, csv, formula, excel or optuna. Default: by suffix."
        ),
    ] = None,
    genome: Genome = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Write a run's model as ONNX, Python, a table of weights, equations or a workbook; or its search for Optuna."""
    import evoann
    from evoann.exporting.formats import exported_genome, format_of, score_words
    from evoann.families.sparse.network import is_small

    run = evoann.open_run(folder)
    format = format_of(format, out)
    out = evoann.export(run, format, out, genome, overwrite)
    facts = {"run": folder, "format": format, "out": out, "bytes": out.stat().st_size}
    if format == "optuna":
        evaluations = len(run.state().history)
        summary = f"Added a study of {counted(evaluations, 'evaluation')} to {out}"
        return print_json(facts | {"evaluations": evaluations}) if json else print(summary)
    exported = exported_genome(run, format, genome)
    model = run.model(exported)
    score = score_words(run, exported)
    if json:
        facts |= {"inputs": model.inputs, "networks": len(model.members), "weights": model.n_weights}
        return print_json(facts | {"score": score or None})
    trained = ", trained on simulated data" if run.record.data.simulated else ""
    print(f"Wrote {out}: {counted(len(model.members), 'network')}, {counted(model.n_weights, 'weight')}{trained}.")
    if genome is not None and not is_small(model) and not run.model().part(model.members[0].genome):
        print("The run's model does not hold this genome, so these are its networks from validation.")
    if score:
        print(score)
    print(f"It needs {counted(len(model.inputs), 'input')}: {listed(model.inputs, 15)}.")
