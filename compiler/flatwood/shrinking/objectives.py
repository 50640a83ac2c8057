"""What a model was trained toward. Its answers do not depend on that, so the IR does not hold it."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from flatwood.frontends.subclasses import library_of


@dataclass(frozen=True)
class Objective:
    """One estimator's training objective.

    name: as its library names it; "custom" for a function of the user's own, or where it is not known.
    constraints: the monotone ones, in any of the libraries' spellings.
    """

    name: str
    constraints: Any = None

    @property
    def is_monotone(self) -> bool:
        """Whether any column is constrained."""
        values = self.constraints.values() if isinstance(self.constraints, dict) else self.constraints
        return "1" in str(values if isinstance(values, str | None) else list(values))  # each is -1, 0 or 1


def objectives_of(estimator: Any) -> Iterator[Objective]:
    """The estimator's own objective, and those of the estimators in it."""
    match library_of(estimator):
        case "lightgbm":
            text = getattr(estimator, "booster_", estimator).model_to_string(num_iteration=1)
            header = dict(re.findall(r"^(objective|monotone_constraints)=(.*)", text, re.MULTILINE))
            yield Objective(header.get("objective", "custom"), header.get("monotone_constraints"))
        case "xgboost":
            config = getattr(estimator, "_Booster", estimator).save_config()
            is_own = callable(getattr(estimator, "objective", None))
            objective = "custom" if is_own else json.loads(config)["learner"]["objective"]["name"]
            yield Objective(objective, re.findall(r'"monotone_constraints":"(.*?)"', config))
        case "catboost":
            settings = json.loads(estimator.get_metadata().get("params", "{}"))
            loss = settings.get("loss_function", {}).get("type", "custom")
            is_raw = type(estimator).__name__ == "CatBoost" and loss != "RMSE"  # the base class has no link
            options = settings.get("tree_learner_options", {})
            yield Objective("custom" if is_raw else loss, options.get("monotone_constraints"))
        case "sklearn":
            fields = vars(estimator)
            loss = fields.get("loss", fields.get("criterion", ""))
            yield Objective(
                loss if isinstance(loss, str) else type(loss).__name__, fields.get("monotonic_cst")
            )
            inner = [fields.get("best_estimator_"), *(step for _, step in fields.get("steps", ()))]
            inner += [each.estimator for each in fields.get("calibrated_classifiers_", ())]
            for member in *fields.get("estimators_", ()), *inner:
                yield from objectives_of(member)
