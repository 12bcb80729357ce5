"""The `evoann` program: its commands, and how errors reach the user."""

import io
import sys
import warnings
from importlib import import_module

import typer

from evoann import __version__
from evoann.cli.output import note
from evoann.errors import EvoANNError

COMMANDS = (
    "check",
    "search",
    "resume",
    "replay",
    "runs",
    "inspect",
    "report",
    "predict",
    "optimize",
    "export",
    "compare",
    "validate",
    "grade",
)

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for name in COMMANDS:
    app.command(name)(getattr(import_module(f"evoann.cli.{name}"), name))


@app.callback(invoke_without_command=True)
def about(version: bool = typer.Option(False, "--version", help="Show the version.")) -> None:
    """Evolve neural networks for a table. Start with: evoann search wine"""
    if version:
        print(f"evoann {__version__}")
        raise typer.Exit


def main() -> None:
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
