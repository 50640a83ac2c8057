"""What the commands share. Results go to stdout; progress, notes and errors go to stderr."""

import json
import math
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Any

import typer

JsonFlag = Annotated[bool, typer.Option("--json", help="Print the report as JSON.")]
TrustPickleFlag = Annotated[
    bool, typer.Option("--trust-pickle", help="Load a pickle even if it names code outside the ML libraries.")
]

# Without a terminal, a job reports its stages only once it has run for this long.
QUIET_SECONDS = 5.0

CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    """Text from a model or a data file, with nothing left in it that a terminal would obey."""
    return CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], text)


def say(text: str = "") -> None:
    print(printable(text), flush=True)


def note(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def print_json(report: Any) -> None:
    """Print strict JSON, in which NaN and the infinities are text."""

    def strict(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: strict(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [strict(item) for item in value]
        return str(value) if isinstance(value, float) and not math.isfinite(value) else value

    print(json.dumps(strict(report), indent=2, default=str), flush=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], n_text_columns: int = 1) -> None:
    """Print aligned columns: the first `n_text_columns` to the left, and the rest to the right."""
    from rich.cells import cell_len

    lines = [[printable(str(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)]
        cells = [c + gaps[i] if i < n_text_columns else gaps[i] + c for i, c in enumerate(line)]
        say("  ".join(cells).rstrip())


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Yields a function that takes the name of the current stage: a spinner on a terminal, else lines."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.text import Text

        with Console(stderr=True).status("") as status:
            yield lambda stage: status.update(Text(printable(stage)))
        return
    started = time.monotonic()

    def report(stage: str) -> None:
        if (elapsed := time.monotonic() - started) > QUIET_SECONDS:
            note(f"[{elapsed:.0f} s] {stage}")

    yield report
