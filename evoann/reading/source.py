"""The options for reading a table, and the data set files that hold them."""

import os
import tomllib
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, ValidationInfo

from evoann.data.schema import Schema
from evoann.errors import EvoANNError, suggest

FOLDER = Path(__file__).parent / "builtin"
BUILT_IN = ("wine", "wine-red", "wine-white", "soy-sauce")


def _texts(value: Any, field: ValidationInfo) -> tuple[str, ...]:
    """One value or several, without repeats."""
    if isinstance(value, dict):
        example = "COL=VALUE" if field.field_name == "exclude" else "COL"
        raise EvoANNError(f'{field.field_name} takes a list of texts, such as ["{example}"].')
    items = [value] if isinstance(value, str | int | float) else value
    return () if value is None else tuple(dict.fromkeys(str(item) for item in items if item != ""))


def _text(value: Any, field: ValidationInfo) -> str | None:
    if not isinstance(value, str | int | float | None):
        raise EvoANNError(f"{field.field_name} takes one value, not {value!r}.")
    return None if value in (None, "") else str(value)


def _switch(value: Any, field: ValidationInfo) -> bool:
    if value not in (True, False, None):
        raise EvoANNError(f"{field.field_name} is true or false, not {value!r}.")
    return bool(value)


def _one_of(*choices: str) -> BeforeValidator:
    def check(value: Any, field: ValidationInfo) -> str | None:
        text = _text(value, field)
        text = text and {".": "point", ",": "comma"}.get(text, text.lower())
        if text and text not in choices:
            raise EvoANNError(f"There is no {field.field_name} {text!r}. {suggest(text, choices)}")
        return text

    return BeforeValidator(check)


_Texts = Annotated[tuple[str, ...], BeforeValidator(_texts)]
_Text = Annotated[str | None, BeforeValidator(_text)]
_Path = Annotated[str | None, BeforeValidator(lambda path: path and str(Path(path).expanduser().resolve()))]
_Switch = Annotated[bool, BeforeValidator(_switch)]


class Cut(BaseModel):
    """A column `name` made from a measured one: the second label above the cut, the first at or below it."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    name: str
    column: str
    above: float
    labels: tuple[str, str]


class Options(BaseModel):
    """How to read a table. Each is an option of the commands, and a keyword of `load_dataset`."""

    model_config = ConfigDict(frozen=True)

    target: _Texts = ()
    drop: _Texts = ()
    keep: _Texts = ()
    group: _Text = None
    independent: _Switch = False
    id: _Text = None
    task: Annotated[str | None, _one_of("classification", "regression")] = None
    labels: _Path = None
    labels_sheet: _Text = None
    labels_id: _Text = None
    sheet: _Text = None
    header: _Text = None
    transpose: _Switch = False
    columns: _Texts = ()
    spectrum: _Text = None
    exclude: _Texts = ()
    missing: _Texts = ()
    as_typed: _Switch = False
    encoding: _Text = None
    decimal: Annotated[str | None, _one_of("point", "comma")] = None

    def __init__(self, **values: Any) -> None:
        _refuse_unknown(values, tuple(type(self).model_fields))
        try:
            super().__init__(**values)
        except ValidationError as errors:
            error = errors.errors()[0]
            if error["loc"][0] == "cut":
                raise EvoANNError("[cut] needs a name, a column, a number `above` and two labels.") from None
            raise EvoANNError(error["msg"].removeprefix("Value error, ")) from None


OPTIONS = tuple(Options.model_fields)


class Source(Options):
    """A file and how to read it, with the keys that only a data set file can give."""

    path: Annotated[Path, BeforeValidator(lambda path: Path(path).resolve())]
    outcomes: _Texts = ()  # Columns that could be the target, and so are not inputs.
    cut: Cut | None = None
    credit: _Text = None
    simulated: _Switch = False
    percent_as_fraction: _Switch = False  # As runs of format 1 read it.
    format2_rules: _Switch = False  # Read it as runs of formats 1 and 2 did, whose weights depend on that.
    origin: _Text = None  # The built-in name or the data set file that these options came from.

    def changed(self, **changes: Any) -> "Source":
        return Source(**dict(self) | changes)

    @property
    def name(self) -> str:
        return Path(self.origin or self.path).stem

    @property
    def has_plain_header(self) -> bool:
        """Whether no rows beside the header are looked at. Until format 2, --as-typed said so."""
        return self.format2_rules and self.as_typed

    @classmethod
    def of(cls, data: "str | os.PathLike[str] | Source", **options: Any) -> "Source":
        """The source that DATA stands for: a table, a data set file or a built-in name."""
        if isinstance(data, Source):
            return data.with_options(**options)
        if not isinstance(data, str | os.PathLike):
            raise EvoANNError(f"The data must be a path or a built-in name, not a {type(data).__name__}.")
        path = Path(data).expanduser()
        if str(data) in BUILT_IN and not path.is_file():
            source = _built_in(str(data))
        elif not path.exists():
            hint = f" Nor is it a built-in data set. {suggest(str(data), BUILT_IN)}" if not path.suffix else ""
            raise EvoANNError(f"There is no file {str(data)!r}.{hint}")
        elif path.suffix.lower() == ".toml":
            source = _from_toml(path).changed(origin=str(path.resolve()))
        else:
            source = cls(path=path)
        return source.with_options(**options)

    def with_options(self, **options: Any) -> "Source":
        """These options laid over its own. Drop, keep and exclude add to its own, so a dropped leak stays dropped."""
        new = Options(**options)
        given = {name: value for name, value in new if value}
        given["drop"] = (*(name for name in self.drop if name not in new.keep), *new.drop)
        given["keep"] = (*(name for name in self.keep if name not in new.drop), *new.keep)
        given |= {"exclude": self.exclude + new.exclude, "missing": self.missing + new.missing}
        if self.target and given.get("target", self.target) != self.target:
            given = {"task": None, "outcomes": self.outcomes + self.target} | given
        return self.changed(**given)

    def to_dict(self) -> dict[str, Any]:
        """The options that are set, as JSON or TOML holds them."""
        path = self.origin if self.origin in BUILT_IN else str(self.path)
        return {"path": path} | self.model_dump(mode="json", exclude={"path"}, exclude_defaults=True)

    @classmethod
    def from_dict(cls, values: dict[str, Any], folder: Path | None = None) -> "Source":
        """The reverse of `to_dict`. A relative path starts at `folder`."""
        _refuse_unknown(values, tuple(cls.model_fields))
        path = values.get("path")
        if not isinstance(path, str):
            raise EvoANNError('It names no table. Add a line such as: path = "samples.csv"')
        keys = {name: value for name, value in values.items() if name != "path"}
        if keys.get("labels") and folder:
            keys["labels"] = folder / Path(str(keys["labels"])).expanduser()
        if path in BUILT_IN:
            options = {name: value for name, value in keys.items() if name in OPTIONS}
            rest = {name: value for name, value in keys.items() if name not in OPTIONS}
            return _built_in(path).with_options(**options).changed(**rest)
        return cls(path=(folder or Path()) / Path(path).expanduser(), **keys)

    def save(self, path: Path) -> None:
        """Write a data set file. It replaces an earlier one of the same table, and nothing else."""
        import tomli_w

        if path.suffix.lower() != ".toml":
            raise EvoANNError(f"A data set file's name ends in .toml. Try --save {path.with_suffix('.toml')}")
        if path.exists():
            try:
                earlier = _from_toml(path)
            except EvoANNError:
                raise EvoANNError(f"{path} exists and is not a data set file. Save under another name.") from None
            if (earlier.path, earlier.sheet) != (self.path, self.sheet):
                raise EvoANNError(f"{path} describes another table. Save under another name, or delete it first.")
        values = self.to_dict()
        values.pop("origin", None)
        for name in ("path", "labels"):
            if Path(values.get(name, "")).anchor == path.resolve().anchor:
                values[name] = Path(os.path.relpath(values[name], path.resolve().parent)).as_posix()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(tomli_w.dumps(values), encoding="utf-8")


def command_line(source: Source) -> list[str]:
    """DATA and the options that give this source, as a command's arguments."""
    implied = Source(path=source.path)
    if source.origin in BUILT_IN:
        data = str(source.origin)
        implied = _built_in(str(source.origin))
    else:
        needs_its_file = source.origin and (source.outcomes or source.cut or source.credit or source.simulated)
        path = Path(str(source.origin)) if needs_its_file else source.path
        data = str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
    arguments = [f"./{data}" if data.startswith("-") else data]
    for name in OPTIONS:
        value = getattr(source, name)
        option = f"--{name.replace('_', '-')}"
        if value is True:
            arguments.append(option)
        elif value and value != getattr(implied, name):
            for each in value if isinstance(value, tuple) else [value]:
                arguments += [option, each]
    return arguments


