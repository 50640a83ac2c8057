"""CatBoost's .cbm format: "CBM1", the model as a FlatBuffer, then one more for each table of counts.

The numbers passed to a Record are the fields' positions in CatBoost's schema.
"""

import io
import math
from enum import IntEnum

import numpy as np

from flatwood.errors import UnsupportedModelError
from flatwood.frontends.catboost import saved
from flatwood.frontends.catboost.flatbuffers import Buffer, Record
from flatwood.frontends.parsing import sized, within
from flatwood.ir.arrays import Floats, Ints, ensure, offsets_of

MAGIC = b"CBM1"
_FORMAT = "FlabuffersModel_v1"  # CatBoost's spelling
_TABLES_PART = "static_provider_v1"
_NAN_AS_TRUE = 2
_TESTS_PER_BIN = 254
_BUCKET = np.dtype([("key", "<u8"), ("row", "<u4")])
_MEAN = np.dtype([("sum", "<f4"), ("rows", "<i4")])

_Field = IntEnum(
    "_Field",
    "OUTPUTS TESTS SIZES STARTS CATEGORIES NUMBERS ONE_HOTS COUNTERS VALUES WEIGHTS STEPS LEAF_OF_NODE "
    "TEXTS ESTIMATES SCALE BIAS BIASES PACKED_TESTS EMBEDDINGS",
    start=0,
)


class UnreadFeatureError(UnsupportedModelError):
    """The model has a kind of feature that CatBoost itself can score."""


def read_binary(content: bytes) -> saved.Saved:
    """Read a .cbm file's bytes, and refuse text and embedding features."""
    stream = io.BytesIO(content)
    stream.seek(len(MAGIC))
    core = _next_record(stream)
    model, parts = core.record(1), core.texts(3)
    for kind, field in ("text", _Field.TEXTS), ("embedding", _Field.EMBEDDINGS):
        for feature in model.records(field):
            name = feature.text(2) or feature.number(1, "i")
            raise UnreadFeatureError(
                f"CatBoost's {kind} features are not supported, and column {name!r} is one; "
                "refit without it, or turn it into numeric columns first"
            )
    is_known = core.text(0) == _FORMAT and model.n_fields <= len(_Field) and parts in ([], [_TABLES_PART])
    if not is_known or model.records(_Field.ESTIMATES):
        raise UnsupportedModelError("the model has parts that CatBoost 1.2 does not write; save it with 1.2")

    n_outputs, values = model.number(_Field.OUTPUTS, "i"), model.array(_Field.VALUES, "<f8")
    ensure(len(values), "it has no trees")
    ensure(n_outputs > 0 and len(values) % n_outputs == 0, f"its leaves do not fit {n_outputs} outputs")
    bias = model.array(_Field.BIASES, "<f8")
    described = saved.Saved(
        numbers=saved.by_index([(f.number(1, "i", -1), _number(f)) for f in model.records(_Field.NUMBERS)]),
        categories=saved.by_index(
            [(f.number(0, "i", -1), _category(f)) for f in model.records(_Field.CATEGORIES)]
        ),
        one_hots=[
            saved.OneHot(f.number(0, "i", -1), f.array(1, "<i4")) for f in model.records(_Field.ONE_HOTS)
        ],
        counters=[_counter(feature) for feature in model.records(_Field.COUNTERS)],
        tables=dict(_table(_next_record(stream)) for _ in range(_next_size(stream) if parts else 0)),
        trees=_trees(model, values.reshape(-1, n_outputs)),
        scale=model.number(_Field.SCALE, "d", 1.0),
        bias=sized(bias, "bias", n_outputs)
        if len(bias)
        else np.full(n_outputs, model.number(_Field.BIAS, "d", 0.0)),
        info={pair.text(0): pair.text(1) for pair in core.records(2)},
    )
    _check_packed_tests(model, described)
    return described


def _check_packed_tests(model: Record, described: saved.Saved) -> None:
    """CatBoost scores with a second copy of the tests, which index its bins without a check."""
    runs: list[Floats | Ints] = [feature.borders for feature in described.numbers.values()]
    runs += [one_hot.hashes for one_hot in described.one_hots] + [c.borders for c in described.counters]
    n_bins = sum(math.ceil(len(run) / _TESTS_PER_BIN) for run in runs)
    bins = model.array(_Field.PACKED_TESTS, [("bin", "<u2"), ("operand", "<u2")])["bin"]
    is_whole = len(bins) in (0, len(model.array(_Field.TESTS, "<i4")))
    ensure(is_whole and within(bins, 0, max(n_bins, 1)), "a split names a test that is not there")


def _next_size(stream: io.BytesIO) -> int:
    def read(count: int) -> int:
        ensure(len(digits := stream.read(count)) == count, "it is cut short")
        return int.from_bytes(digits, "little")

    size = read(4)
    return read(8) if size == 2**32 - 1 else size


def _next_record(stream: io.BytesIO) -> Record:
    size = _next_size(stream)
    ensure(len(content := stream.read(size)) == size, "it is cut short")
    return Buffer(content).root()


