"""Which function converts which class: flatwood's own converters, a user's, and those of plug-ins."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from itertools import accumulate, takewhile
from typing import Any, Literal, TypeAlias, TypeVar, overload

from flatwood.errors import UsageError
from flatwood.frontends.fields import Fields
from flatwood.frontends.subclasses import LIBRARIES, package_of

ENTRY_POINTS = "flatwood.converters"

Role: TypeAlias = Literal["model", "step"]
Classes: TypeAlias = type | str | Iterable[type | str]
Function = TypeVar("Function", bound=Callable[[Any, Any], Any])


@dataclass(frozen=True)
class Converter:
    """A function with what was registered about it. The fields are the arguments of `register`."""

    convert: Callable[[Any, Any], Any]
    fields: Fields | None
    count_inputs: Callable[[Any], int | None] | None
    kind: str

    @property
    def is_built_in(self) -> bool:
        """Whether it is one of flatwood's own."""
        return getattr(self.convert, "__module__", "").startswith("flatwood.")


# By a class or its dotted name, and the place that it has in a pipeline.
CONVERTERS: dict[tuple[type | str, Role], Converter] = {}


@overload
def register(classes: Classes, convert: Function, **options: Any) -> Function: ...
@overload
def register(classes: Classes, **options: Any) -> Callable[[Function], Function]: ...


def register(  # type: ignore[misc]
    classes: Classes,
    convert: Function | None = None,
    *,
    reads: str | Iterable[str] | None = None,
    ignores: str | Iterable[str] = "",
    role: Role | None = None,
    count_inputs: Callable[[Any], int | None] | None = None,
    kind: str = "",
) -> Function | Callable[[Function], Function]:
    """Teach flatwood to compile a class of step or model. Without `convert`, this is a decorator.

    The converter also takes subclasses that replace no method of the answer, such as `transform`.

    classes: a class, its dotted name, or several of either. A name imports nothing.
    convert: is called with the fitted object and the `Columns` that it is given. For a step, it returns
        the Columns of `transform`. For a model, it returns a dict of Columns by the name of each method.
    reads: the parameters and fitted fields that the converter reads. If given, an object with any
        other is refused, which guards against a later release of a library that is not yours.
    ignores: the other parameters and fitted fields, which change no answer.
    role: "model" or "step", for a class that can be either and has a converter for each.
    count_inputs: gives a fitted object's number of columns, in place of its `n_features_in_`.
        Its `feature_names_in_` are then not read either.
    kind: the class's row in the table of supported models.
    """
    keys = list(classes) if isinstance(classes, Iterable) and not isinstance(classes, str) else [classes]
    for key in keys:
        if not (isinstance(key, type) or (isinstance(key, str) and "." in key)):
            raise UsageError(f"expected a class or its dotted name, such as 'package.Step', got {key!r}")
    if role not in (None, "model", "step"):
        raise UsageError(f"expected the role 'model' or 'step', got {role!r}")
    fields = Fields(_spaced(reads or ""), _spaced(ignores)) if reads is not None or ignores else None
    roles: list[Role] = [role] if role else ["model", "step"]

    def add(function: Function) -> Function:
        if not callable(function):
            raise UsageError(f"expected a function to convert with, got {function!r}")
        converter = Converter(function, fields, count_inputs, kind)
        for entry in ((key, each) for key in keys for each in roles):
            # Ours are imported on first use, which may be after a user has replaced one.
            if not (converter.is_built_in and entry in CONVERTERS):
                CONVERTERS[entry] = converter
        return function

    return add if convert is None else add(convert)


def names_in(module: str, classes: str) -> list[str]:
    """Return the dotted names of a module's classes, which `classes` parts by white space."""
    return [f"{module}.{name}" for name in classes.split()]


def find(cls: type, role: Role) -> tuple[Converter, type] | None:
    """Return the converter of the nearest registered class among `cls` and its bases, with that class."""
    for base in cls.__mro__:
        package = package_of(base)
        if package in LIBRARIES:
            import_module(f"flatwood.frontends.{package}")
        converter = _registered(base, role)
        if converter is None:
            load_plugins()
            converter = _registered(base, role)
        if converter:
            # A library derives one model from another, so its own subclass is no mere variant.
            below = takewhile(lambda each, base=base: each is not base, cls.__mro__)  # type: ignore[misc]
            is_other_model = package in LIBRARIES and package in map(package_of, below)
            return None if is_other_model else (converter, base)
    return None


def registered_class(module: str, name: str) -> type | None:
    """Return the class that is defined there, if a user or a plug-in has registered it.

    Only a module that a registration names is imported, so the arguments need not be trusted.
    """
    load_plugins()
    for key, _ in list(CONVERTERS):
        if isinstance(key, str) and key in _dotted_names(module, name):
            key = getattr(import_module(key.removesuffix(f".{name}")), name, key)
        if isinstance(key, type) and (key.__module__, key.__qualname__) == (module, name):
            return key
    return None


@cache
def load_plugins() -> str:
    """Load each installed plug-in, once. Returns a clause for a refusal, which names the broken ones.

    This happens only when a class has no converter, so a model that needs no plug-in waits for none.
    """
    from importlib.metadata import entry_points

    failures = []
    for entry in entry_points(group=ENTRY_POINTS):
        try:
            if callable(loaded := entry.load()):
                loaded()
        except (Exception, SystemExit) as error:
            package = f" of the package {entry.dist.name}" if entry.dist else ""
            failures.append(
                f"; the plug-in {entry.name!r} ({entry.value}){package} may have its converter, but failed "
                f"to load ({type(error).__name__}: {error}), so repair or reinstall that first"
            )
    return "".join(failures)


def _registered(cls: type, role: Role) -> Converter | None:
    keys: list[type | str] = [cls, *_dotted_names(cls.__module__, cls.__qualname__)]
    found = [CONVERTERS[key, role] for key in keys if (key, role) in CONVERTERS]
    return min(found, key=lambda converter: converter.is_built_in, default=None)


def _dotted_names(module: str, name: str) -> Iterator[str]:
    """Yield a class's name in its own module and in each package above, which may export it."""
    return (f"{package}.{name}" for package in accumulate(module.split("."), "{}.{}".format))


def _spaced(names: str | Iterable[str]) -> str:
    return names if isinstance(names, str) else " ".join(names)
