"""The converters of scikit-learn's estimators. Importing a module registers those that it holds."""

import pkgutil
from importlib import import_module

for _module in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")
