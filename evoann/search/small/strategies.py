"""The genetic algorithm over sparse networks, a generation at a time; and random search and Optuna, its baselines."""

import math
import warnings
from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from random import Random
from typing import Any, NamedTuple, Protocol

from evoann.families.sparse import operators
from evoann.families.sparse.draft import Node, Source, constant, finish
from evoann.families.sparse.network import BIAS, PRODUCT, SparseNetwork
from evoann.families.sparse.operators import ACTIVATIONS, NESTING_CHANCE, Parent
from evoann.search.libraries import quiet_optuna
from evoann.search.small.evaluator import OVERFLOWED_LOSS, Evaluator
from evoann.search.small.population import Individual, Population

FRESH_STEPS = 25  # of training, for a network that starts from random weights
MAX_UNITS, MAX_FAN_IN = 8, 4
DIRECT_POWER = 0.3  # of a uniform share: direct links then mostly fill the room that the units leave
KINDS = (*ACTIVATIONS, PRODUCT)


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


class Suggesting(Protocol):
    """The part of an Optuna trial that draws a structure."""

    def suggest_float(self, name: str, low: float, high: float) -> float: ...

    def suggest_int(self, name: str, low: int, high: int) -> int: ...

    def suggest_categorical(self, name: str, choices: Sequence[Any]) -> Any: ...


class _AtRandom(NamedTuple):
    random: Random

    def suggest_float(self, name: str, low: float, high: float) -> float:
        return self.random.uniform(low, high)

    def suggest_int(self, name: str, low: int, high: int) -> int:
        return self.random.randint(low, high)

    def suggest_categorical(self, name: str, choices: Sequence[Any]) -> Any:
        return self.random.choice(choices)


class SparseRandom:
    """It has the same founders, and names columns by their promise, so that the useful ones are easy to draw."""

    generation_size = 8
    children_per_evaluation = 16

    def __init__(self, evaluator: Evaluator, population: Population) -> None:
        self.evaluator, examples = evaluator, evaluator.objective.examples
        self.founders = list(evaluator.founders())
        self.max_units = min(MAX_UNITS, (evaluator.max_weights - examples.outputs) // 3)
        by_entry = [column for each in self.founders for column in each.network.columns]
        alone = Parent(finish(constant(examples.outputs)), examples).promising(0, 0)
        self.ranking = list(dict.fromkeys([*by_entry, *alone, *range(len(examples.x))]))
        allowed = list(dict.fromkeys(examples.inputs[column] for column in self.ranking))[: evaluator.max_inputs]
        self.ranking = [column for column in self.ranking if examples.inputs[column] in allowed]

    def generation(self, first_id: int, random: Random) -> list[Individual]:
        children = []
        for id in range(first_id, first_id + self.generation_size):
            if trained := self.evaluator.trained(self.network(_AtRandom(random), random), FRESH_STEPS):
                children.append(self.evaluator.validated(id, (), "random", *trained))
        return children

    def network(self, trial: Suggesting, random: Random) -> SparseNetwork:
        """Its units, while there is room; then direct links from the most promising columns."""
        outputs = constant(self.evaluator.objective.examples.outputs)
        room = self.evaluator.max_weights - len(outputs)
        units = list[Node]()
        for unit in range(trial.suggest_int("units", 0, self.max_units)):
            node = self._unit(unit, units, trial, random)
            if len(node.links) < room:
                room -= len(node.links) + 1
                outputs[unit % len(outputs)].links[node] = random.gauss(0, 0.3)
                units.append(node)
        direct = round(room * trial.suggest_float("direct", 0, 1) ** DIRECT_POWER)
        for link in range(min(direct, len(self.ranking) * len(outputs))):
            outputs[link % len(outputs)].links[self.ranking[link // len(outputs)]] = 0.0
        return finish(units + outputs)

    def _unit(self, number: int, earlier: list[Node], trial: Suggesting, random: Random) -> Node:
        kind = trial.suggest_categorical(f"kind {number}", KINDS)
        count = 2 if kind == PRODUCT else trial.suggest_int(f"sources {number}", 1, MAX_FAN_IN)
        places = [trial.suggest_float(f"source {number}.{link}", 0, 1) for link in range(count)]
        sources: list[Source] = [self.ranking[int((len(self.ranking) + 0.99) ** place) - 1] for place in places]
        if earlier and trial.suggest_float(f"nesting {number}", 0, 1) < NESTING_CHANCE:
            sources[-1] = earlier[-1]
        if kind == PRODUCT and sources[0] == sources[1]:
            kind = "square"
        if kind != PRODUCT:
            sources.append(BIAS)
        return Node(kind, {source: random.gauss(0, 1 / math.sqrt(len(sources))) for source in sources})


class SparseTPE(SparseRandom):
    """Asking costs far more than training, so each structure gets several random starts."""

    generation_size = 1
    children_per_evaluation = 2
    starts = 4

    def __init__(self, evaluator: Evaluator, population: Population) -> None:
        import optuna  # which takes a second

        super().__init__(evaluator, population)
        warnings.filterwarnings("ignore", "Argument ``group``", optuna.exceptions.ExperimentalWarning)
        with quiet_optuna():
            self.study = optuna.create_study()
        distributions = {
            "units": optuna.distributions.IntDistribution(0, self.max_units),
            "direct": optuna.distributions.FloatDistribution(0, 1),
        }
        outputs = evaluator.objective.examples.outputs
        for each in self.founders:
            share = (each.network.size - outputs) / (evaluator.max_weights - outputs)
            genes = {"units": 0, "direct": share ** (1 / DIRECT_POWER)}
            self.study.add_trial(
                optuna.trial.create_trial(params=genes, distributions=distributions, value=each.fitness)
            )

    def generation(self, first_id: int, random: Random) -> list[Individual]:
        import optuna

        self.study.sampler = optuna.samplers.TPESampler(seed=random.getrandbits(31), multivariate=True, group=True)
        trial = self.study.ask()
        tries = [self.evaluator.trained(self.network(trial, random), FRESH_STEPS) for _ in range(self.starts)]
        best = min(filter(None, tries), key=lambda trained: trained[1], default=None)
        children = [self.evaluator.validated(first_id, (), "optuna", *best)] if best else []
        with quiet_optuna():
            self.study.tell(trial, children[0].fitness if children else OVERFLOWED_LOSS)
        return children
