"""The Cython binding that makes a compiled file importable, and its translation to C.

setup.py imports this before anything is installed, so it needs only the standard library.
"""

import hashlib
import subprocess
import sys
import tempfile
from pathlib import Path

from flatwood_templates import abi

DIRECTORY = Path(__file__).absolute().parent

# Every model shares one translation, under this name. module.c gives each file its own.
MODULE_NAME = "_flatwood_binding"


def sources() -> dict[str, bytes]:
    """The contents of each file that the binding is made from, with its declarations of the C API."""
    written = sorted(path for path in DIRECTORY.iterdir() if path.suffix in (".pyx", ".pxi", ".h"))
    declarations = abi.cython_declarations("flatwood", "api/flatwood.h")
    return {path.name: path.read_bytes() for path in written} | {"flatwood_api.pxd": declarations.encode()}


def translate() -> Path:
    """binding.c, written anew if it is not the translation of today's sources."""
    files, target = sources(), DIRECTORY / "binding.c"
    digest = hashlib.sha256(b"".join(files.values())).hexdigest()
    stamp = f"/* Translated from sources with SHA-256 {digest}. */\n".encode()
    if not target.exists() or not target.read_bytes().startswith(stamp):
        with tempfile.TemporaryDirectory(dir=DIRECTORY, prefix=".") as scratch:
            for name, contents in files.items():
                Path(scratch, name).write_bytes(contents)
            command = sys.executable, "-m", "cython", "--module-name", MODULE_NAME, "binding.pyx"
            subprocess.run(command, cwd=scratch, check=True, capture_output=True)
            fresh = Path(scratch, target.name)
            fresh.write_bytes(stamp + fresh.read_bytes())
            fresh.replace(target)
    return target
