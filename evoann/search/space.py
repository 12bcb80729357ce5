"""Search spaces: the ranges and choices that every strategy draws from, read from TOML."""

import math
import tomllib
from dataclasses import replace
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, cast

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from evoann.errors import EvoANNError, suggest
from evoann.model.coding import parse_coding
from evoann.model.genome import EXACT, NUMERIC_GENES, Genome
from evoann.model.pretreatment import Treatment, odd_window

# Inside the package in a wheel, beside it in a checkout.
FOLDER = next(folder for up in Path(__file__).parents[1:3] if (folder := up / "search_spaces").is_dir())
# A range that starts at zero has no log scale. Its first part means exactly zero, since "off" is often best.
ZERO_SHARE = 0.3
ZERO_POSITION = 0.8 * ZERO_SHARE  # where zero itself lies: near the edge, so that one mutation can turn the gene on
# The rest follows a power, which is higher for the genes whose useful values span more decades.
CURVATURE = {"weight_decay": 3, "sparsity": 3, "dropout": 1.5, "noise": 2}
DENSE_KEYS = {"weights", "depth", "width", "activations", "trainers"}  # a space that sets one wants such networks
LINEAR = "linear"  # among the radial shapes: no units at all
MAX_DEPTH = 10
MAX_CENTRES = 2000  # the solve takes their cube
RADIAL_STEPS, RADIAL_ROWS = 10, 500  # in which, and on at most which, a fresh radial network learns its scales
NEW_LAYER_WIDTH = 16  # for a linear starting genome, in a space that demands a hidden layer

T = TypeVar("T")
Activation = Literal["relu", "tanh", "logistic", "silu"]
TargetCoding = Literal["standard", "log"]
Shape = Literal["linear", "gauss", "matern", "laplace"]
Scatter = Literal["none", "snv", "msc"]
Trainer = Literal["adam", "sgd", "lm", "gdx", "cgf"]


def _ordered(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] > pair[1]:
        raise ValueError(f"the range is empty. Write the lower end first: [{pair[1]}, {pair[0]}]")
    return pair


def _known_coding(name: str) -> str:
    parse_coding(name)
    return name


def _not_empty(choices: tuple[str, ...]) -> tuple[str, ...]:
    if not choices:
        raise ValueError("the list is empty. Give at least one choice")
    return choices


_Range = BeforeValidator(lambda value: (value, value) if isinstance(value, int | float) else value)
_Choices = BeforeValidator(lambda value: (value,) if isinstance(value, str | bool) else value)
_Ordered, _NotEmpty = AfterValidator(_ordered), AfterValidator(_not_empty)
Count = Annotated[int, Field(ge=1)]
_Depth = Annotated[int, Field(ge=0, le=MAX_DEPTH)]
Width = Annotated[int, Field(ge=1, le=4096)]
Rate = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Share = Annotated[float, Field(ge=0, lt=1)]
Derivative = Annotated[int, Field(ge=0, le=2)]
_Window = Annotated[int, Field(ge=5)]
CodingName = Annotated[str, AfterValidator(_known_coding)]


