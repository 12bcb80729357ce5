"""What the person sees while a run goes on, and when it ends."""

from collections.abc import Callable, Mapping
from textwrap import indent
from typing import Any

import typer

from evoann.cli.live import LiveSearch
from evoann.cli.output import note, print_heading, print_json, print_table
from evoann.cli.progress import INTERRUPTED
from evoann.experiment.launch import Interrupted
from evoann.families.formula import formula
from evoann.inspection import Findings
from evoann.model.surface import is_quadratic
from evoann.progress import progress_bar
from evoann.runs import Run
from evoann.runs.records import Summary
from evoann.scoring.metrics import fitness_name, score_form, with_interval
from evoann.scoring.outer_folds import FINAL
from evoann.search.search import Search
from evoann.wording import counted, in_prose, interval_words, like, shell_words


def watched(json: bool, launch: Callable[..., Run], *arguments: Any, **options: Any) -> None:
    live = LiveSearch()

    def show_search(name: str, done: float, search: Search | None) -> None:
        if name == FINAL and search and not search.plan.given and not show.disable:
            show.above = live.text(search)
        show(done, f"{name} search: {search.progress_words}" if search and not search.plan.given else name)

    try:
        with progress_bar("starting", lines=6) as show:
            run = launch(*arguments, progress=show_search, **options)
    except Interrupted as stop:
        usable = " The best model so far is saved, with no held-out score yet." if stop.run.has_model else ""
        usable = " The last finished result stands." if stop.run.finished else usable
        note(f"Stopped.{usable} Continue with:\n  {shell_words('evoann', 'resume', stop.run.folder)}")
        raise typer.Exit(INTERRUPTED) from None
    if json:
        print_json(run.result)
        return
    findings = Findings(run)
    print(f"{findings.verdict()}\n")
    print_heading(run.result)
    _print_scores(findings)
    if run.summary.found_nothing:
        print("\nNo inputs are named: a search chooses some from noise too. More samples may show a weak signal.")
        print(f"\nReport:  {run.folder / 'report.html'}")
        return
    _print_small(run)
    _print_derived(findings)
    if run.summary.sizes:
        _print_sizes(run.summary)
    if run.record.settings.only_small and (small := run.summary.small):
        origin = "as given" if run.record.settings.genome else f"the best of {small.evaluations:,}"
        print(f"\nModel: one network of {counted(small.weights, 'weight')}, {origin}\n")
        print(indent(formula(run.model(), notes=False), "  "))
    elif is_quadratic(findings.model):
        print("\nModel: a quadratic, in the table's own units\n")
        print(indent(formula(findings.model, notes=False), "  "))
    else:
        _print_model(run.summary, bool(run.record.settings.genome))
        _print_relations(findings)
    print(f"\nReport:  {run.folder / 'report.html'}\nInspect: {shell_words('evoann', 'inspect', run.folder)}")
    if run.summary.small:
        print(f"Formula: {shell_words('evoann', 'inspect', run.folder, '--genome', 'small')}")
    print(f"Predict: {shell_words('evoann', 'predict', run.folder, 'FILE')}")
    if run.record.data.has_surface:
        print(f"Optimum: {shell_words('evoann', 'optimize', run.folder, '--maximize', run.summary.targets[0])}")


def _print_scores(findings: Findings) -> None:
    run, summary = findings.run, findings.summary
    scored = summary.scored_on
    if run.record.held_out:
        work = "training" if run.record.settings.genome else "search"
        print(f"\nHeld-out scores ({scored.method}, {scored.rows:,} rows that took no part in their {work})")
    else:
        print(f"\nValidation scores ({scored.method}, {scored.rows:,} rows): not held out")
    rows = []
    for metric, value in summary.test.items():
        written = score_form(metric, value)
        interval = interval_words(summary.intervals[metric], written)
        rows.append([metric, written(value), interval, *(written(each[metric]) for each in summary.baselines.values())])
    print_table(["", "evoann", "95% interval", *summary.baselines], rows)
    if summary.linear_model:
        print(f"  The linear model is {summary.linear_name}.")
    if summary.linear_words:
        print(f"  The linear model had {summary.linear_words}.")
    _print_errors(findings)
    if summary.by_group:
        print("\nBy group")
        header = ["", *next(iter(summary.by_group.values()))]
        print_table(header, [[name, *_cells(each, summary)] for name, each in summary.by_group.items()])


