"""Gives traced code copies of its globals, in which calls such as `pd.concat` know the stand-ins.

Those calls ignore NumPy's protocols. Patching the libraries would affect every thread, so nothing is patched:
each function is made anew from its code, and sees each object through `Rebinder`. What escapes that reaches
the real library, and stops the trace when it asks a stand-in for its values.
"""

import builtins
import re
import sys
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable, Iterator, Mapping
from enum import Enum
from functools import partial
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from flatwood.frontends.subclasses import package_of
from flatwood.frontends.tracing.branches import Scalar
from flatwood.frontends.tracing.containers import Listed, Members, Table, TableWithDefault
from flatwood.frontends.tracing.fitted import FittedArray
from flatwood.frontends.tracing.impurity import (
    CLOCK,
    NOW,
    OPAQUE,
    Memory,
    Refused,
    impurity,
    refuse_clock,
    refuse_memory,
)
from flatwood.frontends.tracing.standin import FUNCTIONS
from flatwood.frontends.tracing.text_loops import HELPER, TextLoops
from flatwood.frontends.tracing.trace import current

_FEW_LABELS = 8


class Rebinder:
    """Gives what traced code is to see in the place of each object.

    substitute: gives the function that stands for a library's or a builtin's call, or None.
    converted: gives the function that stands for the method of some class on an estimator, or None.
    """

    def __init__(self, substitute: Callable[[Any], Any], converted: Callable[[Any, type, str], Any]) -> None:
        self.substitute, self.converted = substitute, converted
        self.memory = Memory()
        self._seen: dict[int, tuple[Any, Any]] = {}
        self._loops = TextLoops()
        self._conversions: dict[type, _Class] = {each: _Class(each, self) for each in (int, float, str)}
        self._counters = {each: _Counter(each, self) for each in (range, enumerate)}

    def __call__(self, value: Any) -> Any:
        """Return the same replacement each time."""
        if type(value) in (int, float, str, bool) or type(value).__module__.startswith("flatwood.frontends"):
            return value
        if package_of(value) == "pandas" and hasattr(type(value), "get_loc") and current().decide:
            return Listed(value)
        if type(value) is type and value in self._conversions:
            return self._builtin_class(value)
        if id(value) not in self._seen:
            self._seen[id(value)] = value, value  # for what holds itself
            self._seen[id(value)] = value, (new := self._replacement(value))
            if type(new) in (list, Listed, Table, TableWithDefault, Members, FittedArray):
                self.memory.watch(f"its {type(value).__name__}", new)
        return self._seen[id(value)][1]

    @property
    def is_changed(self) -> bool:
        """Whether the code set an attribute, or added to a container, as the real call then will."""
        return any(
            bool(new._written) if type(new) is Instance else len(old) != len(new)
            for old, new in self._seen.values()
            if type(new) in (Instance, Table, Members, Listed, list)
        )

    @property
    def matches_patterns(self) -> bool:
        """Whether the code has come to use regular expressions or wildcards."""
        return any(
            isinstance(old, re.Pattern) or getattr(old, "__module__", None) in ("re", "fnmatch")
            for old, _ in self._seen.values()
        )

    def _builtin_class(self, cls: type) -> Any:
        if cls is type:
            return _Type(cls, self)
        if cls in self._counters:
            return self._counters[cls]
        # As types, `int` and `float` are of use only where there are no single values to convert.
        return self._conversions.get(cls, cls) if current().decide else cls

    def _replacement(self, value: Any) -> Any:
        kind = type(value)
        if isinstance(value, ModuleType):
            return _Module(value, self)
        if reason := impurity(value):
            return Refused(reason)
        if package_of(value) == "pandas" and hasattr(kind, "isna"):
            from flatwood.frontends.tracing.fitted_tables import as_fitted

            return as_fitted(value)
        if kind is np.ndarray:
            return value.copy("K").view(FittedArray)
        if kind is list and len(value) > _FEW_LABELS and {*map(type, value)} <= {str, int}:
            return Listed(value)
        if kind in (list, tuple):
            return kind(map(self, value))
        if kind in (dict, OrderedDict, defaultdict, Counter):
            items = {key: self(each) for key, each in value.items()}
            default = int if kind is Counter else getattr(value, "default_factory", None)
            return TableWithDefault(items, default) if default else Table(items)
        if kind in (set, frozenset):
            return Members(value)
        if kind is partial:
            return partial(self(value.func), *self(value.args), **self(value.keywords))
        is_method = kind in (MethodType, type(len))
        if is_method and type(owner := self(value.__self__)) in (Instance, Table, TableWithDefault, Members):
            return getattr(owner, value.__name__)
        if isinstance(value, type):
            is_seen_into = package_of(value) not in OPAQUE and not issubclass(value, BaseException | Enum)
            is_special = self.substitute(value) or hasattr(value, "now") or hasattr(value, "today")
            return _Class(value, self) if is_seen_into or is_special else value
        if substitute := self.substitute(value):
            return substitute
        if (package_of(value), kind.__name__) == ("scipy", "norm_gen"):
            return _Module(value, self)
        if package_of(value) in OPAQUE or isinstance(value, Enum | tuple | dict | list):
            return value
        if kind is FunctionType:
            return self._function(value)
        return Instance(value, self) if hasattr(value, "__dict__") and kind is not MethodType else value

    def _function(self, function: FunctionType) -> FunctionType:
        if "datetime64" in function.__code__.co_names:  # a type, whose calls cannot be substituted
            refuse_clock(*function.__code__.co_consts)
        cells = []
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            try:
                cells.append(cell if name == "__class__" else CellType(self(cell.cell_contents)))
                self.memory.watch(f"`{name}`", cells[-1])
            except ValueError:  # it is not assigned yet
                cells.append(cell)
        scope = function.__globals__
        scope = scope if isinstance(scope, Globals) else Globals(scope, self)
        code = function.__code__
        if current().given.conversion.guesses.derives and not hasattr(function, "definition"):
            code, scope[HELPER] = self._loops.rewritten(function), self._loops
        new = FunctionType(
            _without_sets(code),
            scope,
            function.__name__,
            self(function.__defaults__),
            tuple(cells),
        )
        new.__kwdefaults__ = self(function.__kwdefaults__)
        vars(new)["_real"] = vars(function).get("_real", function)
        return new

    def _import(self, *arguments: Any) -> Any:
        name, scope, *rest = arguments
        return self(__import__(name, getattr(scope, "real", scope), *rest))

    def _super(self, owner: Any = None, instance: Any = None) -> Any:
        if owner is None:
            frame = sys._getframe(1)
            owner, instance = frame.f_locals["__class__"], frame.f_locals[frame.f_code.co_varnames[0]]
        if type(instance) is not Instance:
            return super(real(owner), real(instance))
        bases = type(real(instance)).__mro__
        return _Super(instance, bases[bases.index(real(owner)) + 1 :])


