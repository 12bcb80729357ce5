"""What all genomes share. A family of networks is a subclass of `Genome`.

A family must declare its genes, and say what training costs and how it is done. All else here has a default.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, NamedTuple, Self, TypeVar

import numpy as np
from pydantic import AfterValidator, Field

from evoann.errors import EvoANNError
from evoann.families.genes import Choice, Distribution, Gene, Range, among, gene, pick
from evoann.model.coding import CODING_WORDS, Coding, parse_coding
from evoann.model.derived import Operation
from evoann.model.pretreatment import Treatment, known_scatter
from evoann.model.steps import Network
from evoann.model.weights import Weights
from evoann.wording import facts_html, in_prose

if TYPE_CHECKING:
    from evoann.search.problem import Problem
    from evoann.search.space import SearchSpace
    from evoann.search.variation import Variation

D = TypeVar("D", bound=Distribution)

SECONDS_PER_PRODUCT = 4e-11  # the unit of arithmetic is the product: one weight on one row, forward and back
MUTATION_CHANCE = 0.4  # for each gene with a range: several move at once, since they act together
MUTATION_STEP = 0.2  # the deviation of a move, as a share of the gene's range
BLEND_REACH = 0.25  # a child's gene may lie this far beyond its parents' (BLX-α), or crossover would only contract
DIVERGENCE_LIMIT = 1e8  # inputs and targets are near 1, so a larger weight or output means that training diverged
DEEP = 2  # networks of this many hidden layers or more make much the same mistakes


def _known_coding(name: str) -> str:
    parse_coding(name)
    return name


CodingName = Annotated[str, AfterValidator(_known_coding)]
TargetCoding = Literal["standard", "log"]
Scatter = Annotated[str, AfterValidator(known_scatter)]
Derivative = Annotated[int, Field(ge=0, le=2)]


class Mutation(NamedTuple):
    """Its odds stand under its name in a space's [evolution] table."""

    mutate: Callable[[Any, "Variation", np.random.Generator], Any]  # from a genome to its child
    words: str  # what it did, for a reader
    can_change: Callable[[Any, "Variation"], object] = lambda *_: True  # anything in this genome, in this search


class Training(NamedTuple):
    """What a genome is given to train one network."""

    problem: "Problem"
    space: "SearchSpace"
    coding: Coding
    x: np.ndarray  # all the problem's rows in that coding, as float32, with columns of zeros after those
    targets: np.ndarray  # of all those rows: standardised values; or for each class, the row's weight or 0
    rows: np.ndarray  # to train on
    parents: Sequence[Weights]  # to start from
    rng: np.random.Generator
    check: Callable[[], None]  # raises when the work should be given up

    def inputs(self, rows: np.ndarray) -> np.ndarray:
        return self.x[rows, : len(self.coding.columns)]


class Trained(NamedTuple):
    network: Network
    heritable: Weights | None = None  # what a child may start from
    predict: Callable[[np.ndarray], np.ndarray] | None = None  # from row numbers, if quicker than the network


def refuse_divergence(values: np.ndarray) -> None:
    if not np.all(np.abs(values) < DIVERGENCE_LIMIT):  # NaN fails this too
        raise EvoANNError("training diverged. Lower the learning rate, or use a coding that scales the inputs")


def has_free_genes(genome: "Genome", variation: "Variation") -> bool:
    """Whether any of its ranges or choices has more than one value."""
    genes = genome.distributions(Range) | genome.distributions(Choice)
    return any(variation.space.varies(each.key) for each in genes.values())


def mutate_genes(genome: "Genome", variation: "Variation", rng: np.random.Generator) -> "Genome":
    """Some of the genes that have a range move, and now and then a choice is made anew."""
    space, changes = variation.space, {}
    moving = {name: each.key for name, each in genome.distributions(Range).items() if rng.random() < MUTATION_CHANCE}
    for name, key in moving.items():
        changes[name] = space.value(key, space.position(key, getattr(genome, name)) + MUTATION_STEP * rng.normal())
    for name, choice in genome.distributions(Choice).items():
        if rng.random() < MUTATION_CHANCE / 2:
            changes[name] = pick(getattr(space, choice.key), rng)
    return replace(genome, **changes)


