"""The command that repeats a run."""

from evoann.errors import EvoANNError
from evoann.reading import Source, command_line
from evoann.runs import Run
from evoann.scoring.metrics import DEFAULT_METRIC
from evoann.search.space import load_space
from evoann.wording import shell_words


def command(run: Run) -> str:
    """The search as it was typed, where that alone fixes the result; or else a replay of its recorded work."""
    record, settings, budget = run.record, run.record.settings, run.record.budget
    timed_or_extended = budget.planned_seconds or budget.round or budget.work
    has_old_rules = record.data.source.get("format2_rules")
    if has_old_rules or timed_or_extended or settings.starts or settings.genome or not _has_named_space(run):
        return shell_words("evoann", "replay", run.folder)
    options = {
        "test": (record.data.test, None),
        "test-sheet": (record.data.test_sheet, None),
        "test-where": (record.data.test_where, None),
        "space": (record.space_name, None),
        "metric": (settings.metric, DEFAULT_METRIC[record.data.task]),
        "max-features": (settings.max_features, None),
        "max-weights": (settings.max_weights, None),
        "objective": (settings.objective, "loss"),
        "strategy": (settings.strategy, "genetic"),
        "evaluations": (budget.evaluations, None),
        "seed": (settings.seed, None),
    }
    given = [word for name, (value, usual) in options.items() if value != usual for word in (f"--{name}", value)]
    return shell_words("evoann", "search", *command_line(Source.from_dict(record.data.source)), *given)


def _has_named_space(run: Run) -> bool:
    """Not so when the space was given from Python, or its file has changed or gone."""
    try:
        return run.record.settings.space in map(
            load_space, [name] if (name := run.record.space_name) else [None, "design"]
        )
    except EvoANNError:
        return False
