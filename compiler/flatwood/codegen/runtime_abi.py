"""Makes the runtime's two modules of declarations from flatwood.h. `make abi` runs this.

They are committed, because the runtime is built and installed without the header.
"""

import re
import tempfile
from pathlib import Path

import cffi

from flatwood_templates import ROOT, abi

_NOTICE = "# Generated from flatwood.h by `make abi`. Do not edit.\n# fmt: off\n"

# The runtime opens files itself: cffi's own `dlopen` would leak a few kilobytes with every model.
_DYNAMIC_LOADER = """
void *dlopen(const char *, int);
void *dlsym(void *, const char *);
int dlclose(void *);
const char *dlerror(void);
"""


def modules() -> dict[str, str]:
    """The text of each generated file in flatwood_runtime, by name."""
    return {"abi.py": _constants(), "_ffi.py": _cffi_types()}


def _constants() -> str:
    """Plain ints, which unlike an Enum cost nothing to define or to read."""
    lines = [f"FORMAT_VERSION = {abi.FORMAT_VERSION}"]
    for enum, constants in abi.ENUMS.items():
        kind = enum.removeprefix("flatwood_").upper()
        names = [constant.removeprefix("FLATWOOD_") for constant in constants]
        spelled = tuple(name.removeprefix(f"{kind}_").lower() for name in names)
        lines += ["", f"{kind}_NAMES = {spelled}", *(f"{name} = {at}" for at, name in enumerate(names))]
    summary = '"""The constants of flatwood.h, and each enum\'s names in the order of their numbers."""'
    return f"{summary}\n\n{_NOTICE}# ruff: noqa: E501\n" + "\n".join(lines) + "\n"


def _cffi_types() -> str:
    """The structures, and a pointer type for each function, parsed now so that `load` parses no C."""
    structs = (f"typedef struct {{ {'; '.join(fields)}; }} {name};" for name, fields in abi.STRUCTS.items())
    functions = (f"typedef {each.declared_as(f'(*flatwood_{each.name})')};" for each in abi.FUNCTIONS)
    # cffi passes any buffer for a void pointer, but would want a slower cast for a pointer to numbers.
    api = re.sub(r"\b(?:u?int\d+_t|double) \*", "void *", "\n".join([*structs, *functions]))
    ffi = cffi.FFI()
    ffi.cdef(api + _DYNAMIC_LOADER)
    ffi.set_source("_ffi", None)
    with tempfile.TemporaryDirectory() as folder:
        code = Path(ffi.compile(folder)).read_text().partition("\n")[2]
    summary = '"""The types of flatwood.h, in cffi\'s compiled form."""'
    return f"{summary}\n\n{_NOTICE}# ruff: noqa\n# mypy: ignore-errors\n{code}"


if __name__ == "__main__":
    for name, text in modules().items():
        (ROOT.parents[1] / "runtime" / "flatwood_runtime" / name).write_text(text)
