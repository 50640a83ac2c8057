"""How `flatwood predict` writes its answers."""

import csv
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from flatwood.data.streams import STANDARD_INPUT
from flatwood.errors import UsageError

SPREADSHEET_ENDINGS = {".csv": ",", ".tsv": "\t"}
BINARY_ENDINGS = (".parquet", ".gz", ".bz2", ".xz", ".zip", ".xlsx", ".npy", ".pkl", ".so")
FORMULA = re.compile(r"(?![-+][\d.]*\Z)[-+=@\t\r]")


@contextmanager
def answer_writer(output: Path | None, inputs: list[str]) -> Iterator[Callable[[Any], None]]:
    """Yields a function that writes a batch's answers. `output` appears only once it is whole."""
    if output is None:
        yield partial(_write, sys.stdout, None)
        return
    from flatwood.toolchain.publishing import check_destination, publish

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