class Start(BaseModel):
    """A starting genome. Its genes are moved into the space's ranges."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    coding: CodingName = Genome.coding
    target_coding: TargetCoding = "standard"
    hidden: tuple[Width, ...] = Genome.hidden
    activation: Activation = "silu"
    trainer: Trainer = cast(Trainer, Genome.trainer)
    epochs: Count = Genome.epochs
    batch_size: Count = Genome.batch_size
    learning_rate: Rate = Genome.learning_rate
    weight_decay: Amount = Genome.weight_decay
    sparsity: Amount = Genome.sparsity
    dropout: Share = Genome.dropout
    noise: Amount = Genome.noise
    radial: Shape | None = None
    scale_spread: Rate = 0.5
    scatter: Scatter = "none"
    derivative: Derivative = 0
    window: _Window | None = None  # with a derivative, None is the usual one
    scaled: bool = True
    small_table: bool = False  # only for at most 100 rows and few inputs

    @property
    def treatment(self) -> Treatment:
        return Treatment(self.scatter, self.derivative, self.window or 0, self.scaled)

    def genome(self) -> Genome:
        if self.radial:
            genome = Genome(coding=self.coding, target_coding=self.target_coding)
            return radial_genome(genome, self.radial, MAX_CENTRES, self.scale_spread).treated(self.treatment)
        genes = self.model_dump(exclude={"activation", "radial", "scale_spread", "window", "small_table"})
        return Genome(activations=(self.activation,) * len(self.hidden), window=self.window or 0, **genes)


def radial_genome(like: Genome, shape: str, centres: int, scale_spread: float) -> Genome:
    """A fresh one, that reads its inputs as the other genome does."""
    hidden, activations = ((), ()) if shape == LINEAR else ((centres,), (shape,))
    genome = Genome(like.mask, like.coding, like.target_coding, hidden, activations, EXACT, RADIAL_STEPS, RADIAL_ROWS)
    return replace(genome, learning_rate=0.0, scale_spread=scale_spread).treated(like.treatment)


def shape_of(radial: Genome) -> str:
    return radial.activations[0] if radial.activations else LINEAR


class SearchSpace(BaseModel):
    """search_spaces/default.toml explains each key, and gives the value of any that another file leaves out."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    weights: Literal["inherited", "initial", "evolved"]
    codings: Annotated[tuple[CodingName, ...], _Choices, _NotEmpty]
    target_codings: Annotated[tuple[TargetCoding, ...], _Choices, _NotEmpty]
    select_inputs: bool
    depth: Annotated[tuple[_Depth, _Depth], _Range, _Ordered]
    width: Annotated[tuple[Width, Width], _Range, _Ordered]
    same_width: bool
    activations: Annotated[tuple[Activation, ...], _Choices, _NotEmpty]
    trainers: Annotated[tuple[Trainer, ...], _Choices, _NotEmpty]
    epochs: Annotated[tuple[Count, Count], _Range, _Ordered]
    batch_size: Annotated[tuple[Count, Count], _Range, _Ordered]
    learning_rate: Annotated[tuple[Rate, Rate], _Range, _Ordered]
    weight_decay: Annotated[tuple[Amount, Amount], _Range, _Ordered]
    sparsity: Annotated[tuple[Amount, Amount], _Range, _Ordered]
    dropout: Annotated[tuple[Share, Share], _Range, _Ordered]
    noise: Annotated[tuple[Amount, Amount], _Range, _Ordered]
    radial: Annotated[tuple[Shape, ...], _Choices]
    centres: Annotated[int, Field(ge=1, le=MAX_CENTRES)]
    scale_spread: Annotated[tuple[Rate, Rate], _Range, _Ordered]
    scatter: Annotated[tuple[Scatter, ...], _Choices, _NotEmpty]
    derivative: Annotated[tuple[Derivative, Derivative], _Range, _Ordered]
    window: Annotated[tuple[_Window, _Window], _Range, _Ordered]
    scaled: Annotated[tuple[bool, ...], _Choices, _NotEmpty]
    select_bands: bool
    folds: Annotated[int, Field(ge=2, le=20)]
    evaluations: Annotated[int, Field(ge=0)]
    population: Annotated[int, Field(ge=2, le=1000)]
    parallel: Annotated[int, Field(ge=1, le=1000)]
    ensemble: Annotated[int, Field(ge=1, le=200)]
    effort: Rate
    drop_early: bool
    start: tuple[Start, ...]

    def value(self, gene: str, position: float) -> Any:
        """The gene's value at a position from 0 to 1 along its range, on the scale where steps matter equally."""
        low, high = getattr(self, gene)
        position = min(max(position, 0.0), 1.0)
        if low > 0:
            value = low * (high / low) ** position
        else:
            value = high * (max(position - ZERO_SHARE, 0) / (1 - ZERO_SHARE)) ** CURVATURE[gene]
        return self.clamp(gene, round(value) if isinstance(high, int) else float(f"{value:.3g}"))

    def position(self, gene: str, value: float) -> float:
        low, high = getattr(self, gene)
        value = self.clamp(gene, value)
        if low == high:
            return 0.5
        if low > 0:
            return math.log(value / low) / math.log(high / low)
        if not value:
            return ZERO_POSITION
        return ZERO_SHARE + (1 - ZERO_SHARE) * (value / high) ** (1 / CURVATURE[gene])

    def clamp(self, gene: str, value: Any) -> Any:
        low, high = getattr(self, gene)
        return min(max(value, low), high)

    @property
    def radial_codings(self) -> tuple[str, ...]:
        """Units that go by distance gain nothing from bins."""
        return tuple(name for name in self.codings if not name.startswith("bins")) or self.codings

    def admit_treatment(self, treatment: Treatment, usual_window: int) -> Treatment:
        """The nearest inside the space."""
        derivative = self.clamp("derivative", treatment.derivative)
        window = treatment.window or usual_window * bool(derivative)
        return Treatment(
            _among(treatment.scatter, self.scatter),
            derivative,
            window and odd_window(self.clamp("window", window)),
            _among(treatment.scaled, self.scaled),
            treatment.bands if self.select_bands else None,
        )

    def admit(self, genome: Genome) -> Genome:
        """The nearest genome inside the space, without weights. A radial one needs a space that has them."""
        genome = replace(genome, target_coding=_among(genome.target_coding, self.target_codings))
        if genome.is_radial:
            genome = replace(genome, coding=_among(genome.coding, self.radial_codings))
            spread = self.clamp("scale_spread", genome.scale_spread)
            return radial_genome(genome, _among(shape_of(genome), self.radial), self.centres, spread)
        depth = self.clamp("depth", len(genome.hidden))
        hidden = [self.clamp("width", width) for width in with_length(genome.hidden or (NEW_LAYER_WIDTH,), depth)]
        activations = with_length(genome.activations or self.activations[:1], depth)
        return replace(
            genome,
            coding=_among(genome.coding, self.codings),
            hidden=tuple(hidden[:1] * depth if self.same_width else hidden),
            activations=tuple(_among(name, self.activations) for name in activations),
            trainer=_among(genome.trainer, self.trainers),
            weights=(),
            **{gene: self.clamp(gene, getattr(genome, gene)) for gene in NUMERIC_GENES},
        )


