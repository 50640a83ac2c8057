"""Imports a fitted object: converts it, and makes its own methods the oracle."""

import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from flatwood.frontends import registry
from flatwood.frontends.columns import Columns
from flatwood.frontends.conversion import Conversion
from flatwood.frontends.decoding import decoder
from flatwood.frontends.dispatch import convert_alone, count_inputs, unwrap
from flatwood.frontends.head import Head, Standalone
from flatwood.frontends.imported import Imported, Oracle, on_one_thread
from flatwood.frontends.subclasses import LIBRARIES, package_of
from flatwood.ir import Builder, Source
from flatwood_runtime.schema import SvmlightRules


def import_estimator(model: Any, data: Any = None) -> Imported:
    """Import a fitted model, or what its `to_ir()` hands over. `data` is that of `Conversion`."""
    estimator = unwrap(model)
    # For an estimator that cannot tell, any count will do: converting it then fails, and says why.
    builder = Builder(count_inputs(estimator) or 1)
    # A wrapper that says so makes sparse rows dense itself, though its estimator may refuse them.
    densifies = estimator is not model and getattr(model, "densifies", False)
    imported = convert_whole(estimator, builder, data, sparse="never" if densifies else "input")
    return described(model, estimator, imported, densifies)


def convert_whole(estimator: Any, builder: Builder, data: Any = None, **given: Any) -> Imported:
    """Convert a model that reads the builder's inputs. `given` are fields of their `Matrix`."""
    conversion, take_back = Conversion(builder, data), builder.checkpoint()
    head = convert_alone(estimator, replace(Columns.given(conversion), **given))
    if hashed := conversion.categories.wants_hashed:
        # Only the last step shows what the first should have made of its labels.
        take_back()
        conversion = Conversion(builder, data, hashed)
        head = convert_alone(estimator, replace(Columns.given(conversion), **given))
    whole, source = head.standalone or _as_standalone(estimator, head, conversion), _source_of(estimator)
    name = f"{source.library} {source.version}" if source.version else source.estimator
    decode, objects = whole.decode or decoder(whole.schema), conversion.schema.object_columns
    oracle = Oracle(name, whole.answers, decode, estimator, whole.for_timing, objects)
    model = builder.finish(source, whole.schema, head.outputs, head.classes)
    return Imported(model, oracle, whole.notes, conversion.custom_classes, conversion.custom_steps)


def described(model: Any, estimator: Any, imported: Imported, densifies: bool = False) -> Imported:
    """Add what `model` knows beyond the estimator that it hands over, and hold it to its own methods."""
    # `flatwood train` records how its svmlight file was read.
    svmlight = SvmlightRules(getattr(model, "first_feature_", None), getattr(model, "absent_feature_", None))
    schema, oracle = imported.model.schema._replace(svmlight=svmlight), imported.oracle
    if estimator is not model and (names := getattr(model, "feature_names_in_", None)) is not None:
        schema = schema._replace(
            names=tuple(names), tables=schema.tables._replace(spaces_as_underscores=False)
        )
    if oracle and estimator is not model:
        answers = {}
        for name, usual in oracle.answers.items():
            usual = partial(_on_dense, usual) if densifies else usual
            answers[name] = (
                partial(_own_answer, getattr(model, name), usual) if hasattr(model, name) else usual
            )
        oracle = replace(oracle, name=f"{type(model).__name__} with {oracle.name}", answers=answers)
        if schema.names != imported.model.schema.names:
            oracle = replace(oracle, decode=decoder(schema, objects=oracle.object_columns))
    return replace(imported, model=replace(imported.model, schema=schema), oracle=oracle)


def _as_standalone(estimator: Any, head: Head, conversion: Conversion) -> Standalone:
    schema = conversion.finish_schema()
    calls = {name: head.raw if name == "raw_scores" else getattr(estimator, name) for name in head.outputs}
    answers = {name: partial(on_one_thread, call) for name, call in calls.items()}
    return Standalone(
        schema, answers, decoder(schema, conversion.categories.texts, conversion.schema.object_columns)
    )


def _source_of(estimator: Any) -> Source:
    found = registry.find(type(estimator), "model")
    package = package_of(found[1] if found else type(estimator))
    version = getattr(sys.modules.get(package), "__version__", "")
    return Source(LIBRARIES.get(package, package), str(version), type(estimator).__name__)


def _on_dense(method: Callable[[Any], Any], rows: Any) -> Any:
    return method(rows.toarray() if hasattr(rows, "toarray") else rows)


def _own_answer(method: Callable[[Any], Any], usual: Callable[[Any], Any], rows: Any) -> Any:
    """Return the object's answer, in its estimator's type if that holds the very same values."""
    answer, like = on_one_thread(method, rows), usual(getattr(rows, "iloc", rows)[:1])
    if isinstance(like, list):
        return answer
    given = np.asarray(answer)
    with suppress(ValueError, TypeError):  # texts and numbers
        if np.array_equal(alike := given.astype(like.dtype), given, equal_nan=given.dtype.kind == "f"):
            return alike
    return given
