from typing import TYPE_CHECKING, Annotated

import typer

from evoann.cli.output import Json, print_json, print_table
from evoann.cli.search_options import RunFolder
from evoann.wording import counted, data_name, in_prose, shell_words, with_interval

if TYPE_CHECKING:
    import pandas as pd

    from evoann.inspection import Genomes

MAX_ROWS, MAX_UNITS = 30, 8  # printed without --full


def inspect(
    run: RunFolder,
    genome: Annotated[str | None, typer.Option(metavar="ID", help="Show one genome: small, best, or its id.")] = None,
    top: Annotated[int, typer.Option(min=1, metavar="N", help="How many of the best genomes to list.")] = 10,
    fold: Annotated[int, typer.Option(metavar="N", help="The inner fold whose weights --genome shows.")] = 1,
    full: Annotated[bool, typer.Option("--full", help="Cut no table or list short.")] = False,
    json: Json = False,
) -> None:
    """Show a run's best genomes and their front, or one genome in full."""
    from evoann.cli.small import show_small
    from evoann.inspection import Genomes
    from evoann.model.genome import EXACT

    genomes = Genomes(run)
    record, data = genomes.run.record, genomes.run.record.data
    facts = {"run": str(run), "data": data.name, "simulated": data.simulated, "status": record.status}
    facts |= {"metric": record.metric, "evaluations": len(genomes.history)}
    is_model = genome is None and record.settings.is_sparse and genomes.run.has_small
    if is_model or genomes.run.small_name(genome):
        return show_small(genomes.run, genome or "small", facts, full, json)
    if genome is None:
        tables = {"top": genomes.top(top), "front": genomes.front(), "ensemble": genomes.ensemble()}
    else:
        found, tables = genomes.genome(genome), {"ancestry": genomes.ancestry(genome)}
        layers = genomes.weights(genome, fold) if found["kept"] else []
        facts |= {"genome": found.to_dict(), "fold": fold}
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
        if layers and found["trainer"] == EXACT:
            _print_scales(genomes.scales(genome), full)
        else:
            _print_weights(genomes, layers, fold, full)


def _as_json(layer: "pd.DataFrame") -> dict[str, object]:
    return {"units": list(layer.index), "columns": list(layer.columns), "values": layer.to_numpy()}


def _print_heading(genomes: "Genomes") -> None:
    from evoann.scoring.metrics import metric_words

    run, data = genomes.run, genomes.run.record.data
    lost = [(sum(each.status == status for each in genomes.history), status) for status in ("dropped", "failed")]
    work = ", ".join([counted(len(genomes.history), "evaluation"), *(f"{n:,} {status}" for n, status in lost if n)])
    name = data_name(data.name, data.simulated)
    print(f"{name}: {counted(data.rows, 'row')}, {counted(data.features, 'input')}. Final search: {work}.")
    if run.finished:
        metric = run.record.headline_metric
        score = with_interval(run.summary.test[metric], run.summary.intervals[metric])
        print(f"Held-out {metric_words(metric)} of the model: {score}.")
    else:
        print(f"The run has not finished. Continue it with: {shell_words('evoann', 'resume', run.folder)}")
    if genomes.history:
        print(f"Fitness is {genomes.fitness_name}: lower is better, and the best is flattered by being chosen.")


def _print_overview(genomes: "Genomes", top: "pd.DataFrame", front: "pd.DataFrame", full: bool) -> None:

    if top.empty:
        return print("No genome has been scored yet.")
    print("\nBest genomes")
    _print_genomes(top, full=True)
    print("\nFront: each is the best of its size")
    _print_genomes(front, full)
    print(f"\nOne in full: {shell_words('evoann', 'inspect', genomes.run.folder, '--genome', top['id'][0])}")
    if genomes.run.has_small:
        print(f"The small network: {shell_words('evoann', 'inspect', genomes.run.folder, '--genome', 'small')}")


def _print_genomes(table: "pd.DataFrame", full: bool) -> None:
    rows = [
        [
            each.id,
            f"{each.fitness:#.4g}" if each.status == "ok" else each.status,
            *(each.inputs, ", ".join(filter(None, [each.pretreatment, each.coding])), each.layers, f"{each.weights:,}"),
            each.operator + (f" of {', '.join(map(str, each.parents))}" if each.parents else ""),
            "inherited" if each.inherited else "fresh",
            f"{each.share:.0%}" if each.share else "",
            "yes" if each.kept else "no",
        ]
        for each in (table if full else table.head(MAX_ROWS)).itertuples()
    ]
    print_table(
        ["id", "fitness", "inputs", "coding", "layers", "weights", "made by", "start", "in model", "kept"], rows
    )
    if len(rows) < len(table):
        print(f"  and {len(table) - len(rows):,} more; --full shows them")


def _print_genome(genomes: "Genomes", found: "pd.Series", full: bool) -> None:
    from evoann.inspection.spectral import treatment_words
    from evoann.model.pretreatment import Treatment

    names, classes = found["input_names"], genomes.run.record.data.task == "classification"
    training = ("trainer", "epochs", "batch_size", "learning_rate", "weight_decay", "sparsity", "dropout", "noise")
    settings = [[gene.replace("_", " "), found[gene]] for gene in training]
    if found["scale_spread"]:
        learning = f"{counted(found['epochs'], 'step')} on at most {found['batch_size']} rows"
        settings = [["scales learnt in", learning], ["scale spread", found["scale_spread"]]]
    if spectrum := genomes.run.record.data.spectrum:
        treatment = Treatment(*found[list(Treatment._fields)])
        settings.insert(0, ["pretreatment", treatment_words(treatment, spectrum, genomes.run.record.data.names)])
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


def _print_weights(genomes: "Genomes", layers: list["pd.DataFrame"], fold: int, full: bool) -> None:
    if not layers:
        kept = ", ".join(map(str, genomes.run.kept_genomes())) or "none until the final search ends"
        print(f"\nThis genome's weights were not kept. Genomes that have theirs: {kept}.")
    for depth, layer in enumerate(layers, 1):
        units, sources = len(layer), layer.shape[1] - 1
        shown = layer if full else layer.iloc[:MAX_UNITS, [*range(min(sources, MAX_ROWS)), sources]]
        cut = f" (the first {shown.shape[1] - 1} × {len(shown)}; --full shows all)" if shown.size < layer.size else ""
        print(f"\nLayer {depth} of fold {fold}'s network: {sources:,} × {units:,} weights{cut}")
        print_table(["", *shown.index], [[name, *(f"{w: .3f}" for w in column)] for name, column in shown.items()])
