"""CatBoost's JSON export."""

import json
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from flatwood.errors import UnsupportedModelError
from flatwood.frontends.catboost import saved
from flatwood.frontends.parsing import floats, integers, refuse_unknown
from flatwood.ir.arrays import Floats, ensure, to_float32

_KEYS = ("features_info", "model_info", "oblivious_trees", "trees", "ctr_data", "scale_and_bias")
_FEATURE_KEYS = ("float_features", "categorical_features", "ctrs", "cat_features_hash")
_PLACE_KEYS = ("feature_index", "flat_feature_index", "feature_id")
_SEVERAL_TARGETS = ("MultiRMSE", "MultiRMSEWithMissingValues", "MultiLogloss", "MultiCrossEntropy")
_refuse_unknown = partial(refuse_unknown, library="CatBoost", newest="1.2")


def read_export(content: bytes) -> saved.Saved:
    """Read a JSON export, and refuse any key that is not known."""
    document = json.loads(content)
    features = document["features_info"]
    if unknown := features.keys() - _FEATURE_KEYS:
        raise UnsupportedModelError(f"CatBoost's {min(unknown)[:40]!r} are not supported; refit without them")
    _refuse_unknown(document, _KEYS)
    if "oblivious_trees" in document:
        trees = [_symmetric_tree(tree) for tree in document["oblivious_trees"]]
    else:
        trees = [_uneven_tree(tree) for tree in document["trees"]]
    ensure(trees, "it has no trees")
    scale, bias = document.get("scale_and_bias", (1, 0))
    bias, n_outputs = floats(np.ravel(bias), "bias"), trees[0].value.shape[1]

    categories = features.get("categorical_features", [])
    model = saved.Saved(
        numbers=saved.by_index(
            [(f["feature_index"], _number(f)) for f in features.get("float_features", [])]
        ),
        categories=saved.by_index([(f["feature_index"], saved.Category(*_place(f))) for f in categories]),
        one_hots=[
            saved.OneHot(f["feature_index"], integers(f["values"], "values"))
            for f in categories
            if f.get("values")
        ],
        counters=[_counter(feature) for feature in features.get("ctrs", [])],
        tables=dict(_table(name, table) for name, table in (document.get("ctr_data") or {}).items()),
        trees=trees,
        scale=float(scale),
        bias=np.broadcast_to(bias, n_outputs) if len(bias) else np.zeros(n_outputs),
        info=document.get("model_info") or {},
    )
    if model.loss in _SEVERAL_TARGETS and any(
        name.kind not in saved.FREQUENCY_KINDS for name in model.tables
    ):
        raise UnsupportedModelError(
            "CatBoost's JSON keeps the category counts of only one of a model's several targets; "
            "save the model with save_model('model.cbm')"
        )
    return model


def _place(feature: Mapping[str, Any]) -> tuple[int, str]:
    return int(feature["flat_feature_index"]), feature.get("feature_id", "")


def _borders(feature: Mapping[str, Any]) -> Floats:
    return floats(feature["borders"] or [], "borders", dtype=np.float32)


def _number(feature: Mapping[str, Any]) -> saved.Number:
    _refuse_unknown(feature, (*_PLACE_KEYS, "borders", "has_nans", "nan_value_treatment"))
    is_high = {"AsIs": False, "AsFalse": False, "AsTrue": True}[feature["nan_value_treatment"]]
    return saved.Number(*_place(feature), _borders(feature), bool(feature["has_nans"]) and is_high)


def _table_name(identifier: str) -> saved.TableName:
    described = json.loads(identifier)
    ensure(described["type"] in saved.COUNTER_KINDS, "a counter is of no known type")
    parts: dict[str, list[Any]] = {
        "cat_feature_value": [],
        "float_feature": [],
        "cat_feature_exact_value": [],
    }
    for element in described["identifier"]:
        parts[element["combination_element"]].append(element)
    categories, above, equal = parts.values()
    combination = saved.Combination(
        tuple(element["cat_feature_index"] for element in categories),
        tuple((element["float_feature_index"], float(to_float32(element["border"]))) for element in above),
        tuple((element["cat_feature_index"], int(element["value"])) for element in equal),
    )
    return saved.TableName(combination, described["type"], target=0)


def _counter(feature: Mapping[str, Any]) -> saved.Counter:
    return saved.Counter(
        table=_table_name(feature["identifier"]),
        target_class=int(feature["target_border_idx"]),
        prior_part=float(feature["prior_numerator"]),
        prior_whole=float(feature["prior_denomerator"]),  # CatBoost's spelling
        shift=float(feature["shift"]),
        scale=float(feature["scale"]),
        borders=_borders(feature),
    )


def _table(identifier: str, table: Mapping[str, Any]) -> tuple[saved.TableName, saved.Table]:
    """`hash_map` is a flat list: a key as text, then its counts, and so on."""
    entries, stride = list(table["hash_map"]), int(table["hash_stride"])
    ensure(1 < stride <= len(entries) and len(entries) % stride == 0, "a table of counts is misshapen")
    keys = np.array([int(key) for key in entries[::stride]], np.uint64)
    del entries[::stride]
    counts, filled = floats(entries, "hash_map").reshape(len(keys), -1), keys != saved.EMPTY_KEY
    return _table_name(identifier), saved.Table(
        keys[filled], counts[filled], int(table["counter_denominator"])
    )


def _symmetric_tree(tree: Mapping[str, Any]) -> saved.Nodes:
    _refuse_unknown(tree, ("splits", "leaf_values", "leaf_weights"))
    tests = integers([split["split_index"] for split in tree["splits"] or []], "split_index")
    n_leaves, values = saved.count_leaves(len(tests)), floats(tree["leaf_values"], "leaf_values")
    ensure(len(values) and len(values) % n_leaves == 0, f"a tree does not have {n_leaves} leaves")
    weights = floats(tree.get("leaf_weights", np.zeros(n_leaves)), "leaf_weights", n_leaves)
    return saved.symmetric_tree(tests, values.reshape(n_leaves, -1), weights)


def _uneven_tree(root: Mapping[str, Any]) -> saved.Nodes:
    """Nodes are numbered depth first, so that leaves count from left to right."""
    nodes: list[list[int]] = []  # left, right, test, leaf
    leaves: list[Mapping[str, Any]] = []
    waiting = [(root, [0, 0], 0)]
    while waiting:
        node, parent, side = waiting.pop()
        _refuse_unknown(node, ("split", "left", "right") if "split" in node else ("value", "weight"))
        parent[side] = len(nodes)
        if "split" in node:
            nodes.append([0, 0, node["split"]["split_index"], 0])
            waiting += (node["right"], nodes[-1], 1), (node["left"], nodes[-1], 0)
        else:
            nodes.append([-1, -1, 0, len(leaves)])
            leaves.append(node)
    left, right, tests, leaf = (integers(column, "split_index") for column in zip(*nodes, strict=True))
    values = floats(np.ravel([each["value"] for each in leaves]), "value").reshape(len(leaves), -1)
    ensure(values.size, "a leaf has no value")
    weights = floats([each.get("weight", 0) for each in leaves], "weight")
    return saved.uneven_tree(left, right, tests, values, weights, leaf)
