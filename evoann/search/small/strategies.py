"""The genetic algorithm over sparse networks, a generation at a time; and random search and Optuna, its baselines."""

import math
from functools import partial
from itertools import accumulate
from random import Random
from typing import Any

from evoann.families.sparse import operators
from evoann.families.sparse.draft import Node, Source, constant, finish
from evoann.families.sparse.network import BIAS, PRODUCT, SparseNetwork
from evoann.families.sparse.operators import ACTIVATIONS, NESTING_CHANCE, Parent
from evoann.search.libraries import quiet_optuna
from evoann.search.small.evaluator import OVERFLOWED_LOSS, Evaluator
from evoann.search.small.population import Individual, Population

FRESH_STEPS = 25  # of training, for a network that starts from random weights
MAX_UNITS, MAX_FAN_IN = 8, 4
KINDS = (*ACTIVATIONS, PRODUCT)
# A structure is a point in the unit cube, but for each unit's kind.
NUMBERS = ("units", "direct", *(f"{name}{unit}" for unit in range(MAX_UNITS) for name in ("fan", "nest", *"abcd")))


class SparseGenetic:
    generation_size = 16  # small generations learn most from each other
    children_per_evaluation = 64  # which take about as long as one dense network

    def __init__(self, evaluator: Evaluator, population: Population) -> None:
        self.evaluator, self.population = evaluator, population
        self.parents: dict[int, Parent] = {}
        self.operators = [*operators.MUTATIONS, "crossover"]
        self.odds = list(accumulate([*(odds for _, odds in operators.MUTATIONS.values()), operators.CROSSOVER_ODDS]))

    def generation(self, first_id: int, random: Random) -> list[Individual]:
        """Those of its children that may survive."""
        population, children = self.population, []
        self.parents = {each.id: self.parents[each.id] for each in population.members if each.id in self.parents}
        for id in range(first_id, first_id + self.generation_size):
            chosen = population.tournament(random)
            parent = self.parents.get(chosen.id)
            if not parent:
                parent = self.parents[chosen.id] = Parent(chosen.network, self.evaluator.objective.examples)
            network, ids = None, [chosen.id]
            while not network:  # an operator may find nothing to work on
                operator = random.choices(self.operators, cum_weights=self.odds)[0]
                if operator != "crossover":
                    network = operators.MUTATIONS[operator][0](parent, random)
                elif network := operators.crossover(parent, (mate := population.tournament(random)).network, random):
                    ids.append(mate.id)
            handicap = chosen.loss - chosen.training_loss  # validation will add about as much as it did to the parent
            if trained := self.evaluator.trained(network, goal=partial(population.to_beat, handicap=handicap)):
                children.append(self.evaluator.validated(id, tuple(ids), operator, *trained))
        return children


class SparseRandom:
    """It has the same founders, and names columns by their promise, so that the useful ones are easy to draw."""

    generation_size = 8
    children_per_evaluation = 16

    def __init__(self, evaluator: Evaluator, population: Population) -> None:
        self.evaluator, examples = evaluator, evaluator.objective.examples
        by_entry = [column for each in evaluator.founders() for column in each.network.columns]
        alone = Parent(finish(constant(examples.outputs)), examples).promising(0, 0)
        self.ranking = list(dict.fromkeys([*by_entry, *alone, *range(len(examples.x))]))
        allowed = list(dict.fromkeys(examples.inputs[column] for column in self.ranking))[: evaluator.max_inputs]
        self.ranking = [column for column in self.ranking if examples.inputs[column] in allowed]

    def generation(self, first_id: int, random: Random) -> list[Individual]:
        children = []
        for id in range(first_id, first_id + self.generation_size):
            point: dict[str, float | str] = {name: random.random() for name in NUMBERS}
            point |= {f"kind{unit}": random.choice(KINDS) for unit in range(MAX_UNITS)}
            if trained := self.evaluator.trained(self.network(point, random), FRESH_STEPS):
                children.append(self.evaluator.validated(id, (), "random", *trained))
        return children

    def network(self, point: dict[str, Any], random: Random) -> SparseNetwork:
        """Its units, while there is room; then direct links from the most promising columns."""
        outputs = constant(self.evaluator.objective.examples.outputs)
        room = self.evaluator.max_weights - len(outputs)
        units = list[Node]()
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

    def __init__(self, evaluator: Evaluator, population: Population) -> None:
        import optuna  # which takes a second

        super().__init__(evaluator, population)
        kinds = {f"kind{unit}": optuna.distributions.CategoricalDistribution(KINDS) for unit in range(MAX_UNITS)}
        self.distributions: dict[str, Any] = kinds | {
            name: optuna.distributions.FloatDistribution(0, 1) for name in NUMBERS
        }
        with quiet_optuna():
            self.study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0, multivariate=True))

    def generation(self, first_id: int, random: Random) -> list[Individual]:
        trial = self.study.ask(self.distributions)
        point = trial.params
        tries = [self.evaluator.trained(self.network(point, random), FRESH_STEPS) for _ in range(self.starts)]
        best = min(filter(None, tries), key=lambda trained: trained[1], default=None)
        children = [self.evaluator.validated(first_id, (), "optuna", *best)] if best else []
        with quiet_optuna():
            self.study.tell(trial, children[0].fitness if children else OVERFLOWED_LOSS)
        return children
