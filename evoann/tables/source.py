"""The options for reading a table, and the data set files that hold them."""

import os
import tomllib
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

from evoann.errors import EvoANNError, suggest

FOLDER = Path(__file__).parent / "builtin"
BUILT_IN = ("wine", "wine-red", "wine-white", "soy-sauce")
OPTIONS = (
    "target",
    "drop",
    "keep",
    "group",
    "id",
    "task",
    "sheet",
    "transpose",
    "columns",
    "exclude",
    "encoding",
    "decimal",
)
_LISTS = ("target", "drop", "keep", "exclude", "outcomes")
_SWITCHES = ("transpose", "simulated")
_CHOICES = {"task": ("classification", "regression"), "decimal": ("point", "comma")}


@dataclass(frozen=True)
class Cut:
    """A column `name` made from a measured one: the second label above the cut, the first at or below it."""

    name: str
    column: str
    above: float
    labels: tuple[str, str]


@dataclass(frozen=True)
class Source:
    """A file and how to read it."""

    path: Path
    target: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    group: str | None = None
    id: str | None = None
    task: str | None = None
    sheet: str | None = None
    transpose: bool = False
    columns: str | None = None
    exclude: tuple[str, ...] = ()
    encoding: str | None = None
    decimal: str | None = None
    outcomes: tuple[str, ...] = ()  # Columns that could be the target, and so are not inputs.
    cut: Cut | None = None
    credit: str | None = None
    simulated: bool = False
    origin: str | None = None  # The built-in name or the data set file that these options came from.

    def __post_init__(self) -> None:
        for field in fields(self):
            object.__setattr__(self, field.name, _checked(field.name, getattr(self, field.name)))

    @property
    def name(self) -> str:
        return Path(self.origin or self.path).stem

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
            source = replace(_from_toml(path), origin=str(path.resolve()))
        else:
            source = cls(path)
        return source.with_options(**options)

    def with_options(self, **options: Any) -> "Source":
        """These options laid over its own. Drop, keep and exclude add to its own, so a dropped leak stays dropped."""
        _refuse_unknown(options, OPTIONS)
        given = {name: _checked(name, value) for name, value in options.items() if value is not None}
        given = {name: value for name, value in given.items() if value}
        for name, opposite in (("drop", "keep"), ("keep", "drop"), ("exclude", "")):
            earlier = [each for each in getattr(self, name) if each not in _checked("drop", options.get(opposite))]
            given[name] = (*earlier, *given.get(name, ()))
        if self.target and given.get("target", self.target) != self.target:
            given = {"task": None, "outcomes": self.outcomes + self.target} | given
        return replace(self, **given)

    def to_dict(self) -> dict[str, Any]:
        """The options that are set, as JSON or TOML holds them."""
        values: dict[str, Any] = {
            name: list(value) if name in _LISTS else value for name, value in asdict(self).items() if value
        }
        values["path"] = self.origin if self.origin in BUILT_IN else str(self.path)
        if self.cut:
            values["cut"]["labels"] = list(self.cut.labels)
        return values

    @classmethod
    def from_dict(cls, values: dict[str, Any], folder: Path | None = None) -> "Source":
        """The reverse of `to_dict`. A relative path starts at `folder`."""
        _refuse_unknown(values, tuple(field.name for field in fields(cls)))
        if not isinstance(path := values.get("path"), str):
            raise EvoANNError('It names no table. Add a line such as: path = "samples.csv"')
        if path in BUILT_IN:
            options = {name: value for name, value in values.items() if name in OPTIONS}
            rest = {name: value for name, value in values.items() if name not in (*OPTIONS, "path")}
            return replace(_built_in(path).with_options(**options), **rest)
        options = {name: value for name, value in values.items() if name != "path"}
        return cls((folder or Path()) / Path(path).expanduser(), **options)

    def save(self, path: Path) -> None:
        """Write a data set file. It replaces an earlier data set file, and nothing else."""
        import tomli_w

        if path.suffix.lower() != ".toml":
            raise EvoANNError(f"A data set file's name ends in .toml. Try --save {path.with_suffix('.toml')}")
        if path.exists():
            try:
                _from_toml(path)
            except EvoANNError:
                raise EvoANNError(f"{path} exists and is not a data set file. Save under another name.") from None
        values = self.to_dict()
        values.pop("origin", None)
        if self.origin not in BUILT_IN and self.path.anchor == path.resolve().anchor:
            values["path"] = Path(os.path.relpath(self.path, path.resolve().parent)).as_posix()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(tomli_w.dumps(values), encoding="utf-8")


def command_line(source: Source) -> list[str]:
    """DATA and the options that give this source, as a command's arguments."""
    implied = Source(source.path)
    if source.origin in BUILT_IN:
        data, implied = str(source.origin), _built_in(str(source.origin))
    else:
        needs_its_file = source.origin and (source.outcomes or source.cut or source.credit or source.simulated)
        path = Path(str(source.origin)) if needs_its_file else source.path
        data = str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
    arguments = [f"./{data}" if data.startswith("-") else data]
    for name in OPTIONS:
        value = getattr(source, name)
        if value is True:
            arguments.append(f"--{name}")
        elif value and value != getattr(implied, name):
            for each in value if name in _LISTS else [value]:
                arguments += [f"--{name}", each]
    return arguments


def _built_in(name: str) -> Source:
    return replace(_from_toml(FOLDER / f"{name}.toml"), origin=name)


def _from_toml(path: Path) -> Source:
    try:
        return Source.from_dict(tomllib.loads(path.read_text(encoding="utf-8-sig")), path.parent)
    except ValueError as error:
        raise EvoANNError(f"{path} is not a valid data set file: {error}") from None


def _refuse_unknown(values: dict[str, Any], known: tuple[str, ...]) -> None:
    for name in values:
        if name not in known:
            raise EvoANNError(f"There is no option {name!r}. {suggest(name, known)}")


def _checked(name: str, value: Any) -> Any:
    """An option in its one stored form, from any form in which it may be given."""
    if name == "path":
        return Path(value).resolve()
    if name in _LISTS:
        items = () if value is None else [value] if isinstance(value, str | int | float) else value
        if isinstance(items, dict):
            raise EvoANNError(
                f'{name} takes a list of texts, such as ["{"COL=VALUE" if name == "exclude" else "COL"}"].'
            )
        return tuple(dict.fromkeys(str(item) for item in items if item != ""))
    if name in _SWITCHES:
        if value not in (True, False, None):
            raise EvoANNError(f"{name} is true or false, not {value!r}.")
        return bool(value)
    if value is None or value == "":
        return None
    if name == "cut":
        return value if isinstance(value, Cut) else _cut(value)
    if not isinstance(value, str | int | float):
        raise EvoANNError(f"{name} takes one value, not {value!r}.")
    if name in _CHOICES:
        value = {".": "point", ",": "comma"}.get(str(value), str(value).lower())
        if value not in _CHOICES[name]:
            raise EvoANNError(f"There is no {name} {value!r}. {suggest(value, _CHOICES[name])}")
    return str(value)


def _cut(values: Any) -> Cut:
    try:
        low, high = map(str, values["labels"])
        return Cut(str(values["name"]), str(values["column"]), float(values["above"]), (low, high))
    except (KeyError, TypeError, ValueError):
        raise EvoANNError("[cut] needs a name, a column, a number `above` and two labels.") from None
