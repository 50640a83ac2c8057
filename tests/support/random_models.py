"""Random models, written straight in the IR, that reach every kernel's corners."""

import numpy as np

from flatwood.ir import Builder, LinearLeaves, Output, Schema, Source, Tree
from flatwood.ir.arrays import offsets_of

EDGES = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    1e-40,
    -1e-40,
    2.0**24,
    2.0**24 + 1,
    3.4028234e38,
    1e300,
    -1e300,
    np.inf,
    -np.inf,
]
CATEGORIES = np.array([-3, 0, 1, 2, 2.5, 7, 1000, *range(20, 320)], float)


def random_tree(rng, n_leaves, new_test, *, max_depth=99, symmetric=False, width=1, output=0):
    left, depth, open_leaves = [-1], [0], [0]
    while open_leaves and len(left) < 2 * n_leaves - 1:
        node = open_leaves.pop(0 if symmetric else rng.integers(len(open_leaves)))
        left[node] = len(left)
        open_leaves += [len(left), len(left) + 1] if depth[node] + 1 < max_depth else []
        left += [-1, -1]
        depth += [depth[node] + 1] * 2
    by_level = [new_test() for _ in range(max(depth) + 1)]
    feature, threshold, nan_right, members = zip(
        *(by_level[d] if symmetric else new_test() for d in depth), strict=True
    )
    return Tree(
        left=np.array(left),
        right=np.array(left) + 1,
        feature=np.array(feature),
        threshold=np.array(threshold),
        nan_right=np.array(nan_right),
        value=rng.normal(size=(len(left), width)),
        output=output,
        cover=rng.exponential(size=len(left)),
        sets={node: found for node, found in enumerate(members) if found is not None},
    )


def random_forest(
    seed,
    *,
    n_trees=20,
    n_leaves=12,
    n_features=9,
    n_thresholds=30,
    n_categorical=0,
    max_depth=99,
    symmetric=False,
    width=1,
    n_bundles=1,
    compare=np.float32,
    sums=np.float64,
    leaves=np.float64,
    n_values=None,
    linear=False,
):
    """Returns the model, and rows that sit on and beside its thresholds."""
    rng = np.random.default_rng(seed)
    pool = np.concatenate([rng.normal(size=n_thresholds), EDGES[: 4 if linear else None]])

    def new_test():
        feature = rng.integers(n_features)
        size = rng.choice([0, 1, 1, 3, 100])
        members = rng.choice(CATEGORIES, size) if feature < n_categorical else None
        return feature, rng.choice(pool), rng.random() < 0.5, members

    trees = []
    for index in range(n_trees):
        size = n_leaves if index == 0 else rng.integers(1, n_leaves + 1)
        size = 1 << int(size).bit_length() - 1 if symmetric else size
        shape = {"max_depth": max_depth, "symmetric": symmetric, "width": width}
        tree = random_tree(rng, size, new_test, output=rng.integers(n_bundles) * width, **shape)
        tree.value[:] = tree.value.astype(leaves)
        if n_values:
            tree.value[:] = rng.integers(n_values, size=tree.value.shape) / 3
        if linear:
            offsets = offsets_of(rng.integers(3, size=len(tree.left)))
            terms = rng.integers(n_features, size=offsets[-1]), rng.normal(size=offsets[-1])
            tree = Tree(
                **vars(tree) | {"linear": LinearLeaves(rng.normal(size=len(tree.left)), offsets, *terms)}
            )
        trees.append(tree)

    builder = Builder(n_features)
    scores = builder.forest(builder.inputs, trees, rng.normal(size=width * n_bundles).astype(sums), compare)
    return finish(builder, scores), edge_rows(rng, pool, n_features, n_categorical)


def finish(builder, scores, answers=None, **schema):
    outputs = {
        "raw_scores": Output(scores, flat=False),
        "predict": Output(scores if answers is None else answers, flat=False),
    }
    return builder.finish(Source("flatwood", "0", "Random"), Schema(len(builder.inputs), **schema), outputs)


def edge_rows(rng, thresholds, n_features, n_categorical=0, n_rows=700):
    with np.errstate(over="ignore"):
        narrow = thresholds.astype(np.float32)
        beside = [
            np.nextafter(t, t.dtype.type(side)) for t in (thresholds, narrow) for side in (-np.inf, np.inf)
        ]
    rows = rng.choice(np.concatenate([thresholds, narrow, *beside]), (n_rows, n_features))
    rows[:, :n_categorical] = rng.choice([*CATEGORIES, -0.0, 0.5, 5000, np.inf], (n_rows, n_categorical))
    # Kernels take a shorter path while no value is missing, so the first rows have none.
    rows[n_rows // 2 :][rng.random((n_rows - n_rows // 2, n_features)) < 0.15] = np.nan
    rows[::2][np.isnan(rows[::2])] = -np.nan
    return rows
