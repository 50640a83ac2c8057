"""Lowers a forest to plain C branches: one function for each tree. See if_else.h."""

import numpy as np

from flatwood.errors import UsageError
from flatwood.lowering.forest.leaves import LeafParameters, Leaves, left_to_right
from flatwood.lowering.forest.splits import SplitParameters, Splits
from flatwood.lowering.parameters import Code, Parameters, Table, c_literal, narrowest

MAX_NODES = 500_000


class IfElseParameters(Parameters, header="forest/if_else.h"):
    """A forest as code."""

    splits: SplitParameters
    leaves: LeafParameters
    leaf_numbers: Table
    tree_functions: Code


def lower_if_else(splits: Splits) -> IfElseParameters:
    """Raises UsageError for a forest of over MAX_NODES, whose source would be slow to compile."""
    forest = splits.forest
    if forest.n_nodes > MAX_NODES:
        raise UsageError(
            f"the if-else strategy takes up to {MAX_NODES:,} nodes, and this model has "
            f"{forest.n_nodes:,}; use the strategy auto"
        )
    leaves = left_to_right(forest)
    functions = [_tree_function(splits, leaves, tree) for tree in range(forest.n_trees)]
    names = "".join(f"\n    tree_{tree}," for tree in range(forest.n_trees))
    functions.append(f"static size_t (*const tree_functions[])(const threshold_t *x) = {{{names}\n}};")
    if len(splits.set_splits):
        functions.insert(0, "static bool in_set(uint32_t offset, threshold_t x);")
    return IfElseParameters(
        splits=splits.lower(),
        leaves=leaves.lower(forest, splits.position),
        leaf_numbers=narrowest(forest.number[leaves.node]),
        tree_functions=Code("\n\n".join(functions)),
    )


def _tree_function(splits: Splits, leaves: Leaves, tree: int) -> str:
    forest = splits.forest

    def lines(node: int, indent: str) -> list[str]:
        # The smaller child goes inside the braces and the other follows them, so nesting stays shallow.
        written = []
        while forest.is_split[node]:
            left = int(forest.left[node])
            right_inside = forest.n_leaves[left + 1] <= forest.n_leaves[left]
            condition = _goes_right(splits, node) if right_inside else f"!({_goes_right(splits, node)})"
            inside = lines(left + right_inside, indent + "    ")
            written += [f"{indent}if ({condition}) {{", *inside, f"{indent}}}"]
            node = left + (not right_inside)
        return [*written, f"{indent}return {leaves.starts[tree] + leaves.code[node]};"]

    unused = [] if forest.is_split[tree] else ["    (void)x;"]
    return "\n".join(
        [f"static size_t tree_{tree}(const threshold_t *x) {{", *unused, *lines(tree, "    "), "}"]
    )


def _goes_right(splits: Splits, node: int) -> str:
    forest, value = splits.forest, f"x[{splits.feature[node]}]"
    if forest.set_index[node] >= 0:
        test = f"in_set({splits.set_offsets[forest.set_index[node]]}, {value})"
    else:
        threshold: np.floating = forest.threshold[node]
        test = f"{value} > {c_literal(threshold)}"
    return f"{test} || isnan({value})" if forest.nan_right[node] else test
