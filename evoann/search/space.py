"""Search spaces: the ranges and choices that every strategy draws from, read from TOML."""

import math
import tomllib
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from functools import cache
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, PlainValidator, ValidationError, create_model

from evoann.errors import EvoANNError, suggest
from evoann.families import FAMILIES
from evoann.families.genes import Amount, Choice, Range, Rate, list_of, range_of
from evoann.families.genome import CodingName, Derivative, Genome, Scatter, TargetCoding
from evoann.model.pretreatment import MIN_WINDOW
from evoann.plain import from_plain

# Inside the package in a wheel, beside it in a checkout.
FOLDER = next(folder for up in Path(__file__).parents[1:3] if (folder := up / "search_spaces").is_dir())
# A range that starts at zero has no log scale. Its first part means exactly zero, since "off" is often best.
ZERO_SHARE = 0.3
ZERO_POSITION = 0.8 * ZERO_SHARE  # where zero itself lies: near the edge, so that one mutation can turn the gene on
DENSE_KEYS = {"weights", "depth", "width", "activations", "trainers"}  # a space that sets one wants no other family
TREATMENT_GENES = ("scatter", "derivative", "window", "scaled")

_RANGES = {each.key: each for family in FAMILIES.values() for each in family.distributions(Range).values()}
# The keys whose empty list turns a family off, for each family, by the names of their genes.
_SWITCHES = {
    family: {name: each.key for name, each in family.distributions(Choice).items() if each.optional}
    for family in FAMILIES.values()
}


class Start(NamedTuple):
    """A starting genome. Its genes are moved into the space's ranges."""

    genome: Genome
    small_table: bool = False  # only for at most 100 rows and few inputs

    def keys(self) -> dict[str, Any]:
        genes = {name: getattr(self.genome, name) for name in (*self.genome.declared(), *TREATMENT_GENES)}
        return {"kind": self.genome.kind, **genes, "small_table": self.small_table}


class Evolution(BaseModel):
    """The table [evolution]. Its other keys are the odds of the mutations."""

    model_config = ConfigDict(frozen=True, extra="allow")
    __pydantic_extra__: dict[str, Amount]

    crossover: Annotated[float, Field(ge=0, le=1)]
    tournament: Annotated[int, Field(ge=1, le=1000)]
    elite: Annotated[int, Field(ge=0)]


class _Space(BaseModel):
    """The keys of no one family. search_spaces/default.toml explains each, and gives any that a file leaves out."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    weights: Literal["inherited", "initial", "evolved"]
    select_inputs: bool
    select_bands: bool
    derived: Annotated[int, Field(ge=0, le=20)]
    folds: Annotated[int, Field(ge=2, le=20)]
    evaluations: Annotated[int, Field(ge=0)]
    population: Annotated[int, Field(ge=2, le=1000)]
    parallel: Annotated[int, Field(ge=1, le=1000)]
    ensemble: Annotated[int, Field(ge=1, le=200)]
    effort: Rate
    drop_early: bool
    evolution: Evolution
    start: tuple[Annotated[Start, PlainValidator(lambda start: start), PlainSerializer(Start.keys)], ...]

    if TYPE_CHECKING:

        def __getattr__(self, key: str) -> Any: ...


def _gene_keys() -> dict[str, Any]:
    """With their types."""
    keys = {
        "codings": list_of(CodingName),
        "target_codings": list_of(TargetCoding),
        "scatter": list_of(Scatter),
        "derivative": range_of(Derivative),
        "window": range_of(Annotated[int, Field(ge=MIN_WINDOW)]),
        "scaled": list_of(bool),
    }
    for family in FAMILIES.values():
        types = {each.name: each.type for each in fields(family)}
        for name, distribution in family.searched().items():
            keys |= distribution.keys(types[name])
    return {key: (kind, ...) for key, kind in keys.items()}


if TYPE_CHECKING:
    _Keys = _Space
else:
    _Keys = create_model("_Keys", __base__=_Space, **_gene_keys())


class SearchSpace(_Keys):
    def value(self, key: str, position: float) -> Any:
        """The gene's value at a position from 0 to 1 along its range, on the scale where steps matter equally."""
        low, high = getattr(self, key)
        position = min(max(position, 0.0), 1.0)
        if low > 0:
            value = low * (high / low) ** position
        else:
            value = high * (max(position - ZERO_SHARE, 0) / (1 - ZERO_SHARE)) ** _RANGES[key].power
        return self.clamp(key, round(value) if isinstance(high, int) else float(f"{value:.3g}"))

    def position(self, key: str, value: float) -> float:
        low, high = getattr(self, key)
        value = self.clamp(key, value)
        if low == high:
            return 0.5
        if low > 0:
            return math.log(value / low) / math.log(high / low)
        if not value:
            return ZERO_POSITION
        return ZERO_SHARE + (1 - ZERO_SHARE) * (value / high) ** (1 / _RANGES[key].power)

    def varies(self, key: str) -> bool:
        """Whether this range or list has more than one value."""
        return len(set(getattr(self, key))) > 1

    def clamp(self, key: str, value: Any) -> Any:
        low, high = getattr(self, key)
        return min(max(value, low), high)

    @property
    def families(self) -> list[type[Genome]]:
        """Those that are not turned off."""
        return [family for family, keys in _SWITCHES.items() if all(getattr(self, key) for key in keys.values())]

    def offers(self, genome: Genome) -> bool:
        """Whether it is of a sort that the space allows. Any other gene can be moved into the space."""
        return all(getattr(genome, name) in getattr(self, key) for name, key in _SWITCHES[type(genome)].items())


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


