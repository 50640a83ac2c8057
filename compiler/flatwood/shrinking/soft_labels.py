"""A loss by which scikit-learn's boosted classifier learns from probabilities, not only from labels."""

from typing import Any

import numpy as np
from sklearn._loss import HalfBinomialLoss, HalfMultinomialLoss

from flatwood.ir.arrays import Floats, Ints


def loss_toward(probabilities: Floats, y: Ints) -> Any:
    """The log loss against `probabilities`, (rows, classes), for a classifier that is fitted to `y`.

    Its gradient is the predicted probability less the true one, so other targets only shift it.
    """
    n_classes = probabilities.shape[1]
    shift = (y[:, None] == np.arange(n_classes)) - probabilities / probabilities.sum(axis=1, keepdims=True)
    loss = _Binomial() if n_classes == 2 else _Multinomial(n_classes=n_classes)
    loss.shift = shift[:, 1] if n_classes == 2 else shift
    return loss


class _Shifted:
    shift: Floats

    def gradient_hessian(self, **arguments: Any) -> None:
        super().gradient_hessian(**arguments)  # type: ignore[misc]
        arguments["gradient_out"] += self.shift


class _Binomial(_Shifted, HalfBinomialLoss):  # type: ignore[misc]
    pass


class _Multinomial(_Shifted, HalfMultinomialLoss):  # type: ignore[misc]
    pass
