"""The Cython binding that makes a compiled file importable, and its translation to C.

setup.py runs this file before anything is installed, so it imports only the standard library.
"""

import hashlib
import subprocess
import sys
import tempfile
from pathlib import Path

DIRECTORY = Path(__file__).absolute().parent

# Every model shares one translation, under this name. The shim gives each file its own.
MODULE_NAME = "_flatwood_binding"


def sources() -> list[Path]:
    return sorted(path for path in DIRECTORY.iterdir() if path.suffix in (".pyx", ".pxi", ".h"))


def translate() -> Path:
    """binding.c, written anew if it is not the translation of the sources beside it."""
    text = b"".join(path.read_bytes() for path in sources())
    stamp = f"/* Translated from sources with SHA-256 {hashlib.sha256(text).hexdigest()}. */\n".encode()
    target = DIRECTORY / "binding.c"
    if not target.exists() or not target.read_bytes().startswith(stamp):
        with tempfile.TemporaryDirectory(dir=DIRECTORY, prefix=".") as scratch:
            fresh = Path(scratch, target.name)
            command = "-m", "cython", "--module-name", MODULE_NAME, "binding.pyx", "-o", str(fresh)
            subprocess.run([sys.executable, *command], cwd=DIRECTORY, check=True, capture_output=True)
            fresh.write_bytes(stamp + fresh.read_bytes())
            fresh.replace(target)
    return target
