from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from evoann.cli import search_options as searching
from evoann.cli.output import Json, print_heading, print_json, print_table
from evoann.cli.table_options import reads_table
from evoann.errors import EvoANNError
from evoann.search.options import COMPARED
from evoann.wording import counted, interval_words

if TYPE_CHECKING:
    from evoann.comparison.standings import Standings


@reads_table()
@searching.searches(COMPARED)
def compare(
    data: Annotated[
        list[str], typer.Argument(metavar="DATA | RUN RUN...", help="A table, as for search; or finished runs.")
    ],
    *,
    context: typer.Context,
    time: Annotated[
        float, typer.Option(metavar="S", help="Seconds for the whole comparison. Every search gets an equal share.")
    ] = 45,
    seeds: Annotated[int, typer.Option(metavar="N", help="How many times to repeat each search.")] = 3,
    seed: Annotated[int, typer.Option(metavar="N", help="The first seed, which also sets the outer folds.")] = 0,
    jobs: searching.Jobs = -1,
    cluster: searching.Cluster = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where to save. Default: a new folder under comparisons/.")
    ] = None,
    json: Json = False,
    **options: Any,
) -> None:
    """Compare methods on a table, or set finished runs side by side.

    On a table, the genetic search meets Optuna, random search and ordinary models, on the same held-out rows.
    """
    from evoann import comparison
    from evoann.cli.progress import countdown

    if comparison.are_runs(*data):
        return _compare_runs(context, data, options["metric"], json)
    with countdown("comparison") as progress:
        found = comparison.compare(
            data[0],
            time_budget=time,
            seeds=seeds,
            seed=seed,
            n_jobs=jobs,
            client=cluster,
            out=out or True,
            progress=progress,
            **options,
        )
    out = found.folder
    if json:
        print_json({"folder": str(out), **found.result})
    else:
        print_heading(found.result)
        _print(found.standings)
        print(f"\nSaved in {out}: scores.csv, scores.png, curves.png and comparison.json")


def _compare_runs(context: typer.Context, runs: list[str], metric: str | None, json: bool) -> None:
    from evoann import comparison

    for option in context.command.params:
        source = context.get_parameter_source(str(option.name))
        if option.name not in ("data", "metric", "json") and source and source.name == "COMMANDLINE":
            raise EvoANNError(f"Finished runs are compared as they are. Leave out {option.opts[0]}, or give one table.")
    found = comparison.compare(runs, metric=metric)
    if json:
        return print_json(found.result)
    print_table(["", *found.words.columns], found.words.itertuples())
    print("", *found.verdicts, sep="\n")


def _print(result: "Standings") -> None:
    metric, methods, scored, seeds = result.metric, result.methods, result.scored_on, len(result.seeds)
    print(f"\nHeld-out scores ({scored.method}, {scored.rows:,} rows; searches: {counted(seeds, 'seed')})")
    others = [name for name in methods["genetic"].test if name != metric]
    print_table(
        ["", metric, "95% interval", *others],
        [
            [
                name,
                each.test[metric],
                interval_words(each.intervals[metric]),
                *(each.test[key] for key in others),
            ]
            for name, each in methods.items()
        ],
    )
    print(f"\nPaired differences in {metric}, each method minus genetic")
    print_table(
        ["", "difference", "95% interval", ""],
        [
            [name, f"{gap.value:+.3g}", interval_words(gap.interval, "{:+.3g}".format), gap.verdict]
            for name, each in methods.items()
            if (gap := each.difference)
        ],
    )
    print(f"\nOne fit, on average (each search was given {result.seconds_a_search:.2g} s; --time gives more)")
    costs = ("evaluations", "inputs", "size")
    print_table(
        ["", "seconds", "candidates tried", "inputs", "weights or nodes"],
        [
            [name, f"{each.seconds:.2f}", *(getattr(each, key) and f"{getattr(each, key):,.0f}" for key in costs)]
            for name, each in methods.items()
        ],
    )
    print("", *result.verdicts, sep="\n")
