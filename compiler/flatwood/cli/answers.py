"""What `flatwood predict` prints: the answers, and a count of the values that were missing or unknown."""

import csv
import os
import re
import shutil
import sys
import tempfile
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from flatwood.cli.compiled import CompiledFile
from flatwood.cli.console import note
from flatwood.data.rows import Rows
from flatwood.data.streams import STANDARD_INPUT
from flatwood.errors import UsageError

SPREADSHEET_ENDINGS = {".csv": ",", ".tsv": "\t"}
BINARY_ENDINGS = (".parquet", ".gz", ".bz2", ".xz", ".zip", ".xlsx", ".npy", ".pkl", ".so")
FORMULA = re.compile(r"(?![-+][\d.]*\Z)[-+=@\t\r]")
MAX_COLUMNS_REPORTED = 20


@contextmanager
def answer_writer(output: Path | None, inputs: list[str]) -> Iterator[Callable[[Any], None]]:
    """Yields a function that writes a batch's answers. `output` appears only once it is whole."""
    if output is None:
        yield partial(_write, sys.stdout, None)
        return
    from flatwood.publishing import check_destination, publish

    check_destination(output, None)
    for name in inputs if output.exists() else ():
        status = os.fstat(0) if name == STANDARD_INPUT else Path(name).stat()
        if os.path.samestat(status, output.stat()):
            raise UsageError(f"the output {output} is also an input; choose another name")
    if output.suffix.lower() in BINARY_ENDINGS:
        raise UsageError(f"the output is plain text; name it {output.stem.partition('.')[0]}.csv")
    with tempfile.TemporaryDirectory(prefix=".flatwood-", dir=output.parent) as directory:
        draft = Path(directory, "answers")
        with draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            yield partial(_write, file, SPREADSHEET_ENDINGS.get(output.suffix.lower()))
        if output.exists():
            shutil.copymode(output, draft)
        publish(draft, output)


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


class Audit:
    """Adds up the predictor's `audit` over a file, and keeps each column's first unknown category."""

    def __init__(self, file: CompiledFile) -> None:
        self._file = file
        self._counts: dict[str | int, Counter[str]] = {}
        self._examples: dict[str | int, str] = {}
        self.n_rows = 0

    def add(self, rows: Rows) -> None:
        self.n_rows += rows.X.shape[0]
        for key, counts in self._file.predictor.audit(rows.X).items():
            self._counts.setdefault(key, Counter()).update(counts)
            if counts["unknown"] and key not in self._examples and hasattr(rows.X, "column_names"):
                column = key if isinstance(key, int) else rows.X.column_names.index(key)
                self._examples[key] = self._find_example(rows, column)

    def report(self) -> None:
        # Unknown categories come first: they are the likelier mistake.
        columns = sorted(self._counts.items(), key=lambda item: not item[1]["unknown"])
        for key, counts in columns[:MAX_COLUMNS_REPORTED]:
            found = " and ".join(f"{count:,} {kind}" for kind, count in counts.items() if count)
            name = repr(key) if isinstance(key, str) else key + 1
            note(f"column {name}: {found} in {self.n_rows:,} rows{self._examples.get(key, '')}")
        if len(columns) > MAX_COLUMNS_REPORTED:
            note(f"and missing or unknown values in {len(columns) - MAX_COLUMNS_REPORTED:,} more columns")

    def _find_example(self, rows: Rows, column: int) -> str:
        if self._file.encodings[column] == "hashed":
            return ""
        known, values = set(self._file.categories[column]), rows.X.column(column).to_pylist()
        for row, value in enumerate(values):
            if value is not None and value == value and value not in known:
                alike = (k for k in known if _folded(k) == _folded(value))
                hint = "".join(f", where the model knows {text!a}" for text in sorted(alike, key=str)[:1])
                return f"; the first unknown is {value!r:.60} ({rows.place(row)}){hint}"
        return ""


def _folded(value: object) -> str:
    return unicodedata.normalize("NFKC", str(value)).strip().casefold()
