"""LightGBM's text format, checked field by field."""

import json
import re
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flatwood.errors import UnsupportedModelError
from flatwood.frontends.parsing import MAX_IDLE_OUTPUTS, refuse_unknown, sized, within
from flatwood.ir import LinearLeaves
from flatwood.ir.arrays import Floats, Ints, ensure, ensure_runs, offsets_of

VERSIONS = ("v2", "v3", "v4")

# The header fields that scoring depends on, and those that it does not.
_HEADER_FIELDS = (
    *("version", "num_class", "num_tree_per_iteration", "max_feature_idx", "objective", "average_output"),
    *("feature_names", "feature_infos"),
)
_HEADER_NOTES = ("tree", "label_index", "tree_sizes", "monotone_constraints")
_TREE_NOTES = ("split_gain", "leaf_weight", "internal_value", "internal_weight", "shrinkage")
_NUMBER_CHARACTERS = b"0123456789+-.eE infa"
_BOUND = r"-?(inf|nan|\d+(\.\d*)?(e[+-]?\d+)?)"
_RANGE = re.compile(rf"none|\[{_BOUND}:{_BOUND}\]|-?\d+(:-?\d+)*")
_refuse_unknown = partial(refuse_unknown, library="LightGBM", newest="4")


@dataclass(frozen=True, eq=False)
class SavedTree:
    """One tree. Its splits are nodes 0 to n - 1, and leaf i is node n + i.

    left, right, feature, threshold, decision: (splits,).
    value: (leaves,).
    count: (nodes,) training rows, if saved.
    sets: for each category split, the categories that go left.
    linear: over all nodes.
    checked: the fields that were read, as text.
    """

    left: Ints
    right: Ints
    feature: Ints
    threshold: Floats
    decision: Ints
    value: Floats
    count: Floats | None
    sets: dict[int, Ints]
    linear: LinearLeaves | None
    checked: dict[str, str]


@dataclass(frozen=True, eq=False)
class Saved:
    """A whole model.

    ranges: for each column, "[low:high]", its categories as "a:b:c", or "none" if it is unused.
    category_codes: for each column that training took as categories, the codes that it kept.
    labels: the categories of each pandas category column, in column order.
    """

    header: dict[str, str]
    n_outputs: int
    names: list[str]
    ranges: list[str]
    category_codes: dict[int, tuple[int, ...]]
    labels: list[list[Any]] | None
    trees: list[SavedTree]

    def checked_text(self) -> str:
        """The model with only the fields that were checked. LightGBM's own parser trusts its input."""

        def lines(fields: dict[str, str]) -> str:
            return "".join(f"{key}={value}\n" for key, value in fields.items())

        header = lines({key: self.header[key] for key in _HEADER_FIELDS if key in self.header})
        trees = "".join(f"Tree={number}\n{lines(tree.checked)}\n" for number, tree in enumerate(self.trees))
        labels = json.dumps(self.labels)
        return f"tree\nlabel_index=0\n{header}\n{trees}end of trees\n\npandas_categorical:{labels}\n"


def parse(text: str) -> Saved:
    """Read a model's text, and refuse one that is cut short, damaged or from a later format."""
    body, *ending = re.split(r"\n(?:end of trees|feature importances:)", text, maxsplit=1)
    ensure(ending, "it is cut short, before the end of its trees")
    trailer = ending[0]
    top, *blocks = body.split("\nTree=")
    header = _fields(top)
    if header["version"] not in VERSIONS:
        raise UnsupportedModelError(
            f"LightGBM's format {header['version']!r} is not one of {', '.join(VERSIONS)}; "
            "save the model with LightGBM 4"
        )
    # The pandas categories come last. Only the oldest files end with no closing line.
    last_line = trailer.rstrip().rpartition("\n")[2]
    is_closed = not last_line or last_line.startswith(("end of par", "pandas_categorical:"))
    ensure(is_closed or (header["version"] == "v2" and "\nparameters:" not in trailer), "it is cut short")
    _refuse_unknown(header, (*_HEADER_FIELDS, *_HEADER_NOTES))

    n_inputs, n_outputs = int(header["max_feature_idx"]) + 1, int(header["num_tree_per_iteration"])
    # Names may hold any white space but the plain space.
    names, ranges = ([*filter(None, header[key].split(" "))] for key in ("feature_names", "feature_infos"))
    ensure(len(names) == len(ranges) == n_inputs, f"it does not describe each of its {n_inputs} columns")
    ensure(n_outputs == int(header["num_class"]) > 0, "its numbers of classes disagree")
    ensure(all(map(_RANGE.fullmatch, ranges)), "the range of a column is garbled")
    ensure(blocks or n_outputs <= MAX_IDLE_OUTPUTS, f"it has no trees for its {n_outputs} outputs")
    ensure(len(blocks) % n_outputs == 0, "its last round lacks trees")
    ensure(
        "tree_sizes" not in header or len(header["tree_sizes"].split()) == len(blocks), "trees are missing"
    )

    _, has_labels, labels = trailer.rpartition("\npandas_categorical:")
    return Saved(
        header,
        n_outputs,
        names,
        ranges,
        _category_codes(ranges, trailer),
        json.loads(labels) if has_labels else None,
        [_TreeReader(block.partition("\n")[2], n_inputs).read() for block in blocks],
    )


