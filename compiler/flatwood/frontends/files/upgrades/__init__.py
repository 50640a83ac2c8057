"""Reads what an earlier release of a library saved, as an object that answers as it did then.

The saved fields are taken as data: no `__setstate__` sees them. They are rewritten as the installed release
keeps them, so the ordinary converters serve. Where the arithmetic has changed too, the object gets a
subclass that keeps the earlier one. Each library's module here offers

    restore(target, state: dict, upgrades: Upgrades) -> bool      False if the state needs no upgrade
"""

from importlib import import_module
from typing import Any

from flatwood.frontends.files.upgrades.state import Upgrades
from flatwood.frontends.subclasses import package_of


def restore(target: Any, state: Any, upgrades: Upgrades) -> bool:
    """Give a new object its saved state, if an earlier release saved that. Returns whether it did."""
    if not isinstance(state, dict):
        return False
    packages = {package_of(each) for each in type(target).__mro__}
    # A booster's wrapper derives from scikit-learn's classes too.
    for package in "lightgbm", "xgboost", "scipy", *(["sklearn"] if upgrades.sklearn else []):
        if package in packages:
            return bool(import_module(f"{__name__}.{package}").restore(target, state, upgrades))
    return False
