"""Scores a data file with a compiled model, in bounded memory."""

from collections.abc import Iterator
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from flatwood.data.files import DataFile, FilePath, as_file
from flatwood.data.rows import RowReader
from flatwood.errors import UsageError
from flatwood.tools.answer_files import answer_writer

METHODS = ("predict", "predict_proba", "raw_scores", "decision_function", "score_samples", "transform")
# A block of short or sparse rows is small, but each row may get thousands of answers.
MAX_ANSWERS = 1 << 20


def predict(
    compiled: FilePath,
    data: DataFile | FilePath,
    output: FilePath | TextIO | None = None,
    *,
    method: str = "predict",
    explain: bool = False,
    n_jobs: int = 1,
) -> Any:
    """Score a data file, and return the answers or write one line for each row.

    For rows that are in memory, import or `load` the compiled file and call its own methods.

    compiled: the path of a compiled file.
    data: a CSV, TSV, Parquet, svmlight or text file, as a path or a `DataFile`.
    output: a path, which appears only once it is whole, or an open text file. The answers are then not
        held in memory, and None is returned.
    method: "predict", "predict_proba", "raw_scores", "decision_function", "score_samples" or
        "transform". For a model that ends in a transformer, "predict" means "transform".
    explain: give each column's SHAP value and then the expected value, for each raw score in turn.
    n_jobs: the threads to use; -1 is every core.
    """
    if n_jobs < -1:
        raise UsageError(f"expected n_jobs of 1 or more, or -1 for every core, got {n_jobs}")
    reader, data = RowReader.load(compiled), as_file(data)
    if method == "predict" and not hasattr(reader.predictor, "predict"):
        method = "transform"
    if method not in (offered := [name for name in METHODS if hasattr(reader.predictor, name)]):
        raise UsageError(f"{compiled} has no {method}; it has {', '.join(offered)}")
    if explain and not hasattr(reader.predictor, "shap_values"):
        raise UsageError(f"{compiled} was compiled without --explain; compile the model again with it")
    if explain and method not in ("predict", "raw_scores"):
        raise UsageError(f"--explain divides up the raw scores, not {method}; leave out --method")

    batches = _answers(reader, data, method, explain, n_jobs or 1)
    if output is None:
        return _joined(list(batches))
    with answer_writer(output, [compiled, data.path]) as write:
        for answers in batches:
            write(answers)
    return None


def _answers(reader: RowReader, data: DataFile, method: str, explain: bool, n_jobs: int) -> Iterator[Any]:
    predictor, widths = reader.predictor, reader.predictor.info["outputs"]
    width = widths["raw_scores"] * predictor.n_features_in_ if explain else widths[method]
    for block in reader.read(data, "shap_values" if explain else "raw_scores"):
        for rows in block.in_parts(MAX_ANSWERS // width + 1):
            with rows.located_errors():
                answers = getattr(predictor, "shap_values" if explain else method)(rows.X, n_jobs=n_jobs)
            yield _with_expected_values(answers, predictor.expected_value_) if explain else answers


def _with_expected_values(values: NDArray[Any], expected: Any) -> NDArray[Any]:
    """(rows, outputs * (columns + 1)) from (rows, columns) or (rows, columns, outputs)."""
    values = values.reshape(*values.shape[:2], -1)
    last = np.broadcast_to(expected, (len(values), 1, values.shape[2]))
    return (
        np.concatenate([values, last], axis=1, dtype=np.float64).transpose(0, 2, 1).reshape(len(values), -1)
    )


def _joined(batches: list[Any]) -> Any:
    if isinstance(batches[0], list):  # an array for each target
        return [np.concatenate(parts) for parts in zip(*batches, strict=True)]
    return np.concatenate(batches)
