"""Reads a lowered forest back from its tables, as the kernels will, and compares every node with the IR.

Each reader follows its kernel's own rules, and shares no arithmetic with the lowering.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from flatwood.errors import MismatchError
from flatwood.ir import Forest
from flatwood.ir.arrays import Bools, Floats, Ints, round_down, run_of_each
from flatwood.lowering.unit import Kernel, Unit

NO_SET = -1


@dataclass
class Tests:
    """Some tests, each array (n,). `members` is a number from `Decoder.set_number`, or NO_SET."""

    feature: Ints
    threshold: Floats
    nan_right: Bools
    members: Ints


@dataclass
class Level:
    """The nodes that a kernel can be at after some steps.

    is_split: (nodes,).
    tests: of the splits.
    children: (splits, 2) the kernel's states after going left and right.
    entries: (leaves,) in the table of leaves.
    """

    is_split: Bools
    tests: Tests
    children: Ints
    entries: Ints


# From each node's state, its tree, and their depth.
Reader: TypeAlias = Callable[[Ints, Ints, int], Level]


def check_tables(kernel: Kernel, forest: Forest, position: Ints) -> None:
    """`position`, (slots,), says which feature holds each slot."""
    decoder = Decoder(kernel.unit, forest.n_trees)
    readers = {"if-else": decoder.branches} if kernel.template == "if_else" else {"walk": decoder.walk}
    if kernel.unit.constants.get("CIRCUIT_MIN_ROWS"):
        readers["circuit"] = decoder.circuit
    sets = np.array([*map(decoder.set_number, forest.sets), NO_SET])
    for name, open_reader in readers.items():
        states, read = open_reader()
        for depth, level in enumerate(forest.levels):
            found = read(states, forest.tree[level], depth)
            if part := _first_difference(found, forest, level, position, sets, kernel.unit):
                raise MismatchError(
                    f"the {name} tables differ from the model in {part} at depth {depth}; this is a bug in flatwood"
                )
            states = found.children.ravel()


def _first_difference(
    found: Level, forest: Forest, level: slice, position: Ints, sets: Ints, unit: Unit
) -> str:
    is_split = forest.is_split[level]
    if not np.array_equal(found.is_split, is_split):
        return "their shape"
    splits, leaves = level.start + np.flatnonzero(is_split), level.start + np.flatnonzero(~is_split)
    pairs = {
        "a feature": (found.tests.feature, position[forest.feature[splits]]),
        "a threshold": (found.tests.threshold, forest.threshold[splits]),
        "a NaN side": (found.tests.nan_right, forest.nan_right[splits]),
        "a category set": (found.tests.members, sets[forest.set_index[splits]]),
        "a leaf": (unit.tables["leaf_values"][found.entries], forest.value[leaves]),
    }
    if forest.linear:
        pairs["a linear leaf"] = unit.tables["leaf_constants"][found.entries], forest.linear.constant[leaves]
    return next((part for part, pair in pairs.items() if not np.array_equal(*pair, equal_nan=True)), "")


class Decoder:
    """Each of `walk`, `circuit` and `branches` returns the states at the roots, and a Reader."""

    def __init__(self, unit: Unit, n_trees: int) -> None:
        self.unit, self.tables, self.facts = unit, unit.tables, unit.constants
        self.n_trees = n_trees
        self.starts = self.tables["leaf_starts"].astype(np.int64)
        self._sets: dict[bytes, int] = {}
        if self.facts["N_SET_FEATURES"]:
            self._bits = np.unpackbits(
                self.tables["set_bits"].astype("<u4").view(np.uint8), bitorder="little"
            )

    def set_number(self, members: Any) -> int:
        return self._sets.setdefault(np.asarray(members, np.int64).tobytes(), len(self._sets))

    def walk(self) -> tuple[Ints, Reader]:
        table, key_bits, is_short = (
            self.tables["node_table"],
            self.facts["KEY_BITS"],
            self.facts["SHORT_NODES"],
        )

        def fields(at: Ints) -> tuple[Ints, Ints]:
            first, link = table[at, -1].astype(np.int64), table[at, 0].astype(np.int64)
            return (first >> 24, link & 0xFFFFFF) if is_short else (first, link)

        def tests(at: Ints) -> Tests:
            threshold, link = fields(at)
            return self._keyed_tests(link % (1 << key_bits), threshold, link >> key_bits & 1 == 1)

        def read(at: Ints, tree: Ints, depth: int) -> Level:
            code, link = fields(at)
            is_split = link != 0
            left = (at + (link >> key_bits + 1))[is_split]
            entries = (self.starts[tree] + code)[~is_split]
            return Level(is_split, tests(at[is_split]), np.stack([left, left + 1], axis=1), entries)

        if not (n_levels := self.facts["LEVELS"]):
            return self.tables["roots"].astype(np.int64), read
        places = np.arange(len(table)).reshape(self.n_trees, -1)
        places = np.where(table[places, 0] != 0, places, -1)
        if self.facts["SYMMETRIC_TREES"]:
            return self._symmetric(places, tests)

        def read_heap(at: Ints, tree: Ints, depth: int) -> Level:
            node = places[tree, at] if depth < n_levels else np.full(len(at), -1)
            last = (at << n_levels - depth) - (1 << n_levels)
            entries = (self.starts[tree] + (last ^ last >> 1))[node < 0]
            return Level(node >= 0, tests(node[node >= 0]), 2 * at[node >= 0, None] + [0, 1], entries)

        return np.ones(self.n_trees, np.int64), read_heap

    def circuit(self) -> tuple[Ints, Reader]:
        table, place = self.tables["split_table"], np.argsort(self.tables["tree_order"])
        if self.facts["SHAPE"] == "SYMMETRIC":
            return self._symmetric(
                np.where(table[place] != 0, table[place].astype(np.int64), -1), self._plane_tests
            )
        tree, test, cut, low, high, n_marks = (
            self._free_splits() if self.facts["SHAPE"] == "FREE" else self._full()
        )
        # A state is a span of one tree's marks. It is a split if the table has a test for that span.
        spans = (tree << 32 | low << 16 | high)[test != 0]
        order = np.argsort(spans)
        spans, test, cut = np.append(spans[order], -1), test[test != 0][order], cut[test != 0][order]

        def read(span: Ints, tree: Ints, depth: int) -> Level:
            at = np.searchsorted(spans[:-1], span)
            is_split = spans[at] == span
            at, parent, low = at[is_split], span[is_split], span[~is_split] >> 16 & 0xFFFF
            children = np.stack([parent & ~0xFFFF | cut[at], parent & ~0xFFFF0000 | cut[at] << 16], axis=1)
            return Level(
                is_split,
                self._plane_tests(test[at]),
                children,
                self.starts[tree[~is_split]] + (low ^ low >> 1),
            )

        return place << 32 | n_marks[place], read

    def branches(self) -> tuple[Ints, Reader]:
        # One row for each node: feature, threshold, NaN side, set, left, right, entry.
        nodes: list[list[float]] = []
        roots: list[int] = []
        open_splits: list[tuple[int, int]] = []
        link: tuple[int, int] | None = None
        for line in "\n".join(self.unit.functions).splitlines():
            if line.startswith("static size_t tree_"):
                roots.append(len(nodes))
                link = None
            elif line.endswith(" }") and open_splits:
                link = open_splits.pop()
            elif node := self._branch(line):
                if link:
                    nodes[link[0]][link[1]] = len(nodes)
                inside, after = (4, 5) if "if (!(" in line else (5, 4)
                link = len(nodes), inside
                open_splits += [(len(nodes), after)] * (node[6] < 0)
                nodes.append(node)
        table = np.array(nodes)

        def read(at: Ints, tree: Ints, depth: int) -> Level:
            is_split = table[at, 6] < 0
            splits = table[at[is_split]]
            threshold = splits[:, 1].astype(self.unit.types["threshold_t"])
            tests = Tests(splits[:, 0].astype(int), threshold, splits[:, 2] == 1, splits[:, 3].astype(int))
            return Level(is_split, tests, splits[:, 4:6].astype(int), table[at[~is_split], 6].astype(int))

        return np.array(roots), read

    def _branch(self, line: str) -> list[float] | None:
        if leaf := re.search(r"return (\d+);", line):
            return [0, 0, 0, NO_SET, 0, 0, int(leaf[1])]
        if test := re.search(r"x\[(\d+)\] > ([^ )f]+)", line):
            return [int(test[1]), float(test[2]), "isnan" in line, NO_SET, 0, 0, -1]
        if test := re.search(r"in_set\((\d+), x\[(\d+)\]", line):
            set_feature = self.tables["set_features"].tolist().index(int(test[2]))
            return [int(test[2]), 0, "isnan" in line, self._run_of_bits(set_feature, int(test[1])), 0, 0, -1]
        return None

    def _symmetric(self, levels: Ints, tests: Callable[[Ints], Tests]) -> tuple[Ints, Reader]:
        """`levels`, (trees, depth), is what `tests` takes, or -1 where a tree has ended. A state is a code."""

        def read(code: Ints, tree: Ints, depth: int) -> Level:
            test = levels[tree, depth] if depth < levels.shape[1] else np.full(len(tree), -1)
            is_split = test >= 0
            children = code[is_split, None] + [0, 1 << depth]
            return Level(is_split, tests(test[is_split]), children, (self.starts[tree] + code)[~is_split])

        return np.zeros(self.n_trees, np.int64), read

    def _free_splits(self) -> tuple[Ints, ...]:
        words = np.dtype(self.unit.types["test_t"]).itemsize // 2
        records = (
            self.tables["split_table"]
            .reshape(-1, 2 + 2 * words)[: -self.facts["SPLITS_AHEAD"]]
            .astype(np.int64)
        )
        test = records[:, 0] | (records[:, 1] << 16 if words == 2 else 0)
        low, high, slot_of_mark = records[:, words : words + 3].T // 8
        starts = self.tables["split_starts"].astype(np.int64)
        tree, n_marks = run_of_each(starts), np.diff(starts)
        # Each tree has two slots before those of its records: for its first mark, and for its last.
        first_slot, number = starts[tree] + 2 * tree, np.arange(len(tree)) - starts[tree]
        mark = np.zeros(len(tree) + 2 * self.n_trees, np.int64)
        mark[first_slot + slot_of_mark] = number
        mark[first_slot + 1] = n_marks[tree]
        test = test * (np.maximum(low, high) < 2 + number)  # a split cannot read a slot before it is written
        return tree, test, *(mark[first_slot + slot] for slot in (2 + number, low, high)), n_marks

    def _full(self) -> tuple[Ints, ...]:
        n_leaves, bits = 1 << self.facts["LEAF_BITS"], range(self.facts["LEAF_BITS"])[::-1]
        spans = [
            (k + (1 << b), k, k + (2 << b)) for k in range(0, n_leaves, 2) for b in bits if not k % (2 << b)
        ]
        tree = np.repeat(np.arange(self.n_trees), len(spans))
        test = self.tables["split_table"].ravel().astype(np.int64)
        return tree, test, *np.tile(spans, (self.n_trees, 1)).T, np.full(self.n_trees, n_leaves)

    def _keyed_tests(self, key: Ints, threshold: Ints, nan_right: Bools) -> Tests:
        tests = _blank_tests(nan_right)
        first_set_key = 1 + self.facts["N_SCALES" if self.facts["KEYS"] == "RANKS" else "N_FEATURES"]
        numeric = key < first_set_key
        if self.facts["KEYS"] != "RANKS":
            size = np.dtype(self.unit.types["key_type"]).itemsize
            signed = threshold[numeric].astype(f"i{size}")
            bits = np.where(signed < 0, signed & np.iinfo(signed.dtype).max, ~signed)
            tests.feature[numeric], tests.threshold[numeric] = key[numeric] - 1, bits.view(f"f{size}")
        elif numeric.any():
            cut = threshold[numeric] >> (0 if self.facts["SHORT_NODES"] else 24)
            tests.feature[numeric], tests.threshold[numeric] = self._cuts(key[numeric] - 1, cut)
        if not numeric.all():
            runs, which = np.unique((key - first_set_key << 32 | threshold)[~numeric], return_inverse=True)
            tests.feature[~numeric] = self.tables["set_features"][runs >> 32][which]
            tests.members[~numeric] = np.array(
                [self._run_of_bits(run >> 32, run & 0xFFFFFFFF) for run in runs]
            )[which]
        return tests

    def _plane_tests(self, plane: Ints) -> Tests:
        numeric = plane < self.facts["FIRST_SET_TEST"]
        side = np.searchsorted(self.tables["scale_test_table"], plane, side="right") - 1
        tests = _blank_tests(side % 2 == 1)
        if numeric.any():
            cut = self.tables["test_ranks"][plane[numeric]].astype(np.int64) - 1
            tests.feature[numeric], tests.threshold[numeric] = self._cuts(side[numeric] // 2, cut)
        if not numeric.all():
            sets, which = np.unique(plane[~numeric] - self.facts["FIRST_SET_TEST"], return_inverse=True)
            starts = self.tables["member_starts"]
            members = [self.tables["set_members"][starts[i] : starts[i + 1]] for i in sets]
            owner = np.searchsorted(self.tables["feature_sets"], sets, side="right") - 1
            tests.feature[~numeric] = self.tables["set_features"][owner][which]
            tests.nan_right[~numeric] = np.array([0 in classes for classes in members])[which]
            tests.members[~numeric] = np.array([self.set_number(c[c != 0]) for c in members])[which]
        return tests

    def _cuts(self, scale: Ints, cut: Ints) -> tuple[Ints, Floats]:
        """Features and thresholds; NaN where the cut's float and double, or its pivot, disagree."""
        feature, _, start = self.tables["scale_table"][scale].T
        floats = self.tables["scale_cuts"]
        exact = self.tables.get("exact_cuts", floats)[start + 16 + cut]
        pivot_fits = floats[start + cut // 16] == floats[start + 16 + (cut | 15)]
        return feature, np.where(pivot_fits & (floats[start + 16 + cut] == round_down(exact)), exact, np.nan)

    def _run_of_bits(self, set_feature: int, offset: int) -> int:
        return self.set_number(
            np.flatnonzero(self._bits[offset : offset + self.tables["class_counts"][set_feature]])
        )


def _blank_tests(nan_right: Bools) -> Tests:
    return Tests(
        np.zeros(len(nan_right), int), np.zeros(len(nan_right)), nan_right, np.full(len(nan_right), NO_SET)
    )
