from typing import Annotated

import typer

from evoann.cli.output import Json
from evoann.cli.search_options import Cluster, Jobs, MovedData, RunFolder


def resume(
    run: RunFolder,
    evaluations: Annotated[
        int | None, typer.Option(metavar="N", help="Extend each search to this many candidates in all.")
    ] = None,
    time: Annotated[float | None, typer.Option(metavar="S", help="Extend the run by this many seconds.")] = None,
    data: MovedData = None,
    jobs: Jobs = -1,
    cluster: Cluster = None,
    json: Json = False,
) -> None:
    """Continue a stopped run, or extend a finished one."""
    from evoann import experiment
    from evoann.cli.watching import watched

    watched(
        json,
        experiment.resume,
        run,
        time_budget=time,
        n_evaluations=evaluations,
        data=data,
        n_jobs=jobs,
        client=cluster,
    )
