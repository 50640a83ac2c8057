"""Turns a build's sources into a C project that stands alone, for --emit-source."""

import hashlib
import json
import posixpath
import re
import shutil
import tempfile
from pathlib import Path

from flatwood.codegen.binding import BINDING_FLAGS, MODULE_SOURCE
from flatwood.codegen.header import public_header
from flatwood.codegen.project import Project, render
from flatwood.errors import UsageError
from flatwood.toolchain.compilers import COMPILE_FLAGS, EXACT_LINK_FLAGS
from flatwood.toolchain.platforms import INSTRUCTION_SETS, wider_isa_flags
from flatwood_templates import abi
from flatwood_templates.bindings import python as binding

# The SHA-256 of each file that was written, by which a later export tells its own files from the user's.
MANIFEST = ".flatwood-sources.json"

# A constant that is 0, or an included file with the constant that it depends on, if any.
_DIRECTIVE = re.compile(
    r"^(?:#define (?P<zero>\w+) 0$|(?:#if (?P<guard>\w+)\n)?"
    r'(?:#include "|\s*"\.incbin \\")(?P<file>[\w./]+))',
    re.MULTILINE,
)


def gather(project: Project, prefix: str, module: str | None) -> Path:
    """Lays the project out in a new folder among the build's own files."""
    staged = project.directory / "export"
    sources = list(dict.fromkeys(job.source for job in project.compilations if job.source != MODULE_SOURCE))
    for name in {name for source in sources for name in _files_used(project.directory, source)}:
        (staged / "src" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(project.directory / name, staged / "src" / name)
    if module:
        (staged / "python").mkdir()
        shutil.copyfile(project.directory / MODULE_SOURCE, staged / "python" / MODULE_SOURCE)
        for name, contents in binding.sources().items():
            (staged / "python" / name).write_bytes(contents)
    makefile = render(
        "Makefile",
        prefix=prefix,
        module=module,
        binding_name=binding.MODULE_NAME,
        binding_flags=BINDING_FLAGS,
        freestanding=project.freestanding,
        compile_flags=COMPILE_FLAGS,
        link_flags=EXACT_LINK_FLAGS,
        sources=[Path(source).stem for source in sources],
        vectorised=[Path(source).stem for source in project.vectorised],
        architectures={architecture: wider_isa_flags(architecture) for architecture in INSTRUCTION_SETS},
    )
    (staged / "Makefile").write_text(makefile, "utf-8")
    (staged / f"{prefix}.h").write_text(public_header(prefix))
    (staged / f"{prefix}_api.pxd").write_text(abi.cython_declarations(prefix, f"{prefix}.h"))
    return staged


def check_folder(staged: Path, folder: Path, output: Path) -> None:
    """Refuses if the export would replace anything but an earlier export's unchanged files."""
    ours = _unchanged_files(folder)
    for name in _names_in(staged):
        path = folder / name
        if path.resolve() == output.resolve():
            raise UsageError(f"--emit-source writes {path} too; choose another output")
        blocked = [part for part in path.parents if part.exists() and not part.is_dir()]
        if blocked or ((path.exists() or path.is_symlink()) and name not in ours):
            raise UsageError(
                f"{(blocked or [path])[0]} is in the way, and is not as flatwood wrote it; "
                "move it, or give --emit-source another folder"
            )


def install(staged: Path, folder: Path) -> None:
    """The old files all go before the new ones come, so an interruption never leaves a mix of two models."""
    folder.mkdir(parents=True, exist_ok=True)
    hashes = {name: _hash(staged / name) for name in _names_in(staged)}
    with tempfile.TemporaryDirectory(dir=folder, prefix=".flatwood-") as aside:
        for name in hashes:
            Path(aside, name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(staged / name, Path(aside, name))
        Path(aside, MANIFEST).write_text(json.dumps(hashes, indent=1) + "\n")
        for name in _unchanged_files(folder):
            (folder / name).unlink()
        for name in (MANIFEST, *hashes):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            Path(aside, name).replace(folder / name)


def _files_used(directory: Path, source: str) -> set[str]:
    """A source and all that it includes, on any platform."""
    used, zeros = set(), set()

    def follow(name: str) -> None:
        used.add(name)
        for found in _DIRECTIVE.finditer("" if name.endswith(".bin") else (directory / name).read_text()):
            if found["zero"] and name == source:  # those in headers are only examples
                zeros.add(found["zero"])
            elif found["file"] and found["guard"] not in zeros:
                included = posixpath.normpath(posixpath.join(posixpath.dirname(name), found["file"]))
                if included not in used:
                    follow(included)

    follow(source)
    return used


def _unchanged_files(folder: Path) -> set[str]:
    try:
        hashes = dict(json.loads((folder / MANIFEST).read_bytes()))
    except (FileNotFoundError, NotADirectoryError, ValueError, TypeError):
        return set()
    inside = (name for name in hashes if re.fullmatch(r"(?:src/(?:\w+/)?|python/)?\w[\w.]*", str(name)))
    return {name for name in inside if (folder / name).is_file() and _hash(folder / name) == hashes[name]}


def _names_in(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
