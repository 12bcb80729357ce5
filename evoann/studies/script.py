"""A study script's command line, and the folder that it writes."""

import argparse
import io
import json
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

from evoann import plots
from evoann.errors import EvoANNError
from evoann.reading import Dataset, Source, load_dataset
from evoann.reading.source import OPTIONS, Options
from evoann.storage.tables import write_table
from evoann.wording import counted

_ACTIONS = {False: "store_true", (): "append", None: "store"}  # by a reading option's default

ABOUT = "about.txt"
HEADING = "evoann study: "


class Study:
    """A script's options, data and results. Every table and figure names its data, and says if they are simulated."""

    def __init__(self, name: str, options: argparse.Namespace) -> None:
        self.name, self.options, self.quick, self.seed = name, options, options.quick, options.seed
        parts = [name, Path(options.data or "").stem, re.sub(r"\W+", "_", options.target or "")]
        self.out = options.out or Path("runs", "studies", "-".join(filter(None, parts)))
        self.tables: dict[str, pd.DataFrame] = {}
        self._data_name, self._inputs, self._lines = "", list[Path](), [HEADING + name]
        about = self.out / ABOUT
        ours = about.is_file() and about.read_bytes().splitlines()[:1] == [self._lines[0].encode()]
        if self.out.exists() and any(self.out.iterdir()) and not ours:
            raise EvoANNError(f"{self.out} holds files that this study did not write. Give another --out.")

    def source(self, default: str | pd.DataFrame, **options: Any) -> Source:
        """The file of --data; or else a built-in data set, or a simulated table, read with these `options`."""
        if self.options.data:
            source = Source.of(self.options.data)
            self._inputs = [source.path]
        elif isinstance(default, str):
            source = Source.of(default, **options)
        else:
            path = self._path(f"simulated-{self.name}.csv")
            write_table(default, path)
            source = Source(path=path, simulated=True).with_options(**options)
        name = source.name
        self._data_name = f"{name} (simulated)" if source.simulated and "simulated" not in name else name
        return source.with_options(**{option: getattr(self.options, option) for option in OPTIONS})

    def load(self, source: Source, require_target: bool = True, **options: Any) -> Dataset:
        """`evoann.load_dataset`, with its notes shown."""
        data = load_dataset(source, require_target, **options)
        if data.target.shape[1] > 1:
            raise EvoANNError("This study predicts one column at a time. Name it with --target.")
        target = "".join(f", target {name!r}" for name in data.target)
        self.say(f"\n{self._data_name}: {len(data.inputs):,} rows, {counted(data.inputs.shape[1], 'input')}{target}")
        for line in filter(None, [data.credit, *data.notes]):
            self.say(line)
        if self.options.data or source.simulated:
            self.say("Published figures are from the study's own data, and are no target for this table.")
        return data

    def say(self, text: str) -> None:
        """Prints a line, and keeps it in about.txt."""
        self._lines.append(text)
        print(text, file=sys.stderr if self.options.json else sys.stdout, flush=True)

    def table(self, name: str, rows: Any, caption: str = "") -> pd.DataFrame:
        """Writes NAME.csv. With a caption, prints the table too."""
        frame = pd.DataFrame(rows)
        self.tables[name] = frame.assign(**{"data" if "data" not in frame else "data set": self._data_name})
        write_table(self.tables[name], self._path(f"{name}.csv"))
        if caption:
            text = frame.to_string(index=False, na_rep="", float_format="{:.4g}".format)
            self.say(f"\n{caption} [{self._data_name}]\n{text}")
        return frame

    def figure(self, name: str, figure: Figure) -> None:
        """Writes NAME.png."""
        with plots.styled():
            figure.text(0.01, 0, f"Data: {self._data_name}", va="top", size=8, style="italic")
            figure.savefig(self._path(f"{name}.png"), dpi=60 if self.quick else 200, bbox_inches="tight")

    def finish(self) -> None:
        self.say(f"\nTables and figures are in {self.out}")
        self._path(ABOUT).write_text("\n".join([*self._lines, ""]), encoding="utf-8")
        if self.options.json:
            tables = {name: json.loads(frame.to_json(orient="records")) for name, frame in self.tables.items()}
            print(json.dumps({"study": self.name, "data": self._data_name, "tables": tables}, ensure_ascii=False))

    def _path(self, name: str) -> Path:
        path, about = self.out / name, self.out / ABOUT
        if path.exists() and any(map(path.samefile, self._inputs)):
            raise EvoANNError(f"A result would overwrite the input {path}. Give another --out.")
        if not about.exists():
            self.out.mkdir(parents=True, exist_ok=True)
            about.write_text(self._lines[0] + "\n", encoding="utf-8")
        return path


def run(name: str, main: Callable[[Study], None], **extra: dict[str, Any]) -> None:
    """Calls `main` with the command line's Study. `extra` adds options, each as argparse's keywords."""
    parser = argparse.ArgumentParser(description=main.__globals__["__doc__"])
    parser.add_argument("--data", metavar="FILE", help="your table or data set file, in place of the study's")
    parser.add_argument("--target", metavar="COL", help="the column to predict")
    parser.add_argument("--out", metavar="DIR", type=Path, help=f"for the results (default: runs/studies/{name})")
    parser.add_argument("--quick", action="store_true", help="do less work, to check that the script runs")
    parser.add_argument("--seed", type=int, default=0, help="of the splits and the networks (default: 0)")
    parser.add_argument("--json", action="store_true", help="print the tables as JSON")
    for option, keywords in extra.items():
        parser.add_argument(f"--{option}", **keywords)
    reading = parser.add_argument_group("reading the table, as in `evoann search`")
    for option, field in Options.model_fields.items():
        if option != "target":
            reading.add_argument("--" + option.replace("_", "-"), action=_ACTIONS[field.default])
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        study = Study(name, parser.parse_args())
        if study.quick:
            study.say("A quick run: its scores are not the study's.")
        with threadpool_limits(1):  # the matrices are small, and one thread sums them the same way everywhere
            main(study)
        study.finish()
    except (EvoANNError, OSError) as error:
        sys.exit(f"Error: {error}")
