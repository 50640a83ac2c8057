"""Gaffke's (2005) bound on a mean, which holds for few values and for rare and skewed ones.

It is a quantile of the Bayesian bootstrap of the values and one more, which lies at their limit. For values
of 0 and 1 that is Clopper and Pearson's bound, and for many values it nears Student's. A saddlepoint
formula gives the quantile without resampling, so a far tail is as quick and as precise as a near one.
"""

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri

from flatwood.ir.arrays import Floats


def upper_bound(values: Floats, limit: float, risk: float) -> float:
    """A figure that is below the true mean in at most the share `risk` of samples.

    values: (units,) drawn independently.
    limit: the most that a value can be.
    """
    gaps = np.append(np.maximum(limit - values, 0), 0)
    if not gaps.any():
        return limit
    relative = gaps / gaps.mean()

    def weights(log_tilt: float) -> Floats:
        """The likeliest resample among those with its mean. A greater tilt gives a higher mean."""
        tilted = 1 / (1 + np.exp(log_tilt) * relative)
        return np.asarray(tilted / tilted.mean())

    def excess(log_tilt: float) -> float:
        """Barndorff-Nielsen's r*, the normal deviate of that resample, less the one that is sought."""
        found = weights(log_tilt)
        root = np.sqrt(-2 * np.log(found).sum())
        return float(root + np.log(np.linalg.norm(found - 1) / root) / root + ndtri(risk))

    # From a tenth of a standard error above the mean, to the limit itself.
    log_tilt = brentq(excess, np.log(0.1 / np.linalg.norm(relative - 1)), 100, xtol=1e-10)
    return float(limit - np.mean(weights(log_tilt) * gaps))
