"""Puts finished files in place, so that each path always holds a whole file: the old one or the new."""

import io
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from flatwood.codegen import export
from flatwood.codegen.header import public_header
from flatwood.codegen.project import Project
from flatwood.errors import UsageError
from flatwood.options import BuildOptions, module_name


class Destination:
    """Where a build's files will go. What could not be written there, or should not, is refused early.

    module: the name by which Python will import the output, unless it is a plain C library.
    header: for a plain C library, the path of its header.
    """

    def __init__(self, output: str | os.PathLike[str], model: object, options: BuildOptions) -> None:
        self.output, self._prefix = Path(output), options.prefix
        check_destination(self.output, model)
        self.module = module_name(self.output) if options.python else None
        self.header = None if options.python else self.output.with_name(f"{options.prefix}.h")
        self._folder = None if options.emit_source is None else Path(options.emit_source)
        self._sources: Path | None = None
        if self.header:
            _check_header(self.header, self.output)
        if self._folder:
            _check_writable(
                next(path for path in (self._folder, *self._folder.absolute().parents) if path.exists())
            )

    def gather_sources(self, project: Project) -> None:
        if self._folder:
            self._sources = export.gather(project, self._prefix, self.module)
            export.check_folder(self._sources, self._folder, self.output)

    def publish(self, library: Path) -> None:
        """The library's room is taken first and its name last, so a full disk leaves the old one."""
        with library.open("rb") as finished, _replacing(self.output, finished, 0o777):
            if self._folder and self._sources:
                export.check_folder(self._sources, self._folder, self.output)
                with _blaming(self._folder):
                    export.install(self._sources, self._folder)
            if self.header:
                with _replacing(self.header, io.BytesIO(public_header(self._prefix).encode()), 0o666):
                    pass


def publish(draft: Path, output: Path) -> None:
    """Replaces `output` with a copy of a finished file that is no library."""
    with draft.open("rb") as finished, _replacing(output, finished, draft.stat().st_mode & 0o777):
        pass


@contextmanager
def _replacing(path: Path, contents: BinaryIO, mode: int) -> Iterator[None]:
    """Writes a file beside `path`, and renames it on the way out.

    A rename leaves the old file's contents alone, so a process that has it loaded keeps running.
    """
    beside = path.with_name(f".flatwood-{secrets.token_hex(8)}.tmp")
    try:
        with (
            _blaming(path),
            open(beside, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as copy,
        ):
            shutil.copyfileobj(contents, copy, 1 << 20)
            copy.flush()
            os.fsync(copy.fileno())
        yield
        with _blaming(path):
            beside.replace(path)
    finally:
        beside.unlink(missing_ok=True)


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    """Makes an error name the user's path, and not a temporary one."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error


def check_destination(output: Path, model: object) -> None:
    if output.is_dir():
        raise UsageError(f"{output} is a folder; name a file in it, such as {output / 'ranker.so'}")
    if not output.parent.is_dir():
        raise UsageError(f"the folder {output.parent} does not exist; create it, or choose another output")
    _check_writable(output.parent)
    if output.exists() and not output.is_file():
        raise UsageError(f"{output} is not an ordinary file; choose another output")
    if (
        isinstance(model, str | os.PathLike)
        and output.exists()
        and Path(model).exists()
        and output.samefile(model)
    ):
        raise UsageError(f"the output {output} is the model itself; choose another name")


def _check_writable(folder: Path) -> None:
    if not folder.is_dir():
        raise UsageError(f"{folder} is not a folder; choose another place")
    if not os.access(folder, os.W_OK):
        raise UsageError(f"the folder {folder} is not writable; choose another output")


def _check_header(header: Path, output: Path) -> None:
    if header == output:
        raise UsageError(
            f"{output} is the name of the library's header; choose another, such as lib{output.stem}.so"
        )
    if header.exists() and not (
        header.is_file() and header.read_bytes().startswith(b"/* Generated by flatwood. */\n")
    ):
        raise UsageError(
            f"the library's header would replace {header}, which flatwood did not write; "
            "move it, or choose another prefix or folder"
        )
