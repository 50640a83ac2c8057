"""Refuses a field that a converter does not know, such as one from a newer release of the library.

A field is a parameter, or an attribute that starts or ends with an underscore.
"""

import inspect
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from flatwood.errors import ModelError, UnsupportedModelError
from flatwood.frontends.subclasses import LIBRARIES, names_added_by, package_of

# What flatwood, scikit-learn's base classes or MLflow may set on any estimator.
COMMON = """absent_feature_ feature_names_in_ first_feature_ n_features_in_ _sklearn_output_config
    n_jobs random_state verbose warm_start _metadata_request _mlflow_run_id
    _callback_fit_ctx _parent_callback_ctx _skl_callbacks _skl_callbacks_to_teardown"""


@dataclass(frozen=True)
class Fields:
    """The fields that a converter knows, as names parted by white space.

    reads: those that the answers depend on.
    ignores: those that only steer or record the fitting, or that the fields it reads already tell.
    """

    reads: str = ""
    ignores: str = ""

    @cached_property
    def names(self) -> frozenset[str]:
        """All of them, with those that any estimator may have."""
        return frozenset(f"{self.reads} {self.ignores} {COMMON}".split())

    def require_fitted(self, estimator: Any) -> None:
        """Refuse an estimator without fitted fields, if some are read."""
        if any(map(_is_fitted, self.reads.split())) and not any(map(_is_fitted, vars(estimator))):
            raise ModelError(f"{type(estimator).__name__} is not fitted; call its `fit` first")

    def check(self, estimator: Any, base: type | None = None) -> None:
        """Refuse an estimator with other fields. What a subclass of `base` adds is not the converter's."""
        owner: Any = base or type(estimator)
        state = {name for name in vars(estimator) if name.startswith("_") or name.endswith("_")}
        fields = (state - names_added_by(estimator, owner)).union(_parameters_of(owner.__init__))
        self.check_names(fields, type(estimator).__name__, package_of(owner))

    def check_names(self, names: Iterable[str], owner: str, package: str) -> None:
        """Refuse any other name. `owner` is what has them, and `package` where it comes from."""
        if unknown := set(names) - self.names:
            them = "them" if len(unknown) > 1 else "it"
            version = getattr(sys.modules.get(package), "__version__", None)
            remedy = (
                f"fit with an older {LIBRARIES[package]} than {version} or upgrade flatwood"
                if package in LIBRARIES
                else f"list {them} in the converter's `reads` or `ignores`"
            )
            raise UnsupportedModelError(
                f"{owner} has {', '.join(f'`{name}`' for name in sorted(unknown))}, which flatwood does not "
                f"know and which may change its answers; delete {them} if you set {them} yourself, "
                f"or else {remedy}"
            )


def _is_fitted(name: str) -> bool:
    return name.endswith("_") and not name.startswith("__")


@cache
def _parameters_of(constructor: Any) -> tuple[str, ...]:
    """Cached, since reading a signature takes longer than reading a small tree."""
    signature = inspect.getfullargspec(inspect.unwrap(constructor))
    return *signature.args[1:], *signature.kwonlyargs
