"""Fills the page: its tables always, and the rest while time remains."""

import math
import time
from collections.abc import Callable
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import jinja2
import pandas as pd

from evoann import plots, wording
from evoann.inspection import Findings, figures
from evoann.inspection.drawings import MOST_CLASSES, MOST_TARGETS
from evoann.metrics import HIGHER_IS_BETTER
from evoann.report import methods
from evoann.run import Run
from evoann.run.files import replacing

T = TypeVar("T")

MOST_GENOMES = 100  # listed, besides the front and the ensemble
MOST_INPUTS = 2000
WRITING_SECONDS = 0.06
# Generous guesses, since a figure cannot be stopped once begun.
DRAWING_SECONDS = {"confusion": 0.2, "front": 0.15, "responses": 0.4}
USUAL_SECONDS = 0.08


class Drawn(NamedTuple):
    svg: str
    width: int  # in CSS pixels


def warm_up() -> None:
    """Load the template and the fonts, so that a timed run does not pay for them."""
    _template()
    plots.svg(plots.bars(["a"], [1]))


def write_report(run: Run | str | PathLike[str], deadline: float | None = None) -> Path:
    """Write report.html and figures/*.svg. Whatever would end after `deadline`, by time.monotonic(), is left out."""
    findings = Findings(run, math.inf if deadline is None else deadline - WRITING_SECONDS)
    run, genomes, template = findings.run, findings.genomes, _template()
    front = genomes.front()
    listed = pd.concat([genomes.top(MOST_GENOMES), front, genomes.ensemble()]).drop_duplicates("id")
    facts = {
        "info": run.info,
        "result": findings.result,
        "metric": findings.metric,
        "classes": findings.model.classes_,
        "errors": findings.errors(),
        "worst": findings.worst(),
        "validation": findings.validation(),
        "fitness": genomes.fitness_name,
        "best": genomes.genome(),
        "genomes": listed.assign(front=listed["id"].isin(front["id"])).sort_values("fitness", kind="stable"),
        "operators": genomes.operators(),
        "inputs": findings.inputs(ranked=False),
        "methods": methods.paragraph(findings),
        "command": methods.command(run),
        "redraw": wording.shell_words("evoann", "report", run.folder),
    }
    if (ranked := _in_time(findings.inputs)) is not None:
        facts["inputs"] = ranked
    facts["lead"] = _in_time(findings.lead)
    facts["tied"] = _in_time(lambda: not findings.free_inputs)
    facts["figures"], facts["complete"] = _draw(findings)
    _write(path := run.folder / "report.html", template.render(facts))
    return path


def _in_time(work: Callable[[], T]) -> T | None:
    try:
        return work()
    except TimeoutError:
        return None


def _draw(findings: Findings) -> tuple[dict[str, Drawn], bool]:
    """The figures that there was time for, and whether that was all of them."""
    drawings, drawn, pace = figures(findings), {}, 1.0
    for name, draw in drawings.items():
        path, began = findings.run.folder / "figures" / f"{name}.svg", time.monotonic()
        guess = DRAWING_SECONDS.get(name, USUAL_SECONDS)
        if began + pace * guess < findings.deadline and (figure := _in_time(draw)):
            drawn[name] = Drawn(plots.svg(figure), round(96 * figure.get_figwidth()))
            _write(path, drawn[name].svg)
            pace = max(pace, 1.5 * (time.monotonic() - began) / guess)
        else:
            path.unlink(missing_ok=True)  # it would show the run as it was before it was extended
    return drawn, len(drawn) == len(drawings)


def _write(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode("utf-8", "backslashreplace"))


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("evoann.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {"cell": _cell, "number": wording.number, "words": wording.metric_words}
    environment.filters |= {"counted": wording.counted, "some": wording.some, "differences": _differences}
    environment.globals |= {"HIGHER_IS_BETTER": HIGHER_IS_BETTER, "MOST_CLASSES": MOST_CLASSES}
    environment.globals |= {"MOST_GENOMES": MOST_GENOMES, "MOST_INPUTS": MOST_INPUTS, "MOST_TARGETS": MOST_TARGETS}
    for name in environment.list_templates():
        environment.get_template(name)
    return environment.get_template("report.html")


def _differences(values: tuple[float, ...]) -> list[str]:
    """With their signs, and the decimals that their spread justifies."""
    decimals = max(0, 1 - math.floor(math.log10(max(values) - min(values) or 1)))
    return [f"{value:+,.{decimals}f}".replace("-", "−") for value in values]


def _cell(value: Any, spec: str = "") -> str:
    """A table's value as text, by a format `spec` where there is one."""
    if isinstance(value, bool):
        return "yes" if value else ""
    if isinstance(value, tuple):
        return ", ".join(map(str, value))
    if isinstance(value, float) and not math.isfinite(value):
        return ""
    return wording.number(value) if spec == "score" else format(value, spec)
