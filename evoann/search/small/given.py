"""Training a sparse network whose links the user gave."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from evoann.data.cell_text import Spellings
from evoann.data.table import Outputs, Table
from evoann.errors import EvoANNError, suggest
from evoann.families.sparse import draft
from evoann.families.sparse.network import BIAS, LINEAR, PRODUCT, SparseNetwork
from evoann.model.coding import GAP, Coding, flag_label
from evoann.model.derived import extended
from evoann.search.budget import SmallWork
from evoann.search.genome_file import Links, SparseFile, Unit
from evoann.search.settings import Settings
from evoann.search.small.evolution import Evolution
from evoann.search.small.teacher import Teacher
from evoann.wording import listed

# With no teacher to smooth the labels, the penalty on the weights matters. Leaving out each sample in turn chooses it.
RIDGES = (0.001, 0.01, 0.1, 0.3, 1.0, 3.0)
STEPS = 40  # of Levenberg-Marquardt, which has settled by then
MAX_ROWS = 20_000  # one network affords far more than an evolution does
ZERO_JITTER = 0.1  # for weights that were typed as 0: a unit with nothing but those would never learn


class _Unabridged(Teacher):
    @cached_property
    def coding(self) -> Coding:
        return self.full_coding


class GivenNetwork(Evolution):
    """An evolution with one founder, and no generations."""

    def __init__(self, teacher: Teacher, settings: Settings, file: SparseFile) -> None:
        unabridged = _Unabridged(
            teacher.problem, teacher.ensemble, teacher.validation, teacher.seed, teacher.inputs, True
        )
        super().__init__(unabridged, settings)
        self.file = file

    @np.errstate(all="ignore")
    def run(self, end: float, on_generation: Callable[[], object]) -> None:
        teacher, schema = self.teacher, self.teacher.problem.schema
        start = _network(self.file, teacher.coding.labels(schema), teacher.problem.outputs)
        jitter = np.random.default_rng(teacher.seed).normal(0, ZERO_JITTER, start.size)
        start = start.with_weights(np.where(start.weights, start.weights, jitter))
        objective = teacher.labelled(MAX_ROWS)
        noise, trained = 1 if objective.classify else min(teacher.loss, 1) + 1e-3, []
        for ridge in RIDGES:
            examples = replace(objective.examples, ridge=ridge * noise)
            evaluator = self._evaluator(replace(objective, examples=examples))
            trained.append(evaluator.validated(0, (), "given", *examples.train(start, STEPS)))
        self.finalists = [min(trained, key=lambda each: each.loss)]
        self.work = SmallWork(founders=1)
        self.population.admit(self.finalists)
        self.population.log(self.evaluations)


def check_links(file: SparseFile, table: Table) -> None:
    """Before a run begins. Some rows may lack a level or a gap, but the table must have every input and output."""
    genome = file.genome(table)
    schema = extended(table.schema, genome.derived)
    read = genome.treatment.inputs_read(table.spectrum, np.arange(len(schema.names)))
    numbers = [schema.names[i] for i in read if schema.levels[i] is None]
    flags = [(i, level) for i, levels in enumerate(schema.levels) for level in range(GAP, len(levels or ()))]
    flags += [(i, 0) for i in range(len(table.schema.names), len(schema.names))]
    labels = [*numbers, *(flag_label(schema, *flag) for flag in flags)]
    known = Spellings(labels)
    for label in file.columns:
        if known.find(label) is None:
            raise EvoANNError(f"The genome reads {label!r}, which this table does not give. {suggest(label, labels)}")
    _network(file, labels, table.outputs)


def _network(file: SparseFile, labels: list[str], outputs: Outputs) -> SparseNetwork:
    """Without the links from columns that these rows lack."""
    known = Spellings(labels)
    units = dict[str, draft.Node]()

    def node(given: Links) -> draft.Node:
        links: dict[draft.Source, float] = {} if given.bias is None else {BIAS: given.bias}
        links |= {column: weight for label, weight in given.inputs.items() if (column := known.find(label)) is not None}
        links |= {units[name]: weight for name, weight in given.units.items()}
        activation = given.activation if isinstance(given, Unit) else LINEAR
        if not links or (activation == PRODUCT and len(links) < 2):
            return draft.Node("tanh" if activation == PRODUCT else activation, links | {BIAS: 0.0})
        return draft.Node(activation, links)

    for unit in file.unit:
        units[unit.name] = node(unit)
    network = draft.finish([*units.values(), *map(node, _in_order(file.output, outputs))])
    if not network.columns:
        raise EvoANNError("No input of the genome varies in these rows, or leads to an output. Link one.")
    return network


def _in_order(given: tuple[Links, ...], outputs: Outputs) -> list[Links]:
    """A lone output may have any name."""
    wanted = outputs.labels[outputs.count - outputs.needed :]
    if len(given) == len(wanted) == 1:
        return list(given)
    places = list(map(Spellings(each.name for each in given).find, wanted))
    if len(given) != len(wanted) or None in places:
        raise EvoANNError(
            f"The genome has outputs for {listed([each.name for each in given])}, and this table needs them for "
            f"{listed(wanted)}. Give it one [[output]] for each of those."
        )
    return [given[place] for place in places if place is not None]
