"""LightGBM's text format, checked field by field."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flatwood.errors import UnsupportedModelError
from flatwood.frontends.parsing import MAX_IDLE_OUTPUTS, refuse_unknown, within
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
_NUMBER_CHARACTERS: dict[type, bytes] = {np.int64: b"0123456789+- ", np.float64: b"0123456789+-.eE infa"}
_BOUND = r"-?(inf|nan|\d+(\.\d*)?(e[+-]?\d+)?)"
_RANGE = re.compile(rf"none|\[{_BOUND}:{_BOUND}\]|-?\d+(:-?\d+)*")
_refuse_unknown = partial(refuse_unknown, library="LightGBM", newest="4")


@dataclass(frozen=True, eq=False)
class SavedTrees:
    """All the trees, end to end. In a tree of n splits, those are nodes 0 to n - 1, and leaf i is node n + i.

    n_splits: (trees,).
    left, right, feature, threshold, decision: (splits,).
    value: (leaves,).

    The rest have an entry for each tree.

    count: (nodes,) training rows, if saved.
    sets: for each category split, the categories that go left.
    linear: over all nodes.
    checked: the fields that were read, as text.
    """

    n_splits: Ints
    left: Ints
    right: Ints
    feature: Ints
    threshold: Floats
    decision: Ints
    value: Floats
    count: list[Floats | None]
    sets: list[dict[int, Ints]]
    linear: list[LinearLeaves | None]
    checked: list[dict[str, str]]

    def __len__(self) -> int:
        return len(self.n_splits)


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
    trees: SavedTrees

    def checked_text(self) -> str:
        """The model with only the fields that were checked. LightGBM's own parser trusts its input."""

        def lines(fields: dict[str, str]) -> str:
            return "".join(f"{key}={value}\n" for key, value in fields.items())

        header = lines({key: self.header[key] for key in _HEADER_FIELDS if key in self.header})
        trees = "".join(f"Tree={number}\n{lines(tree)}\n" for number, tree in enumerate(self.trees.checked))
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
        _read_trees([_TreeText(block.partition("\n")[2]) for block in blocks], n_inputs),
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


def _cut(values: NDArray[Any], lengths: Ints) -> list[NDArray[Any]]:
    """Consecutive runs of these lengths."""
    return [values[start:stop] for start, stop in pairwise(offsets_of(lengths).tolist())]


class _TreeText:
    """One tree's fields, and those of them that have been read."""

    def __init__(self, block: str) -> None:
        self.fields = _fields(block)
        self.checked: dict[str, str] = {}

    def take(self, name: str, count: int) -> str:
        text = self.checked[name] = self.fields[name] if count else self.fields.get(name, "")
        found = len(text.split()) if "  " in text or not text else text.count(" ") + 1
        ensure(found == count, f"expected {count} values in {name}, got {found}")
        return text

    def numbers(self, name: str, count: int, dtype: type = np.int64) -> NDArray[Any]:
        return _numbers(self.take(name, count), name, dtype)


def _numbers(text: str, name: str, dtype: type) -> NDArray[Any]:
    # NumPy reads spellings, such as 1e3 for an integer, that LightGBM would take for something else.
    ensure(not text.encode().translate(None, _NUMBER_CHARACTERS[dtype]), f"{name} must hold numbers")
    numbers = np.loadtxt([text], np.float64, ndmin=1) if text.strip() else np.empty(0)
    ensure(dtype is np.float64 or (abs(numbers) < 2**53).all(), f"{name} holds a number that is too large")
    return numbers.astype(dtype)


def _joined(trees: Sequence[_TreeText], name: str, counts: Ints, dtype: type = np.int64) -> NDArray[Any]:
    """One field of all the trees, whose numbers are converted in one call."""
    texts = (tree.take(name, count) for tree, count in zip(trees, counts.tolist(), strict=True))
    return _numbers(" ".join(texts), name, dtype)


