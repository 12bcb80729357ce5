from pathlib import Path
from typing import Annotated, Any

import typer

from evoann.cli import search_options as searching
from evoann.cli.output import Json
from evoann.cli.table_options import Data, reads_table

USUAL_SEARCHES = 6  # of a run. Their processes are started first, so that all import at once


@reads_table()
@searching.searches()
def search(
    data: Data,
    *,
    seed: searching.Seed = 0,
    jobs: searching.Jobs = -1,
    cluster: searching.Cluster = None,
    test: searching.Test = None,
    test_sheet: searching.TestSheet = None,
    test_where: searching.TestWhere = None,
    start_from: Annotated[
        Path | None,
        typer.Option("--from", metavar="RUN", help="Seed the final search with this run's best structures."),
    ] = None,
    out: searching.Out = None,
    json: Json = False,
    **options: Any,
) -> None:
    """Evolve a model for a table, and score it on held-out rows."""
    from evoann import processes

    if not (cluster or test or test_sheet or test_where or options["n_evaluations"]):
        processes.start(min(processes.cores_for(jobs), USUAL_SEARCHES) - 1)

    from evoann.cli.watching import watched
    from evoann.experiment import run_search

    watched(
        json,
        run_search,
        data,
        out=out,
        seed=seed,
        n_jobs=jobs,
        client=cluster,
        test=test,
        test_sheet=test_sheet,
        test_where=test_where,
        start_from=start_from,
        **options,
    )
