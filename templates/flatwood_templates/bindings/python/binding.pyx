# cython: language_level=3, binding=False, auto_pickle=False, cdivision=True, emit_code_comments=False
# cython: boundscheck=False, wraparound=False
"""Makes a compiled file a Python module. entry.h says how Python gets here."""

import sys

# Cython registers this module under the name that every model shares. Take it back at once.
cdef object this_module = sys.modules.pop("_flatwood_binding")

import builtins
import os
from types import ModuleType

from flatwood_api cimport *
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

cdef extern from "entry.h":
    const char **binding_sources

include "library.pxi"
include "arrays.pxi"
include "shortcuts.pxi"
include "texts.pxi"
include "records.pxi"


# The file carries flatwood_runtime as source text, and compiles each module when it is first used.
# That copy stays out of sys.modules, where it would meet other models' copies and an installed one.

cdef dict runtime_modules = {}
cdef dict runtime_builtins = vars(builtins).copy()


def _import(name, globals=None, locals=None, fromlist=(), level=0):
    if name == "flatwood_runtime":
        package = ModuleType(name)
        for part in fromlist:
            setattr(package, part, _import(f"{name}.{part}"))
        return package
    if not name.startswith("flatwood_runtime."):
        return builtins.__import__(name, globals, locals, fromlist, level)
    if name not in runtime_modules:
        module = ModuleType(name)
        module.__builtins__ = runtime_builtins
        exec(builtins.compile(source_of(name.encode()), f"<{name}>", "exec"), vars(module))
        runtime_modules.setdefault(name, module)
    return runtime_modules[name]


runtime_builtins["__import__"] = _import


cdef bytes source_of(bytes name):
    cdef int i = 0
    while binding_sources[i]:
        if binding_sources[i] == name:
            return binding_sources[i + 1]
        i += 2
    raise ImportError(f"{name.decode()} is not part of a compiled file")


cdef Library library = Library(this_module)
cdef dict made_once = {}
cdef bint was_imported = False


cdef object predictor():
    """Made on first use, so that importing compiles no Python."""
    if "predictor" not in made_once:
        library.use(binding_fast_paths())
        made_once.setdefault("predictor", _import("flatwood_runtime.predictor").Predictor(library))
    return made_once["predictor"]


def fill(module):
    """Makes a new, empty module offer the model that its file holds. entry.h calls this for each import."""
    global was_imported
    module._successor = None
    if was_imported or library.descriptor is None:
        follow(module, module.__spec__)
    module.__class__, was_imported = CompiledModel, True


cdef follow(module, spec):
    """If the file no longer holds this library's model, the module passes everything on to a successor."""
    successor = _import("flatwood_runtime.importing").successor(spec.name, spec.origin, library.description())
    if successor is not module._successor:
        module._successor = successor
        for name in [name for name in vars(module) if not name.startswith("_")]:
            delattr(module, name)


class CompiledModel(ModuleType):
    """A module that offers its predictor's members, and can be reloaded and pickled."""

    def __getattr__(self, name):
        if name == "__all__":
            return dir(self)
        if name.startswith("_"):
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        successor = self._successor
        member = getattr(successor, name) if successor else with_shortcut(predictor(), name)
        if successor is self._successor:  # else another thread has reloaded it
            setattr(self, name, member)
        return member

    def __setattr__(self, name, value):
        # This is all that `importlib.reload` does to an extension module.
        if name == "__spec__" and value is not None and value is not self.__spec__:
            follow(self, value)
        ModuleType.__setattr__(self, name, value)

    def __dir__(self):
        return [name for name in dir(self._successor or predictor()) if not name.startswith("_")]

    def __reduce__(self):
        return self._successor.__reduce__() if self._successor else library.pickled()

    def __copy__(self):
        return self

    def __deepcopy__(self, memo):
        return self

    def _unpickle(self, description):
        if self._successor:
            self._successor._unpickle(description)
        elif description != library.description():
            raise ValueError(
                f"{self.__name__} now holds another model than the pickled one; "
                "install flatwood-runtime on both sides, and pickles will carry the model itself"
            )
        return self
