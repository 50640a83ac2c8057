"""The rule that integrates a leaf's polynomial exactly."""

from functools import cache

from scipy.special import roots_legendre

from flatwood.ir.arrays import Floats


@cache
def gauss_legendre(n_points: int) -> tuple[Floats, Floats]:
    """Points and weights on (0, 1), each (n_points,), that are exact for paths of `2 * n_points` features."""
    roots, weights = roots_legendre(n_points)
    return (roots + 1) / 2, weights / 2
