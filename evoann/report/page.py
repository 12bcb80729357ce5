"""Fills the page: its tables always, and the rest while time remains."""

import math
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import jinja2
import pandas as pd

from evoann import wording
from evoann.families.sparse.network import is_small
from evoann.inspection import Findings, figures
from evoann.inspection.drawings import MAX_CLASSES, MAX_TARGETS
from evoann.report import methods
from evoann.report.command import command
from evoann.runs import RunOrFolder
from evoann.scoring.metrics import HIGHER_IS_BETTER, metric_words, score_form, with_interval

T = TypeVar("T")

MAX_GENOMES = 100  # listed, besides the front and the ensemble
MAX_INPUTS = 2000
WRITING_SECONDS = 0.06
# Generous guesses, since a figure cannot be stopped once begun.
DRAWING_SECONDS = {"confusion": 0.2, "front": 0.15, "responses": 0.4, "spectra": 0.2, "contours": 0.3, "markers": 0.3}
USUAL_SECONDS = 0.08


class Drawn(NamedTuple):
    svg: str
    width: int  # in CSS pixels


def warm_up_report() -> None:
    """Load the template and the fonts, so that a timed run does not pay for them."""
    from evoann import plots

    _template()
    plots.svg(plots.bars(["a"], [1]))


def write_report(run: RunOrFolder, deadline: float | None = None) -> Path:
    """Write report.html and figures/*.svg. Whatever would end after `deadline`, by time.monotonic(), is left out."""
    findings = Findings(run, math.inf if deadline is None else deadline - WRITING_SECONDS)
    run, genomes, template = findings.run, findings.genomes, _template()
    errors, error = findings.errors(), findings.summary.error_name.lower()
    front = genomes.front()
    listed = pd.concat([genomes.top(MAX_GENOMES), front, genomes.ensemble()]).drop_duplicates("id")
    facts = {
        "record": run.record,
        "summary": findings.summary,
        "written": findings.summary.written,
        "verdict": findings.verdict(),
        "metric": findings.metric,
        "classes": findings.model.classes_,
        "errors": _in_digits_of_error(errors, errors, error),
        "worst": _in_digits_of_error(findings.worst(), errors, error),
        "dominant_error": findings.dominant_error(),
        "validation": run.permutation_test(),
        "fitness": genomes.fitness_name,
        "best": genomes.genome(),
        "has_scales": genomes.has_scales(),
        "genomes": listed.assign(front=listed["id"].isin(front["id"])).sort_values("fitness", kind="stable"),
        "formula": genomes.formula,
        "networks": genomes.networks(),
        "small": None if findings.summary.found_nothing else findings.small,
        "derived": findings.derived(),
        "pretreatments": findings.pretreatments(),
        "only_small": is_small(findings.model),
        "operators": genomes.operators(),
        "inputs": findings.inputs(ranked=False),
        "methods": methods.paragraph(findings),
        "command": command(run),
        "optimize": wording.shell_words("evoann", "optimize", run.folder, "--maximize", run.record.data.targets[0]),
        "redraw": wording.shell_words("evoann", "report", run.folder),
    }
    ranked = _in_time(findings.markers)
    if ranked is not None:
        facts["inputs"] = ranked
    medians = facts["inputs"].filter(regex="^median ").dropna(axis=1, how="all")
    facts["medians"] = [(name, name.replace("median", "Median,", 1), "amount") for name in medians]
    facts["selected"] = findings.inputs_were_selected
    facts["lead"] = findings.against_linear
    facts["collinear"] = not findings.spectrum and _in_time(lambda: not findings.free_inputs)
    facts["figures"], facts["complete"] = _draw(findings)
    return run.write_page(template.render(facts))


def _in_digits_of_error(table: pd.DataFrame, errors: pd.DataFrame, error: str) -> pd.DataFrame:
    """Its amounts as text, with the decimals that each target's `error` justifies. Classes have no such amounts."""
    if error not in errors:
        return table
    forms = errors.set_index("target")[error].map(wording.like)
    targets = table.get("target", [forms.index[0]] * len(table))
    written = table.copy()
    for name in table.columns.intersection([error, "bias", "prediction", "error"]):
        written[name] = [forms[target](value) for target, value in zip(targets, table[name], strict=True)]
    return written


def _in_time(work: Callable[[], T]) -> T | None:
    try:
        return work()
    except TimeoutError:
        return None


def _draw(findings: Findings) -> tuple[dict[str, Drawn], bool]:
    """The figures that there was time for, and whether that was all of them."""
    from evoann import plots

    drawings, drawn, pace = figures(findings), {}, 1.0
    for name, draw in drawings.items():
        began = time.monotonic()
        guess = DRAWING_SECONDS.get(name, USUAL_SECONDS)
        if began + pace * guess < findings.deadline and (figure := _in_time(draw)):
            drawn[name] = Drawn(plots.svg(figure), round(96 * figure.get_figwidth()))
            findings.run.write_figure(name, drawn[name].svg)
            pace = max(pace, 1.5 * (time.monotonic() - began) / guess)
        else:
            findings.run.write_figure(name, None)  # an old one would show the run as it was before it was extended
    return drawn, len(drawn) == len(drawings)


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
    environment.filters |= {"cell": _cell, "form": score_form, "with_interval": with_interval, "words": metric_words}
    environment.filters |= {"counted": wording.counted, "in_prose": wording.in_prose, "differences": _differences}
    environment.filters |= {"interval": wording.interval_words}
    environment.globals |= {"HIGHER_IS_BETTER": HIGHER_IS_BETTER, "MAX_CLASSES": MAX_CLASSES}
    environment.globals |= {"MAX_GENOMES": MAX_GENOMES, "MAX_INPUTS": MAX_INPUTS, "MAX_TARGETS": MAX_TARGETS}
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
        return "n.d." if value < 0 and spec == "amount" else ""
    if spec == "amount":
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return format(value, spec)