@dataclass(frozen=True)
class Genome(ABC):
    """A network's inputs, structure, training and weights. Two genomes are equal when all but their weights are."""

    kind: ClassVar[str]  # the family's name in files
    noun: ClassVar[str]  # and in a paper
    mutations: ClassVar[Mapping[str, Mutation]] = {
        "training": Mutation(mutate_genes, "settings changed", has_free_genes)
    }
    # Whether each inner fold's network is worth keeping. If not, a model has one, trained on all rows.
    network_per_fold: ClassVar[bool] = False
    leaders: ClassVar[int] = 4  # about how many of the family get a place in an ensemble

    mask: tuple[int, ...] | None = None  # the inputs used, by position; None is all of them
    coding: CodingName = gene("standard", f"One of {CODING_WORDS}.")
    target_coding: TargetCoding = gene(
        "standard", "standard; or log, which a measured target takes if it is skewed and never negative."
    )
    scatter: Scatter = "none"  # this and the next four make up the `Treatment` of a spectrum
    derivative: Derivative = 0
    window: int = 0
    scaled: bool = True
    bands: tuple[int, ...] | None = None
    derived: tuple[Operation, ...] = ()  # it reads those whose operands are all in its mask
    # For each fold; with none it starts afresh.
    weights: Annotated[tuple[Weights, ...], Field(exclude=True)] = field(default=(), compare=False, repr=False)

    # Its genes

    @classmethod
    def declared(cls) -> dict[str, Gene]:
        return {each.name: each.metadata["gene"] for each in fields(cls) if "gene" in each.metadata}

    @classmethod
    def distributions(cls, kind: type[D]) -> dict[str, D]:
        """Those of this kind, by the names of their genes."""
        return {name: each.distribution for name, each in cls.declared().items() if isinstance(each.distribution, kind)}

    def genes(self) -> dict[str, Any]:
        return {"kind": self.kind} | {each.name: getattr(self, each.name) for each in fields(self) if each.compare}

    def inputs(self, count: int) -> tuple[int, ...]:
        """The positions of the inputs used, in a table that has `count`."""
        return tuple(range(count)) if self.mask is None else self.mask

    @property
    def treatment(self) -> Treatment:
        return Treatment(self.scatter, self.derivative, self.window, self.scaled, self.bands)

    def treated(self, treatment: Treatment) -> Self:
        return replace(self, **treatment._asdict())

    @property
    def coding_genes(self) -> tuple[Any, ...]:
        """All that its coded columns depend on."""
        is_supervised = parse_coding(self.coding)[0].supervised
        return self.coding, self.mask, self.derived, self.treatment, self.target_coding if is_supervised else None

    @property
    def layers(self) -> tuple[int, ...]:
        """The units in each hidden layer."""
        return ()

    @property
    def is_surface(self) -> bool:
        """Whether it is a plain quadratic in all inputs, solved exactly."""
        return False

    # In a search space

    @classmethod
    def codings(cls, space: "SearchSpace") -> tuple[str, ...]:
        """Those of the space that suit the family."""
        return space.codings

    @classmethod
    def odds(cls, allowance: float, problem: "Problem", space: "SearchSpace") -> float:
        """That a candidate is of this family, where a dense one has 1."""
        return 1

    @classmethod
    def narrowed(cls, problem: "Problem", space: "SearchSpace") -> dict[str, Any]:
        """The space's keys that must change to suit this table."""
        return {}

    def as_start(self, problem: "Problem", space: "SearchSpace") -> Self:
        """A space's starting genome, suited to this table."""
        return self

    def admitted(self, space: "SearchSpace") -> Self:
        """The nearest genome inside the space, without weights."""
        genes = {name: each.admit(space, getattr(self, name)) for name, each in self.searched().items()}
        genes["coding"] = among(self.coding, self.codings(space))
        genes["target_coding"] = among(self.target_coding, space.target_codings)
        return replace(self.afresh(), **genes)

    @classmethod
    def searched(cls) -> dict[str, Distribution]:
        return {name: each.distribution for name, each in cls.declared().items() if each.distribution}

    # Breeding

    @property
    def niche(self) -> Hashable:
        """Equal for genomes that make much the same mistakes. An ensemble needs several niches."""
        return self.kind, self.coding, min(len(self.layers), DEEP)

    def crossover(self, mate: Self, variation: "Variation", rng: np.random.Generator) -> Self:
        """Inputs from both, and each gene that has a range from between theirs."""
        space, genes = variation.space, {}
        for name, each in self.distributions(Range).items():
            mine, theirs = (space.position(each.key, getattr(parent, name)) for parent in (self, mate))
            genes[name] = space.value(each.key, mine + rng.uniform(-BLEND_REACH, 1 + BLEND_REACH) * (theirs - mine))
        return replace(variation.cross_inputs(self, mate, rng), **genes)

    @classmethod
    def inheritance(cls, space: "SearchSpace") -> float:
        """The chance that a child starts from its parents' weights, where it can."""
        return 1

    def can_inherit(self, parent: Self) -> bool:
        return True

    def can_share_weights(self, mate: Self) -> bool:
        return self.coding == mate.coding

    def continued(self) -> Self:
        """Ready to train on from its weights."""
        return self

    def afresh(self) -> Self:
        """Ready to train from none."""
        return replace(self, weights=())

    # Training

    @abstractmethod
    def cost(self, problem: "Problem", space: "SearchSpace") -> float:
        """About the seconds of training on one fold. They follow from its genes, not the clock, so results repeat."""

    def cut_to_fit(self, allowance: float, problem: "Problem", space: "SearchSpace") -> Self:
        """Made to cost about that at most."""
        return self

    @abstractmethod
    def train(self, training: Training) -> Trained:
        """Raises EvoANNError if it cannot be done."""

    def for_refit(self, space: "SearchSpace", is_hurried: bool) -> Self:
        """As it is trained on all rows, for the model."""
        return self

    def standalone(self, ancestors: Sequence[Self], networks: Sequence[Network]) -> Self:
        """For a file: the genes that give its `networks` without the `ancestors` whose weights it inherited."""
        return self

    # For a reader

    @property
    def architecture(self) -> str:
        return self.kind

    @property
    def structure(self) -> str:
        """Such as '64-32 silu on the log target'."""
        return f"{self.architecture} on the log target" if self.target_coding == "log" else self.architecture

    def describe(self, network: Network) -> str:
        """The structure of one of its networks in a model."""
        return self.structure

    @property
    def trained_by(self) -> str:
        return "their own method"

    @property
    def settings(self) -> dict[str, Any]:
        """The genes that its `structure` leaves out."""
        return {name.replace("_", " "): getattr(self, name) for name in self.searched()}

    def _repr_html_(self) -> str:
        facts = {"inputs": "all" if self.mask is None else f"{len(self.mask):,}, at positions {in_prose(self.mask)}"}
        facts |= {"pretreatment": self.treatment.words, "coding": self.coding, "layers": self.structure}
        return facts_html("Genome", {name: fact for name, fact in facts.items() if fact} | self.settings)
