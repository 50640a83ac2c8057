"""What the upgrades of one file share."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Self, TypeAlias, TypeVar, get_args

from flatwood.errors import UnsupportedModelError
from flatwood.frontends import registry

Release: TypeAlias = tuple[int, ...]
State: TypeAlias = dict[str, Any]
Class = TypeVar("Class", bound=type)

# The parts of scikit-learn's estimators whose classes have gone or changed. They are read as a `Part`.
PARTS = re.compile(
    r"sklearn\.tree\._tree\.Tree|(sklearn\._loss\.\w+|_loss|sklearn\.metrics\._scorer)\.(?!_CurveScorer)\w+"
    r"|sklearn\.ensemble\.(_gb_losses|_hist_gradient_boosting\.loss)\.\w+"
    r"|sklearn\.linear_model\.(_sgd_fast|_glm\.link)\.\w+|sklearn\.neural_network\._stochastic_optimizers\.\w+"
    r"|sklearn\.compose\._column_transformer\._RemainderColsList|sklearn\.utils\._metadata_requests\.\w+"
)
# Names that older files use for what is now elsewhere.
MOVED = {
    "pandas.core.indexes.numeric.Float64Index": "pandas.Index",
    "pandas.core.indexes.numeric.Int64Index": "pandas.Index",
    "scipy.sparse.csc.csc_matrix": "scipy.sparse._csc.csc_matrix",
    "scipy.sparse.csr.csr_matrix": "scipy.sparse._csr.csr_matrix",
    "sklearn.model_selection._classification_threshold._CurveScorer": "sklearn.metrics._scorer._CurveScorer",
    "sklearn.preprocessing._data.PolynomialFeatures": "sklearn.preprocessing.PolynomialFeatures",
    "sklearn.utils.Bunch": "sklearn.utils._bunch.Bunch",
    "xgboost.compat.XGBoostLabelEncoder": "sklearn.preprocessing.LabelEncoder",
}


@dataclass
class Upgrades:
    """One file's upgrades, so far.

    sklearn: the version that saved it, unless that is of the installed release.
    releases: by library, the version that saved it, as far as it tells.
    upgraded: the libraries whose states have been upgraded.
    untested: by `id`, the class of each object whose upgrade from that scikit-learn is not known to be right.
    boosters: by `id`, what each XGBoost Booster held, since its wrapper decides how much of that counts.
    has_weak_scalars: NumPy 1 saved it, whose float64 scalars did not widen a float32 array.
    """

    sklearn: str | None = None
    releases: dict[str, str] = field(default_factory=dict)
    upgraded: set[str] = field(default_factory=set)
    untested: dict[int, str] = field(default_factory=dict)
    boosters: dict[int, Any] = field(default_factory=dict)
    has_weak_scalars: bool = False

    def record(self, library: str, version: str) -> None:
        """Note that a state from that version has been upgraded."""
        self.releases[library] = version
        self.upgraded.add(library)


class Part:
    """What a file holds for an object, under the name of its class. No code of that class runs."""

    arguments: tuple[Any, ...]
    state: Any = None

    def __new__(cls, *arguments: Any) -> Self:
        """Keep the arguments, whether the file calls the class or only its `__new__`."""
        part = super().__new__(cls)
        part.arguments = arguments
        return part

    def __setstate__(self, state: Any) -> None:
        self.state = state


@cache
def part_named(name: str) -> type[Part]:
    """Return the `Part` that stands for a class."""
    return type(name, (Part,), {})


def release_in(version: str) -> Release:
    """Return the first three numbers of a version."""
    return tuple(int(number) for number in re.findall(r"\d+", version)[:3])


def untested(what: str, saver: str, remedy: str) -> UnsupportedModelError:
    """Return the refusal of something that an earlier release saved."""
    return UnsupportedModelError(f"flatwood is not tested on {what} as {saver} saved it; {remedy}")


def converted_as_its_base(convert: Callable[[Any, Any], Any] | None = None) -> Callable[[Class], Class]:
    """Register a subclass with the fields of its last base, and by default with that one's converter."""

    def register(cls: Class) -> Class:
        for role in get_args(registry.Role):
            if found := registry.find(cls.__bases__[-1], role):
                registry.CONVERTERS[cls, role] = replace(
                    found[0], convert=convert or found[0].convert, kind=""
                )
        return cls

    return register
