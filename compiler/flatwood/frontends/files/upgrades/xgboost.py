"""XGBoost's Booster and wrappers, as the releases before 2 saved them."""

import json
import math
import re
from typing import Any

import numpy as np
import xgboost

from flatwood.frontends.files.upgrades import xgboost_binary
from flatwood.frontends.files.upgrades.state import (
    State,
    Upgrades,
    converted_as_its_base,
    release_in,
    untested,
)
from flatwood.frontends.parsing import given_names, understanding
from flatwood.frontends.subclasses import library_class
from flatwood.frontends.xgboost import check_document, check_state, loads
from flatwood.frontends.xgboost.document import read_document
from flatwood.frontends.xgboost.objectives import base_margin, neutral_base_score

_DOCUMENT = re.compile(rb"(?s)\{.{1,9}(Config|Model)")
# Until then the leaves were summed first, and the base was added last.
_ADDS_BASE_FIRST = [1, 3]
# From then on a wrapper finds its best round in its Booster.
_COUNTS_ROUNDS = [1, 4]
# What the installed wrappers ask their Booster for.
_ASKED = "best_iteration", "best_ntree_limit", "best_score", "classes_", "n_features_in_", "_le"


@converted_as_its_base()
class XGBClassifier(xgboost.XGBClassifier):  # type: ignore[misc]
    """Has labels of any kind, as before XGBoost 1.6."""

    labels: Any

    @property
    def classes_(self) -> Any:
        """The labels."""
        return self.labels

    def predict(self, X: Any, *, output_margin: bool = False, **options: Any) -> Any:
        """Return each row's label."""
        answers = super().predict(X, output_margin=output_margin, **options)
        return answers if output_margin else self.labels[answers]


def restore(target: Any, state: State, upgrades: Upgrades) -> bool:
    """Upgrade a Booster, or a wrapper."""
    with understanding("XGBoost"):
        if isinstance(target, xgboost.XGBModel):
            return _restore_wrapper(target, state, upgrades)
        return isinstance(target, xgboost.Booster) and _restore_booster(target, state, upgrades)


def _restore_booster(booster: Any, state: State, upgrades: Upgrades) -> bool:
    if state["handle"] is None:
        return False
    content = bytes(state["handle"])
    if not _DOCUMENT.match(content):
        saved = {"Model": xgboost_binary.loads(content)}
    elif release_in(name := str(check_state(state))) < (2, 0):
        saved = loads(content)
    else:
        upgrades.releases["XGBoost"] = name
        booster.__setstate__(state)
        return True
    root, version = saved["Model"], list(saved["Model"]["version"])
    # The binary format has no patch number.
    upgrades.record("XGBoost", name := ".".join(map(str, version if "Config" in saved else version[:2])))
    learner = root["learner"]
    for option in learner["gradient_booster"]["name"], learner["objective"]["name"]:
        if option in ("dart", "gblinear", "binary:logitraw"):
            remedy = (
                "compile the file from that release's save_model('model.json')"
                if version[0]
                else "fit the model again"
            )
            raise untested(option, f"XGBoost {name}", remedy)
    for key in "feature_names", "feature_types":
        learner[key] = learner.get(key) or list(state.get(key) or ())
    if not given_names(learner["feature_names"], "f"):  # an array's columns used to get names, too
        learner["feature_names"] = []
    upgrades.boosters[id(booster)] = saved
    xgboost.Booster.__init__(booster)
    _load(booster, root)
    return True


def _restore_wrapper(wrapper: Any, state: State, upgrades: Upgrades) -> bool:
    if "device" in state:  # which came with XGBoost 2
        state.update(_defaults(wrapper) | state)
        return False
    vars(wrapper).update(_defaults(wrapper) | {key: state[key] for key in state if key not in _ASKED})
    wrapper.missing = math.nan if wrapper.missing is None else wrapper.missing
    if not (saved := upgrades.boosters.get(id(state.get("_Booster")))):
        return True
    root, learner = saved["Model"], saved["Model"]["learner"]
    wrapper.objective = learner["objective"]["name"]
    if list(root["version"]) < _COUNTS_ROUNDS:
        limit = state.get("best_ntree_limit")
    else:
        settings = saved["Config"]["learner"]["gradient_booster"]
        parallel = (settings["gbtree_train_param"] | settings.get("gbtree_model_param", {}))[
            "num_parallel_tree"
        ]
        limit = (int(learner["attributes"].get("best_iteration", -1)) + 1) * int(parallel)
    if limit:
        _load(state["_Booster"], root, limit)
    labels = state["_le"].classes_ if "_le" in state else None
    if labels is not None and not (labels.dtype == np.int64 and np.array_equal(labels, range(len(labels)))):
        if type(wrapper) is not xgboost.XGBClassifier:
            saver = f"XGBoost {upgrades.releases['XGBoost']}"
            raise untested(f"the labels of {type(wrapper).__name__}", saver, "fit the model again")
        wrapper.__class__, wrapper.labels = XGBClassifier, labels
    return True


def _defaults(wrapper: Any) -> State:
    kind: Any = library_class(wrapper)
    return dict(vars(kind()))


def _load(booster: Any, root: Any, limit: int | None = None) -> None:
    """Load a document's first `limit` trees for each output, as a later release would hold them."""
    learner, version = root["learner"], list(root["version"])
    sizes, model = dict(learner["learner_model_param"]), learner["gradient_booster"]["model"]
    width = max(int(sizes["num_class"]), int(sizes.get("num_target", 1)))
    kept = slice(limit and limit * width)
    trees, outputs = list(model["trees"][kept]), list(model["tree_info"][kept])

    def document() -> Any:
        counts = {"num_trees": str(len(trees)), "num_parallel_tree": "1"}
        numbered = [
            tree | {"id": n, "default_left": np.uint8(tree["default_left"])} for n, tree in enumerate(trees)
        ]
        inner = {
            "name": "gbtree",
            "model": {"gbtree_model_param": counts, "trees": numbered, "tree_info": outputs},
        }
        parts = {"attributes": {}, "learner_model_param": sizes, "gradient_booster": inner}
        return {"learner": learner | parts, "version": [1, 7, 0]}

    if version < _ADDS_BASE_FIRST:
        # Before 1.0 the score was saved with its link undone.
        first = read_document(document())
        margins = base_margin(first) if version[0] else first.base_score
        sizes["base_score"] = repr(neutral_base_score(first.objective))
        if margins.any():
            trees += [xgboost_binary.stump(margin, first.n_inputs) for margin in margins]
            outputs += range(width)
    check_document(read_document(upgraded := document()))
    with xgboost.config_context(verbosity=0):
        booster.load_model(bytearray(json.dumps(upgraded, default=lambda array: array.tolist()), "ascii"))
