"""RankLib's text for small models, and its arithmetic written out one row at a time."""

import re
from xml.etree import ElementTree

import numpy as np


def ensemble(seed, n_trees=5):
    random = np.random.default_rng(seed)

    def node(depth, position=""):
        if depth == 0 or random.random() < 0.2:
            return f"<split{position}>\n<output> {random.normal()} </output>\n</split>\n"
        feature, threshold = random.integers(1, 5), random.integers(-9, 9) / 10
        test = f"<feature> {feature} </feature>\n<threshold> {threshold} </threshold>"
        children = "".join(node(depth - 1, f' pos="{side}"') for side in ("left", "right"))
        return f"<split{position}>\n{test}\n{children}</split>\n"

    trees = "".join(f'<tree id="{k + 1}" weight="0.1">\n{node(3)}</tree>\n' for k in range(n_trees))
    return f"<ensemble>\n{trees}</ensemble>\n"


TEXTS = {
    "LambdaMART": f"## LambdaMART\n## No. of trees = 1000\n\n{ensemble(0)}",
    "MART": f"## MART\n\n{ensemble(1)}",
    "Random Forests": f"## Random Forests\n## No. of bags = 3\n\n{ensemble(2)}\n{ensemble(3)}\n{ensemble(4)}",
    "Coordinate Ascent": "## Coordinate Ascent\n## Restart = 5\n4:0.3 1:-9.2E-5 2:0.7",
    "Linear Regression": "## Linear Regression\n## Lambda = 1.0E-10\n0:0.25 1:0.1 3:-0.7",
}


def walk_ensembles(text, X):
    ensembles = ElementTree.fromstring(f"<all>{re.sub('##.*', '', text)}</all>")

    def leaf(node, row):
        while node.find("output") is None:
            goes_left = row[int(node[0].text) - 1] <= np.float32(node[1].text)
            node = node[2 if goes_left else 3]
        return float(np.float32(node[0].text))

    def score(trees, row):
        total = 0.0
        for tree in trees:
            total = float(np.float32(total + leaf(tree[0], row) * float(np.float32(tree.get("weight")))))
        return total

    rows = np.where(np.isnan(X), 0, X).astype(np.float32)
    return np.array(
        [np.cumsum([score(trees, row) for trees in ensembles])[-1] / len(ensembles) for row in rows]
    )
