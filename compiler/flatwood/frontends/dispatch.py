"""Hands each step or model to its registered converter, and refuses those that have none."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any, Literal, TypeVar

import numpy as np

from flatwood.errors import ModelError, UnsupportedModelError
from flatwood.frontends import registry
from flatwood.frontends.custom import convert_custom_model, convert_custom_step, head_of
from flatwood.frontends.head import Head
from flatwood.frontends.matrix import Matrix
from flatwood.frontends.nesting import nest, with_own_codes
from flatwood.frontends.registry import Converter, Role
from flatwood.frontends.subclasses import LIBRARIES, overridden, package_of, refuse_overrides

AnyMatrix = TypeVar("AnyMatrix", bound=Matrix)


def convert_step(step: Any, matrix: AnyMatrix) -> AnyMatrix:
    """Convert a preprocessing step, and return the matrix that its `transform` would."""
    converter = admit(step, "step")
    convert = converter.convert if converter.is_built_in else partial(convert_custom_step, converter.convert)
    result = convert(step, _as_fitted(step, converter, matrix))
    if not isinstance(result, type(matrix)):
        raise _refusal(step, "step")
    # A part that counts its own inputs is a wrapper, whose inner steps have followed `set_output`.
    if converter.count_inputs or not (kind := table_kind(step)):
        return result
    result = replace(result.unwrapped() if kind == "polars" else result, container=kind)
    with suppress(AttributeError, ValueError):  # an inner step cannot name its columns
        return result.named(step.get_feature_names_out())
    return result


def convert_model(estimator: Any, matrix: Matrix) -> Head:
    """Convert a model inside a pipeline or an ensemble, given the matrix that it scores."""
    inner = unwrap(estimator)
    if inner is not estimator:
        matrix = matrix.named(getattr(estimator, "feature_names_in_", None))
    matrix = with_own_codes(inner, matrix)
    head = convert_alone(inner, matrix)
    if head.standalone:
        nest(head.standalone, matrix, inner)
    return _offered_by(estimator, replace(head, standalone=None))


def convert_alone(estimator: Any, matrix: Matrix) -> Head:
    """Convert a model, and leave its `standalone` schema, if it has one, to the caller."""
    converter = admit(estimator, "model")
    convert = converter.convert if converter.is_built_in else partial(convert_custom_model, converter.convert)
    head = convert(estimator, _as_fitted(estimator, converter, matrix))
    head = head_of(estimator, head) if isinstance(head, Mapping) else head
    if not isinstance(head, Head):
        raise _refusal(estimator, "model")
    if not converter.count_inputs:  # a wrapper keeps its inner model's
        is_step_too = converter_of(estimator, "step") not in (None, converter.convert)
        head = replace(head, transform=partial(_transformed, estimator, matrix) if is_step_too else None)
    return _offered_by(estimator, head)


def admit(estimator: Any, role: Role) -> Converter:
    """Return an estimator's converter, once it is known to be fitted and to hold nothing unknown."""
    if role == "step" and is_traced(estimator):
        # It is imported as the libraries' converters are, since it calls this module in turn.
        return Converter(import_module("flatwood.frontends.tracing").trace_step, None, None, "")
    if not (found := registry.find(type(estimator), role)):
        raise _refusal(estimator, role)
    converter, base = found
    try:
        refuse_overrides(estimator, base)
    except UnsupportedModelError as error:
        raise UnsupportedModelError(f"{error}{registry.load_plugins()}") from None
    if converter.fields:
        converter.fields.require_fitted(estimator)
        converter.fields.check(estimator, base)
    return converter


def is_traced(step: Any) -> bool:
    """Return whether a step's `transform` is code of the user's own, for which there is no converter."""
    bases = type(step).__mro__
    owner = next((cls for cls in bases if "transform" in vars(cls)), None)
    if owner is None or package_of(type(step)) in LIBRARIES:
        return False
    found = registry.find(type(step), "step")
    return not found or bases.index(owner) < bases.index(found[1])


