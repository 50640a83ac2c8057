"""Writes a model's answers as lines of text."""

import csv
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from flatwood.data.files import FilePath
from flatwood.errors import UsageError

SPREADSHEET_ENDINGS = {".csv": ",", ".tsv": "\t"}
BINARY_ENDINGS = (".parquet", ".gz", ".bz2", ".xz", ".zip", ".xlsx", ".npy", ".pkl", ".so")
FORMULA = re.compile(r"(?![-+][\d.]*\Z)[-+=@\t\r]")


@contextmanager
def answer_writer(output: FilePath | TextIO, inputs: Iterable[FilePath]) -> Iterator[Callable[[Any], None]]:
    """Yield a function that writes a batch's answers. A path appears only once it is whole."""
    if not isinstance(output, str | os.PathLike):
        yield partial(_write, output, None)
        return
    from flatwood.toolchain.outputs import check_output, replacing  # which imports the compiler

    check_output(path := Path(output), inputs)
    if path.suffix.lower() in BINARY_ENDINGS:
        raise UsageError(f"the output is plain text; name it {path.stem.partition('.')[0]}.csv")
    with (
        replacing(path) as draft,
        draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        yield partial(_write, file, SPREADSHEET_ENDINGS.get(path.suffix.lower()))


def _write(file: TextIO, spreadsheet_delimiter: str | None, answers: Any) -> None:
    """Python prints the shortest text that reads back as the same float64, which holds any float32."""
    matrix = np.hstack(answers) if isinstance(answers, list) else answers.reshape(len(answers), -1)
    lines = (matrix.astype(str) if matrix.dtype.kind in "SmM" else matrix).tolist()
    if spreadsheet_delimiter and matrix.dtype.kind in "OSU":
        lines = [[_as_text(cell) for cell in line] for line in lines]
    csv.writer(file, delimiter=spreadsheet_delimiter or ",", lineterminator="\n").writerows(lines)
    file.flush()


def _as_text(cell: Any) -> Any:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell
