"""A genome as its file holds it: with inputs by name, so that it can be trained on any table that has them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self, cast

from pydantic import BaseModel, ConfigDict, Field, model_validator

from evoann.data.cell_text import Spellings
from evoann.data.schema import Schema
from evoann.data.table import Table
from evoann.errors import EvoANNError, suggest
from evoann.families import FAMILIES, AnyGenome
from evoann.families.dense.genome import DenseGenome
from evoann.families.genes import ONE_OR_MANY, Count
from evoann.families.genome import Derivative, Genome, Scatter, TargetCoding
from evoann.families.sparse.network import PRODUCT
from evoann.model.derived import Expression, Operation, Operator, operands
from evoann.model.pretreatment import MIN_WINDOW, UNTREATED, Treatment
from evoann.search.space import naming_mistakes, read_genes, read_toml

_Weight = Annotated[float, Field(allow_inf_nan=False)]


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, arbitrary_types_allowed=True)

    @model_validator(mode="before")
    @classmethod
    def _has_only_its_own_keys(cls, keys: Any) -> Any:
        for key in keys if isinstance(keys, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {key!r}. {suggest(key, cls.model_fields).removesuffix('.')}")
        return keys


class SpectrumGenes(_Part):
    first: str
    last: str
    scatter: Scatter = "none"
    derivative: Derivative = 0
    window: Annotated[int, Field(ge=0)] = 0
    scaled: bool = True
    bands: tuple[Count, ...] = ()  # from 1; none listed is all

    @model_validator(mode="after")
    def _has_a_window(self) -> Self:
        if (self.derivative or self.window) and not (self.window >= MIN_WINDOW and self.window % 2):
            raise ValueError(f"a filter's window must be an odd number of at least {MIN_WINDOW} points")
        return self

    @property
    def treatment(self) -> Treatment:
        bands = tuple(sorted({band - 1 for band in self.bands})) or None
        return Treatment(self.scatter, self.derivative, self.window, self.scaled, bands)


class NamedOperation(NamedTuple):
    """A derived input, such as [["Ca", "+", "Mg"], "/", "K"]."""

    left: "str | NamedOperation"
    operator: Operator
    right: "str | NamedOperation"


def named(expression: Expression, names: Sequence[str]) -> str | NamedOperation:
    if not isinstance(expression, Operation):
        return names[expression]
    return NamedOperation(named(expression.left, names), expression.operator, named(expression.right, names))


def _numbered(expression: str | NamedOperation, schema: Schema) -> Expression:
    if isinstance(expression, NamedOperation):
        return Operation(_numbered(expression.left, schema), expression.operator, _numbered(expression.right, schema))
    input = position(expression, schema.names)
    if schema.categorical[input]:
        raise EvoANNError(f"The genome calculates with {expression!r}, which is a category. Take it out of `derived`.")
    return input


class Origin(BaseModel):
    """The search that chose a genome. Files of format 2 also hold hashes of its rows, which are not read."""

    model_config = ConfigDict(frozen=True, extra="ignore")

    run: str


class _File(_Part):
    derived: tuple[NamedOperation, ...] = ()
    spectrum: SpectrumGenes | None = None
    chosen_on: Origin | None = None

    def _reading(self, table: Table, inputs: Iterable[str] | None, genome: Genome) -> Genome:
        """The genome, made to read these `inputs` of the table and any spectrum."""
        names, spectrum, treatment = table.schema.names, table.spectrum, UNTREATED
        mask = set(range(len(names))) if inputs is None else {position(name, names) for name in inputs}
        derived = tuple(cast(Operation, _numbered(each, table.schema)) for each in self.derived)
        mask.update(*map(operands, derived))
        if self.spectrum:
            ends = [position(end, names) for end in (self.spectrum.first, self.spectrum.last)]
            treatment = self.spectrum.treatment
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
        target_coding = genome.target_coding if table.outputs.classes is None else "standard"
        some = tuple(sorted(mask)) if len(mask) < len(names) else None
        return replace(genome, mask=some, derived=derived, target_coding=target_coding).treated(treatment)


class FamilyFile(_File):
    """Of one of the FAMILIES. In the file its genes stand beside the other keys."""

    inputs: Annotated[tuple[str, ...], ONE_OR_MANY] | None = None
    genes: AnyGenome

    @property
    def kind(self) -> str:
        return self.genes.kind

    def genome(self, table: Table) -> Genome:
        return self._reading(table, self.inputs, self.genes)

    def keys(self) -> dict[str, Any]:
        genes = {name: getattr(self.genes, name) for name in self.genes.declared()}
        return {"kind": self.kind} | genes | self.model_dump(exclude={"genes"})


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


class SparseFile(_File):
    kind: Literal["sparse"] = "sparse"
    target_coding: TargetCoding = "standard"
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
        return self._reading(
            table, None, DenseGenome(coding="asinh", target_coding=self.target_coding, weight_decay=0.1)
        )

    def keys(self) -> dict[str, Any]:
        return self.model_dump()


GenomeFile = FamilyFile | SparseFile


def position(name: str, names: Iterable[str]) -> int:
    found = Spellings(names).find(name)
    if found is None:
        raise EvoANNError(
            f"The genome reads {name!r}, which is no input of this table. {suggest(name, names)} "
            "A column that was left out comes back with --keep."
        )
    return found


def read_genome_file(path: str | PathLike[str]) -> GenomeFile:
    if not isinstance(path, str | PathLike) or not (file := Path(path).expanduser()).is_file():
        raise EvoANNError(
            f"There is no genome file {str(path)!r}. Write one with: evoann inspect RUN --genome ID --save FILE.toml"
        )
    return from_keys(read_toml(file), str(path))


def from_keys(keys: dict[str, Any], origin: str = "genome") -> GenomeFile:
    kind = keys.get("kind")
    if kind == "sparse":
        with naming_mistakes(origin):
            return SparseFile(**keys)
    if str(kind) not in FAMILIES:
        kinds = ", ".join(f'"{each}"' for each in FAMILIES)
        raise EvoANNError(f'{origin} is no genome file: it needs a line kind = {kinds} or "sparse".')
    family = FAMILIES[str(kind)]
    own = FamilyFile.model_fields.keys() - {"genes"}
    genes = {key: value for key, value in keys.items() if key not in {"kind", *own}}
    genome = read_genes(family, genes, origin, others=own)
    with naming_mistakes(origin):
        return FamilyFile(genes=genome, **{key: keys[key] for key in keys.keys() & own})
