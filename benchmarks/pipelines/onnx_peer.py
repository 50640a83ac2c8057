"""A pipeline as ONNX Runtime runs it, from the container that the other contenders get."""

import logging
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import onnxruntime
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from onnxmltools.convert.lightgbm.operator_converters.LightGbm import convert_lightgbm
from onnxmltools.convert.xgboost.operator_converters.XGBoost import convert_xgboost
from skl2onnx import convert_sklearn, update_registered_converter
from skl2onnx.common import shape_calculator
from skl2onnx.common.data_types import FloatTensorType, StringTensorType
from xgboost import XGBClassifier, XGBRegressor

logging.getLogger("skl2onnx").disabled = True
onnxruntime.set_default_logger_severity(4)
for booster, convert in {
    LGBMClassifier: convert_lightgbm,
    LGBMRegressor: convert_lightgbm,
    XGBClassifier: convert_xgboost,
    XGBRegressor: convert_xgboost,
}.items():
    kind = "classifier" if "Classifier" in booster.__name__ else "regressor"
    shapes = getattr(shape_calculator, f"calculate_linear_{kind}_output_shapes")
    flags = {"nocl": [True, False], "zipmap": [True, False]}
    update_registered_converter(booster, booster.__name__, shapes, convert, options=flags)


def onnx_peer(model: Any, rows: Any) -> Callable[[Any], Any] | None:
    """The call for its last output, or None if it does not convert or run. Answers are not compared."""
    ways = [_by_column, _whole] if isinstance(rows, pd.DataFrame) else [_whole]
    for feed_of in ways:
        try:
            predict = _convert(model, feed_of(rows))
            predict(feed_of(rows))
        except Exception:  # skl2onnx and ONNX Runtime raise many kinds
            continue
        return lambda batch, feed_of=feed_of, predict=predict: predict(feed_of(batch))
    return None


def _convert(model: Any, feed: dict[str, np.ndarray]) -> Callable[[dict[str, np.ndarray]], Any]:
    types = [
        (name, (StringTensorType if values.dtype == object else FloatTensorType)([None, values.shape[1]]))
        for name, values in feed.items()
    ]
    options = {"zipmap": False} if hasattr(model, "classes_") else None
    graph = convert_sklearn(
        model, initial_types=types, options=options, target_opset={"": 18, "ai.onnx.ml": 3}
    )
    for node in (node for node in graph.graph.node if node.op_type == "StringNormalizer"):
        node.attribute.append(onnx.helper.make_attribute("locale", "C.UTF-8"))  # the one that every host has
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph.SerializeToString(), settings)
    ours = {re.sub(r"\W", "_", name): name for name in feed}
    inputs = {node.name: ours[re.sub(r"\W", "_", node.name)] for node in session.get_inputs()}
    last = [session.get_outputs()[-1].name]
    return lambda feed: session.run(last, {theirs: feed[name] for theirs, name in inputs.items()})


def _by_column(table: pd.DataFrame) -> dict[str, np.ndarray]:
    # The quickest way to its columns that pandas has, private though it is.
    return dict(zip(table, map(_tensor, table._iter_column_arrays()), strict=True))


def _whole(rows: Any) -> dict[str, np.ndarray]:
    return {"X": _tensor(np.array(rows, object) if isinstance(rows, list) else rows)}


def _tensor(values: Any) -> np.ndarray:
    array = np.asarray(values)
    return array.astype(object if array.dtype.kind in "OU" else np.float32, copy=False).reshape(
        len(array), -1
    )