def converter_of(estimator: Any, role: Role = "model") -> Any:
    """Return the function that converts an estimator, or None if there is none or it overrides an answer."""
    found = registry.find(type(estimator), role)
    return found[0].convert if found and not overridden(estimator, found[1]) else None


def count_inputs(estimator: Any, role: Role = "model") -> int | None:
    """Return how many columns an estimator takes, or None if it does not tell."""
    estimator = unwrap(estimator)
    if role == "step" and is_traced(estimator):
        return _recorded_width(estimator)
    if found := registry.find(type(estimator), role):
        with suppress(AttributeError, IndexError, ModelError):  # converting it then says what is wrong
            return (found[0].count_inputs or _recorded_width)(estimator)
    return None


def unwrap(model: Any) -> Any:
    """Return the estimator that a model's `to_ir()` hands over, or else the model itself."""
    while hasattr(type(model), "to_ir"):
        model = model.to_ir()
    return model


def table_kind(step: Any) -> Literal["pandas", "polars"] | None:
    """Return the DataFrame that scikit-learn's `set_output` asked for, whose columns keep their types."""
    # A step that cannot name its columns returns what it makes of its input.
    if not (hasattr(step, "set_output") and hasattr(step, "get_feature_names_out")):
        return None
    from sklearn.utils._set_output import _get_output_config

    kind: Literal["default", "pandas", "polars"] = _get_output_config("transform", step)["dense"]
    return None if kind == "default" else kind


@contextmanager
def position(part: str, whole: Any) -> Iterator[None]:
    """Say in which part of a composite model a refusal arose."""
    try:
        yield
    except ModelError as error:
        raise type(error)(f"{type(whole).__name__} {part}: {error}") from error.__cause__


def _as_fitted(estimator: Any, converter: Converter, matrix: AnyMatrix) -> AnyMatrix:
    """Hold the matrix to the width, and give it the names, that scikit-learn's convention records."""
    if converter.count_inputs:
        return matrix
    names: Any = getattr(estimator, "feature_names_in_", None)
    if matrix.conversion.guesses.is_inferred and not (names is None or matrix.names is None):
        given = matrix.names.tolist()
        if not matrix.is_in_place and sorted(given) == sorted(names):  # the real steps give this order
            matrix = matrix.take([*map(given.index, names)])
    if count := _recorded_width(estimator):
        matrix.expect_width(count, estimator)
    return matrix.named(names)


def _recorded_width(estimator: Any) -> int | None:
    if package_of(type(estimator)) == "sklearn" and not hasattr(estimator, "n_features_in_"):
        with suppress(AttributeError, IndexError):  # a linear model whose coefficients were set by hand
            return int(np.shape(estimator.coef_)[-1])
    return (
        int(getattr(estimator, "n_features_in_", 0))
        or len(getattr(estimator, "feature_names_in_", ()))
        or None
    )


def _transformed(model: Any, matrix: Matrix) -> Matrix | None:
    """A model whose `transform` is refused still gives its other answers."""
    with suppress(UnsupportedModelError):
        return convert_step(model, matrix)
    return None


def _offered_by(estimator: Any, head: Head) -> Head:
    offered = (name for name in head.outputs if name == "raw_scores" or hasattr(estimator, name))
    return replace(head, outputs={name: head.outputs[name] for name in offered})


def _refusal(estimator: Any, role: Role) -> UnsupportedModelError:
    name = type(estimator).__name__
    if role == "step":
        problem = f"{name} is not a supported preprocessing step; apply it to the rows before you score them,"
    elif any(hasattr(estimator, method) for method in ("fit", "predict")):
        problem = f"{name} is not a supported model;"
    else:
        return UnsupportedModelError(
            f"expected a fitted scikit-learn, LightGBM, XGBoost or CatBoost model, "
            f"got an object of type {name}; pass or save the model itself"
        )
    return UnsupportedModelError(
        f"{problem} replace it with one from docs/models.md, or give it a converter (docs/converters.md)"
        + registry.load_plugins()
    )
