"""A CatBoost model, as its binary and its JSON format both describe it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from flatwood.ir.arrays import Floats, Ints, ensure

COUNTER_KINDS = (
    "Borders",
    "Buckets",
    "BinarizedTargetMeanValue",
    "FloatTargetMeanValue",
    "Counter",
    "FeatureFreq",
)
MEAN_KINDS, FREQUENCY_KINDS = COUNTER_KINDS[2:4], COUNTER_KINDS[4:]
EMPTY_KEY = 2**64 - 1
MAX_SYMMETRIC_DEPTH = 16


class Number(NamedTuple):
    """A numeric feature. borders: float32. nan_is_high: NaN counts as above every border."""

    column: int
    name: str
    borders: Floats
    nan_is_high: bool


class Category(NamedTuple):
    """A category feature, which CatBoost knows only by hashes."""

    column: int
    name: str
    is_used: bool = True


class OneHot(NamedTuple):
    """The hashes that one of the category features is compared with."""

    category: int
    hashes: Ints


class Combination(NamedTuple):
    """What a counter's key is made of: categories, then (number, border) and (category, hash) tests."""

    categories: tuple[int, ...]
    above: tuple[tuple[int, float], ...]
    equal: tuple[tuple[int, int], ...]


class TableName(NamedTuple):
    """kind: one of COUNTER_KINDS. target: which of a model's several targets was counted."""

    combination: Combination
    kind: str
    target: int


class Table(NamedTuple):
    """What training counted for each key.

    counts: (keys, k): rows in each target class; a sum and a number of rows; or a number of rows.
    denominator: what a number of rows is divided by.
    """

    keys: NDArray[np.uint64]
    counts: NDArray[Any]
    denominator: int


class Counter(NamedTuple):
    """A CTR feature: ((part + prior_part) / (whole + prior_whole) + shift) * scale, in float32."""

    table: TableName
    target_class: int
    prior_part: float
    prior_whole: float
    shift: float
    scale: float
    borders: Floats


class Nodes(NamedTuple):
    """A tree, all (nodes,) but `value`, which is (nodes, outputs). A true test goes right.

    test: counts through all numbers' borders, then all one-hot hashes, then all counters' borders.
    """

    left: Ints
    right: Ints
    test: Ints
    value: Floats
    cover: Floats
    number: Ints


@dataclass(frozen=True, eq=False)
class Saved:
    """numbers, categories: by their index among their own kind. bias: (outputs,). info: the metadata."""

    numbers: dict[int, Number]
    categories: dict[int, Category]
    one_hots: list[OneHot]
    counters: list[Counter]
    tables: dict[TableName, Table]
    trees: list[Nodes]
    scale: float
    bias: Floats
    info: Mapping[str, Any]

    def note(self, key: str) -> Any:
        """A piece of the metadata that is itself JSON; {} if it is absent."""
        value = self.info.get(key, {})
        return json.loads(value) if isinstance(value, str) else value

    @property
    def loss(self) -> str:
        """The loss that it was trained with, such as "Logloss", or "" if it does not say."""
        described = self.note("loss_function") or self.note("params").get("loss_function", {})
        return str(described["type"]) if described else ""


_Feature = TypeVar("_Feature", Number, Category)


def by_index(features: list[tuple[int, _Feature]]) -> dict[int, _Feature]:
    """Key features by their numbers, which must ascend and fit their columns."""
    indices = [index for index, _ in features]
    in_order = indices == sorted(set(indices)) and all(0 <= index <= f.column for index, f in features)
    ensure(in_order, "its features are out of order")
    return dict(features)


def symmetric_tree(tests: Ints, values: Floats, weights: Floats) -> Nodes:
    """Test i sets bit i of the leaf's number. With the last test at the root, leaves lie in that order."""
    left, level, number = _full_tree(len(tests))
    value = np.concatenate([np.zeros((len(values) - 1, values.shape[1])), values])
    cover = np.concatenate([weights.reshape(1 << depth, -1).sum(axis=1) for depth in range(len(tests) + 1)])
    return Nodes(left, left + 1, np.append(tests[::-1], 0)[level], value, cover, number)


def count_leaves(depth: int) -> int:
    """Return the size of a symmetric tree, whose depth must be one that CatBoost allows."""
    ensure(0 <= depth <= MAX_SYMMETRIC_DEPTH, f"a symmetric tree has depth {depth}")
    return 1 << depth


def uneven_tree(left: Ints, right: Ints, tests: Ints, values: Floats, weights: Floats, leaf: Ints) -> Nodes:
    """Children follow their parents. `leaf`, (nodes,), is the row of `values` and `weights` at each leaf."""
    cover, lefts, rights = weights[leaf].tolist(), left.tolist(), right.tolist()
    for node in np.flatnonzero(left >= 0)[::-1].tolist():
        cover[node] = cover[lefts[node]] + cover[rights[node]]
    return Nodes(left, right, tests, values[leaf], np.array(cover), leaf)


@cache
def _full_tree(depth: int) -> tuple[Ints, Ints, Ints]:
    """For each node in level order: its left child, its level, and its place in that level."""
    nodes = np.arange((2 << depth) - 1)
    level = np.repeat(np.arange(depth + 1), 1 << np.arange(depth + 1))
    return np.where(level < depth, 2 * nodes + 1, -1), level, nodes + 1 - (1 << level)
