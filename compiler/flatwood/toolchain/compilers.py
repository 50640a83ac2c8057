"""Finds a C compiler, and runs it."""

import contextlib
import errno
import hashlib
import importlib.util
import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from flatwood.codegen.project import Compilation
from flatwood.errors import ToolchainError
from flatwood.toolchain.platforms import Target
from flatwood.toolchain.processes import Processes

# A fused multiply-add rounds once where the source libraries round twice. These come after the user's flags.
EXACT_FLAGS = ("-O2", "-ffp-contract=off", "-fno-fast-math")
# Linking with fast math would add code that changes the host's floating-point mode.
EXACT_LINK_FLAGS = (*EXACT_FLAGS, "-fno-unsafe-math-optimizations")
COMPILE_FLAGS = (
    *EXACT_FLAGS,
    "-ftree-vectorize",
    "-fPIC",
    "-fvisibility=hidden",
    "-fno-strict-aliasing",
    "-fno-math-errno",
    "-fno-trapping-math",
)
ELF_LINK_FLAGS = (
    "-shared",
    "-s",
    "-Wl,--build-id=none",
    "-Wl,-z,noexecstack",
    "-Wl,-Bsymbolic",
    "-pthread",
    "-lm",
)
MACOS_LINK_FLAGS = ("-shared", "-s", "-undefined", "dynamic_lookup")
# Otherwise zig would add debugging information, which holds the build's folder.
ZIG_FLAGS = ("-g0",)


@dataclass(frozen=True)
class Toolchain:
    """
    command: the compiler, with its target.
    extra_flags: from FLATWOOD_CFLAGS, for compiling and for linking.
    """

    command: tuple[str, ...]
    target: Target
    extra_flags: tuple[str, ...]
    processes: Processes = field(default_factory=Processes)

    @classmethod
    def find(cls, target: Target) -> "Toolchain":
        """$CC or cc; zig where there is neither, and for every named target."""
        extra_flags = _words_of("FLATWOOD_CFLAGS")
        if not target.is_named:
            name, *arguments = (chosen := _words_of("CC")) or ("cc",)
            if compiler := shutil.which(name):
                return cls((str(Path(compiler).absolute()), *arguments), target, extra_flags)
            if chosen:
                raise ToolchainError(
                    f"CC names the C compiler {name!r}, which is not there; correct or unset CC"
                )
        if not importlib.util.find_spec("ziglang"):
            cause = (
                "--target needs zig:"
                if target.is_named
                else "there is no C compiler (cc); install gcc or clang, or"
            )
            raise ToolchainError(f"{cause} run `pip install ziglang`")
        # Without a target, zig would build for this CPU alone.
        return cls(
            (sys.executable, "-m", "ziglang", "cc", "-target", target.triple, *ZIG_FLAGS), target, extra_flags
        )

    def compile(self, directory: Path, job: Compilation) -> Path:
        self.run(directory, [*COMPILE_FLAGS, *job.flags, "-c", job.source, "-o", job.object])
        return directory / job.object

    def compile_once(self, source: Path, flags: Sequence[str], to: Path) -> Path:
        """Compiles a source that is the same for every model, or copies its object from the user's cache."""
        version = self.run(to.parent, ["--version"])
        recipe = repr((self.command, version, self.extra_flags, flags)).encode()
        name = f"{source.stem}-{hashlib.sha256(recipe + source.read_bytes()).hexdigest()}.o"
        cached = _cache_directory() / name
        if (contents := _read_cached(cached)) is not None:
            to.write_bytes(contents)
            return to
        shutil.copyfile(source, to.with_name(source.name))
        self.run(to.parent, [*flags, "-c", source.name, "-o", to.name])
        _write_cached(cached, to.read_bytes())
        return to

    def link(self, objects: Sequence[Path], library: Path) -> None:
        """The objects must be under the library's folder: no absolute path then gets into its bytes."""
        flags: Sequence[str] = ELF_LINK_FLAGS
        if self.target.system == "macos":
            flags = (*MACOS_LINK_FLAGS, "-install_name", f"@rpath/{library.name}")
        names = [str(path.relative_to(library.parent)) for path in objects]
        self.run(library.parent, [*EXACT_LINK_FLAGS, *names, *flags, "-o", f"./{library.name}"])

    def run(self, directory: Path, arguments: Sequence[str]) -> str:
        """Runs the compiler in `directory`, which also takes its temporary files and its cache."""
        command = [*self.command, *self.extra_flags, *arguments]
        inside = str(directory.absolute())
        try:
            done = self.processes.run(
                command, directory, {"TMPDIR": inside, "ZIG_LOCAL_CACHE_DIR": inside, "LC_ALL": "C"}
            )
        except OSError as error:
            raise ToolchainError(
                f"the C compiler {command[0]} could not be started: {error.strerror}"
            ) from error
        if not done.returncode:
            return done.stdout
        if os.strerror(errno.ENOSPC) in done.stderr or "NoSpaceLeft" in done.stderr:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        details = "\n".join(done.stderr.strip().splitlines()[:30])
        remedy = "check the target" if self.target.is_named else "set CC to a working gcc or clang"
        raise ToolchainError(f"the C compiler failed; {remedy}\n{shlex.join(command)}\n{details}")


def _words_of(variable: str) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(os.environ.get(variable, "")))
    except ValueError as error:
        raise ToolchainError(
            f"{variable} cannot be split into words ({error}); correct or unset it"
        ) from None


def _read_cached(path: Path) -> bytes | None:
    """None if the entry is absent or damaged. It is the contents, and then their SHA-256."""
    try:
        entry = path.read_bytes()
    except OSError:
        return None
    contents, digest = entry[:-32], entry[-32:]
    return contents if hashlib.sha256(contents).digest() == digest else None


def _write_cached(path: Path, contents: bytes) -> None:
    with contextlib.suppress(OSError):  # a cache that cannot be written only costs time
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as aside:
            fresh = Path(aside, path.name)
            fresh.write_bytes(contents + hashlib.sha256(contents).digest())
            fresh.replace(path)


def _cache_directory() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "flatwood"  # noqa: PTH111