def _validated(keys: dict[str, Any], origin: str) -> SearchSpace:
    switches = [key for own in _SWITCHES.values() for key in own.values()] if DENSE_KEYS & keys.keys() else []
    keys = _defaults() | dict.fromkeys(switches, ()) | keys
    if not isinstance(keys["start"], list | tuple) or not all(isinstance(each, dict) for each in keys["start"]):
        raise EvoANNError(f"{origin}: write each starting genome as a table, under the line [[start]].")
    keys["start"] = [_start(each, origin) for each in keys["start"]]
    if not isinstance(keys["evolution"], dict):
        raise EvoANNError(f"{origin}: write the genetic algorithm's keys under the line [evolution].")
    refuse_unknown(keys["evolution"], _defaults()["evolution"], origin, "evolution.")
    keys["evolution"] = _defaults()["evolution"] | keys["evolution"]
    refuse_unknown(keys, SearchSpace.model_fields, origin)
    with naming_mistakes(origin, examples=_defaults()):
        return SearchSpace(**keys)


def _start(keys: dict[str, Any], origin: str) -> Start:
    """With no `kind`, it is of the family that knows most of its keys."""
    keys = dict(keys)
    small_table = bool(keys.pop("small_table", False))
    likeliest = max(FAMILIES.values(), key=lambda family: len(keys.keys() & _gene_names(family)))
    kind = str(keys.pop("kind", likeliest.kind))
    if kind not in FAMILIES:
        raise EvoANNError(f"{origin}: a starting genome cannot be of the kind {kind!r}. {suggest(kind, FAMILIES)}")
    return Start(read_genes(FAMILIES[kind], keys, origin, "start.", TREATMENT_GENES), small_table)


def _gene_names(family: type[Genome]) -> dict[str, str]:
    """From each name that a file may give a gene, to its own."""
    genes = family.declared()
    return {name: name for name in genes} | {each.alias: name for name, each in genes.items() if each.alias}


def read_genes(
    family: type[Genome], keys: dict[str, Any], origin: str, prefix: str = "", others: Iterable[str] = ()
) -> Genome:
    """A genome from a file's keys, which may be its declared genes and these `others`."""
    names = _gene_names(family) | {name: name for name in others}
    refuse_unknown(keys, names, origin, prefix)
    with naming_mistakes(origin, prefix):
        return from_plain(family, {names[key]: value for key, value in keys.items()})


def refuse_unknown(keys: Iterable[str], known: Collection[str], origin: str, prefix: str = "") -> None:
    for key in keys:
        if key not in known:
            raise EvoANNError(f"{origin}: unknown key {prefix + key!r}. {suggest(key, known)}")


@contextmanager
def naming_mistakes(origin: str, prefix: str = "", examples: Mapping[str, Any] | None = None) -> Iterator[None]:
    """Turns pydantic's first complaint into an error that names the file, the key and the fix."""
    try:
        yield
    except ValidationError as errors:
        error = errors.errors()[0]
        key = prefix + ".".join(part for part in error["loc"] if isinstance(part, str))
        problem = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        if examples and key in examples and error["type"] in ("missing", "too_long", "tuple_type"):
            problem = f"write it as in the default space, such as {key} = {examples[key]}"
        value = "" if isinstance(error["input"], dict) else f" = {error['input']!r}"
        ending = "" if problem.endswith("?") else "."
        raise EvoANNError(": ".join(filter(None, [origin, key + value, problem])) + ending) from None
