"""The final search, as a terminal shows it while it runs."""

from evoann.inspection.operators import operator_words, origin_words
from evoann.search.history import Evaluation, Generation
from evoann.search.search import Search

SHOWN_GENERATIONS, SHOWN_GENOMES = 6, 4  # with the headings, they fit a terminal of 24 lines


class LiveSearch:
    def __init__(self) -> None:
        self.generations: dict[int, str] = {}  # a line for each, by its number

    def text(self, search: Search) -> str:
        """Called after every result, so that no generation is missed."""
        if not search.state.population:
            return ""
        now = Generation.latest(search.state, search.settings.space.population)
        best = now.population[0]
        self.generations[now.number] = (
            f"  {now.number:>10}  {now.evaluations:>11,}  {now.best_fitness:<#9.4g}  {now.median_fitness:#.4g}"
        )
        origin = origin_words(operator_words(best.operator, best.genome.kind), best.parents)
        searched = "Search for the small network's teacher" if search.settings.only_small else "Final search"
        return "\n".join(
            [
                f"{searched}. Fitness is validation {search.fitness_name}: lower is better.",
                "  generation  evaluations  best       median",
                *list(self.generations.values())[-SHOWN_GENERATIONS:],
                "Leading genomes",
                *map(_genome_line, now.population[:SHOWN_GENOMES]),
                f"The latest best, {best.id}: {origin}",
            ]
        )


def _genome_line(each: Evaluation) -> str:
    genome = each.genome
    reading = ", ".join(filter(None, [genome.treatment.words, f"{genome.coding} coding"]))
    return f"  {each.id:>4}  {each.rank[0]:<#9.4g}  {genome.structure}, {reading}"
