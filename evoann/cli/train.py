from pathlib import Path
from typing import Annotated, Any

import typer

from evoann.cli import search_options as searching
from evoann.cli.output import Json
from evoann.cli.table_options import Data, reads_table


@reads_table()
@searching.searches(["metric"])
def train(
    data: Data,
    *,
    genome: Annotated[Path, typer.Option(metavar="FILE", help="A genome file, as `evoann inspect --save` writes it.")],
    new_samples: Annotated[
        bool,
        typer.Option("--new-samples", help="No scored row took part in choosing the genome, so the score is held out."),
    ] = False,
    single: Annotated[
        bool, typer.Option("--single", help="Train exactly one network, and not the mean of several.")
    ] = False,
    seed: searching.Seed = 0,
    jobs: searching.Jobs = -1,
    test: searching.Test = None,
    test_sheet: searching.TestSheet = None,
    test_where: searching.TestWhere = None,
    out: searching.Out = None,
    json: Json = False,
    **options: Any,
) -> None:
    """Train a saved genome on a table, with no search."""
    from evoann import experiment
    from evoann.cli.watching import watched

    held_out = {"test": test, "test_sheet": test_sheet, "test_where": test_where, "new_samples": new_samples}
    watched(json, experiment.train, data, genome, single=single, out=out, seed=seed, n_jobs=jobs, **held_out, **options)
