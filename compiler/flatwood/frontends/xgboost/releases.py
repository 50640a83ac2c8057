"""Where two releases of XGBoost read one saved model differently, most often in silence."""

from collections.abc import Callable
from types import ModuleType
from typing import NamedTuple

from flatwood.frontends.xgboost.columns import has_text_outside_ascii
from flatwood.frontends.xgboost.document import NEWEST_VERSION, Document, leaf_width
from flatwood.frontends.xgboost.objectives import has_extreme_base, has_several_quantiles


class Change(NamedTuple):
    """A release of XGBoost from which some saved models mean something else.

    part: the part of a model that it concerns, for messages.
    both_ways: a later release also answers otherwise for an earlier one's model.
    """

    release: tuple[int, int]
    part: str
    concerns: Callable[[Document], bool]
    both_ways: bool


def _has_vector_leaves(document: Document) -> bool:
    return any(leaf_width(tree) > 1 for tree in document.trees)


def _has_named_categories(document: Document) -> bool:
    return any("offsets" in entry for entry in document.category_lists)


# A later release only rounds an earlier one's answers otherwise, so this comes last.
DART_ROUNDING = Change((3, 3), "dropout weights", lambda document: document.tree_weights is not None, True)
_CHANGES = (
    Change((3, 2), "vector leaves", _has_vector_leaves, True),
    Change((3, 1), "base score", lambda document: True, False),
    Change((3, 2), "base score", has_extreme_base, True),
    Change((3, 3), "objective", lambda document: document.objective == "reg:expectileerror", False),
    Change((3, 4), "dropout weights", lambda document: document.tree_weights is not None, False),
    Change((3, 4), "quantiles", has_several_quantiles, True),
    Change((3, 4), "categories", has_text_outside_ascii, False),
    Change((3, 5), "categories", _has_named_categories, False),
    Change((3, 5), "objective", lambda document: document.objective == "reg:normal", False),
    Change((3, 5), "probabilities", lambda document: document.objective == "binary:logitraw", True),
    DART_ROUNDING,
)


def release_of(xgboost: ModuleType) -> tuple[int, ...]:
    """Return the major and minor version of the module."""
    return tuple(map(int, xgboost.__version__.split(".")[:2]))


def change_between(reader: tuple[int, ...], document: Document) -> Change | None:
    """What keeps that release from answering as the one that saved the document did, if anything does."""
    writer = document.version[:2]
    if writer > max(reader, NEWEST_VERSION):
        return Change((writer[0], writer[1]), "content", lambda document: True, False)
    for change in _CHANGES:
        is_between = reader < change.release <= writer or (
            change.both_ways and writer < change.release <= reader
        )
        if is_between and change.concerns(document):
            return change
    return None
