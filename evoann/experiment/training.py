"""A run of one genome from a file, with no search."""

from dataclasses import replace
from typing import Any

from evoann.experiment.data import RunData
from evoann.experiment.launch import Folder, Request, start_run
from evoann.experiment.searches import Hooks, Progress
from evoann.families.genes import Limit
from evoann.runs import Run
from evoann.runs.records import BudgetRecord
from evoann.search.genome_file import SparseFile, read_genome_file
from evoann.search.options import SearchOptions
from evoann.search.settings import Settings
from evoann.search.small.given import check_links


def train(
    data: Any,
    genome: Folder,
    *,
    new_samples: bool = False,
    single: bool = False,
    out: Folder | None = None,
    metric: str | None = None,
    seed: int = 0,
    n_jobs: int | None = -1,
    test: Any = None,
    test_sheet: str | None = None,
    test_where: str | None = None,
    progress: Progress | None = None,
    **reading: Any,
) -> Run:
    """What `evoann train` does: a run of the genome in this file, with no search.

    `new_samples` says that no scored row took part in choosing the genome. With `single`, the model is one network,
    where a dense genome otherwise gets one for each inner fold. The rest is as in `run_search`.
    """
    file = read_genome_file(genome)
    if file.spectrum and not reading.get("spectrum"):
        reading["spectrum"] = f"{file.spectrum.first}:{file.spectrum.last}"

    def plan(run_data: RunData) -> Request:
        table = run_data.table
        given, max_weights = file.genome(table), None
        if isinstance(file, SparseFile):
            check_links(file, table)
            max_weights = max(sum(node.size for node in file.nodes), table.outputs.needed + 1)
        limits = {each.key: getattr(given, name) for name, each in given.distributions(Limit).items()}
        space = {"start": [], **limits, **({"ensemble": 1} if single else {})}
        settings = Settings.of(
            SearchOptions(search_space=space, metric=metric, max_weights=max_weights), table.outputs.task, seed
        )
        return {
            "settings": replace(settings, genome=file),
            "budget": BudgetRecord(evaluations=1, seconds=None, planned_seconds=None),
            "held_out": bool(new_samples) or not file.chosen_on,
        }

    return start_run(data, reading, (test, test_sheet, test_where), plan, out, n_jobs, None, Hooks(progress))
