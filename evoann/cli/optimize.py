"""`evoann optimize`: the best settings by a run's model, and the experiments to do next."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from evoann.cli.output import Json, print_json, print_table
from evoann.cli.predict import Overwrite
from evoann.cli.search_options import RunFolder
from evoann.wording import data_name, in_prose, interval_words, number

if TYPE_CHECKING:
    import pandas as pd

    from evoann.optimization import Optimum

SHOWN_TRADE_OFFS = 9


def _repeatable(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=f"{help} Repeatable.", show_default=False)


def optimize(
    folder: RunFolder,
    maximize: Annotated[list[str] | None, _repeatable("COL", "A target, a class's probability, or an input.")] = None,
    minimize: Annotated[list[str] | None, _repeatable("COL", "The same, as low as can be.")] = None,
    aim: Annotated[list[str] | None, _repeatable("COL=VALUE", "The same, as near to this value as can be.")] = None,
    within: Annotated[
        list[str] | None, _repeatable("COL=LOW:HIGH", "Limits on an input or a target; an end may be empty.")
    ] = None,
    fix: Annotated[list[str] | None, _repeatable("COL=VALUE", "Hold an input.")] = None,
    continuous: Annotated[list[str] | None, _repeatable("COL", "Allow any value, though the table has few.")] = None,
    whole: Annotated[list[str] | None, _repeatable("COL", "Keep an input to whole numbers.")] = None,
    next: Annotated[int | None, typer.Option(metavar="N", help="Propose N varied experiments.")] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write those, or else the optimum, as a CSV or xlsx sheet to fill in."),
    ] = None,
    overwrite: Overwrite = False,
    seed: Annotated[int, typer.Option(metavar="N", help="Of the genetic algorithm.")] = 0,
    json: Json = False,
) -> None:
    """Find the inputs that give the best predicted outcome."""
    import pandas as pd

    import evoann
    from evoann.exporting.destination import check_destination
    from evoann.storage.tables import write_table

    run = evoann.open_run(folder)
    data = run.record.data
    if out:
        check_destination(out, overwrite, run)
    goals = {"maximize": maximize, "minimize": minimize, "aim": aim}
    found = evoann.optimize(
        run, **goals, within=within, fix=fix, continuous=continuous, whole=whole, next=next, seed=seed
    )
    if out:  # with no predictions, which would become inputs once the sheet is pasted under the table
        settings = pd.DataFrame([found.best]) if found.next is None else found.next
        write_table(settings.reindex(columns=[*data.names, *data.targets]), out)
    if json:
        fields = {
            name: each.to_dict("records") if isinstance(each, pd.DataFrame) else each
            for name, each in vars(found).items()
        }
        return print_json({"run": folder, "simulated": data.simulated, **fields, "out": out})
    pick = "best settings" if found.front is None else "a balanced pick among the trade-offs"
    print(f"{data_name(data.name, data.simulated)}: {pick}\n")
    _show(found, data.task == "classification")
    if out:
        print(f"\nWrote {out}. Fill in {in_prose(data.targets)}, add the rows to your table, and search again.")


def _show(found: "Optimum", classify: bool) -> None:
    run = found.best_measured or {"inputs": {}, "measured": {}, "keeps_limits": True}
    heading = "" if classify else "best run measured" + ("" if run["keeps_limits"] else " (outside the limits)")

    def leeway(name: str) -> str:
        if isinstance(found.best[name], str):
            return in_prose(found.leeway.get(name, ["held"]))
        return " to ".join(map(_value, found.leeway.get(name, ["held"])))

    rows = [
        [name, _value(value), leeway(name), _value(run["inputs"].get(name, ""))] for name, value in found.best.items()
    ]
    print_table(["input", "setting", "at little cost", heading], rows)
    print()
    if classify:
        print_table(["class", "probability"], [[name, f"{value:.3f}"] for name, value in found.predicted.items()])
    else:
        rows = [
            [name, number(value), interval_words(found.intervals.get(name)), _value(run["measured"][name])]
            for name, value in found.predicted.items()
        ]
        print_table(["target", "predicted", f"{found.confidence or 0.9:.0%} interval", heading], rows)
    if found.front is not None:
        count = len(found.front)
        shown = sorted({round(step * (count - 1) / (SHOWN_TRADE_OFFS - 1)) for step in range(SHOWN_TRADE_OFFS)})
        _print_settings(
            f"Trade-offs: {len(shown)} of {count}; --json has all", found.front.iloc[shown], len(found.best)
        )
    if found.next is not None:
        _print_settings("Next experiments; the first confirms the settings above", found.next, len(found.best))
    print("".join(f"\n{note}" for note in found.notes))


def _print_settings(title: str, table: "pd.DataFrame", inputs: int) -> None:
    print(f"\n{title}")
    rows = [[*map(_value, row[:inputs]), *map(number, row[inputs:])] for row in table.itertuples(index=False)]
    print_table(list(table.columns), rows)


def _value(value: Any) -> str:
    return f"{value:.10g}" if isinstance(value, float) else str(value)
