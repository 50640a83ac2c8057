"""A pipeline as ONNX Runtime runs it, from the container that the other contenders get."""

import importlib
import logging
from collections.abc import Callable
from typing import Any

import numpy as np
import onnxruntime
import pandas as pd
import skl2onnx
from skl2onnx.common import shape_calculator
from skl2onnx.common.data_types import FloatTensorType, StringTensorType
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

Feed = dict[str, np.ndarray]

# By library: the start of its estimators' names, and the module in which onnxmltools converts them.
BOOSTERS = {"lightgbm": ("LGBM", "LightGbm"), "xgboost": ("XGB", "XGBoost")}
# Without this, ONNX Runtime asks the host for a locale that it may not have.
TEXT_OPTIONS = {kind: {"locale": "C.UTF-8"} for kind in (CountVectorizer, TfidfVectorizer)}


def onnx_peer(model: Any, rows: Any) -> Callable[[Any], Any] | None:
    """The call for its last output, or None if it does not convert or run. Answers are not compared."""
    logging.getLogger("skl2onnx").setLevel(logging.CRITICAL)
    for library in BOOSTERS:
        _lend_converter(library)
    for feed_of in (_by_column, _whole) if isinstance(rows, pd.DataFrame) else (_whole,):
        try:
            predict = _start_session(model, feed_of, rows)
            predict(rows)
        except Exception:  # skl2onnx and ONNX Runtime raise many kinds
            continue
        return predict
    return None


def _lend_converter(library: str) -> None:
    """skl2onnx has none for a booster inside a pipeline, and takes that of onnxmltools."""
    prefix, module = BOOSTERS[library]
    converters = importlib.import_module(f"onnxmltools.convert.{library}.operator_converters.{module}")
    for task in "Classifier", "Regressor":
        skl2onnx.update_registered_converter(
            getattr(importlib.import_module(library), prefix + task),
            alias=prefix + task,
            shape_fct=getattr(shape_calculator, f"calculate_linear_{task.lower()}_output_shapes"),
            convert_fct=getattr(converters, f"convert_{library}"),
            options=dict.fromkeys(("zipmap", "nocl"), (False, True)),
        )


def _start_session(model: Any, feed_of: Callable[[Any], Feed], rows: Any) -> Callable[[Any], Any]:
    declared = [
        (name, (StringTensorType if values.dtype == object else FloatTensorType)([None, values.shape[1]]))
        for name, values in feed_of(rows).items()
    ]
    graph, topology = skl2onnx.convert_sklearn(
        model,
        initial_types=declared,
        options=TEXT_OPTIONS | ({id(model): {"zipmap": False}} if hasattr(model, "classes_") else {}),
        target_opset={"": 18, "ai.onnx.ml": 3},
        intermediate=True,
    )
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(graph.SerializeToString(), settings)
    # The graph's names for its inputs are identifiers, which a column's need not be.
    columns = {given.onnx_name: given.raw_name for given in topology.scopes[0].input_variables}
    read = [(given.name, columns[given.name]) for given in session.get_inputs()]
    wanted = [session.get_outputs()[-1].name]

    def predict(batch: Any) -> Any:
        feed = feed_of(batch)
        return session.run(wanted, {name: feed[column] for name, column in read})

    return predict


def _by_column(table: pd.DataFrame) -> Feed:
    # The quickest way to its columns that pandas has, private though it is.
    return dict(zip(table, map(_tensor, table._iter_column_arrays()), strict=True))


def _whole(rows: Any) -> Feed:
    return {"X": _tensor(np.array(rows, object) if isinstance(rows, list) else rows)}


def _tensor(values: Any) -> np.ndarray:
    array = np.asarray(values)
    dtype = object if array.dtype.kind in "OU" else np.float32
    return array.astype(dtype, copy=False).reshape(len(array), -1)
