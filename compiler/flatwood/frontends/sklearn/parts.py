"""What a composite model is made of, for those who take one apart after it was refused."""

from copy import copy
from typing import Any, NamedTuple

from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import FeatureUnion, Pipeline

from flatwood.frontends.dispatch import converter_of
from flatwood.frontends.registry import Role
from flatwood.frontends.sklearn.pipelines import is_passthrough


class Part(NamedTuple):
    """A step or a model inside another.

    place: as messages give it, such as "Pipeline step 2 ('pca')". It is empty inside a mere wrapper.
    field, position: the attribute of the whole that holds it, and where in it, if that is a list.
    columns: the positions of the whole's columns that it is given, if not all.
    is_copy: it is one of many that were fitted from one estimator.
    """

    place: str
    estimator: Any
    role: Role
    field: str
    position: int | None = None
    columns: Any = None
    is_copy: bool = False


def parts_of(whole: Any, role: Role) -> list[Part]:
    """Return the parts that do something. A class that flatwood does not know has none."""
    if converter_of(whole, role) is None:
        return []
    kind = type(whole).__name__
    if isinstance(whole, Pipeline):
        return [
            Part(
                f"{kind} step {at + 1} ({name!r})",
                step,
                role if at == len(whole.steps) - 1 else "step",
                "steps",
                at,
            )
            for at, (name, step) in enumerate(whole.steps)
            if not is_passthrough(step)
        ]
    if isinstance(whole, ColumnTransformer | FeatureUnion):
        field = "transformer_list" if isinstance(whole, FeatureUnion) else "transformers_"
        columns = getattr(whole, "_transformer_to_input_indices", {})
        return [
            Part(f"{kind} transformer {at + 1} ({name!r})", step, "step", field, at, columns.get(name))
            for at, (name, step, *_) in enumerate(getattr(whole, field, ()))
            if not isinstance(step, str) and len(columns.get(name, [0]))
        ]
    if isinstance(whole, FrozenEstimator):
        return [Part("", whole.estimator, role, "estimator")]
    if hasattr(whole, "best_estimator_"):
        return [Part("", whole.best_estimator_, role, "best_estimator_")]
    return _members_of(whole) if role == "model" else []


def with_part(whole: Any, part: Part, estimator: Any) -> Any:
    """Return a shallow copy of the whole that has another estimator in one part's place."""
    if part.position is not None:
        entries = list(getattr(whole, part.field))
        entry = entries[part.position]
        entries[part.position] = (entry[0], estimator, *entry[2:]) if isinstance(entry, tuple) else estimator
        estimator = entries
    setattr(whole := copy(whole), part.field, estimator)
    return whole


def _members_of(whole: Any) -> list[Part]:
    kind, fields = type(whole).__name__, vars(whole)
    if folds := fields.get("calibrated_classifiers_"):
        place = f"{kind} classifier 1"
        return [Part(place, folds[0].estimator, "model", "calibrated_classifiers_", 0, is_copy=True)]
    if not isinstance(members := fields.get("estimators_"), list):
        held = [field for field in ("regressor_", "estimator_") if field in fields and members is None]
        return [Part("", fields[field], "model", field) for field in held]
    are_copies = "named_estimators_" not in fields
    parts = [
        Part(f"{kind} member {at + 1}", member, "model", "estimators_", at, is_copy=are_copies)
        for at, member in enumerate(members[:1] if are_copies else members)
    ]
    if "final_estimator_" in fields:
        parts.append(Part(f"{kind} final_estimator", whole.final_estimator_, "model", "final_estimator_"))
    return parts
