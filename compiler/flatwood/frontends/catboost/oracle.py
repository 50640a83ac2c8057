"""CatBoost's own answers."""

import json
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from flatwood.frontends.catboost.binary import MAGIC
from flatwood.frontends.catboost.columns import decode
from flatwood.frontends.imported import Answers, Oracle
from flatwood.frontends.parsing import installed
from flatwood.ir import Schema

_QUIETLY = {"thread_count": 1, "verbose": False}


def answers_of(estimator: Any) -> Answers:
    """Return the estimator's own calls, on one thread and without its log."""
    import catboost

    # The base class's method, since a ranker's own takes no prediction type.
    raw_scores = partial(catboost.CatBoost.predict, estimator, prediction_type="RawFormulaVal", **_QUIETLY)
    methods = (name for name in ("predict", "predict_proba") if hasattr(estimator, name))
    return {"raw_scores": raw_scores} | {
        name: partial(getattr(estimator, name), **_QUIETLY) for name in methods
    }


def oracle_of_file(path: Path, content: bytes, kind: str, schema: Schema) -> Oracle | None:
    """The installed CatBoost with a checked file loaded into the class `kind`, if it can read that file."""
    catboost = installed("catboost")
    if catboost is None:
        return None
    estimator = getattr(catboost, kind)()
    try:
        if content.startswith(MAGIC):
            estimator.load_model(str(path))  # from a blob, it would not learn its loss
        else:
            _load_export(estimator, json.loads(content))
        # CatBoost reads its options only when it is first asked for an answer.
        estimator.predict(decode(schema, np.zeros((1, schema.n_inputs))), **_QUIETLY)
    except (catboost.CatBoostError, ValueError):
        return None
    return Oracle(
        f"CatBoost {catboost.__version__}", answers_of(estimator), partial(decode, schema), estimator
    )


def _load_export(estimator: Any, document: Any) -> None:
    """CatBoost's JSON reader moves some numbers by an ulp. So it reads leaves' places, not their values."""
    values: list[float] = []
    nodes = [*document.get("oblivious_trees", ()), *document.get("trees", ())]
    for node in nodes:  # the list grows as it is read
        if "split" in node:
            nodes += node["left"], node["right"]
            continue
        key = "leaf_values" if "leaf_values" in node else "value"
        own = np.asarray(node[key], np.float64)
        node[key] = (len(values) + np.arange(own.size, dtype=np.float64)).reshape(own.shape).tolist()
        values += own.ravel().tolist()
    with TemporaryDirectory() as directory:
        path = Path(directory, "model.json")
        # NaN and infinity are no JSON, and crash CatBoost's reader.
        path.write_text(json.dumps(document, ensure_ascii=False, allow_nan=False), "utf-8")
        estimator.load_model(str(path), "json")
    estimator.set_leaf_values(np.array(values)[np.rint(estimator.get_leaf_values()).astype(np.int64)])
    if "scale_and_bias" in document:
        scale, bias = document["scale_and_bias"]
        estimator.set_scale_and_bias(float(scale), np.ravel(bias).astype(float).tolist())
