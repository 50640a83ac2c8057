"""Reads the trees back from the C that the if-else lowering wrote."""

import re

import numpy as np

from flatwood.ir.arrays import Ints
from flatwood.lowering.forest.readback.tables import NO_SET, Level, Reader, Tables, Tests

# The fields of a node. A split has no entry, which is -1.
FEATURE, THRESHOLD, NAN_RIGHT, MEMBERS, LEFT, RIGHT, ENTRY = range(7)


def open_branches(tables: Tables, source: str) -> Reader:
    """A state is the number of a statement in the source."""
    roots, nodes = _parse(tables, source)

    def read(at: Ints, tree: Ints, depth: int) -> Level:
        is_split = nodes[at, ENTRY] < 0
        splits = nodes[at[is_split]]
        threshold = splits[:, THRESHOLD].astype(tables.splits.threshold_t)
        feature, nan_right, members, left, right = (
            splits[:, [FEATURE, NAN_RIGHT, MEMBERS, LEFT, RIGHT]].astype(int).T
        )
        tests = Tests(feature, threshold, nan_right == 1, members)
        return Level(
            is_split, tests, np.stack([left, right], axis=1), nodes[at[~is_split], ENTRY].astype(int)
        )

    return roots, read


def _parse(tables: Tables, source: str) -> tuple[Ints, np.ndarray]:
    nodes: list[list[float]] = []
    roots: list[int] = []
    # A link is a node and one of its sides: where the next statement hangs, and what follows each open brace.
    link: tuple[int, int] | None = None
    after_braces: list[tuple[int, int]] = []
    for line in source.splitlines():
        if line.startswith("static size_t tree_"):
            roots.append(len(nodes))
            link = None
        elif line.endswith(" }") and after_braces:
            link = after_braces.pop()
        elif node := _node_on(line, tables):
            if link:
                nodes[link[0]][link[1]] = len(nodes)
            inside, after = (LEFT, RIGHT) if "if (!(" in line else (RIGHT, LEFT)
            link = len(nodes), inside
            after_braces += [(len(nodes), after)] * (node[ENTRY] < 0)
            nodes.append(node)
    return np.array(roots), np.array(nodes)


def _node_on(line: str, tables: Tables) -> list[float] | None:
    if leaf := re.search(r"return (\d+);", line):
        return [0, 0, 0, NO_SET, 0, 0, int(leaf[1])]
    if test := re.search(r"x\[(\d+)\] > ([^ )f]+)", line):
        return [int(test[1]), float(test[2]), "isnan" in line, NO_SET, 0, 0, -1]
    if test := re.search(r"in_set\((\d+), x\[(\d+)\]", line):
        set_feature = tables.splits.set_features.tolist().index(int(test[2]))
        return [int(test[2]), 0, "isnan" in line, tables.set_at(set_feature, int(test[1])), 0, 0, -1]
    return None