class Globals(dict[str, Any]):
    """A module's names as traced code sees them. What it assigns stays here."""

    def __init__(self, real: Mapping[str, Any], rebind: Rebinder) -> None:
        own = {**vars(builtins), "__import__": rebind._import, "super": rebind._super}
        super().__init__(__name__=real.get("__name__"), __builtins__=own)
        self.real, self._rebind = real, rebind

    def __missing__(self, name: str) -> Any:
        if name in self.real:
            self._rebind.memory.note_read(self, name)
            return self._rebind(self.real[name])
        value = self["__builtins__"][name]
        if isinstance(value, type):
            return self._rebind._builtin_class(value)
        return self._rebind.substitute(value) or value


class _Proxy:
    def __init__(self, target: Any, rebind: Rebinder) -> None:
        vars(self).update(_real=target, _rebind=rebind)

    def __eq__(self, other: object) -> bool:
        return bool(self._real == real(other))

    def __hash__(self) -> int:
        return hash(self._real)

    def __repr__(self) -> str:
        return repr(self._real)

    def __getattr__(self, name: str) -> Any:
        return self._rebind(getattr(self._real, name))


class _Module(_Proxy):
    pass


class _Class(_Proxy):
    def __call__(self, *arguments: Any, **options: Any) -> Any:
        if hasattr(self._real, "today"):
            refuse_clock(*arguments)
        return self._rebind((self._rebind.substitute(self._real) or self._real)(*arguments, **options))

    def __getattr__(self, name: str) -> Any:
        return (
            Refused(CLOCK) if name in NOW and package_of(self._real) in OPAQUE else super().__getattr__(name)
        )

    def __instancecheck__(self, value: Any) -> bool:
        return isinstance(value, self._real)

    def __or__(self, other: Any) -> Any:
        return self._real | real(other)

    def __ror__(self, other: Any) -> Any:
        return real(other) | self._real


