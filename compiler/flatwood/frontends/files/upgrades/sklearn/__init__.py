"""The fields of scikit-learn's estimators, from each earlier release's layout to the installed one's."""

import inspect
from functools import cache
from typing import Any

from sklearn.base import BaseEstimator

from flatwood.frontends.files.upgrades.sklearn import columns, models, steps, trees  # noqa: F401 (they add rules)
from flatwood.frontends.files.upgrades.sklearn.rules import UPGRADES
from flatwood.frontends.files.upgrades.sklearn.tested import SAME_FIELDS, TESTED
from flatwood.frontends.files.upgrades.state import Part, State, Upgrades, release_in
from flatwood.frontends.sklearn.release import RELEASE

_RENAMED = {"base_estimator_": "estimator_", "_estimator": "estimator_", "_le": "_label_encoder"}
# What only fitting used, and the installed release does not keep.
_DROPPED = """n_features_ n_input_features_ _metadata_request _n_classes _normalize _residues _sklearn_version
    _family_instance _max_subpopulation _whiten grid_scores_"""


def restore(target: Any, state: State, upgrades: Upgrades) -> bool:
    """Upgrade an estimator or one of its parts, or note that it is untested."""
    kind, release = _library_class(type(target)), release_in(str(upgrades.sklearn))
    if hasattr(type(target), "fit_resample") and not hasattr(type(target), "predict"):
        for part in state.values():  # a sampler's neighbours, which take no part in any answer
            upgrades.untested.pop(id(part), None)
    if kind is None or not (issubclass(kind, BaseEstimator) or kind.__name__ in UPGRADES):
        return False
    upgrades.record("scikit-learn", str(upgrades.sklearn))
    is_plain = type(target) is kind or f"{type(target).__module__}.{type(target).__name__}" in SAME_FIELDS
    is_tested = is_plain and release >= TESTED.get(kind.__name__, RELEASE)
    if isinstance(target, BaseEstimator) and not is_tested:
        # A search keeps its unfitted candidates, which take no part in any answer.
        is_idle = hasattr(kind, "predict") and not any(
            key.endswith("_") or key == "estimator" for key in state
        )
        if not is_idle:
            upgrades.untested[id(target)] = type(target).__name__
        vars(target).update(state)
        return True
    fields = {_RENAMED.get(key, key): value for key, value in state.items() if key not in _DROPPED.split()}
    if (base := fields.pop("base_estimator", None)) not in (None, "deprecated"):
        # Chains kept the old name until 1.7.
        parameters = inspect.signature(kind).parameters
        has_old_name = "base_estimator" in parameters and "estimator" not in parameters
        fields["base_estimator" if has_old_name else "estimator"] = base
    if fields.get("n_features_in_", 0) is None:
        del fields["n_features_in_"]
    if upgrades.has_weak_scalars and kind.__name__ == "_SigmoidCalibration":
        fields |= {key: float(fields[key]) for key in ("a_", "b_")}
    vars(target).update(_defaults(kind) | fields)
    if upgrade := UPGRADES.get(kind.__name__):
        upgrade(target, release)
    for key in [key for key, value in vars(target).items() if isinstance(value, Part)]:
        setattr(target, key, None)
    return True


def _library_class(kind: type) -> type | None:
    """The nearest of scikit-learn's classes that holds a state, as a mixin does not."""
    own = (each for each in kind.__mro__ if each.__module__.startswith("sklearn."))
    return next((each for each in own if each is kind or "__init__" in vars(each)), None)


@cache
def _defaults(kind: type) -> State:
    """A parameter that a release lacked acts as its default."""
    parameters = inspect.signature(kind).parameters.values()
    return {each.name: each.default for each in parameters if each.default is not each.empty}
