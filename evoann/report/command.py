"""The command that repeats a run."""

from typing import Any

from evoann.errors import EvoANNError
from evoann.reading import Source, command_line
from evoann.runs import Run
from evoann.scoring.metrics import DEFAULT_METRIC
from evoann.search.options import OPTIONS
from evoann.search.space import load_space
from evoann.wording import shell_words


def command(run: Run) -> str:
    """The search as it was typed, where that alone fixes the result; or else a replay of its recorded work."""
    record, settings, budget = run.record, run.record.settings, run.record.budget
    source = Source.from_dict(record.data.source)
    if record.metric_function:
        return f"evoann.replay({str(run.folder)!r}, metric={record.metric_function})"
    timed_or_extended = budget.planned_seconds or budget.round or budget.work
    if source.format2_rules or timed_or_extended or settings.starts or settings.genome or not _has_named_space(run):
        return shell_words("evoann", "replay", run.folder)
    values = vars(settings) | {
        "search_space": record.space_name,
        "n_evaluations": None if budget.stops_early else budget.evaluations,
    }
    if settings.metric == DEFAULT_METRIC[record.data.task]:
        del values["metric"]
    flags: dict[str, Any] = {
        "--test": record.data.test,
        "--test-sheet": record.data.test_sheet,
        "--test-where": record.data.test_where,
    }
    flags |= {each.flag: values.get(name) for name, each in OPTIONS.items() if values.get(name) != each.default}
    given = [word for flag, value in flags.items() if value is not None for word in (flag, value)]
    return shell_words("evoann", "search", *command_line(source), *given, "--seed", settings.seed)


def _has_named_space(run: Run) -> bool:
    """Not so when the space was given from Python, or its file has changed or gone."""
    names = [run.record.space_name] if run.record.space_name else ["default", "design"]
    try:
        return run.record.settings.space in map(load_space, names)
    except EvoANNError:
        return False
