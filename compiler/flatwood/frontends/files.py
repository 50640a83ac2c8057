"""Model files, recognised by their content."""

from pathlib import Path
from typing import Any

HEAD_BYTES = 1 << 16


def read_head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(HEAD_BYTES)


def is_saved_object(head: bytes) -> bool:
    return head.startswith(b"\x80")


def load_object(path: Path, trust_pickle: bool = False) -> Any:
    raise NotImplementedError("pickle files")