def _cells(scores: Mapping[str, float], summary: Summary) -> list[str]:
    return [summary.written(name, value) for name, value in scores.items()]


def _print_sizes(summary: Summary) -> None:
    sizes, searches = summary.sizes or [], len(summary.work) - 1
    print("\nWhat more weights buy (held out; one network each)")
    if searches:
        print("  Each outer search chose its own inputs: these score the choosing, and no one set.")
    rows = [[each.weights, each.inputs, *_cells(each.test, summary)] for each in sizes]
    print_table(["weights, at most", "inputs", *summary.test], rows)
    print("\nThe inputs that the search on all rows chose")
    agreeing = [
        f"{each.same_inputs} of {searches}" if searches and each.same_inputs is not None else "" for each in sizes
    ]
    rows = [[each.genome, same, in_prose(each.names)] for each, same in zip(sizes, agreeing, strict=True)]
    print_table(["genome", "outer searches agreeing" if any(agreeing) else "", "inputs"], rows)
    print("  To keep one set: evoann inspect RUN --genome NAME --save FILE.toml, and then evoann train.")


def _print_errors(findings: Findings) -> None:
    """As a calibration is quoted."""
    if findings.summary.task == "regression":
        for each in findings.errors().itertuples(index=False):
            written = like(each[1])
            figures = f"{findings.summary.error_name} {written(each[1])}, bias {written(each.bias)}, RPD {each.rpd:.2f}"
            fit = f", R² {each.r2:z.3f}" if findings.summary.by_target else ""
            print(f"  {each.target}: {figures}{fit}")
    if words := findings.dominant_error():
        print(f"  {words}")


def _print_small(run: Run) -> None:
    """Under the ensemble's score, its own."""
    small = run.summary.small
    if small and not run.record.settings.only_small:
        metric = run.record.headline_metric
        size = f"{counted(small.weights, 'weight')} on {counted(len(small.inputs), 'input')}"
        print(f"Small network, {size}: {metric} {with_interval(metric, small.test[metric], small.intervals[metric])}")


def _print_derived(findings: Findings) -> None:
    if findings.summary.derived and not findings.run.record.settings.genome:
        outer = len(findings.summary.work) - 1
        print("\nDerived inputs")
        for text, agreeing in findings.derived().itertuples(index=False):
            print(f"  {text}" + (f"  ({agreeing} of {outer} outer searches joined the same inputs)" if outer else ""))


def _print_model(summary: Summary, is_given: bool) -> None:
    metric, best = summary.best
    genome, fitness = best.genome, fitness_name(metric, len(summary.targets))
    chosen = f"Best genome of {summary.evaluations:,}: id {best.id}, validation {fitness} {best.fitness:.4g}"
    print("\nThe given genome" if is_given else f"\n{chosen}")
    print(f"  {best.n_inputs:,} inputs, {genome.coding} coding, {genome.structure}, {best.n_weights:,} weights")
    if genome.treatment.words:
        print(f"  pretreatment: {genome.treatment.words}")
    needs = "all inputs"
    if len(summary.inputs) < summary.features:
        needs = f"{len(summary.inputs)} inputs: {in_prose(summary.inputs)}"
    origin = "trained" if is_given else "from a search"
    print(f"Model: {counted(summary.networks, 'network')} {origin} on all rows, needing {needs}")


def _print_relations(findings: Findings) -> None:
    summary, parts = findings.summary, ["The scores and `predict` are the model's."]
    if not findings.run.record.settings.genome:
        share = sum(each.share for each in findings.genomes.members(summary.best.evaluation.id))
        parts.append(f"The best genome is {share:.0%} of it." if share else "The best genome won no place in it.")
    if summary.small:
        parts.append("The small network imitates it.")
    print(*parts)
