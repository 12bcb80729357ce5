from evoann.cli.output import Json, print_json
from evoann.cli.search_options import RunFolder


def report(run: RunFolder, json: Json = False) -> None:
    """Write a run's report.html again, and its figures as files."""
    from evoann.report import write_report
    from evoann.runs import Run

    opened = Run(run)
    with opened.writing():
        page = write_report(opened)
    if json:
        print_json({"report": str(page), "figures": sorted(map(str, (run / "figures").glob("*.svg")))})
    else:
        print(f"Report:  {page}\nFigures: {run / 'figures'}")
