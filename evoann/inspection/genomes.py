"""What the final search of a run evolved. Every fitness here is a validation score, and lower is better."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from evoann.errors import EvoANNError
from evoann.families.formula import formula
from evoann.families.sparse.network import is_small
from evoann.inspection.operators import operator_words
from evoann.model.ensemble import Member, Model
from evoann.model.surface import is_quadratic
from evoann.runs import RunOrFolder, open_run
from evoann.search.history import Evaluation
from evoann.search.selection import front

COLUMNS = (
    *("id", "fitness", "inputs", "weights", "pretreatment", "coding", "layers"),
    *("operator", "parents", "inherited", "status", "share", "kept", "made_by"),
)


class Genomes:
    """Of a finished or unfinished run. A `genome` is an id, or "best"."""

    def __init__(self, run: RunOrFolder) -> None:
        self.run = open_run(run)
        self.history = self.run.state().history
        self.fitness_name = self.run.record.fitness_words
        self.generation_size = self.run.record.settings.space.population

    def top(self, count: int | None = 10) -> pd.DataFrame:
        """The best first; for None, all that were scored. `share` is of the final model; `kept`, of its weights."""
        return self._table(self._ranked[:count])

    def front(self) -> pd.DataFrame:
        """The genomes that no other matches in fitness, inputs and weights at once."""
        return self._table(front(self.history))

    def ensemble(self) -> pd.DataFrame:
        """The genomes of the final model."""
        return self._table(each for each in self._ranked if each.id in self._shares)

    def ancestry(self, genome: int | str = "best") -> pd.DataFrame:
        """The genome and all its ancestors, the newest first, each with the operator that made it."""
        last = self.find(genome).id
        family = {last}
        for each in self.history[last::-1]:
            if each.id in family:
                family.update(each.parents)
        return self._table(self.history[id] for id in sorted(family, reverse=True))

    def genome(self, genome: int | str = "best") -> pd.Series:
        """All its genes, its inputs by name, and how it fared."""
        found, names = self.find(genome), self.run.record.data.names
        genes = {gene: value for gene, value in found.genome.genes().items() if gene != "mask"}
        inputs = [names[i] for i in found.genome.inputs(len(names))]
        facts = {"input_names": inputs, "fold_losses": found.fold_losses, "error": found.error}
        return pd.Series(self._row(found) | genes | facts, dtype=object, name=f"genome {found.id}")

    @property
    def formula(self) -> str | None:
        """The model's equation, if it is a quadratic."""
        if not self.run.has_model or not is_quadratic(self._model):
            return None
        return formula(self._model, self.run.record.data.reading.measured_in)

    def networks(self) -> pd.DataFrame:
        """A row for each network that the final model holds, numbered as in its exports."""
        rows = [
            (
                number,
                each.genome,
                each.share,
                self.history[each.genome].genome.describe(each.network),
                each.network.size,
                *self._reading(each.genome),
            )
            for number, each in enumerate(self._members, 1)
        ]
        return pd.DataFrame(rows, columns=["network", "genome", "share", "layers", "weights", "pretreatment", "coding"])

    def members(self, genome: int) -> list[Member]:
        """Its networks in the final model."""
        return [each for each in self._members if each.genome == genome]

    def weights(self, genome: int | str = "best", fold: int | None = None) -> list[pd.DataFrame]:
        """Each layer of one network: a row for each unit, a column for what feeds it.

        That is the genome's first in the final model; or, if it has none there or a `fold` is given, that inner fold's.
        A radial network is one for all folds. It has a table of its centres, if any, and one of its output weights.
        """
        found = self.find(genome)
        own = [] if fold else self.members(found.id)
        model = self._model if own else self.run.fold_networks(found.id)
        members, place = own or model.members, fold - 1 if fold and found.genome.network_per_fold else 0
        if not 0 <= place < len(members):
            raise EvoANNError(f"There is no fold {fold}. Give one from 1 to {len(members)}.")
        return model.tables(members[place])

    def scales(self, genome: int | str = "best") -> pd.Series:
        """How much each input or band counts in a radial network's distances and linear term. The median has 1."""
        found = self.find(genome)
        model, spectrum = self.run.model(found.id), self.run.record.data.spectrum
        member, names = model.members[0], model.schema.names
        of_columns = member.network.input_scales()
        if of_columns is None:
            raise EvoANNError(
                f"Genome {found.id} is a {found.genome.kind} network, which has no input scales. Look at its weights."
            )
        labels = member.coding.labels(model.schema)
        if spectrum := model.whole(spectrum):
            band_of = spectrum.band_names(names)
            labels = [band_of.get(label, label) for label in labels]
        scales = pd.Series(of_columns**2, labels).groupby(level=0, sort=False).sum() ** 0.5
        return scales / scales.median()

    def has_scales(self, genome: int | str = "best") -> bool:
        id = self.find(genome).id
        return id in self._kept and self.run.model(id).members[0].network.input_scales() is not None

    def generations(self) -> pd.DataFrame:
        """A row for each population's worth of evaluations.

        The `unscored` were dropped or failed. They count as the worst, so `median` is NaN where they are half or more.
        `diversity` is the chance that two of them differ in a structural gene: inputs, coding, depth, widths or
        architecture.
        """
        rows = []
        for generation, start in enumerate(range(0, len(self.history), self.generation_size), 1):
            members = self.history[start : start + self.generation_size]
            fitness = [each.rank[0] for each in members]
            rows.append(
                (generation, len(members), fitness.count(np.inf), min(fitness), np.median(fitness), _diversity(members))
            )
        table = pd.DataFrame(rows, columns=["generation", "evaluations", "unscored", "best", "median", "diversity"])
        table = table.replace(np.inf, np.nan)
        return table.assign(best_so_far=table["best"].cummin().ffill())

    def operators(self) -> pd.DataFrame:
        """For each operator: its children, those that beat their parents, and the `gain` in the best fitness so far."""
        fitness = np.array([each.fitness for each in self.history], float)
        gains = np.nan_to_num(-np.diff(np.fmin.accumulate(fitness), prepend=np.nan))
        children = pd.DataFrame(
            {
                "operator": [each.operator for each in self.history],
                "children": 1,
                "dropped": [each.status == "dropped" for each in self.history],
                "failed": [each.status == "failed" for each in self.history],
                "beat_parents": [
                    bool(each.parents) and all(fitness[each.id] < fitness[id] for id in each.parents)
                    for each in self.history
                ],
                "new_bests": gains > 0,
                "gain": gains,
            }
        )
        made_by = {each.operator: operator_words(each.operator, each.genome.kind) for each in self.history[::-1]}
        table = children.groupby("operator", as_index=False).sum()
        table["made_by"] = table["operator"].map(made_by)
        return table.sort_values(["gain", "children"], ascending=False, ignore_index=True)

    @cached_property
    def _ranked(self) -> list[Evaluation]:
        """The run's best genome leads. In formats 1 and 2, that was the fittest among the model's inputs."""
        best = self.run.summary.best.evaluation.id if self.run.finished else None
        scored = (each for each in self.history if each.status == "ok")
        return sorted(scored, key=lambda each: (each.id != best, each.rank))

    @cached_property
    def _kept(self) -> set[int]:
        return set(self.run.kept_genomes())

    @cached_property
    def _model(self) -> Model:
        return self.run.model()

    @cached_property
    def _members(self) -> list[Member]:
        """None where the model is a small network, which these genomes only taught."""
        members = self._model.members if self.run.has_model else ()
        return [each for each in members if not is_small(self._model)]

    @cached_property
    def _shares(self) -> dict[int, float]:
        return {each.genome: sum(own.share for own in self.members(each.genome)) for each in self._members}

    def _reading(self, id: int) -> tuple[str, str]:
        return self.history[id].genome.treatment.words, self.history[id].genome.coding

    def find(self, genome: int | str) -> Evaluation:
        if genome == "best" and not self._ranked:
            raise EvoANNError(
                f"{self.run.folder} has no genomes yet. Continue it with: evoann resume {self.run.folder}"
            )
        known = str(genome).isdecimal() and int(genome) < len(self.history)
        return self.history[int(genome) if known else self.run.genome_id(genome)]

    def _row(self, each: Evaluation) -> dict[str, Any]:
        values = (
            *(each.id, each.fitness, len(each.genome.inputs(self.run.record.data.features)), each.n_weights),
            *(each.genome.treatment.words, each.genome.coding, each.genome.structure),
            *(each.operator, each.parents, each.inherited, each.status),
            *(self._shares.get(each.id, 0.0), each.id in self._kept),
            operator_words(each.operator, each.genome.kind),
        )
        return dict(zip(COLUMNS, values, strict=True))

    def _table(self, evaluations: Iterable[Evaluation]) -> pd.DataFrame:
        return pd.DataFrame(map(self._row, evaluations), columns=COLUMNS).astype({"fitness": float})


def _diversity(members: Sequence[Evaluation]) -> float:
    genomes = [each.genome for each in members]
    pairs = len(members) * (len(members) - 1)
    genes = zip(
        *((g.mask, (g.coding, g.treatment), len(g.layers), g.layers, g.architecture) for g in genomes),
        strict=True,
    )
    alike = [sum(count * (count - 1) for count in Counter(values).values()) for values in genes]
    return 1 - sum(alike) / len(alike) / pairs if pairs else np.nan
