"""Random search and Optuna over sparse networks: the baselines that evolution is measured against.

Both begin with the same founders, and name columns by their promise, so that the useful ones are easy to draw.
"""

import math
from random import Random
from typing import Any

from evoann.families.sparse.draft import Node, Source, constant, finish
from evoann.families.sparse.network import BIAS, PRODUCT, SparseNetwork
from evoann.families.sparse.operators import ACTIVATIONS, NESTING_CHANCE, Parent
from evoann.search.optuna_log import quiet_optuna
from evoann.search.sparse.judge import HOPELESS, Judge
from evoann.search.sparse.population import Individual, Population

FRESH_STEPS = 25  # of training, for a network that starts from random weights
MAX_UNITS, MAX_FAN_IN = 8, 4
KINDS = (*ACTIVATIONS, PRODUCT)
# A structure is a point in the unit cube, but for each unit's kind.
NUMBERS = ("units", "direct", *(f"{name}{unit}" for unit in range(MAX_UNITS) for name in ("fan", "nest", *"abcd")))


class SparseRandom:
    generation_size = 8
    children_per_evaluation = 16

    def __init__(self, judge: Judge, population: Population) -> None:
        self.judge, examples = judge, judge.lesson.examples
        by_entry = [column for each in judge.founders() for column in each.network.columns]
        alone = Parent(finish(constant(examples.outputs)), examples).promising(0, 0)
        self.ranking = list(dict.fromkeys([*by_entry, *alone, *range(len(examples.x))]))
        allowed = list(dict.fromkeys(examples.inputs[column] for column in self.ranking))[: judge.max_inputs]
        self.ranking = [column for column in self.ranking if examples.inputs[column] in allowed]

    def generation(self, first_id: int, random: Random) -> list[Individual]:
        children = []
        for id in range(first_id, first_id + self.generation_size):
            point: dict[str, float | str] = {name: random.random() for name in NUMBERS}
            point |= {f"kind{unit}": random.choice(KINDS) for unit in range(MAX_UNITS)}
            if trained := self.judge.trained(self.network(point, random), FRESH_STEPS):
                children.append(self.judge.validated(id, (), "random", *trained))
        return children

    def network(self, point: dict[str, Any], random: Random) -> SparseNetwork:
        """Its units, while there is room; then direct links from the most promising columns."""
        outputs = constant(self.judge.lesson.examples.outputs)
        room, units = self.judge.max_weights - len(outputs), list[Node]()
        for unit in range(int(point["units"] * (min(MAX_UNITS, room // 3) + 0.999))):
            kind = point[f"kind{unit}"]
            names = "abcd"[: 2 if kind == PRODUCT else 1 + int(point[f"fan{unit}"] * 0.999 * MAX_FAN_IN)]
            sources: list[Source] = [
                self.ranking[int((len(self.ranking) + 0.99) ** point[f"{name}{unit}"]) - 1] for name in names
            ]
            if units and point[f"nest{unit}"] < NESTING_CHANCE:
                sources[-1] = units[-1]
            if kind != PRODUCT or sources[0] == sources[1]:
                kind, sources = "square" if kind == PRODUCT else kind, [*sources, BIAS]
            node = Node(kind, {source: random.gauss(0, 1 / math.sqrt(len(sources))) for source in sources})
            if len(node.links) < room:
                room -= len(node.links) + 1
                outputs[unit % len(outputs)].links[node] = random.gauss(0, 0.3)
                units.append(node)
        for link in range(min(round(room * point["direct"] ** 0.3), len(self.ranking) * len(outputs))):
            outputs[link % len(outputs)].links[self.ranking[link // len(outputs)]] = 0.0
        return finish(units + outputs)


class SparseTPE(SparseRandom):
    """Asking costs far more than training, so each structure gets several random starts."""

    generation_size = 1
    children_per_evaluation = 2
    starts = 4

    def __init__(self, judge: Judge, population: Population) -> None:
        import optuna

        super().__init__(judge, population)
        kinds = {f"kind{unit}": optuna.distributions.CategoricalDistribution(KINDS) for unit in range(MAX_UNITS)}
        self.distributions: dict[str, Any] = kinds | {
            name: optuna.distributions.FloatDistribution(0, 1) for name in NUMBERS
        }
        with quiet_optuna():
            self.study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0, multivariate=True))

    def generation(self, first_id: int, random: Random) -> list[Individual]:
        trial = self.study.ask(self.distributions)
        point = trial.params
        tries = [self.judge.trained(self.network(point, random), FRESH_STEPS) for _ in range(self.starts)]
        best = min(filter(None, tries), key=lambda trained: trained[1], default=None)
        children = [self.judge.validated(first_id, (), "optuna", *best)] if best else []
        with quiet_optuna():
            self.study.tell(trial, children[0].fitness if children else HOPELESS)
        return children
