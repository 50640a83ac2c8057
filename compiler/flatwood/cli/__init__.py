"""The command line. Each command has one file, and imports the heavy libraries only when it runs."""

import atexit
import gc
import sys
from collections.abc import Sequence
from typing import NoReturn

import typer

from flatwood.cli import bench, compile, evaluate, inspect, predict, sample, shrink, train, verify
from flatwood.cli.console import note
from flatwood.codegen.version import VERSION
from flatwood.errors import FlatwoodError, UsageError


def new_app() -> typer.Typer:
    # Without markup, a file name such as "[old]/model.pkl" stays as it is in a usage error.
    return typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )


app = new_app()
app.command("compile")(compile.command)
app.command("inspect")(inspect.command)
app.command("verify")(verify.command)
app.command("predict")(predict.command)
app.command("bench")(bench.command)
app.command("train")(train.command)
app.command("evaluate")(evaluate.command)
app.command("shrink")(shrink.command)
app.command("sample")(sample.command)


def print_version(wanted: bool) -> None:
    if wanted:
        print(f"flatwood {VERSION}")
        raise typer.Exit


@app.callback()
def options(
    version: bool = typer.Option(False, "--version", callback=print_version, help="Show the version."),
) -> None:
    """Compile trained forests and linear models to one fast, importable file."""


def main(args: Sequence[str] | None = None) -> NoReturn:
    """The `flatwood` command."""
    run(app, "flatwood", args)


def compile_main(args: Sequence[str] | None = None) -> NoReturn:
    """The `compile` command, which is short for `flatwood compile`."""
    alias = new_app()
    alias.command(no_args_is_help=True)(compile.command)
    run(alias, "compile", args)


def run(commands: typer.Typer, name: str, args: Sequence[str] | None) -> NoReturn:
    """Exit with 0 on success, 1 on a failure, 2 on wrong usage and 130 on Ctrl-C.

    Typer itself ends quietly on Ctrl-C and when the reader of our output goes away.
    """
    # Importing the training libraries makes many objects that stay: spare the collector scanning them.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        commands(args, prog_name=name)
    except FlatwoodError as error:
        fail(str(error), 2 if isinstance(error, UsageError) else 1)
    except OSError as error:
        fail(f"{error.filename}: {error.strerror}" if error.filename else str(error.strerror or error))
    except MemoryError:
        fail("out of memory")
    sys.exit(0)


def fail(message: str, code: int = 1) -> NoReturn:
    note(f"error: {message}")
    sys.exit(code)
