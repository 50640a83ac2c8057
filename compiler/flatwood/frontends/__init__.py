"""Front ends: from a model of any supported library, or its file, to the IR.

A module in LIBRARIES converts Python objects. It is a `contract.FrontEnd`, and so offers

    count_inputs(estimator) -> int
    convert(builder, estimator, features: Features) -> Converted

A module in FILE_FORMATS reads its library's own files, and offers

    recognises(head: bytes) -> bool     by the file's first HEAD_BYTES; also true of a format of the
                                        library that `import_file` refuses by name
    import_file(path: Path) -> Imported

No module imports its library until it is handed one of that library's objects or files.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, cast

import numpy as np

from flatwood.errors import ModelError, UnsupportedModelError
from flatwood.frontends.contract import Converted, Features, FrontEnd
from flatwood.frontends.densified import import_densified
from flatwood.frontends.files import is_saved_object, load_object, read_head
from flatwood.frontends.imported import Imported, Oracle
from flatwood.frontends.present import presenter
from flatwood.frontends.subclasses import OWN, library_of, refuse_overrides
from flatwood.ir import Builder, Model
from flatwood_runtime.float_mode import in_standard_mode

__all__ = ["Imported", "Oracle", "convert", "import_model", "load_object"]

# By the package that an object's class comes from.
LIBRARIES = {
    "lightgbm": "flatwood.frontends.lightgbm",
    "xgboost": "flatwood.frontends.xgboost",
    "catboost": "flatwood.frontends.catboost",
    "sklearn": "flatwood.frontends.sklearn",
    OWN: OWN,
}
FILE_FORMATS = {
    "LightGBM": "flatwood.frontends.lightgbm",
    "XGBoost": "flatwood.frontends.xgboost",
    "CatBoost": "flatwood.frontends.catboost",
    "RankLib": "flatwood.frontends.ranklib",
}


@in_standard_mode
def import_model(model_or_path: Any, trust_pickle: bool = False) -> Imported:
    """Import a fitted estimator, a model file, an `Imported` or an `ir.Model`.

    Any other object may offer `to_ir()`, which returns an estimator to stand for it, also inside a Pipeline.
    """
    if isinstance(model_or_path, str | os.PathLike):
        return _import_file(Path(model_or_path), trust_pickle)
    return _import_object(model_or_path)


def convert(builder: Builder, estimator: Any, features: Features) -> Converted:
    """Convert an estimator of any supported library inside a builder."""
    estimator = stand_in(estimator)
    return front_end_of(estimator).convert(builder, estimator, features)


def stand_in(model: Any) -> Any:
    """What `to_ir()` hands over, or the model itself."""
    while hasattr(type(model), "to_ir"):
        model = model.to_ir()
    return model


def front_end_of(estimator: Any) -> FrontEnd:
    library = library_of(estimator)
    if library is None:
        raise UnsupportedModelError(
            f"expected a fitted scikit-learn, LightGBM, XGBoost or CatBoost model, "
            f"got an object of type {type(estimator).__name__}; pass or save the model itself"
        )
    if library != "sklearn":  # whose front end first asks whether it knows the class at all
        refuse_overrides(estimator)
    return cast(FrontEnd, import_module(LIBRARIES[library]))


def _import_object(model: Any) -> Imported:
    if isinstance(model, Imported | Model):
        return model if isinstance(model, Imported) else Imported(model)
    estimator = stand_in(model)
    if estimator is not model and getattr(model, "densifies", False):
        imported = import_densified(front_end_of(estimator), estimator)
    else:
        imported = _import_estimator(estimator)
    # `flatwood train` records how its svmlight file was read.
    facts: dict[str, Any] = {
        name: getattr(model, f"{name}_", None) for name in ("first_feature", "absent_feature")
    }
    if estimator is not model and (names := getattr(model, "feature_names_in_", None)) is not None:
        facts |= {"names": tuple(names), "spaces_as_underscores": False}
    described = replace(imported.model, schema=replace(imported.model.schema, **facts))
    oracle = imported.oracle and _oracle_of(model, estimator, imported.oracle)
    if oracle and described.schema.names != imported.model.schema.names:
        oracle = replace(oracle, present=presenter(described.schema))
    return replace(imported, model=described, oracle=oracle)


def _import_estimator(estimator: Any) -> Imported:
    front_end = front_end_of(estimator)
    if library_of(estimator) == "sklearn":
        from flatwood.frontends.sklearn.text import import_text_model

        if imported := import_text_model(estimator):
            return imported
    builder = Builder(front_end.count_inputs(estimator))
    return front_end.convert(builder, estimator, Features.raw(builder)).finish(builder)


def _oracle_of(model: Any, estimator: Any, oracle: Oracle) -> Oracle:
    """An object that offers `to_ir()` is held to its own methods. Its stand-in answers for the rest."""
    if model is estimator:
        return replace(oracle, source=estimator)
    own = {
        name: partial(_own_answer, getattr(model, name), usual)
        for name, usual in oracle.answers.items()
        if hasattr(model, name)
    }
    name = f"{type(model).__name__} with {oracle.name}"
    return replace(oracle, name=name, answers={**oracle.answers, **own}, source=estimator)


def _own_answer(method: Callable[[Any], Any], usual: Callable[[Any], Any], rows: Any) -> Any:
    """The object's answer, as an array of its stand-in's type if that holds the very same values."""
    from flatwood.frontends.sklearn import on_one_thread

    answer, like = on_one_thread(method, rows), usual(getattr(rows, "iloc", rows)[:1])
    if isinstance(like, list):
        return answer
    given = np.asarray(answer)
    with suppress(ValueError, TypeError):  # texts and numbers
        if np.array_equal(alike := given.astype(like.dtype), given, equal_nan=given.dtype.kind == "f"):
            return alike
    return given


def _import_file(path: Path, trust_pickle: bool) -> Imported:
    head = read_head(path)
    if is_saved_object(head):
        return _import_object(load_object(path, trust_pickle))
    for name in FILE_FORMATS.values():
        module = import_module(name)
        if module.recognises(head):
            return cast(Imported, module.import_file(path))
    raise ModelError(
        f"{path} is not a model file; expected a pickle, joblib or skops file, "
        f"or a model saved by one of {', '.join(FILE_FORMATS)}"
    )
