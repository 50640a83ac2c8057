"""LightGBM's Booster and wrappers, as other releases saved them. Their text names no release."""

import re
from functools import cache, partial
from typing import Any

import lightgbm
import numpy as np

from flatwood.frontends.files.states import check_state
from flatwood.frontends.files.upgrades.state import State, Upgrades, converted_as_its_base, untested

# Parameters of fitting, of which the installed release would print warnings.
_GONE = re.compile(r"\n\[(lambdamart_norm|max_conflict_rate|max_position|sparse_threshold): .*\]")
# A wrapper has this field from 4.7 on, which is also when a classifier gained `decision_function`.
_SINCE_4_7 = "_fitted_with_feature_names"


@converted_as_its_base()
class LGBMClassifier(lightgbm.LGBMClassifier):  # type: ignore[misc]
    """Has `decision_function` only if its own release had: a calibration prefers that to probabilities."""

    gives_scores: bool

    @property
    def decision_function(self) -> Any:
        """The method that gives the raw scores."""
        if not self.gives_scores:
            raise AttributeError("an LGBMClassifier from before LightGBM 4.7 has no decision_function")
        return partial(self.predict, raw_score=True)


@converted_as_its_base()
class Booster(lightgbm.Booster):  # type: ignore[misc]
    """Rounds a table that has a column of booleans to float32, as LightGBM did before 4."""

    rounds_beside_booleans = True

    def predict(self, data: Any, *arguments: Any, **options: Any) -> Any:
        """As in LightGBM. A wrapper calls this too."""
        if hasattr(data, "iloc") and data.ndim == 2 and "bool" in map(str, data.dtypes):
            data = data.astype({name: np.float32 for name, kind in data.dtypes.items() if kind != "category"})
        return super().predict(data, *arguments, **options)


@cache
def _with_its_scores(cls: type) -> type:
    """Put the class above between a user's subclass and LightGBM's own."""
    if cls in (lightgbm.LGBMClassifier, lightgbm.DaskLGBMClassifier):  # which answers as a local one does
        return LGBMClassifier
    members = {"__module__": cls.__module__, "__reduce__": lambda self: (_new, (cls,), vars(self))}
    return type(cls.__name__, (cls, LGBMClassifier), members)


def _new(cls: type) -> Any:
    """For copies and pickles, which could not find that class by its name."""
    return object.__new__(_with_its_scores(cls))


def restore(target: Any, state: State, upgrades: Upgrades) -> bool:
    """Upgrade a Booster, or a wrapper."""
    if isinstance(target, lightgbm.Booster) and "handle" in state:
        check_state(type(target), state)
        if "\nversion=v3\n" not in state["handle"][:64]:
            raise untested(
                "a Booster", "a LightGBM before 2.3", "compile the file from that release's save_model"
            )
        upgrades.record("LightGBM", "2.3 to 3.3")
        _refuse_rounded_integers(state["handle"])
        if type(target) is lightgbm.Booster:
            target.__class__ = Booster
        lightgbm.Booster.__init__(target, model_str=_GONE.sub("", state["handle"]))
        vars(target).update(
            {key: state[key] for key in ("best_iteration", "best_score", "pandas_categorical")}
        )
        return True
    is_plain = isinstance(target, lightgbm.LGBMClassifier) and not isinstance(target, LGBMClassifier)
    if is_plain and hasattr(target, "decision_function") != (gives_scores := _SINCE_4_7 in state):
        cls: type = type(target)
        target.__class__ = _with_its_scores(cls)
        vars(target)["gives_scores"] = gives_scores
    if isinstance(target, lightgbm.LGBMModel) and "silent" in state and "_n_features" in state:
        known = {key: value for key, value in state.items() if value is not None or not key.startswith("_")}
        fitted = {"fitted_": True, "_n_features_in": state["_n_features"]} if state["_Booster"] else {}
        vars(target).update(vars(lightgbm.LGBMModel()) | known | fitted)
        return True
    return False


def _refuse_rounded_integers(text: str) -> None:
    """Until 4, a table that held only integers became float32. Its columns' ranges show that."""
    header = dict(re.findall(r"(?m)^(feature_names|feature_infos)=(.*)", text))
    ends = np.array(re.findall(r"\[([^:]+):([^\]]+)\]", header["feature_infos"]), float)
    is_rounded = (ends == ends.astype(np.float32).round()).all() and (abs(ends) > 2**24).any()
    if is_rounded and not header["feature_names"].startswith("Column_0"):
        raise untested(
            "a model of a table of integers above 2**24",
            "a LightGBM before 4",
            "compile the file from that release's save_model, and score float32 rows, as it did",
        )