def _built_in(name: str) -> Source:
    return _from_toml(FOLDER / f"{name}.toml").changed(origin=name)


def _from_toml(path: Path) -> Source:
    try:
        return Source.from_dict(tomllib.loads(path.read_text(encoding="utf-8-sig")), path.parent)
    except ValueError as error:
        raise EvoANNError(f"{path} is not a valid data set file: {error}") from None


def _refuse_unknown(values: dict[str, Any], known: tuple[str, ...]) -> None:
    for name in values:
        if name not in known:
            raise EvoANNError(f"There is no option {name!r}. {suggest(name, known)}")


class Conventions(BaseModel):
    """How a training table was written, so that another file can be read like it."""

    source: dict[str, Any]  # As `Source.to_dict` gives it.
    sheet: str | None
    comma: bool  # Whether that is the decimal mark.
    id: str | None
    target: list[str]
    names: list[str]  # Of every column, input or not.
    has_header: bool
    levels: dict[str, list[str]]  # Of each category.
    dates: dict[str, str] = {}  # The format of each input that is a date.
    percent: list[str]  # The columns whose cells have a % sign.
    measured_in: dict[str, str] = {}  # Each column's unit, where the file gives one.
    header_rows: list[str] = []  # What each row above the samples begins with.

    def unit_of(self, name: str) -> str:
        """Where the file shows one. A name such as "Fat (%)" does."""
        return self.measured_in.get(name, "%" if "%" in name or name in self.percent else "")

    def applied_to(self, schema: Schema) -> Schema:
        """So that a model reads its cells as the table's were read."""
        one_percent = 0.01 if self.source.get("percent_as_fraction") else 1.0
        percents = [name for name in schema.names if self.unit_of(name) == "%"]
        return replace(
            schema,
            dates=self.dates,
            gap_codes=tuple(self.source.get("missing", ())),
            one_percent=dict.fromkeys(percents, one_percent),
        )

    def with_unit(self, name: str) -> str:
        """A column's name, as an axis shows it."""
        unit = self.measured_in.get(name, "")
        return f"{name} ({unit})" if unit and not name.endswith((f"({unit})", f"[{unit}]", f" {unit}")) else name
