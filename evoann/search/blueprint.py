"""A genome as its file holds it: with inputs by name, so that it can be trained on any table that has them."""

from collections.abc import Iterable
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from evoann.data.spelling import Spellings
from evoann.data.table import Table
from evoann.errors import EvoANNError, suggest
from evoann.families.sparse.network import PRODUCT
from evoann.model.genome import NUMERIC_GENES, Genome
from evoann.model.pretreatment import MIN_WINDOW, UNTREATED, Treatment
from evoann.search import space
from evoann.search.space import MAX_CENTRES, RADIAL_STEPS, radial_genome

MAX_EPOCHS = 100_000  # far past any gain; a stray digit should not start a day's work

_Weight = Annotated[float, Field(allow_inf_nan=False)]
_ToList = BeforeValidator(lambda value: (value,) if isinstance(value, str | int) else value)


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)


class SpectrumGenes(_Part):
    first: str
    last: str
    scatter: space.Scatter = "none"
    derivative: space.Derivative = 0
    window: Annotated[int, Field(ge=0)] = 0
    scaled: bool = True
    bands: tuple[space.Count, ...] = ()  # from 1; none listed is all

    @model_validator(mode="after")
    def _has_a_window(self) -> Self:
        if (self.derivative or self.window) and not (self.window >= MIN_WINDOW and self.window % 2):
            raise ValueError(f"a filter's window must be an odd number of at least {MIN_WINDOW} points")
        return self

    @property
    def treatment(self) -> Treatment:
        bands = tuple(sorted({band - 1 for band in self.bands})) or None
        return Treatment(self.scatter, self.derivative, self.window, self.scaled, bands)


class Origin(BaseModel):
    """The search that chose a genome. Files of format 2 also hold hashes of its rows, which are not read."""

    model_config = ConfigDict(frozen=True, extra="ignore")

    run: str


class _Blueprint(_Part):
    target_coding: space.TargetCoding = "standard"
    spectrum: SpectrumGenes | None = None
    chosen_on: Origin | None = None

    def _reading(self, table: Table, inputs: Iterable[str] | None, coding: str) -> Genome:
        """A genome that reads these `inputs` of the table, and any spectrum, in this way."""
        names, spectrum, treatment = table.schema.names, table.spectrum, UNTREATED
        mask = set(range(len(names))) if inputs is None else {position(name, names) for name in inputs}
        if self.spectrum:
            ends, treatment = (
                [position(end, names) for end in (self.spectrum.first, self.spectrum.last)],
                self.spectrum.treatment,
            )
            if not spectrum or sorted(ends) != [spectrum.start, spectrum.stop - 1]:
                raise EvoANNError("The genome's [spectrum] is not the table's. Leave out --spectrum.")
            if treatment.window > len(spectrum) or max(self.spectrum.bands, default=0) > spectrum.n_bands:
                raise EvoANNError(
                    f"This spectrum has {len(spectrum):,} points in {spectrum.n_bands} bands. "
                    "Keep the genome's window and bands within those."
                )
            mask.update(range(spectrum.start, spectrum.stop))
        if not mask:
            raise EvoANNError("The genome has no inputs. Name at least one.")
        target_coding = self.target_coding if table.outputs.classes is None else "standard"
        return Genome(tuple(sorted(mask)) if len(mask) < len(names) else None, coding, target_coding).treated(treatment)


class DenseBlueprint(_Blueprint):
    kind: Literal["dense"] = "dense"
    inputs: Annotated[tuple[str, ...], _ToList] | None = None
    coding: space.CodingName = Genome.coding
    hidden: Annotated[tuple[space.Width, ...], _ToList, Field(max_length=space.MAX_DEPTH)] = ()
    activations: Annotated[tuple[space.Activation, ...], _ToList] = ()
    trainer: space.Trainer = "adam"
    epochs: Annotated[int, Field(ge=1, le=MAX_EPOCHS)] = Genome.epochs
    batch_size: space.Count = Genome.batch_size
    learning_rate: space.Rate = Genome.learning_rate
    weight_decay: space.Amount = Genome.weight_decay
    sparsity: space.Amount = Genome.sparsity
    dropout: space.Share = Genome.dropout
    noise: space.Amount = Genome.noise

    def genome(self, table: Table) -> Genome:
        genes = {gene: getattr(self, gene) for gene in ("hidden", "trainer", *NUMERIC_GENES)}
        activations = space.with_length(self.activations or ("silu",), len(self.hidden))
        return replace(self._reading(table, self.inputs, self.coding), activations=activations, **genes)


