"""A run's small network, and the evolution that made it."""

from functools import cached_property

import pandas as pd

from evoann.errors import EvoANNError
from evoann.families.formula import formula
from evoann.families.sparse.network import BIAS, SparseNetwork, small_network
from evoann.inspection.operators import operator_words
from evoann.runs import RunOrFolder, open_run
from evoann.runs.records import SMALL
from evoann.search.small.population import Individual


class SmallNetwork:
    """`genome` is "small", or a row of the size objective's table. Every loss here is a validation loss."""

    def __init__(self, run: RunOrFolder, genome: int | str = SMALL) -> None:
        self.run = open_run(run)
        self.name, evolution = self.run.small_name(genome), self.run.evolution()
        if not self.name or not evolution:
            raise EvoANNError(f"Genome {genome!r} is no small network. Give small.")
        self.evolution, self.model = evolution, self.run.model(self.name)
        self.member = self.model.members[0]

    def __repr__(self) -> str:
        return self.formula

    @property
    def formula(self) -> str:
        return formula(self.model, self.run.record.data.reading.measured_in)

    @property
    def loss_name(self) -> str:
        kind = "squared error" if self.model.classes_ is None else "deviance"
        return f"validation {kind} against the {'teacher' if self.evolution.taught else 'labels'}"

    def links(self, id: int | None = None) -> pd.DataFrame:
        """A row for each weight of the network, or of its ancestor with this id. A bias has no `source`."""
        if id is None:
            return self._links(small_network(self.model), self.member.coding.labels(self.model.schema))
        return self._links(self.evolution.population.ancestry[id].network, self.evolution.columns)

    def lineage(self) -> pd.DataFrame:
        """The network and its first parents, the oldest first, each with the operator that made it."""
        rows = [
            (
                each.id,
                each.operator,
                each.parents,
                each.network.size,
                each.network.structure,
                each.loss,
                self._change(each),
                operator_words(each.operator),
            )
            for each in self._line
        ]
        return pd.DataFrame(
            rows, columns=["id", "operator", "parents", "weights", "units", "loss", "change", "made_by"]
        )

    def progress(self) -> pd.DataFrame:
        """The loss of the fittest network, and the median of the parents', by the number of evaluations."""
        return pd.DataFrame(self.evolution.population.logbook)

    @cached_property
    def _line(self) -> list[Individual]:
        ancestry = self.evolution.population.ancestry
        line = [ancestry[self.member.genome]]
        while line[-1].parents:
            line.append(ancestry[line[-1].parents[0]])
        return line[::-1]

    def _change(self, child: Individual) -> str:
        """The columns that it gained and lost."""
        if not child.parents:
            return ""
        now = set(child.network.columns)
        then = set(self.evolution.population.ancestry[child.parents[0]].network.columns)
        names = self.evolution.columns
        return ", ".join(
            [*(f"+ {names[at]}" for at in sorted(now - then)), *(f"− {names[at]}" for at in sorted(then - now))]
        )

    def _links(self, network: SparseNetwork, columns: list[str]) -> pd.DataFrame:
        labels = network.output_names(self.model.outputs.labels)
        outputs = labels if self.model.classes_ is None else [f"P({label})" for label in labels]
        nodes = [*network.unit_names, *outputs]
        links = {
            "source": pd.Series(network.source_names(columns, nodes)),
            "from_unit": [source < BIAS for source in network.sources],
            "node": [nodes[node] for node in network.nodes],
            "activation": [network.activations[node] for node in network.nodes],
        }
        return pd.DataFrame(links | {"weight": network.weights})
