"""Puts a finished file in place, so that its path always holds a whole file: the old one or the new."""

import os
import secrets
import shutil
from pathlib import Path

from flatwood.errors import UsageError


def check_destination(output: Path, model: object) -> None:
    """Refuses at once what `publish` could not do, or should not."""
    if output.is_dir():
        raise UsageError(f"{output} is a folder; name a file in it, such as {output / 'ranker.so'}")
    if not output.parent.is_dir():
        raise UsageError(f"the folder {output.parent} does not exist; create it, or choose another output")
    if not os.access(output.parent, os.W_OK):
        raise UsageError(f"the folder {output.parent} is not writable; choose another output")
    if output.exists() and not output.is_file():
        raise UsageError(f"{output} is not an ordinary file; choose another output")
    if (
        isinstance(model, str | os.PathLike)
        and output.exists()
        and Path(model).exists()
        and output.samefile(model)
    ):
        raise UsageError(f"the output {output} is the model itself; choose another name")


def publish(finished: Path, output: Path) -> None:
    """A rename leaves the old file's contents alone, so a process that has it loaded keeps running."""
    beside = output.with_name(f".flatwood-{secrets.token_hex(8)}.tmp")
    try:
        with finished.open("rb") as source, beside.open("xb") as copy:
            shutil.copyfileobj(source, copy, 1 << 20)
            copy.flush()
            os.fsync(copy.fileno())
        shutil.copymode(finished, beside)
        beside.replace(output)
    finally:
        beside.unlink(missing_ok=True)
