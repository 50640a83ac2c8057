"""Imports what a compiled file holds now. Python by itself keeps the first library that a path held."""

from __future__ import annotations

from importlib.machinery import ExtensionFileLoader, ModuleSpec
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType

from flatwood_runtime.files import LoadError, check_loadable
from flatwood_runtime.mapping import private_copy, unique_path

# By name and description. A module can never be unloaded, so none is imported twice.
_successors: dict[tuple[str, str], ModuleType] = {}


def import_copy(image: bytes, name: str) -> ModuleType:
    """Import a compiled file's bytes as the module `name`, which stays out of `sys.modules`."""
    with private_copy(image, name) as copy:
        loader = ExtensionFileLoader(name, unique_path(copy))
        spec = ModuleSpec(name, loader, origin=loader.path)
        spec.has_location = True
        module = module_from_spec(spec)
        loader.exec_module(module)
        return module


def successor(name: str, path: str, description: bytes) -> ModuleType | None:
    """The module that `path` holds, or None if that is still the model with this description."""
    try:
        image = Path(path).read_bytes()
        if description in image:
            return None
        key = name, repr(check_loadable(image, path))
        if key not in _successors:
            _successors[key] = import_copy(image, name)
    except (OSError, LoadError) as error:
        raise ImportError(str(error), name=name, path=path) from error
    return _successors[key]
