"""Compiles trained forests and linear models to one fast, importable file."""

# The compiler is imported on first use, so that the command line and unpickling our estimators start quickly.
from __future__ import annotations

import os
import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from flatwood.errors import FlatwoodError

if TYPE_CHECKING:
    from flatwood.lowering import Strategy
    from flatwood_runtime import Predictor

__all__ = ["FlatwoodError", "compile", "verify"]
__version__ = "0.1.0"


def compile(
    model: object,
    output: str | os.PathLike[str],
    *,
    strategy: Strategy = "auto",
    tags: Mapping[str, str] | None = None,
    python: bool = True,
    emit_source: str | os.PathLike[str] | None = None,
    prefix: str = "flatwood",
    trust_pickle: bool = False,
    explain: bool = False,
    data: Any = None,
) -> Predictor:
    """Compiles a fitted model, or a file that holds one, to `output`, and returns it loaded.

    The file appears only after its answers have been checked against the model's. `data` adds rows
    of your own to that check: an array, a table or a data file's path. The other options are those of
    `flatwood compile`.
    """
    from flatwood.driver import BuildOptions, build
    from flatwood_runtime import load

    options = BuildOptions(
        strategy,
        tags or {},
        python,
        emit_source=emit_source,
        prefix=prefix,
        trust_pickle=trust_pickle,
        explain=explain,
        data=data,
    )
    for note in build(model, output, options).notes:
        warnings.warn(note, stacklevel=2)
    return load(output)


def verify(model: object, predictor: object, X: Any = None) -> None:
    """Raises an AssertionError that names the first row on which `predictor` and `model` differ.

    predictor: a compiled file's path, its imported module, or a loaded predictor.
    X: rows to compare on, besides those made to sit on the model's thresholds.
    """
    from flatwood import checking

    checking.verify(model, predictor, X)