def check_unread_parts(text: str, saved: Saved) -> None:
    """Check what LightGBM relies on in a whole text, beyond the fields of `Saved.checked_text`."""
    parameters = text.partition("\nparameters:\n")[2].partition("end of parameters")[0]
    ensure(re.fullmatch(r"(\[\w+: .*\]\n|\n)*", parameters), "its list of parameters is garbled")
    if "tree_sizes" in saved.header:
        starts = [found.start() for found in re.finditer(rb"\n(?:Tree=|end of trees)", text.encode())]
        sizes = [*map(int, saved.header["tree_sizes"].split())]
        ensure(np.diff(starts).tolist() == sizes, "its trees are not of the sizes that it states")


def _category_codes(ranges: list[str], trailer: str) -> dict[int, tuple[int, ...]]:
    """Only an unused column is taken on the word of the parameter, which training may have overridden."""
    parameter = re.search(r"\n\[categorical_feature: ([0-9,]+)\]", trailer)
    declared = set(map(int, parameter[1].split(","))) if parameter else set()
    return {
        column: ()
        if text == "none"
        else tuple(sorted(code for code in map(int, text.split(":")) if code >= 0))
        for column, text in enumerate(ranges)
        if (column in declared if text == "none" else not text.startswith("["))
    }


def _fields(block: str) -> dict[str, str]:
    ensure("\0" not in block, "it holds a zero byte")
    pairs = (line.partition("=") for line in block.split("\n"))
    return {key.strip(): value.strip(" \t") for key, _, value in pairs if key.strip()}


class _TreeReader:
    def __init__(self, block: str, n_inputs: int) -> None:
        self._fields = _fields(block)
        self._n_inputs = n_inputs
        self._checked: dict[str, str] = {}

    def read(self) -> SavedTree:
        n_leaves = int(self._numbers("num_leaves", 1)[0])
        ensure(n_leaves > 0, "a tree has no leaves")
        n_splits = n_leaves - 1
        value = self._numbers("leaf_value", n_leaves, np.float64)
        left, right = (self._children(name, n_splits) for name in ("left_child", "right_child"))
        feature = self._features("split_feature", n_splits)
        threshold = self._numbers("threshold", n_splits, np.float64)
        decision = self._numbers("decision_type", n_splits)
        ensure(within(decision, 0, 12), "a split is of no known type")
        parts = self._counts(n_splits), self._sets(threshold, decision), self._linear(n_splits)
        _refuse_unknown(self._fields, (*self._checked, *_TREE_NOTES, "leaf_count", "internal_count"))
        return SavedTree(left, right, feature, threshold, decision, value, *parts, self._checked)

    def _numbers(self, name: str, count: int, dtype: type = np.int64) -> NDArray[Any]:
        text = self._checked[name] = self._fields[name] if count else self._fields.get(name, "")
        # Python reads spellings, such as 1_000, that LightGBM would take for something else.
        ensure(not text.encode().translate(None, _NUMBER_CHARACTERS), f"{name} must hold numbers")
        return sized(np.array(text.split(), dtype), name, count)

    def _features(self, name: str, count: int) -> Ints:
        features = self._numbers(name, count)
        ensure(
            within(features, 0, self._n_inputs), f"a tree uses a feature outside the model's {self._n_inputs}"
        )
        return features

    def _children(self, name: str, n_splits: int) -> Ints:
        children = self._numbers(name, n_splits)
        ensure(within(children, -n_splits - 1, n_splits), "a child is outside its tree")
        return np.where(children < 0, n_splits + ~children, children)

    def _counts(self, n_splits: int) -> Floats | None:
        if not self._fields.get("leaf_count"):
            return None
        counts = self._numbers("internal_count", n_splits), self._numbers("leaf_count", n_splits + 1)
        return np.concatenate(counts, dtype=np.float64)

    def _sets(self, threshold: Floats, decision: Ints) -> dict[int, Ints]:
        n_sets, nodes = int(self._numbers("num_cat", 1)[0]), np.flatnonzero(decision & 1)
        ensure(n_sets == len(nodes), f"a tree has {len(nodes)} category splits, but {n_sets} sets")
        if not n_sets:
            return {}
        ensure((np.sort(threshold[nodes]) == np.arange(n_sets)).all(), "a split names the wrong category set")
        offsets = self._numbers("cat_boundaries", n_sets + 1)
        words = self._numbers("cat_threshold", int(offsets[-1]))
        ensure_runs(offsets, n_sets, len(words), "category set")
        ensure(within(words, 0, 1 << 32), "a category set is not a list of 32-bit words")
        bits = np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little")
        sets = [np.flatnonzero(part) for part in np.split(bits, 32 * offsets[1:-1])]
        return {int(node): sets[int(threshold[node])] for node in nodes}

    def _linear(self, n_splits: int) -> LinearLeaves | None:
        if "is_linear" not in self._fields or not self._numbers("is_linear", 1)[0]:
            return None
        constant = self._numbers("leaf_const", n_splits + 1, np.float64)
        lengths = self._numbers("num_features", n_splits + 1)
        features = self._features("leaf_features", int(lengths.sum()))
        weights = self._numbers("leaf_coeff", len(features), np.float64)
        at_leaves = n_splits, 0
        return LinearLeaves(
            np.pad(constant, at_leaves), offsets_of(np.pad(lengths, at_leaves)), features, weights
        )
