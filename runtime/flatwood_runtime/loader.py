"""`load`: maps a compiled file into this process, for as long as its predictor lives."""

from __future__ import annotations

import os
import platform
import sys
import tempfile
from pathlib import Path
from typing import BinaryIO

from flatwood_runtime.description import Description
from flatwood_runtime.files import LoadError, check_image, target_of
from flatwood_runtime.foreign import ForeignLibrary
from flatwood_runtime.native import ISAS
from flatwood_runtime.predictor import Predictor

_OPEN_FILES = "/proc/self/fd"


def load(path: str | os.PathLike[str], *, isa: str | None = None, shared: bool = False) -> Predictor:
    """Load the model that the compiled file holds now, whatever was loaded from that path before.

    isa: "baseline", "neon", "avx2" or "avx512"; this predictor uses no instruction set above it.
    shared: map the file itself and not a private copy. Processes then share its pages, but the
        file must be replaced only by renaming: writing into it, as `cp` does, ends them.
    """
    name = os.fspath(path)
    with Path(path).open("rb") as file:
        image = file.read()
        if not shared:
            return load_bytes(image, isa, name)
        return _map(file, name, _check(image, name), isa, name)


def load_bytes(image: bytes, isa: str | None = None, name: str = "the pickled model") -> Predictor:
    """Load a compiled file's contents. Stored pickles call this, so its name and arguments must stay."""
    description = _check(image, name)
    if hasattr(os, "memfd_create") and Path(_OPEN_FILES).is_dir():
        with os.fdopen(os.memfd_create("flatwood"), "wb") as copy:
            copy.write(image)
            copy.flush()
            return _map(copy, "", description, isa, name)
    with tempfile.NamedTemporaryFile(prefix="flatwood") as named:
        named.write(image)
        named.flush()
        return _map(named.file, named.name, description, isa, name)  # type: ignore[arg-type]


def _check(image: bytes, name: str) -> Description:
    description = check_image(image, name)
    machine = platform.machine().replace("arm64", "aarch64")
    host = f"{machine}-{'macos' if sys.platform == 'darwin' else sys.platform}"
    if (target := target_of(image)) != host:
        raise LoadError(f"{name} was built for {target}, and this is {host}; compile it with --target {host}")
    return description


def _map(file: BinaryIO, path: str, description: Description, isa: str | None, name: str) -> Predictor:
    if isa not in ISAS:
        raise ValueError(f"expected isa to be one of {', '.join(filter(None, ISAS))}, got {isa!r}")
    kept = os.fdopen(os.dup(file.fileno()), "rb", buffering=0)
    # Going through the descriptor loads the file that was checked, even if the path has moved on.
    location = Path(_OPEN_FILES, str(kept.fileno())) if Path(_OPEN_FILES).is_dir() else Path(path).absolute()
    spelling = _spell_uniquely(location, os.fstat(kept.fileno()))
    return Predictor(ForeignLibrary(kept, spelling, description["build"]["prefix"], isa, name), description)


def _spell_uniquely(path: Path, status: os.stat_result) -> bytes:
    """The path, padded with the file's identity in binary. `dlopen` remembers libraries by spelling."""
    bits = f"{status.st_ino << 64 | status.st_dev % (1 << 64):b}"
    return os.fsencode(f"{path.parent}/{bits.replace('0', '/').replace('1', './')}{path.name}")
