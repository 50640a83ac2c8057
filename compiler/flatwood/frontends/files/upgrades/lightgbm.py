"""LightGBM's Booster and wrappers, as the releases before 4 saved them. Their text names no release."""

import re
from typing import Any

import lightgbm

from flatwood.frontends.files.states import check_state
from flatwood.frontends.files.upgrades.state import State, Upgrades, untested

# Parameters of fitting, of which the installed release would print warnings.
_GONE = re.compile(r"\n\[(lambdamart_norm|max_conflict_rate|max_position|sparse_threshold): .*\]")


def restore(target: Any, state: State, upgrades: Upgrades) -> bool:
    """Upgrade a Booster, or a wrapper."""
    if isinstance(target, lightgbm.Booster) and "handle" in state:
        check_state(type(target), state)
        if "\nversion=v3\n" not in state["handle"][:64]:
            raise untested(
                "a Booster", "a LightGBM before 2.3", "compile the file from that release's save_model"
            )
        upgrades.record("LightGBM", "2.3 to 3.3")
        lightgbm.Booster.__init__(target, model_str=_GONE.sub("", state["handle"]))
        vars(target).update(
            {key: state[key] for key in ("best_iteration", "best_score", "pandas_categorical")}
        )
        return True
    if isinstance(target, lightgbm.LGBMModel) and "silent" in state and "_n_features" in state:
        known = {key: value for key, value in state.items() if value is not None or not key.startswith("_")}
        fitted = {"fitted_": True, "_n_features_in": state["_n_features"]} if state["_Booster"] else {}
        vars(target).update(vars(lightgbm.LGBMModel()) | known | fitted)
        return True
    return False
