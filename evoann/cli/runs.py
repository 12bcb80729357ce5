from pathlib import Path
from typing import Annotated

import typer

from evoann.cli.output import Json, note, print_json, print_table
from evoann.wording import interval_words, number


def runs(
    folder: Annotated[Path, typer.Argument(help="The folder that holds the runs.")] = Path("runs"),
    json: Json = False,
) -> None:
    """List runs, with their data, settings and held-out score."""
    from evoann import inspection
    from evoann.scoring.metrics import metric_words

    table = inspection.runs(folder).astype(object)
    found = table.where(table.notna(), None).to_dict("records")
    if json:
        return print_json({"runs": found})
    if not found:
        return print(f"There are no runs in {folder}. Start one with: evoann search wine")
    rows = [
        [
            each["run"],
            each["created"] and each["created"][:16].replace("T", " "),
            f"{each['data']} (simulated)" if each["simulated"] else each["data"],
            *(each[key] for key in ("target", "rows", "strategy", "space", "budget")),
            f"{each['inputs_used']:,} of {each['inputs']:,}" if each["inputs_used"] else each["inputs"],
            each["status"],
            each["metric"]
            and f"{metric_words(each['metric'])} {number(each['score'])}"
            + ("" if each["held_out"] else " (not held out)"),
            each["metric"] and interval_words(None if each["low"] is None else (each["low"], each["high"])),
        ]
        for each in found
    ]
    score = "score" if any(each["held_out"] is False for each in found) else "held out"
    settings = ["strategy", "space", "budget", "inputs used"]
    print_table(["run", "started", "data", "target", "rows", *settings, "status", score, "95% interval"], rows)
    for each in found:
        if each["problem"]:
            note(each["problem"])