def _number(feature: Record) -> saved.Number:
    has_nans, treatment = feature.number(0, "B"), feature.number(5, "B")
    ensure(treatment <= _NAN_AS_TRUE, "a feature has no known rule for NaN")
    nan_is_high = bool(has_nans) and treatment == _NAN_AS_TRUE
    return saved.Number(feature.number(2, "i", -1), feature.text(4), feature.array(3, "<f4"), nan_is_high)


def _category(feature: Record) -> saved.Category:
    return saved.Category(feature.number(1, "i", -1), feature.text(2), bool(feature.number(3, "B", 1)))


def _table_name(base: Record) -> saved.TableName:
    parts = base.record(0)
    combination = saved.Combination(
        categories=tuple(parts.array(0, "<i4").tolist()),
        above=tuple(parts.array(1, "<i4,<f4").tolist()),
        equal=tuple(parts.array(2, "<i4,<i4").tolist()),
    )
    return saved.TableName(combination, saved.COUNTER_KINDS[base.number(1, "B")], base.number(2, "i"))


def _counter(feature: Record) -> saved.Counter:
    counter = feature.record(0)
    return saved.Counter(
        table=_table_name(counter.record(0)),
        target_class=counter.number(1, "i"),
        prior_part=counter.number(2, "f"),
        prior_whole=counter.number(3, "f", 1),
        shift=counter.number(4, "f"),
        scale=counter.number(5, "f", 1),
        borders=feature.array(1, "<f4"),
    )


def _table(table: Record) -> tuple[saved.TableName, saved.Table]:
    name, buckets, blob = (
        _table_name(table.record(0)),
        table.array(1, "u1").view(_BUCKET),
        table.array(2, "u1"),
    )
    if name.kind in saved.MEAN_KINDS:
        counts = np.stack([blob.view(_MEAN)[part] for part in ("sum", "rows")], axis=1)
    else:
        width = 1 if name.kind in saved.FREQUENCY_KINDS else table.number(4, "i")
        ensure(width > 0, "a table of counts has no classes")
        counts = blob.view("<i4").reshape(-1, width)
    filled = buckets[buckets["key"] != saved.EMPTY_KEY]
    # CatBoost masks a key to find its bucket, and then searches until it meets an empty one.
    ensure(len(buckets).bit_count() == 1 and len(filled) < len(buckets), "a table of counts is misshapen")
    ensure(len(filled) <= len(counts) and within(filled["row"], 0, len(counts)), "a table lacks some counts")
    return name, saved.Table(filled["key"], counts[filled["row"]], table.number(3, "i"))


def _trees(model: Record, values: Floats) -> list[saved.Nodes]:
    tests, sizes = (model.array(field, "<i4").astype(np.int64) for field in (_Field.TESTS, _Field.SIZES))
    starts = offsets_of(sizes)
    in_order = within(sizes, 0, len(tests) + 1) and starts[-1] == len(tests)
    ensure(in_order and np.array_equal(model.array(_Field.STARTS, "<i4"), starts[:-1]), "its trees overlap")
    weights = model.array(_Field.WEIGHTS, "<f8")
    weights = sized(weights, "leaf weights", len(values)) if len(weights) else np.zeros(len(values))
    steps = model.array(_Field.STEPS, "<u2,<u2").view("<u2").reshape(-1, 2).astype(np.int64)

    if len(steps):
        first_values = sized(model.array(_Field.LEAF_OF_NODE, "<u4"), "leaf numbers", len(tests)).astype(
            np.int64
        )
        ensure(len(steps) == len(tests), "its nodes and splits differ in number")
        parts = (np.split(array, starts[1:-1]) for array in (tests, steps, first_values))
        return [_uneven_tree(values, weights, *tree) for tree in zip(*parts, strict=True)]
    leaf_starts = offsets_of([saved.count_leaves(depth) for depth in sizes.tolist()])
    ensure(leaf_starts[-1] == len(values), f"expected {leaf_starts[-1]} leaves, got {len(values)}")
    leaves = (np.split(array, leaf_starts[1:-1]) for array in (values, weights))
    return [saved.symmetric_tree(*tree) for tree in zip(np.split(tests, starts[1:-1]), *leaves, strict=True)]


def _uneven_tree(
    values: Floats, weights: Floats, tests: Ints, steps: Ints, first_values: Ints
) -> saved.Nodes:
    """`steps`, (nodes, 2), leads to each child. A step of 0 ends at the node's own leaf."""
    size, stops = len(tests), steps == 0
    nodes, has_leaf = np.arange(size), stops.any(axis=1)
    ensure(size and (nodes[:, None] + steps < size).all(), f"a child is outside its tree's {size} nodes")
    leaf, remainder = np.divmod(first_values[has_leaf], values.shape[1])
    ensure(within(leaf, 0, len(values)) and not remainder.any(), "a node names a leaf that is not there")
    # Node n + i stands for the leaf of node i, where that node also splits.
    children = nodes[:, None] + np.where(stops, size, steps)
    children[stops.all(axis=1)] = -1
    left, right = np.concatenate([children, np.full_like(children, -1)]).T
    first, own = leaf.min(), np.zeros(size, np.int64)
    own[has_leaf] = leaf - first
    return saved.uneven_tree(left, right, np.tile(tests, 2), values[first:], weights[first:], np.tile(own, 2))
