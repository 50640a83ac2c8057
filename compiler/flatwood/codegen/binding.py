"""What the toolchain needs to make a compiled file importable."""

import shutil
import subprocess
import sys
import sysconfig
import zlib
from pathlib import Path

import flatwood_runtime
from flatwood.codegen.project import Compilation, Project, render
from flatwood.errors import ToolchainError
from flatwood_runtime.native import ARRAY_SCORER
from flatwood_templates import ROOT, abi
from flatwood_templates.bindings import python as binding

MODULE_SOURCE = "module.c"

# With weak references to Python, a program that has no Python can still open the file.
_WEAK = '__attribute__((weak, visibility("default")))'
BINDING_FLAGS = (
    "-O1",
    "-fPIC",
    "-fvisibility=hidden",
    "-fno-strict-aliasing",
    "-include",
    "stable_abi.h",
    "-DNDEBUG",
    "-DPy_LIMITED_API=0x030b0000",
    "-DCYTHON_NO_PYINIT_EXPORT",
    f"-DPyAPI_FUNC(T)={_WEAK} T",
    f"-DPyAPI_DATA(T)=extern {_WEAK} T",
)

# What the binding includes of the model's own C.
_HEADERS = ("api/flatwood.h", "platform/float_mode.h")

# These serve `load` alone. The rest of flatwood_runtime travels in every importable file.
_NOT_CARRIED = ("__init__", "_ffi", "foreign", "loader")

_C_ESCAPES = {byte: f"\\{byte:03o}" for byte in (*range(32), *range(127, 256))} | {
    ord(character): f"\\{character}" for character in '\\"?'
}


def translated_source() -> Path:
    """binding.c, which is the same for every model."""
    try:
        return binding.translate()
    except subprocess.CalledProcessError as error:
        raise ToolchainError(
            "Cython could not translate flatwood's binding; install Cython 3.1 or later, or reinstall "
            f"flatwood\n{error.stderr.decode(errors='replace')}"
        ) from error


def compile_flags(directory: Path) -> list[str]:
    """The C compiler's flags for binding.c, when it runs in `directory`."""
    headers = Path(sysconfig.get_path("include"))
    if not (headers / "Python.h").is_file():
        raise ToolchainError(
            f"Python.h is not in {headers}; install Python's headers (python3-dev on Debian and Ubuntu, "
            "python3-devel on Fedora), or pass --no-python"
        )
    # Debian's pyconfig.h only forwards to this one, which zig would not find. The limited API reads nothing
    # from it that differs among our targets.
    settings = headers.parent / (sysconfig.get_config_var("MULTIARCH") or "") / headers.name / "pyconfig.h"
    if settings.parent != headers and settings.is_file():
        shutil.copytree(headers, directory / "python", copy_function=shutil.copyfile)
        shutil.copyfile(settings, directory / "python" / settings.name)
        headers = Path("python")
    ours = ROOT / "c"
    # The toolchain caches the object by its flags, and must notice new headers.
    versions = zlib.crc32(b"".join((ours / name).read_bytes() for name in _HEADERS) + sys.version.encode())
    folders = (f"-I{folder}" for folder in (headers, ours, binding.DIRECTORY))
    return [*BINDING_FLAGS, *folders, f"-DFLATWOOD_HEADERS_CRC={versions}"]


def add_module(project: Project, name: str, prefix: str) -> None:
    """Add module.c, which gives the binding this model's name, its API, and the runtime's source text."""
    modules = sorted(Path(flatwood_runtime.__file__).parent.glob("*.py"))
    carried = {path.stem: _c_text(path.read_bytes()) for path in modules if path.stem not in _NOT_CARRIED}
    source = render(
        MODULE_SOURCE,
        prefix=prefix,
        functions=abi.FUNCTIONS,
        runtime_sources=carried,
        entry_point=entry_point(name),
        array_scorer=ARRAY_SCORER,
    )
    (project.directory / MODULE_SOURCE).write_text(source)
    project.compilations.append(Compilation(MODULE_SOURCE, "module.o"))


def entry_point(module_name: str) -> str:
    """The function that Python looks for in a module of this name, as PEP 489 spells it."""
    if module_name.isascii():
        return f"PyInit_{module_name}"
    return "PyInitU_" + module_name.encode("punycode").decode().replace("-", "_")


def _c_text(text: bytes) -> str:
    return "\n".join(f'"{line.decode("latin-1").translate(_C_ESCAPES)}\\n"' for line in text.splitlines())
