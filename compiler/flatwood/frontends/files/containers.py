"""Finds a model inside dicts, lists and tuples, such as one that was saved with its columns and scores."""

from collections.abc import Iterator
from typing import Any

from flatwood.errors import ModelError, UnsupportedModelError, UsageError

# A model is seldom deeper, and a container may hold itself.
_DEPTH = 4
_SHOWN = 12


def pick(content: Any, key: str | int | None = None) -> tuple[Any, tuple[str, ...]]:
    """Return the model, and a note if steps beside it are left out.

    key: the dict's key or the position, with dots between those of nested containers.
        Without it, there must be just one model.
    """
    if not _is_container(content):
        if key is not None:
            raise UsageError(
                f"expected a dict, list or tuple to look up {key!r} in, got a {type(content).__name__}; "
                "leave out --key"
            )
        return content, ()
    entries = list(_entries(content))
    models = [(name, value) for name, value in entries if _can(value, "predict")]
    steps = [
        (name, value) for name, value in entries if _can(value, "transform") and not _can(value, "predict")
    ]
    candidates = models or steps
    if key is not None:
        found = [(name, value) for name, value in entries if name == str(key)]
        if len(found) != 1:
            raise UsageError(f"expected a --key among {_listed(candidates or entries)}; got {key!r}")
    elif len({id(value) for _, value in candidates}) == 1:
        found = candidates
    elif candidates:
        raise ModelError(
            f"there are several models, {_listed(candidates)}; choose one with --key NAME (key= in Python)"
        )
    else:
        raise UnsupportedModelError(
            f"expected a fitted model, got an object of type {type(content).__name__} that holds none; "
            "pass or save the model itself"
        )
    name, model = found[0]
    if _is_container(model):
        model = pick(model)[0]
    if others := [(each, step) for each, step in steps if step is not model]:
        return model, (
            f"only {name!r} is compiled, and not {_listed(others)}; "
            "if its rows go through such a step first, compile a Pipeline of them",
        )
    return model, ()


def _is_container(value: Any) -> bool:
    return isinstance(value, dict | list | tuple) and not any(
        _can(value, name) for name in ("predict", "transform")
    )


def _can(value: Any, method: str) -> bool:
    """A Pipeline has only its last step's methods, and a table's `transform` is no step's."""
    if isinstance(value, type) or (method == "transform" and not hasattr(type(value), "fit")):
        return False
    return (hasattr(type(value), method) and hasattr(value, method)) or (
        method == "predict" and hasattr(type(value), "to_ir")
    )


def _entries(container: Any, prefix: str = "", depth: int = _DEPTH) -> Iterator[tuple[str, Any]]:
    named = container._asdict() if hasattr(container, "_asdict") else container
    for key, value in named.items() if isinstance(named, dict) else enumerate(named):
        if not isinstance(value, str | int | float):
            yield f"{prefix}{key}", value
        if depth > 1 and _is_container(value):
            yield from _entries(value, f"{prefix}{key}.", depth - 1)


def _listed(entries: list[tuple[str, Any]]) -> str:
    shown = [f"{name!r} ({type(value).__name__})" for name, value in entries[:_SHOWN]]
    return ", ".join(shown + ["..."] * (len(entries) > _SHOWN)) or "none"