class _Counter(_Class):
    """Stands for `range` or `enumerate`, which may count the rows."""

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return FUNCTIONS[f"builtins.{self._real.__name__}"](*arguments, **options)


class _Type(_Class):
    """Stands for `type`, which would tell a stand-in from the real thing."""

    def __call__(self, value: Any) -> Any:
        if isinstance(value, _Class):
            return self
        cls = value._python_type() if type(value) is Scalar else value.__class__
        cls = next(
            (each for each, copy in ((dict, Table), (set, Members), (list, Listed)) if cls is copy), cls
        )
        return self._rebind._builtin_class(cls) if cls.__module__ == "builtins" else self._rebind(cls)


class Instance(_Proxy):
    """One of the user's objects, whose methods are traced. Writing to it leaves the real one as it is."""

    def __init__(self, target: Any, rebind: Rebinder) -> None:
        super().__init__(target, rebind)
        vars(self).update(_written={}, _read=set())

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._real)

    def __getattr__(self, name: str) -> Any:
        if name in self._written:
            return self._written[name]
        self._read.add(name)
        if name in vars(self._real):
            return self._rebind(vars(self._real)[name])
        return self._inherited(name, type(self._real).__mro__)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._read:
            refuse_memory(f"`{name}`")
        self._written[name] = value

    def _inherited(self, name: str, classes: tuple[type, ...], traces: bool = False) -> Any:
        owner = next((each for each in classes if name in vars(each)), None)
        if owner and not traces and (method := self._rebind.converted(self._real, classes[0], name)):
            return method
        member = vars(owner)[name] if owner else None
        # scikit-learn's `available_if` keeps the function in a descriptor.
        member = getattr(member, "fn", member)
        if isinstance(member, FunctionType):
            return MethodType(self._rebind(member), self)
        if isinstance(member, property):
            return self._rebind(member.fget)(self)
        if isinstance(member, classmethod):
            return MethodType(self._rebind(member.__func__), self._rebind(type(self._real)))
        return self._rebind(getattr(self._real, name))

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        """Trace the object's own `__call__`."""
        return self.__getattr__("__call__")(*arguments, **options)

    def __getitem__(self, key: Any) -> Any:
        return self._rebind(self._real[key])

    def __contains__(self, item: Any) -> bool:
        return real(item) in self._real

    def __iter__(self) -> Iterator[Any]:
        return map(self._rebind, self._real)

    def __len__(self) -> int:
        return len(self._real)

    def __bool__(self) -> bool:
        return bool(self._real)


class _Super:
    def __init__(self, instance: Instance, classes: tuple[type, ...]) -> None:
        self._instance, self._classes = instance, classes

    def __getattr__(self, name: str) -> Any:
        owner = next((at for at, each in enumerate(self._classes) if name in vars(each)), 0)
        return self._instance._inherited(name, self._classes[owner:])


def real(value: Any) -> Any:
    """Return the object that a proxy stands for, or else the value itself."""
    return value._real if issubclass(type(value), _Proxy) else value


def _without_sets(code: CodeType) -> CodeType:
    """Return the code with `x in {1, 2}` as `x in (1, 2)`, which compares and does not hash."""
    constants = (
        _without_sets(each)
        if isinstance(each, CodeType)
        else tuple(each)
        if type(each) is frozenset
        else each
        for each in code.co_consts
    )
    return code.replace(co_consts=tuple(constants))
