"""The genetic algorithm over sparse networks: a generation of children at a time."""

from functools import partial
from itertools import accumulate
from random import Random

from evoann.families.sparse import operators
from evoann.families.sparse.operators import Parent
from evoann.search.sparse.judge import Judge
from evoann.search.sparse.population import Individual, Population


class SparseGenetic:
    generation_size = 16  # small generations learn most from each other
    children_per_evaluation = 64  # which take about as long as one dense network

    def __init__(self, judge: Judge, population: Population) -> None:
        self.judge, self.population = judge, population
        self.parents: dict[int, Parent] = {}
        self.operators = [*operators.MUTATIONS, "crossover"]
        self.odds = list(accumulate([*(odds for _, odds in operators.MUTATIONS.values()), operators.CROSSOVER_ODDS]))

    def generation(self, first_id: int, random: Random) -> list[Individual]:
        """Those of its children that may survive."""
        population, children = self.population, []
        self.parents = {each.id: self.parents[each.id] for each in population.members if each.id in self.parents}
        for id in range(first_id, first_id + self.generation_size):
            chosen = population.tournament(random)
            if not (parent := self.parents.get(chosen.id)):
                parent = self.parents[chosen.id] = Parent(chosen.network, self.judge.lesson.examples)
            network, ids = None, [chosen.id]
            while not network:  # an operator may find nothing to work on
                if (operator := random.choices(self.operators, cum_weights=self.odds)[0]) != "crossover":
                    network = operators.MUTATIONS[operator][0](parent, random)
                elif network := operators.crossover(parent, (mate := population.tournament(random)).network, random):
                    ids.append(mate.id)
            handicap = chosen.loss - chosen.training_loss  # validation will add about as much as it did to the parent
            if trained := self.judge.trained(network, goal=partial(population.to_beat, handicap=handicap)):
                children.append(self.judge.validated(id, tuple(ids), operator, *trained))
        return children
