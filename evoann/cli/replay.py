from pathlib import Path
from typing import Annotated

import typer

from evoann.cli.output import Json
from evoann.cli.search_options import Cluster, Jobs, MovedData, RunFolder


def replay(
    run: RunFolder,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The new run folder. Default: one under runs/.")
    ] = None,
    data: MovedData = None,
    jobs: Jobs = -1,
    cluster: Cluster = None,
    json: Json = False,
) -> None:
    """Repeat a finished run exactly, even a timed one."""
    from evoann import experiment
    from evoann.cli.watching import watched

    watched(json, experiment.replay, run, out=out, data=data, n_jobs=jobs, client=cluster)