class RadialBlueprint(_Blueprint):
    kind: Literal["radial"] = "radial"
    inputs: Annotated[tuple[str, ...], _ToList] | None = None
    coding: space.CodingName = Genome.coding
    shape: space.Shape = "matern"
    centres: Annotated[int, Field(ge=1, le=MAX_CENTRES)] = 1000
    scale_spread: space.Rate = 0.5
    steps: Annotated[int, Field(ge=0, le=1000)] = RADIAL_STEPS

    def genome(self, table: Table) -> Genome:
        like = self._reading(table, self.inputs, self.coding)
        return replace(
            radial_genome(like, self.shape, min(self.centres, len(table.y)), self.scale_spread), epochs=self.steps
        )


class Links(_Part):
    """What leads to an output of a sparse network, with the weights that training starts from."""

    name: str
    bias: _Weight | None = None
    inputs: dict[str, _Weight] = {}
    units: dict[str, _Weight] = {}

    @property
    def size(self) -> int:
        return len(self.inputs) + len(self.units) + (self.bias is not None)


class Unit(Links):
    activation: Literal["tanh", "softplus", "gauss", "square", "product"] = "tanh"


class SparseBlueprint(_Blueprint):
    kind: Literal["sparse"] = "sparse"
    unit: tuple[Unit, ...] = ()
    output: Annotated[tuple[Links, ...], Field(min_length=1)]

    @model_validator(mode="after")
    def _is_a_network(self) -> Self:
        earlier: list[str] = []
        for node in self.nodes:
            if unknown := [name for name in node.units if name not in earlier]:
                raise ValueError(f"{node.name!r} reads the unit {unknown[0]!r}, which must be defined above it")
            if isinstance(node, Unit):
                if node.name in earlier or not node.size or (node.activation == PRODUCT and node.size != 2):
                    raise ValueError(
                        f"the unit {node.name!r} needs a name of its own, and a link; a product, exactly two"
                    )
                earlier.append(node.name)
        return self

    @property
    def nodes(self) -> tuple[Links, ...]:
        return (*self.unit, *self.output)

    @property
    def columns(self) -> list[str]:
        """The coded columns that it reads, by their labels."""
        return list(dict.fromkeys(label for node in self.nodes for label in node.inputs))

    def genome(self, table: Table) -> Genome:
        """A linear stand-in for the teacher, from which the network takes only its codings."""
        return replace(self._reading(table, None, "asinh"), weight_decay=0.1)


Blueprint = DenseBlueprint | RadialBlueprint | SparseBlueprint
_KINDS: dict[str, type[Blueprint]] = {"dense": DenseBlueprint, "radial": RadialBlueprint, "sparse": SparseBlueprint}
_PARTS: dict[str, type[BaseModel]] = {"spectrum": SpectrumGenes, "unit": Unit, "output": Links}


def position(name: str, names: Iterable[str]) -> int:
    if (found := Spellings(names).find(name)) is None:
        raise EvoANNError(
            f"The genome reads {name!r}, which is no input of this table. {suggest(name, names)} "
            "A column that was left out comes back with --keep."
        )
    return found


def read_blueprint(path: str | PathLike[str]) -> Blueprint:
    if not isinstance(path, str | PathLike) or not (file := Path(path).expanduser()).is_file():
        raise EvoANNError(
            f"There is no genome file {str(path)!r}. Write one with: evoann inspect RUN --genome ID --save FILE.toml"
        )
    return as_blueprint(space.read_toml(file), str(path))


def as_blueprint(keys: dict[str, Any], origin: str = "genome") -> Blueprint:
    if not (kind := _KINDS.get(str(keys.get("kind")))):
        raise EvoANNError(f'{origin} is no genome file: it needs a line kind = "dense", "radial" or "sparse".')
    try:
        return kind(**keys)
    except ValidationError as errors:
        error = errors.errors()[0]
    key = ".".join(part for part in error["loc"] if isinstance(part, str))
    if error["type"] == "extra_forbidden":
        part = _PARTS.get(key.rpartition(".")[0], kind)
        raise EvoANNError(f"{origin}: unknown key {key!r}. {suggest(key.rpartition('.')[2], part.model_fields)}")
    value = "" if isinstance(error["input"], dict) else f" = {error['input']!r}"
    raise EvoANNError(": ".join(filter(None, [origin, key + value, space.problem_words(error["msg"])])) + ".")
