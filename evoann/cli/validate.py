from typing import Annotated

import typer

from evoann.cli import search_options as searching
from evoann.cli.output import Json, print_json, print_table
from evoann.wording import data_name


def validate(
    run: searching.RunFolder,
    permutations: Annotated[
        int, typer.Option(metavar="N", help="Shuffles of the labels. The smallest possible p is 1 / (1 + N).")
    ] = 99,
    evaluations: Annotated[
        int | None,
        typer.Option(metavar="N", help="Candidates in each search, on real and shuffled labels. Default: the run's."),
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace a larger test saved in the run.")] = False,
    data: searching.MovedData = None,
    jobs: searching.Jobs = -1,
    cluster: searching.Cluster = None,
    json: Json = False,
) -> None:
    """Test a run against chance: repeat its whole search on shuffled labels."""
    from statistics import median

    from evoann.cli.progress import countdown
    from evoann.comparison import permutation
    from evoann.runs import Run
    from evoann.scoring.metrics import HIGHER_IS_BETTER

    with countdown("permutation test") as progress:
        outcome = permutation.validate(
            run,
            permutations,
            n_evaluations=evaluations,
            overwrite=overwrite,
            data=data,
            n_jobs=jobs,
            client=cluster,
            progress=progress,
        )
    if json:
        return print_json(outcome)
    metric, observed, permuted, p = (outcome[key] for key in ("metric", "observed", "permuted", "p"))
    table, higher = Run(run).record.data, metric in HIGHER_IS_BETTER
    print(
        f"{data_name(table.name, table.simulated)}: held-out {metric} "
        f"({'higher' if higher else 'lower'} is better), at up to {outcome['evaluations']:,} evaluations a search"
    )
    best = (max if higher else min)(permuted)
    print_table(["real labels", "shuffled, median", "shuffled, best"], [[observed, median(permuted), best]])
    matched = permutation.count_as_good(metric, observed, permuted)
    print(f"\n{matched} of {permutations} shuffles scored as well as the real labels: p = {p:.3g}")
    if p <= 0.05:
        print("Chance is an unlikely explanation of the score.")
    elif not matched:
        print("So few shuffles cannot give a smaller p. It takes --permutations 19 to reach 0.05, and 99 for 0.01.")
    else:
        print("The score could be chance: the search does about as well on labels that mean nothing.")
    print(f"Saved: {run / 'validation.json'}")
