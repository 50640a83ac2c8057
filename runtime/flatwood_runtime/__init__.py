"""Loads and calls models compiled by flatwood. Needs NumPy and cffi, and no compiler."""

from flatwood_runtime.errors import InputError
from flatwood_runtime.files import LoadError, read_info
from flatwood_runtime.loader import load
from flatwood_runtime.predictor import Predictor

__all__ = ["InputError", "LoadError", "Predictor", "load", "read_info"]
