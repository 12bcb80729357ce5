from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING, Annotated, Any

import typer

from evoann.cli.output import Json, print_json, print_table
from evoann.cli.search_options import RunFolder
from evoann.wording import counted, data_name, in_prose, shell_words

if TYPE_CHECKING:
    import pandas as pd

    from evoann.inspection import Genomes

MAX_ROWS, MAX_UNITS = 30, 8  # printed without --full


def inspect(
    run: RunFolder,
    genome: Annotated[str | None, typer.Option(metavar="ID", help="Show one genome: small, best, or its id.")] = None,
    top: Annotated[int, typer.Option(min=1, metavar="N", help="How many of the best genomes to list.")] = 10,
    save: Annotated[
        Path | None, typer.Option(metavar="FILE.toml", help="Write that genome as editable text, for `evoann train`.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the --save file if it exists.")] = False,
    fold: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Show its weights in this inner fold, not those in the model."),
    ] = None,
    full: Annotated[bool, typer.Option("--full", help="Cut no table or list short.")] = False,
    json: Json = False,
) -> None:
    """Show a run's networks and best genomes; or show or save one genome."""
    from evoann.cli.small import show_small
    from evoann.inspection import Genomes

    if save:
        return _save(run, genome or "best", save, overwrite, json)
    genomes = Genomes(run)
    record, data = genomes.run.record, genomes.run.record.data
    facts = {"run": str(run), "data": data.name, "simulated": data.simulated, "status": record.status}
    facts |= {"metric": record.metric, "evaluations": len(genomes.history)}
    is_model = genome is None and record.settings.only_small and genomes.run.has_small
    if is_model or genomes.run.small_name(genome):
        return show_small(genomes.run, genome or "small", facts, full, json)
    if genome is None:
        tables = {"top": genomes.top(top), "front": genomes.front(), "ensemble": genomes.ensemble()}
        tables["networks"] = genomes.networks()
        facts["formula"] = genomes.formula
    else:
        found = genomes.genome(genome)
        tables = {"ancestry": genomes.ancestry(genome)}
        layers = genomes.weights(genome, fold) if found["kept"] else []
        own = [] if fold else genomes.networks().query("genome == @found.id")["network"].tolist()
        facts |= {"genome": found.to_dict(), "fold": None if own else fold or 1, "network": next(iter(own), None)}
    if json:
        if genome is not None:
            facts["weights"] = [_as_json(layer) for layer in layers] or None
        return print_json(facts | {name: table.to_dict("records") for name, table in tables.items()})
    _print_heading(genomes)
    if genome is None:
        _print_overview(genomes, tables["top"], tables["front"], full)
    else:
        _print_genome(genomes, found, full)
        print("\nAncestry, the newest first")
        _print_genomes(tables["ancestry"], full)
        if genomes.has_scales(genome):
            _print_scales(genomes.scales(genome), full)
        else:
            whose = f"network {own[0]} of the model" if own else f"inner fold {fold or 1}'s network"
            _print_weights(genomes, layers, whose, full)


def _save(run: Path, genome: str, path: Path, overwrite: bool, json: bool) -> None:
    from evoann.inspection import save_genome

    path = save_genome(run, genome, path, overwrite)
    if json:
        return print_json({"run": run, "genome": genome, "saved": path})
    print(f"Wrote {path}. Train it with: {shell_words('evoann', 'train', 'DATA', '--target', 'COL', '--genome', path)}")


def _as_json(layer: "pd.DataFrame") -> dict[str, object]:
    return {"units": list(layer.index), "columns": list(layer.columns), "values": layer.to_numpy()}


def _print_heading(genomes: "Genomes") -> None:

    run, data = genomes.run, genomes.run.record.data
    lost = [(sum(each.status == status for each in genomes.history), status) for status in ("dropped", "failed")]
    work = ", ".join([counted(len(genomes.history), "evaluation"), *(f"{n:,} {status}" for n, status in lost if n)])
    name = data_name(data.name, data.simulated)
    work = "It trained one given genome" if run.record.settings.genome else f"Final search: {work}"
    print(f"{name}: {counted(data.rows, 'row')}, {counted(data.features, 'input')}. {work}.")
    if run.finished:
        metric = run.record.headline_metric
        print(run.record.score_sentence("the model", run.summary.test[metric], run.summary.intervals[metric]))
    else:
        print(f"The run has not finished. Continue it with: {shell_words('evoann', 'resume', run.folder)}")
    if genomes.history and not run.record.settings.genome:
        print(f"Fitness is {genomes.fitness_name}: lower is better, and the best is flattered by being chosen.")