def _read_trees(trees: Sequence[_TreeText], n_inputs: int) -> SavedTrees:
    ones = np.ones(len(trees), np.int64)
    n_leaves = _joined(trees, "num_leaves", ones)
    ensure((n_leaves > 0).all(), "a tree has no leaves")
    n_splits = n_leaves - 1
    value = _joined(trees, "leaf_value", n_leaves, np.float64)
    left, right = (_children(trees, name, n_splits) for name in ("left_child", "right_child"))
    feature = _features(_joined(trees, "split_feature", n_splits), n_inputs)
    threshold = _joined(trees, "threshold", n_splits, np.float64)
    decision = _joined(trees, "decision_type", n_splits)
    ensure(within(decision, 0, 12), "a split is of no known type")
    counts, n_sets = _counts(trees, n_splits), _joined(trees, "num_cat", ones).tolist()
    sets = [*map(_sets, trees, n_sets, _cut(threshold, n_splits), _cut(decision & 1, n_splits))]
    linear: list[LinearLeaves | None] = [None] * len(trees)
    marked = np.flatnonzero(["is_linear" in tree.fields for tree in trees])
    for at in marked[_joined([trees[at] for at in marked.tolist()], "is_linear", ones[marked]) != 0].tolist():
        linear[at] = _linear(trees[at], int(n_splits[at]), n_inputs)
    unread = {name for tree in trees for name in tree.fields.keys() - tree.checked.keys()}
    _refuse_unknown(unread, (*_TREE_NOTES, "leaf_count", "internal_count"))
    checked = [tree.checked for tree in trees]
    return SavedTrees(
        n_splits, left, right, feature, threshold, decision, value, counts, sets, linear, checked
    )


def _features(features: Ints, n_inputs: int) -> Ints:
    ensure(within(features, 0, n_inputs), f"a tree uses a feature outside the model's {n_inputs}")
    return features


def _children(trees: Sequence[_TreeText], name: str, n_splits: Ints) -> Ints:
    children, bound = _joined(trees, name, n_splits), np.repeat(n_splits, n_splits)
    ensure(((-bound - 1 <= children) & (children < bound)).all(), "a child is outside its tree")
    return np.where(children < 0, bound + ~children, children)


def _counts(trees: Sequence[_TreeText], n_splits: Ints) -> list[Floats | None]:
    counted = [at for at, tree in enumerate(trees) if tree.fields.get("leaf_count")]
    sizes = {"internal_count": n_splits[counted], "leaf_count": n_splits[counted] + 1}
    parts = (_cut(_joined([trees[at] for at in counted], name, size), size) for name, size in sizes.items())
    counts = {at: np.concatenate(pair, dtype=np.float64) for at, *pair in zip(counted, *parts, strict=True)}
    return [counts.get(at) for at in range(len(trees))]


def _sets(tree: _TreeText, n_sets: int, threshold: Floats, is_set: Ints) -> dict[int, Ints]:
    (nodes,) = is_set.nonzero()
    ensure(n_sets == len(nodes), f"a tree has {len(nodes)} category splits, but {n_sets} sets")
    if not n_sets:
        return {}
    ensure((np.sort(threshold[nodes]) == np.arange(n_sets)).all(), "a split names the wrong category set")
    offsets = tree.numbers("cat_boundaries", n_sets + 1)
    words = tree.numbers("cat_threshold", int(offsets[-1]))
    ensure_runs(offsets, n_sets, len(words), "category set")
    ensure(within(words, 0, 1 << 32), "a category set is not a list of 32-bit words")
    bits = np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little")
    sets = [np.flatnonzero(part) for part in np.split(bits, 32 * offsets[1:-1])]
    return {int(node): sets[int(threshold[node])] for node in nodes}


def _linear(tree: _TreeText, n_splits: int, n_inputs: int) -> LinearLeaves:
    constant = tree.numbers("leaf_const", n_splits + 1, np.float64)
    lengths = tree.numbers("num_features", n_splits + 1)
    features = _features(tree.numbers("leaf_features", int(lengths.sum())), n_inputs)
    weights = tree.numbers("leaf_coeff", len(features), np.float64)
    at_leaves = n_splits, 0
    return LinearLeaves(
        np.pad(constant, at_leaves), offsets_of(np.pad(lengths, at_leaves)), features, weights
    )
