"""What is kept of an evolution of a small network: enough to carry it on, and to show it."""

from dataclasses import asdict, dataclass
from typing import Any

from evoann.plain import from_plain
from evoann.search.settings import SmallWork, SpentBudget
from evoann.search.sparse.population import Population


@dataclass(frozen=True)
class EvolutionRecord:
    teacher: SpentBudget  # with the table and the seed, this fixes the teacher
    work: SmallWork
    evaluations: int
    taught: bool
    finished: bool
    columns: list[str]  # the name of each coded column
    population: Population

    def to_record(self) -> dict[str, Any]:
        return vars(self) | {
            "teacher": asdict(self.teacher),
            "work": asdict(self.work),
            "population": self.population.to_record(),
        }

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "EvolutionRecord":
        converted: dict[str, Any] = {
            "teacher": SpentBudget.from_record(record["teacher"]),
            "work": from_plain(SmallWork, record["work"]),
            "population": Population.from_record(record["population"]),
        }
        return cls(**record | converted)
