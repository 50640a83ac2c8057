"""What `flatwood predict --explain` prints."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from flatwood.cli.compiled import CompiledFile
from flatwood.data.rows import Rows
from flatwood.errors import UsageError
from flatwood.ir.arrays import Floats

# A block of sparse rows is small, but its contributions are dense.
MAX_CELLS = 1 << 20


def check_explains(file: CompiledFile, path: Path, method: str) -> None:
    if not hasattr(file.predictor, "shap_values"):
        raise UsageError(f"{path} was compiled without --explain; compile the model again with it")
    if method not in ("predict", "raw_scores"):
        raise UsageError(f"--explain divides up the raw scores, not {method}; leave out --method")


def contributions(file: CompiledFile, rows: Rows, n_jobs: int) -> Iterator[Floats]:
    """(rows, outputs, columns + 1), some rows at a time. Each output ends with its expected value."""
    predictor = file.predictor
    expected = np.atleast_1d(predictor.expected_value_)
    size = MAX_CELLS // (predictor.n_features_in_ * len(expected)) + 1
    for start in range(0, rows.X.shape[0], size):
        values = predictor.shap_values(rows.X[start : start + size], n_jobs=n_jobs)
        lines = np.empty((len(values), len(expected), predictor.n_features_in_ + 1))
        lines[..., :-1] = values.reshape(len(values), -1, len(expected)).transpose(0, 2, 1)
        lines[..., -1] = expected
        yield lines
