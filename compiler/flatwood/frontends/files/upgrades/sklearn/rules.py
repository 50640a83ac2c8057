"""How the upgrade of a class is declared, and what the upgrades share."""

from collections.abc import Callable
from typing import Any, TypeAlias

from sklearn._loss import loss as losses

from flatwood.errors import UnsupportedModelError
from flatwood.frontends.files.upgrades import sklearn_classes as earlier
from flatwood.frontends.files.upgrades.state import Part, Release

Upgrade: TypeAlias = Callable[[Any, Release], None]

# Only its link takes part in an answer, so one loss serves for all that share a link.
_LOSSES = {
    "HalfBinomialLoss": "BinaryCrossEntropy BinomialDeviance HalfBinomialLoss",
    "HalfMultinomialLoss": "CategoricalCrossEntropy HalfMultinomialLoss MultinomialDeviance",
    "ExponentialLoss": "ExponentialLoss",
    "HalfPoissonLoss": "HalfGammaLoss HalfPoissonLoss HalfTweedieLoss LogLink Poisson",
    "HalfSquaredError": """AbsoluteError HalfSquaredError HalfTweedieLossIdentity HuberLoss HuberLossFunction
    IdentityLink LeastAbsoluteDeviation LeastAbsoluteError LeastSquares LeastSquaresError PinballLoss
    QuantileLossFunction""",
}
UPGRADES: dict[str, Upgrade] = {}


def upgrade_of(names: str, needs: str = "") -> Callable[[Upgrade], Upgrade]:
    """Declare the upgrade of these classes. It is skipped for an object that lacks the field `needs`."""

    def declare(upgrade: Upgrade) -> Upgrade:
        def if_fitted(estimator: Any, release: Release) -> None:
            if not needs or needs in vars(estimator):
                upgrade(estimator, release)

        UPGRADES.update(dict.fromkeys(names.split(), if_fitted))
        return upgrade

    return declare


def fill(estimator: Any, **fields: Any) -> None:
    """Set those of the fields that it lacks."""
    vars(estimator).update(fields | vars(estimator))


def keep_arithmetic(estimator: Any) -> None:
    """Give it the subclass that answers as earlier releases did."""
    estimator.__class__ = getattr(earlier, type(estimator).__name__)


def loss_like(saved: Any, estimator: Any) -> Any:
    """Return an installed loss that has the link of a saved one."""
    name = next((name for name, like in _LOSSES.items() if type(saved).__name__ in like.split()), None)
    if not (name and isinstance(saved, Part)):
        raise UnsupportedModelError(f"its loss {type(saved).__name__} is unknown; fit it with a built-in one")
    options = {"n_classes": len(estimator.classes_)} if name == "HalfMultinomialLoss" else {}
    return getattr(losses, name)(**options)
