"""SciPy's splines, which a SplineTransformer holds, and whose layout changes from release to release."""

from typing import Any

from flatwood.frontends.files.upgrades.state import State, Upgrades


def restore(target: Any, state: State, upgrades: Upgrades) -> bool:
    """Make a spline anew from its knots and coefficients."""
    if type(target).__name__ != "BSpline":
        return False
    saved = {name.lstrip("_"): value for name, value in state.items()}
    spline = type(target).construct_fast(*(saved[name] for name in ("t", "c", "k", "extrapolate", "axis")))
    vars(target).update(vars(spline))
    return True
