"""Finds a C compiler, and runs it."""

import contextlib
import hashlib
import importlib.util
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from flatwood.emit import Compilation
from flatwood.errors import ToolchainError
from flatwood.targets import Target

# A fused multiply-add rounds once where the source libraries round twice.
EXACT_FLAGS = ("-ffp-contract=off", "-fno-fast-math")
COMPILE_FLAGS = (
    "-O2",
    "-ftree-vectorize",
    "-fPIC",
    "-fvisibility=hidden",
    "-fno-strict-aliasing",
    *EXACT_FLAGS,
    "-fno-math-errno",
    "-fno-trapping-math",
)
LINK_FLAGS = {
    "linux": (
        "-shared",
        "-s",
        "-Wl,--build-id=none",
        "-Wl,-z,noexecstack",
        "-Wl,-Bsymbolic",
        "-pthread",
        "-lm",
    ),
    "macos": ("-shared", "-undefined", "dynamic_lookup"),
}


@dataclass(frozen=True)
class Toolchain:
    """
    command: the compiler, with its target.
    extra_flags: from FLATWOOD_CFLAGS, for compiling and for linking.
    """

    command: tuple[str, ...]
    target: Target
    extra_flags: tuple[str, ...]

    @classmethod
    def find(cls, target: Target) -> "Toolchain":
        """$CC or cc; zig where there is neither, and for every named target."""
        extra_flags = tuple(shlex.split(os.environ.get("FLATWOOD_CFLAGS", "")))
        chosen = shlex.split(os.environ.get("CC", ""))
        if target.triple is None and (compiler := shutil.which((chosen or ["cc"])[0])):
            return cls((str(Path(compiler).absolute()), *chosen[1:]), target, extra_flags)
        if target.triple is None and chosen:
            raise ToolchainError(
                f"CC names the C compiler {chosen[0]!r}, which is not there; correct or unset CC"
            )
        if not importlib.util.find_spec("ziglang"):
            cause = (
                "--target needs zig" if target.triple else "there is no C compiler (cc); install gcc or clang"
            )
            raise ToolchainError(f"{cause}{': run' if target.triple else ', or run'} `pip install ziglang`")
        # Without a target, zig would build for this CPU alone.
        triple = (
            target.triple or f"{target.architecture}-{'macos' if target.system == 'macos' else 'linux-gnu'}"
        )
        return cls((sys.executable, "-m", "ziglang", "cc", "-target", triple), target, extra_flags)

    def compile(self, directory: Path, job: Compilation) -> Path:
        self._run(
            directory, [*self.extra_flags, *COMPILE_FLAGS, *job.flags, "-c", job.source, "-o", job.object]
        )
        return directory / job.object

    def compile_once(self, source: Path, flags: Sequence[str], to: Path) -> Path:
        """Compiles a source that is the same for every model, or copies its object from the user's cache."""
        arguments = [*self.extra_flags, *flags, "-c", source.name]
        recipe = repr((self.command, self._run(source.parent, ["--version"]), arguments)).encode()
        cached = (
            _cache_directory() / f"{source.stem}-{hashlib.sha256(recipe + source.read_bytes()).hexdigest()}.o"
        )
        with contextlib.suppress(OSError):
            return Path(shutil.copyfile(cached, to))
        self._run(source.parent, [*arguments, "-o", str(to)])
        with contextlib.suppress(OSError):  # a cache that cannot be written only costs time
            cached.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=cached.parent) as aside:
                Path(shutil.copy(to, aside)).replace(cached)
        return to

    def link(self, objects: Sequence[Path], library: Path) -> None:
        """The objects must be in the library's folder: no path then gets into its bytes."""
        flags = LINK_FLAGS.get(self.target.system, LINK_FLAGS["linux"])
        self._run(
            library.parent, [*self.extra_flags, *(path.name for path in objects), *flags, "-o", library.name]
        )

    def _run(self, directory: Path, arguments: Sequence[str]) -> str:
        command = [*self.command, *arguments]
        try:
            done = subprocess.run(command, cwd=directory, capture_output=True, text=True, errors="replace")
        except OSError as error:
            raise ToolchainError(
                f"the C compiler {command[0]} could not be started: {error.strerror}"
            ) from error
        if done.returncode:
            details = "\n".join(done.stderr.strip().splitlines()[:30])
            raise ToolchainError(
                f"the C compiler failed; set CC to a working gcc or clang\n{shlex.join(command)}\n{details}"
            )
        return done.stdout


def _cache_directory() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "flatwood"  # noqa: PTH111
