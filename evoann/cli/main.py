"""The `evoann` program: its commands, and how errors reach the user."""

import atexit
import gc
import io
import sys
import warnings
from importlib import import_module
from itertools import chain
from typing import Any

import typer
from typer.core import TyperGroup

from evoann import __version__
from evoann.cli.output import note
from evoann.errors import EvoANNError

OBJECTS_BETWEEN_COLLECTIONS = 50_000  # imports make many objects and little garbage, so Python's 700 wastes time
COMMANDS = {
    "Make a model": ("check", "search", "train", "resume"),
    "Look at it": ("runs", "inspect", "report"),
    "Use it": ("predict", "optimize", "export"),
    "Defend it": ("compare", "validate", "replay"),
    "Without a target": ("grade",),
}


class GroupedCommands(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for heading, names in COMMANDS.items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(width), self.commands[name].get_short_help_str(200)) for name in names])


app = typer.Typer(
    cls=GroupedCommands,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for name in chain.from_iterable(COMMANDS.values()):
    app.command(name)(getattr(import_module(f"evoann.cli.{name}"), name))


@app.callback(invoke_without_command=True)
def about(version: bool = typer.Option(False, "--version", help="Show the version.")) -> None:
    """Evolve neural networks for a table. Start with: evoann search wine"""
    if version:
        print(f"evoann {__version__}")
        raise typer.Exit


def main() -> None:
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # the last collection would only delay the prompt
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: note(str(message))
            app(prog_name="evoann")
    except (EvoANNError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
    except MemoryError:
        sys.exit("Error: the computer ran out of memory. Use fewer rows, inputs or --jobs, or a smaller search space.")
    finally:
        if processes := sys.modules.get("evoann.processes"):
            processes.stop()  # Python would wait for one that is still importing
