"""XGBoost's model document, which its JSON and UBJSON files both hold."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from flatwood.errors import UnsupportedModelError
from flatwood.frontends import parsing
from flatwood.frontends.parsing import MAX_IDLE_OUTPUTS, floats, integers
from flatwood.ir.arrays import Floats, Ints, ensure, ensure_runs

NEWEST_VERSION = (3, 5)
_LEARNER_KEYS = (
    *("attributes", "feature_names", "feature_types", "gradient_booster", "learner_model_param", "objective"),
)
_SIZE_KEYS = ("base_score", "boost_from_average", "num_class", "num_feature", "num_target")
_TREE_MODEL_KEYS = ("cats", "gbtree_model_param", "iteration_indptr", "tree_info", "trees", "weight_drop")


@dataclass(frozen=True, eq=False)
class Document:
    """The checked parts of a saved model, from its JSON or UBJSON.

    booster: "gbtree", "dart" or "gblinear".
    base_score: (outputs,) float32, before the link is undone.
    model: the booster's own part: trees or weights, and categories.
    tree_weights: (trees,) float32, if dropout left any.
    start: (outputs,) float32, where the sums start, if the base score does not tell.
    """

    version: tuple[int, ...]
    n_inputs: int
    n_outputs: int
    names: list[str]
    types: list[str]
    attributes: Mapping[str, str]
    objective: str
    base_score: Floats
    booster: str
    model: Mapping[str, Any]
    tree_weights: Floats | None
    start: Floats | None = None

    @property
    def trees(self) -> Sequence[Mapping[str, Any]]:
        """Each tree's own part of the document. A linear booster has none."""
        return self.model.get("trees", ())  # type: ignore[no-any-return]

    @property
    def category_lists(self) -> Sequence[Mapping[str, Any]]:
        """One for each column. XGBoost has saved them since 3.1, if it was given a table."""
        return self.model.get("cats", {}).get("enc", ())  # type: ignore[no-any-return]

    def round_ends(self, parallel_trees: int) -> Ints:
        """How many trees there are after each round. Old files do not say how many grow in parallel."""
        n_trees = len(self.trees)
        if "iteration_indptr" in self.model:
            offsets = integers(self.model["iteration_indptr"], "iteration_indptr")
            ensure_runs(offsets, len(offsets) - 1, n_trees, "round")
            return offsets[1:]
        step = self.n_outputs * int(self.model["gbtree_model_param"].get("num_parallel_tree", parallel_trees))
        ensure(step > 0 and n_trees % step == 0, "its last round lacks trees")
        return np.arange(step, n_trees + 1, step)


def read_document(root: Any) -> Document:
    """Check a parsed model's sizes and keys, and gather its parts."""
    learner = root["learner"]
    sizes, outer = learner["learner_model_param"], learner["gradient_booster"]
    n_inputs, n_classes = int(sizes["num_feature"]), int(sizes["num_class"])
    n_targets = int(sizes.get("num_target", 1))
    ensure(
        n_classes >= 0 and n_targets >= 1 and (n_classes <= 1 or n_targets == 1), "its outputs are unclear"
    )
    n_outputs, objective = max(n_classes, n_targets), learner["objective"]["name"]
    if objective.startswith("multi:"):
        agreed = int(learner["objective"]["softmax_multiclass_param"]["num_class"]) == n_classes == n_outputs
        ensure(agreed, "its numbers of classes disagree")

    booster, tree_weights = outer["name"], None
    if booster not in ("gbtree", "dart", "gblinear"):
        raise UnsupportedModelError(f"the XGBoost booster {booster!r} is not supported; refit with gbtree")
    model = outer.get("gbtree", outer)["model"]
    refuse_unknown(root, ("learner", "version"))
    refuse_unknown(learner, _LEARNER_KEYS)
    refuse_unknown(sizes, _SIZE_KEYS)
    refuse_unknown(outer, ("name", "model", "gbtree", "weight_drop"))
    if booster == "gblinear":
        refuse_unknown(model, ("weights", "boosted_rounds"))
        if not len(model["weights"]):
            raise UnsupportedModelError(
                "this gblinear model has no weights yet; train it for a round or more"
            )
        ensure(len(model["weights"]) == (n_inputs + 1) * n_outputs, "its weights do not fit its size")
    else:
        _check_tree_model(model, n_inputs, n_outputs)
        # Any tree model may have them since 3.3, and 3.4 moved them inside it.
        weights = outer.get("weight_drop", model.get("weight_drop", []))
        if booster == "dart" or len(weights):
            tree_weights = floats(weights, "weight_drop", len(model["trees"]), np.float32)

    names, types = (list(learner.get(key, [])) for key in ("feature_names", "feature_types"))
    ensure({len(names), len(types)} <= {0, n_inputs}, f"it does not describe each of its {n_inputs} columns")
    base_score = floats(np.ravel(json.loads(sizes["base_score"])), "base_score", dtype=np.float32)
    ensure(len(base_score) in (1, n_outputs), "expected one base score, or one for each output")
    return Document(
        tuple(integers(root["version"], "version", 3).tolist()),
        n_inputs,
        n_outputs,
        names,
        types,
        learner.get("attributes", {}),
        objective,
        np.broadcast_to(base_score, n_outputs),
        booster,
        model,
        tree_weights,
    )


def refuse_unknown(part: Mapping[str, Any], known: Collection[str]) -> None:
    """Refuse a part of the document that has any other key."""
    parsing.refuse_unknown(part, known, "XGBoost", ".".join(map(str, NEWEST_VERSION)))


def leaf_width(tree: Mapping[str, Any]) -> int:
    """Return how many values each leaf of a tree holds."""
    width = int(tree["tree_param"]["size_leaf_vector"])
    ensure(width >= 0, f"a tree's leaves hold {width} values")  # XGBoost would crash on it
    return max(width, 1)


def _check_tree_model(model: Mapping[str, Any], n_inputs: int, n_outputs: int) -> None:
    """Hold the stated sizes against the content, before anything of those sizes is allocated."""
    refuse_unknown(model, _TREE_MODEL_KEYS)
    trees = model["trees"]
    ensure(int(model["gbtree_model_param"]["num_trees"]) == len(trees), "trees are missing")
    ensure([tree["id"] for tree in trees] == list(range(len(trees))), "its trees are out of order")
    widths = {int(tree["tree_param"]["num_feature"]) for tree in trees}
    ensure(widths <= {n_inputs}, f"its trees are not all made for its {n_inputs} columns")
    ensure({leaf_width(tree) for tree in trees} <= {1, n_outputs}, "its leaves do not fit its outputs")
    n_values = sum(len(tree["base_weights"]) for tree in trees) if trees else MAX_IDLE_OUTPUTS
    ensure(n_outputs <= n_values, f"it has too few leaves for {n_outputs} outputs")
