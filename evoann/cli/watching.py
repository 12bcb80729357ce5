"""What the person sees while a run goes on, and when it ends."""

from collections.abc import Callable
from typing import Any

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from evoann.cli.output import note, print_json, print_table
from evoann.experiment.launch import Interrupted
from evoann.genome import Genome
from evoann.run import Run
from evoann.search.search import Search
from evoann.wording import counted, fitness_name, number, shell_words, some


def watched(json: bool, launch: Callable[..., Run], *arguments: Any, **options: Any) -> None:
    console = Console(stderr=True)
    columns = BarColumn(24), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal, refresh_per_second=5)
    task, last_step = bar.add_task("starting", total=1), -1

    def show(name: str, done: float, search: Search) -> None:
        nonlocal last_step
        state = search.state
        text = f"{name} search: {len(state.history)} evaluated"
        if state.population:
            text += f", best validation {fitness_name(str(search.settings.metric))} {state.population[0].fitness:.4g}"
        bar.update(task, completed=done, description=text)
        if not console.is_terminal and (step := int(done * 6)) > last_step:
            last_step = step
            note(f"{done:4.0%} {text}")

    try:
        with bar:
            run = launch(*arguments, progress=show, **options)
    except Interrupted as stop:
        usable = " The best model so far is saved, with no held-out score yet." if stop.run.has("model") else ""
        note(f"Stopped.{usable} Continue with:\n  {shell_words('evoann', 'resume', stop.run.folder)}")
        raise typer.Exit(130) from None
    if json:
        print_json(run.result)
    else:
        print_result(run)


def print_result(run: Run) -> None:
    result, folder = run.result, run.folder
    simulated = " (simulated data)" if result["simulated"] else ""
    print(
        f"{result['data']}{simulated}: {result['rows']:,} rows, {result['features']:,} inputs, "
        f"{result['task']} of {', '.join(result['targets'])}"
    )
    for remark in result["notes"]:
        print(f"  {remark}")
    scored, baselines = result["scored_on"], result["baselines"]
    print(f"\nHeld-out scores ({scored['method']}, {scored['rows']:,} rows that took no part in their search)")
    print_table(
        ["", "evoann", "95% interval", *baselines],
        [
            [
                name,
                number(value),
                " to ".join(map(number, result["intervals"][name])),
                *(number(each[name]) for each in baselines.values()),
            ]
            for name, value in result["test"].items()
        ],
    )
    if "by_target" in result:
        print("\nBy target")
        print_table(
            ["", *result["test"]], [[name, *map(number, each.values())] for name, each in result["by_target"].items()]
        )
    if "sizes" in result:
        print("\nWhat more inputs buy (held out; one genome each)")
        rows = [
            [each["inputs"], *map(number, each["test"].values()), each["genome"], some(each["names"])]
            for each in result["sizes"]
        ]
        print_table(["at most", *result["test"], "genome", "its inputs"], rows)
    best, genome = result["best"], Genome.from_genes(result["best"]["genome"])
    print(
        f"\nBest genome of {result['evaluations']:,}: id {best['id']}, "
        f"validation {fitness_name(best['metric'])} {best['fitness']:.4g}"
    )
    print(f"  {best['n_inputs']:,} inputs, {genome.coding} coding, {genome.structure}, {best['n_weights']:,} weights")
    needs = (
        "all inputs"
        if len(result["inputs"]) == result["features"]
        else f"{len(result['inputs'])} inputs: {some(result['inputs'])}"
    )
    print(f"Model: {counted(result['networks'], 'network')} from a search on all rows, needing {needs}")
    print(f"\nReport:  {folder / 'report.html'}\nInspect: {shell_words('evoann', 'inspect', folder)}")
    print(f"Predict: {shell_words('evoann', 'predict', folder, 'FILE')}")