def _among(choice: T, choices: tuple[T, ...]) -> T:
    return choice if choice in choices else choices[0]


def with_length(values: tuple[Any, ...], length: int) -> tuple[Any, ...]:
    """Cut short, or filled up with the last value."""
    return (values + values[-1:] * length)[:length]


def load_space(space: "str | PathLike[str] | dict[str, Any] | SearchSpace | None" = None) -> SearchSpace:
    """A space by built-in name, by path, or from a dict of keys that differ from the default's."""
    if isinstance(space, SearchSpace):
        return space
    if isinstance(space, dict):
        return _validated(space, "search_space")
    name = "default" if space is None else str(space)
    built_in = {path.stem: path for path in FOLDER.glob("*.toml")}
    path = built_in.get(name, Path(name))
    if not path.is_file():
        raise EvoANNError(f"There is no search space {name!r}, as a name or a file. {suggest(name, sorted(built_in))}")
    return _validated(read_toml(path), str(path))


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise EvoANNError(f"{path} is not valid TOML in UTF-8: {error}. Correct it there.") from None


@cache
def _defaults() -> dict[str, Any]:
    return read_toml(FOLDER / "default.toml")


def problem_words(message: str) -> str:
    """pydantic's, to follow a key and its value."""
    return message.removeprefix("Value error, ").replace("Input should", "it should")


def _validated(keys: dict[str, Any], origin: str) -> SearchSpace:
    implied: dict[str, Any] = {"radial": ()} if DENSE_KEYS & keys.keys() else {}
    try:
        return SearchSpace(**_defaults() | implied | keys)
    except ValidationError as errors:
        error = errors.errors()[0]
    key = ".".join(part for part in error["loc"] if isinstance(part, str))
    if error["type"] == "extra_forbidden":
        known = (Start if "." in key else SearchSpace).model_fields
        raise EvoANNError(f"{origin}: unknown key {key!r}. {suggest(key.rpartition('.')[2], known)}")
    problem = problem_words(error["msg"])
    if error["type"] in ("missing", "too_long", "tuple_type"):
        problem = f"write it as in the default space, such as {key} = {_defaults().get(key, '[32, 16]')}"
    raise EvoANNError(f"{origin}: {key} = {error['input']!r}: {problem}.")
