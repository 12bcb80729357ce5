from pathlib import Path
from typing import Annotated, Any

import typer

from evoann.cli import search_options as searching
from evoann.cli.output import Json
from evoann.cli.table_options import Data, reads_table


@reads_table()
def search(
    data: Data,
    space: searching.Space = None,
    metric: searching.Metric = None,
    max_features: searching.MaxFeatures = None,
    max_weights: searching.MaxWeights = None,
    objective: Annotated[
        str, typer.Option(metavar="NAME", help="loss, or size to score small networks of each size.")
    ] = "loss",
    strategy: Annotated[str, typer.Option(metavar="NAME", help="genetic, optuna, random or grid.")] = "genetic",
    time: Annotated[float | None, typer.Option(metavar="S", help="Seconds for the whole run.")] = None,
    evaluations: Annotated[
        int | None, typer.Option(metavar="N", help="Candidates in each search. Default: 150; 40 from 2,500 rows.")
    ] = None,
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
    **reading: Any,
) -> None:
    """Evolve a model for a table, and score it on held-out rows."""
    from evoann.cli.watching import watched
    from evoann.experiment import run_search

    watched(
        json,
        run_search,
        data,
        out=out,
        time_budget=time,
        n_evaluations=evaluations,
        strategy=strategy,
        search_space=space,
        max_features=max_features,
        max_weights=max_weights,
        metric=metric,
        objective=objective,
        seed=seed,
        n_jobs=jobs,
        client=cluster,
        test=test,
        test_sheet=test_sheet,
        test_where=test_where,
        start_from=start_from,
        **reading,
    )
