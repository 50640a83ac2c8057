"""The binary format in which XGBoost pickled trees until 1.2, read as the JSON document of later releases."""

from typing import Any

import numpy as np

from flatwood.ir.arrays import ensure

# From 1.0 on, the model stands between this mark with its length, and its settings.
_MARK = b"CONFIG-offset:"
_NODE = np.dtype([("parent", "<i4"), ("left", "<i4"), ("right", "<i4"), ("split", "<u4"), ("value", "<f4")])
_STATISTICS = np.dtype([("gain", "<f4"), ("cover", "<f4"), ("weight", "<f4"), ("children", "<i4")])
# The highest bit of `parent` says which child a node is, and that of `split` where missing values go.
_INDEX = 2**31 - 1
# An objective needs its own group of settings, though none of them changes an answer.
_SETTINGS = "reg_loss_param poisson_regression_param tweedie_regression_param lambdarank_param"


class _Reader:
    def __init__(self, content: bytes) -> None:
        self._content, self._at = content, 0

    def take(self, dtype: Any, count: int) -> Any:
        size = np.dtype(dtype).itemsize * int(count)
        ensure(0 <= size <= len(self._content) - self._at, "it is cut short")
        self._at += size
        return np.frombuffer(self._content[self._at - size : self._at], dtype)

    def text(self) -> str:
        return bytes(self.take("u1", self.take("<u8", 1)[0])).decode()


def loads(content: bytes) -> dict[str, Any]:
    """Return the model's document. That of a booster other than gbtree holds only its name."""
    if content.startswith(_MARK):
        content = content[len(_MARK) + 8 :]
    reader = _Reader(content.removeprefix(b"binf"))
    base, (n_inputs, n_classes, _, _, major, minor) = (
        reader.take("<f4", 1)[0],
        reader.take("<i4", 33)[:6].tolist(),
    )
    objective, booster = reader.text(), reader.text()
    ensure(booster in ("gbtree", "dart", "gblinear"), "its booster is in no format of XGBoost's")
    count = int(reader.take("<i4", 40)[0]) if booster == "gbtree" else 0
    trees = [_tree(reader, n_inputs) for _ in range(count)]
    model = {"gbtree_model_param": {}, "trees": trees, "tree_info": reader.take("<i4", count)}
    settings: dict[str, Any] = {name: {} for name in _SETTINGS.split()} | {
        "softmax_multiclass_param": {"num_class": str(n_classes)}
    }
    learner = {
        "learner_model_param": {
            "base_score": repr(float(base)),
            "num_class": str(n_classes),
            "num_feature": str(n_inputs),
        },
        "objective": {"name": objective, **settings},
        "gradient_booster": {"name": booster, "model": model},
    }
    return {"learner": learner, "version": [major, minor, 0] if major else [0, 90, 0]}


def stump(value: float, n_inputs: int) -> dict[str, Any]:
    """Return a tree that is one leaf."""
    nodes = np.array([(-1, -1, -1, 0, value)], _NODE)
    return _as_document(nodes, np.array([(0, 1, 0, 0)], _STATISTICS), n_inputs)


def _tree(reader: _Reader, n_inputs: int) -> dict[str, Any]:
    n_roots, size = reader.take("<i4", 37)[:2]
    ensure(n_roots == 1, "a tree has several roots")
    return _as_document(reader.take(_NODE, size), reader.take(_STATISTICS, size), n_inputs)


def _as_document(nodes: Any, statistics: Any, n_inputs: int) -> dict[str, Any]:
    sizes = {
        "num_deleted": (nodes["split"] == 2**32 - 1).sum(),
        "num_feature": n_inputs,
        "num_nodes": len(nodes),
        "size_leaf_vector": 1,
    }
    return {
        "tree_param": {name: str(size) for name, size in sizes.items()},
        "parents": nodes["parent"] & _INDEX,
        "left_children": nodes["left"],
        "right_children": nodes["right"],
        "split_indices": nodes["split"] & _INDEX,
        "default_left": nodes["split"] >> 31,
        "split_conditions": nodes["value"],
        "loss_changes": statistics["gain"],
        "sum_hessian": statistics["cover"],
        "base_weights": statistics["weight"],
    }
