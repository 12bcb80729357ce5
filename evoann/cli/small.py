"""What `evoann inspect` shows of a small network."""

from textwrap import indent
from typing import Any

from evoann.cli.output import print_json, print_table
from evoann.inspection import SmallNetwork
from evoann.runs import Run
from evoann.scoring.intervals import intervals, scores
from evoann.wording import counted, data_name

MAX_ANCESTORS = 12  # printed without --full


def show_small(run: Run, genome: str, facts: dict[str, Any], full: bool, json: bool) -> None:
    small, data, metric = SmallNetwork(run, genome), run.record.data, run.record.headline_metric
    model, lineage = small.model, small.lineage()
    held = run.held_out(small.name) if run.finished else None
    test = held and scores(held.y, held.predictions)
    if json:
        own = {"id": small.name, "weights": model.n_weights, "inputs": len(model.inputs), "input_names": model.inputs}
        tables = {"links": small.links(), "ancestry": lineage[::-1]}
        facts |= {"evaluations": small.evolution.evaluations, "genome": own, "test": test, "formula": small.formula}
        return print_json(facts | {name: table.to_dict("records") for name, table in tables.items()})
    size = f"{counted(model.n_weights, 'weight')} on {counted(len(model.inputs), 'input')}"
    work = counted(small.evolution.evaluations, "evaluation")
    print(f"{data_name(data.name, data.simulated)}: a small network of {size}, from {work}.")
    if held and test:
        interval = intervals(held.y, [held.predictions], held.groups)[metric]
        print(run.record.score_sentence("such networks", test[metric], interval))
    print("\n" + indent(small.formula, "  "))
    if run.record.settings.genome:
        return
    print(f"\nIts line of descent, the newest first. Loss is the {small.loss_name}.")
    shown = lineage[::-1] if full else lineage[::-1].head(MAX_ANCESTORS)
    rows = shown[["id", "made_by", "weights", "units", "loss", "change"]].itertuples(index=False)
    print_table(["id", "made by", "weights", "units", "loss", "inputs gained and lost"], rows)
    if len(shown) < len(lineage):
        print(f"  and {len(lineage) - len(shown):,} more; --full shows them")
