"""The genes of a dense network."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, cast

import numpy as np
from pydantic import Field

from evoann.families.dense import cost, operators
from evoann.families.genes import (
    ONE_OR_MANY,
    Amount,
    Choice,
    Count,
    Distribution,
    Range,
    Rate,
    Sampler,
    Share,
    among,
    gene,
    list_of,
    range_of,
)
from evoann.families.genome import Genome, Trained, Training
from evoann.model.coding import Bins, Components, parse_coding
from evoann.model.steps import Network

if TYPE_CHECKING:
    from evoann.search.problem import Problem
    from evoann.search.space import SearchSpace
    from evoann.search.variation import Variation

MAX_DEPTH = 10
MAX_EPOCHS = 100_000  # far past any gain; a stray digit should not start a day's work
NEW_LAYER_WIDTH = 16  # for a linear starting genome, in a space that demands a hidden layer
# Continuing from a parent's weights helps on clean signal, and overfits noise. Where weights are what evolves, few
# children start afresh.
INHERITANCE, INHERITANCE_OF_EVOLVED_WEIGHTS = 0.5, 0.9

MAX_BATCHES = 100  # in an epoch: smaller batches would cost time and gain nothing
MIN_BATCHES = 4  # in an epoch: larger batches would leave too few updates
USUAL_BATCH_SIZE = 32  # allowed however few the rows are
MIN_STEPS = 100  # fewer updates train no network
TUNED_ROWS = 1500  # the starting genomes' regularisation suits tables up to this size
# How fast each penalty falls beyond that, as a power of 1 / √rows.
# Sparsity biases most, so it falls fastest.
RELAXATION_POWERS = {"weight_decay": 1, "sparsity": 2, "dropout": 1, "noise": 1}
LINEAR_STEPS = 3000  # a linear model has settled by then

TRAINERS = {
    "adam": "Adam",
    "sgd": "stochastic gradient descent",
    "lm": "Levenberg–Marquardt",
    "gdx": "gradient descent with momentum and an adaptive rate",
    "cgf": "conjugate gradients",
}

Activation = Literal["relu", "tanh", "logistic", "silu"]
Trainer = Literal["adam", "sgd", "lm", "gdx", "cgf"]
Width = Annotated[int, Field(ge=1, le=4096)]


class Widths(Distribution):
    """The units in each layer. A new genome has the same number in all."""

    def keys(self, gene_type: Any) -> dict[str, Any]:
        return {
            "depth": range_of(Annotated[int, Field(ge=0, le=MAX_DEPTH)]),
            "width": range_of(Width),
            "same_width": bool,
        }

    def draw(self, space: "SearchSpace", sampler: Sampler, current: tuple[int, ...]) -> tuple[int, ...]:
        depth = sampler.integer("depth", space.depth[0], space.depth[1], len(current))
        return (sampler.value(space, "width", current[0] if current else NEW_LAYER_WIDTH),) * depth

    def admit(self, space: "SearchSpace", value: tuple[int, ...]) -> tuple[int, ...]:
        widths = tuple(space.clamp("width", width) for width in value or (NEW_LAYER_WIDTH,))
        return with_length(widths[:1] if space.same_width else widths, space.clamp("depth", len(value)))


class Activations(Distribution):
    def keys(self, gene_type: Any) -> dict[str, Any]:
        return {self.key: list_of(Activation)}

    def draw(self, space: "SearchSpace", sampler: Sampler, current: tuple[str, ...]) -> tuple[str, ...]:
        return (sampler.choice(self.key, space.activations, (current or space.activations)[0]),)

    def admit(self, space: "SearchSpace", value: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(among(name, space.activations) for name in value) or space.activations[:1]


@dataclass(frozen=True)
class DenseGenome(Genome):
    kind = "dense"
    noun = "feed-forward network"
    mutations = operators.MUTATIONS
    network_per_fold = True
    leaders = 7

    hidden: Annotated[tuple[Width, ...], ONE_OR_MANY, Field(max_length=MAX_DEPTH)] = gene(
        (), "The units in each hidden layer. [] is a linear model.", Widths("width")
    )
    activations: Annotated[tuple[Activation, ...], ONE_OR_MANY] = gene(
        (),
        "For each layer: silu, relu, tanh or logistic. The last stands for any further layers.",
        Activations("activations"),
        alias="activation",
    )
    trainer: Trainer = gene("adam", "adam, sgd, lm (Levenberg-Marquardt), gdx or cgf.", Choice("trainers"))
    epochs: Annotated[int, Field(ge=1, le=MAX_EPOCHS)] = gene(
        100, "Passes over the rows. Those of any ancestors whose weights it inherited are counted in.", Range("epochs")
    )
    batch_size: Count = gene(32, "Rows in each step of adam or sgd.", Range("batch_size"))
    learning_rate: Rate = gene(0.01, "The size of those steps.", Range("learning_rate"))
    weight_decay: Amount = gene(
        0.0, "Draws all weights towards zero. For this and the next three, 0 is off.", Range("weight_decay", 3)
    )
    sparsity: Amount = gene(0.0, "Draws whole inputs towards zero.", Range("sparsity", 3))
    dropout: Share = gene(0.0, "The share of hidden units that is left out at each step.", Range("dropout", 1.5))
    noise: Amount = gene(0.0, "Added to the coded inputs in training, as a deviation.", Range("noise", 2))

    def __post_init__(self) -> None:
        object.__setattr__(self, "activations", with_length(self.activations or ("silu",), len(self.hidden)))

    @property
    def layers(self) -> tuple[int, ...]:
        return self.hidden

    @classmethod
    def narrowed(cls, problem: "Problem", space: "SearchSpace") -> dict[str, Any]:
        rows = problem.training_rows
        smallest_batch = space.clamp("batch_size", rows // MAX_BATCHES)
        largest_batch = space.clamp("batch_size", max(USUAL_BATCH_SIZE, rows // MIN_BATCHES))
        fewest_epochs = space.clamp("epochs", math.ceil(MIN_STEPS / math.ceil(rows / smallest_batch)))
        return {"batch_size": (smallest_batch, largest_batch), "epochs": (fewest_epochs, space.epochs[1])}

    def as_start(self, problem: "Problem", space: "SearchSpace") -> Self:
        """More rows need less regularisation, and a linear model fewer epochs."""
        rows = problem.training_rows
        factor = min(1.0, (TUNED_ROWS / rows) ** 0.5)
        genes: dict[str, Any] = {
            name: float(f"{getattr(self, name) * factor**power:.3g}") for name, power in RELAXATION_POWERS.items()
        }
        if not self.hidden and self.trainer == "adam" and rows > TUNED_ROWS:
            genes["epochs"] = min(self.epochs, math.ceil(LINEAR_STEPS / math.ceil(rows / space.batch_size[0])))
        return replace(self, **genes)

    def crossover(self, mate: Self, variation: "Variation", rng: np.random.Generator) -> Self:
        return cast(Self, operators.cross_layers(super().crossover(mate, variation, rng), mate, variation.space, rng))

    @classmethod
    def inheritance(cls, space: "SearchSpace") -> float:
        return INHERITANCE if space.weights == "inherited" else INHERITANCE_OF_EVOLVED_WEIGHTS

    def can_inherit(self, parent: Self) -> bool:
        """Components mean something else after any change of inputs, and bins under another number of them."""
        expansions = {parse_coding(each.coding)[0].expansion for each in (self, parent)}
        if self.target_coding != parent.target_coding:
            return False
        if Components in expansions:
            return self.coding_genes == parent.coding_genes
        if expansions == {Bins} and self.coding != parent.coding:
            return False
        return self.treatment._replace(bands=None) == parent.treatment._replace(bands=None)

    def can_share_weights(self, mate: Self) -> bool:
        return (self.activations, self.coding) == (mate.activations, mate.coding) and mate.can_inherit(self)

    def cost(self, problem: "Problem", space: "SearchSpace") -> float:
        return self.epochs * cost.epoch_cost(self, problem, space)

    def cut_to_fit(self, allowance: float, problem: "Problem", space: "SearchSpace") -> Self:
        return cast(Self, cost.cut_to_fit(self, allowance, problem, space))

    def train(self, training: Training) -> Trained:
        from evoann.families.dense.training import train_dense  # reading a run need not wait for numba

        return train_dense(self, training)

    def standalone(self, ancestors: Sequence[Self], networks: Sequence[Network]) -> Self:
        return replace(self, epochs=sum(each.epochs for each in (self, *ancestors)))

    @property
    def architecture(self) -> str:
        if not self.hidden:
            return "linear"
        names = self.activations[:1] if len(set(self.activations)) == 1 else self.activations
        return f"{'-'.join(map(str, self.hidden))} {'/'.join(names)}"

    @property
    def trained_by(self) -> str:
        return TRAINERS[self.trainer]

    @property
    def settings(self) -> dict[str, Any]:
        return {name: value for name, value in super().settings.items() if name not in ("hidden", "activations")}


def with_length(values: tuple[Any, ...], length: int) -> tuple[Any, ...]:
    """Cut short, or filled up with the last value."""
    return (values + values[-1:] * length)[:length]