def _print_overview(genomes: "Genomes", top: "pd.DataFrame", front: "pd.DataFrame", full: bool) -> None:
    if top.empty:
        return print("No genome has been scored yet.")
    networks = genomes.networks()
    equation = genomes.formula
    if equation:
        print(f"\nThe model: a quadratic, in the table's own units\n\n{indent(equation, '  ')}")
    elif len(networks):
        print(f"\nThe model: the weighted mean of {counted(len(networks), 'network')}")
        rows = [
            [each.network, f"{each.share:.0%}", each.genome, _coding(each), each.layers, f"{each.weights:,}"]
            for each in networks.itertuples()
        ]
        print_table(["network", "share", "genome", "coding", "layers", "weights"], rows)
    print("\nBest genomes")
    _print_genomes(top, full=True)
    print("\nFront: each is the best of its size")
    _print_genomes(front, full)
    print(f"\nOne in full: {shell_words('evoann', 'inspect', genomes.run.folder, '--genome', top['id'][0])}")
    if genomes.run.has_small and not equation:
        print(f"The small network: {shell_words('evoann', 'inspect', genomes.run.folder, '--genome', 'small')}")


def _coding(row: Any) -> str:
    return ", ".join(filter(None, [row.pretreatment, row.coding]))


def _print_genomes(table: "pd.DataFrame", full: bool) -> None:
    from evoann.inspection.operators import origin_words

    rows = [
        [
            each.id,
            f"{each.fitness:#.4g}" if each.status == "ok" else each.status,
            *(each.inputs, _coding(each), each.layers, f"{each.weights:,}"),
            origin_words(each.made_by, each.parents),
            "inherited" if each.inherited else "fresh",
            f"{each.share:.0%}" if each.share else "",
            "yes" if each.kept else "no",
        ]
        for each in (table if full else table.head(MAX_ROWS)).itertuples()
    ]
    print_table(
        [
            "id",
            "fitness",
            "inputs",
            "coding",
            "layers",
            "weights",
            "made by",
            "first weights",
            "in model",
            "weights kept",
        ],
        rows,
    )
    if len(rows) < len(table):
        print(f"  and {len(table) - len(rows):,} more; --full shows them")


def _print_genome(genomes: "Genomes", found: "pd.Series", full: bool) -> None:
    from evoann.model.pretreatment import treatment_words

    names, classes = found["input_names"], genomes.run.record.data.task == "classification"
    genome = genomes.find(found["id"]).genome
    settings = [[name, value] for name, value in genome.settings.items()]
    if spectrum := genomes.run.record.data.spectrum:
        settings.insert(0, ["pretreatment", treatment_words(genome.treatment, spectrum, genomes.run.record.data.names)])
    losses = ", ".join(f"{loss:#.4g}" for loss in found["fold_losses"])
    has_units = genomes.fitness_name.endswith(("RMSE", "MAE"))
    own_units = ", in the target's units" if has_units else ""
    outcome = {"dropped": "none: dropped after poor first folds", "failed": f"none: {found['error']}"}
    rows = [
        ["fitness", outcome.get(found["status"]) or f"{found['fitness']:#.4g} ({genomes.fitness_name}{own_units})"],
        ["fold scores", losses and f"{losses} (validation {'log loss' if classes else 'RMSE, standardised'})"],
        ["inputs", f"{len(names):,}: {in_prose(names, len(names) if full else MAX_ROWS)}"],
        ["coding", found["coding"]],
        ["layers", f"{found['layers']}, {found['weights']:,} weights"],
        *settings,
    ]
    print()
    print_table(["Genome", found["id"]], rows)


def _print_scales(scales: "pd.Series", full: bool) -> None:
    shown = scales.nlargest(len(scales) if full else MAX_ROWS)
    cut = f" (the largest {len(shown)}; --full shows all)" if len(shown) < len(scales) else ""
    print(f"\nInput scales, beside the median{cut}. --json has the centres and the output weights.")
    print_table(["input", "scale"], [[name, f"{scale:.2f}"] for name, scale in shown.items()])


def _print_weights(genomes: "Genomes", layers: list["pd.DataFrame"], whose: str, full: bool) -> None:
    if not layers:
        kept = ", ".join(map(str, genomes.run.kept_genomes())) or "none until the final search ends"
        print(f"\nThis genome's weights were not kept. Genomes that have theirs: {kept}.")
    for depth, layer in enumerate(layers, 1):
        units, sources = len(layer), layer.shape[1] - 1
        shown = layer if full else layer.iloc[:MAX_UNITS, [*range(min(sources, MAX_ROWS)), sources]]
        cut = f" (the first {shown.shape[1] - 1} × {len(shown)}; --full shows all)" if shown.size < layer.size else ""
        print(f"\nLayer {depth} of {whose}: {sources:,} × {units:,} weights{cut}")
        print_table(["", *shown.index], [[name, *(f"{w: .3f}" for w in column)] for name, column in shown.items()])
