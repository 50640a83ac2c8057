"""The user's cache of object files. An entry is a file's contents, and then their SHA-256."""

import contextlib
import hashlib
import os
import tempfile
from pathlib import Path


def entry_for(name: str, recipe: bytes) -> Path:
    """Where the file of this name is kept. `recipe` is all that its contents depend on."""
    # Path.home would raise for a user who has no home.
    root = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    return Path(root, "flatwood", f"{hashlib.sha256(recipe).hexdigest()}-{name}")


def read(entry: Path) -> bytes | None:
    """The contents, or None if the entry is absent or damaged."""
    with contextlib.suppress(OSError):
        stored = entry.read_bytes()
        if hashlib.sha256(stored[:-32]).digest() == stored[-32:]:
            return stored[:-32]
    return None


def write(entry: Path, contents: bytes) -> None:
    """Store an entry at one stroke, or not at all: a cache that cannot be written only costs time."""
    with contextlib.suppress(OSError):
        entry.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=entry.parent) as aside:
            fresh = Path(aside, entry.name)
            fresh.write_bytes(contents + hashlib.sha256(contents).digest())
            fresh.replace(entry)
