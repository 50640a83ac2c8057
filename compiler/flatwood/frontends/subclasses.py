"""Which library an object belongs to, and whether it still answers as that library's class does."""

import inspect
import re
from itertools import filterfalse, takewhile
from typing import Any

from flatwood.errors import UnsupportedModelError

PACKAGES = ("lightgbm", "xgboost", "catboost", "sklearn")
# The module of what our own estimators hand over, which counts as a library.
OWN = "flatwood.frontends.own"

_ANSWERS = ("predict", "predict_proba", "decision_function", "score_samples", "transform")
_HELPERS = re.compile(
    r"(?!set_|fit_).*(predict|decision|transform|score_samples|support|preprocess|_X$|log_likelihood)"
    r"|build_|decode|get_stop_words|_word_ngrams|_count_vocab|_get_hasher"
)


def library_class(estimator: Any) -> type | None:
    """The nearest of an object's classes that is a library's own."""
    return next(filter(_is_library_class, type(estimator).__mro__), None)


def library_of(estimator: Any) -> str | None:
    """One of PACKAGES. The boosters' wrappers derive from scikit-learn's classes, so the nearest decides."""
    if type(estimator).__module__ == OWN:
        return OWN
    base = library_class(estimator)
    return base.__module__.partition(".")[0] if base else None


def overridden(estimator: Any) -> str | None:
    """A method that takes part in an answer, and that a subclass or the object itself replaces or adds."""
    base = library_class(estimator)
    owners = [estimator, *takewhile(lambda cls: cls is not base, type(estimator).__mro__)]
    for name in (name for owner in owners for name in vars(owner)):
        if name in _ANSWERS or (_HELPERS.match(name) and callable(getattr(base, name, None))):
            return name
    return None


def refuse_overrides(estimator: Any) -> None:
    if method := overridden(estimator):
        raise UnsupportedModelError(
            f"{type(estimator).__name__} replaces `{method}` with its own code, which flatwood cannot "
            f"compile; use the library's own class"
        )


def names_added_by(estimator: Any) -> set[str]:
    """The attributes that the code of a user's subclass or mixin mentions."""
    classes = filterfalse(_is_library_class, type(estimator).__mro__)
    methods = (method for cls in classes for method in vars(cls).values())
    return {
        name
        for method in map(inspect.unwrap, filter(inspect.isfunction, methods))
        for name in method.__code__.co_names
    }


def _is_library_class(cls: type) -> bool:
    return cls.__module__.partition(".")[0] in PACKAGES
