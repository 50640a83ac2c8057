"""Counts a file's missing values and unknown categories, which a model scores without complaint."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

from flatwood.errors import Place

MAX_COLUMNS_REPORTED = 20


class UnknownValues:
    """Adds up the predictor's `audit` over a file, and keeps each column's first unknown category.

    categories: for each column whose categories the model knows by value, those values.
    """

    def __init__(self, predictor: Any, categories: Mapping[int, list[Any]]) -> None:
        self._predictor, self._categories = predictor, categories
        self._counts: dict[str | int, Counter[str]] = {}
        self._examples: dict[str | int, str] = {}
        self.n_rows = 0

    def add(self, X: Any, place: Callable[[int], Place]) -> None:
        """Count one block of rows."""
        self.n_rows += X.shape[0]
        for key, counts in self._predictor.audit(X).items():
            self._counts.setdefault(key, Counter()).update(counts)
            if counts["unknown"] and key not in self._examples and hasattr(X, "column_names"):
                column = key if isinstance(key, int) else X.column_names.index(key)
                self._examples[key] = self._find_example(X, column, place)

    def report(self, note: Callable[[str], None]) -> None:
        """Give `note` a line for each column that held any."""
        # Unknown categories come first: they are the likelier mistake.
        columns = sorted(self._counts.items(), key=lambda item: not item[1]["unknown"])
        for key, counts in columns[:MAX_COLUMNS_REPORTED]:
            found = " and ".join(f"{count:,} {kind}" for kind, count in counts.items() if count)
            name = repr(key) if isinstance(key, str) else key + 1
            note(f"column {name}: {found} in {self.n_rows:,} rows{self._examples.get(key, '')}")
        if len(columns) > MAX_COLUMNS_REPORTED:
            note(f"and missing or unknown values in {len(columns) - MAX_COLUMNS_REPORTED:,} more columns")

    def _find_example(self, table: Any, column: int, place: Callable[[int], Place]) -> str:
        if column not in self._categories:
            return ""
        known, values = set(self._categories[column]), table.column(column).to_pylist()
        for row, value in enumerate(values):
            if value is not None and value == value and value not in known:
                alike = (k for k in known if _folded(k) == _folded(value))
                hint = "".join(f", where the model knows {text!a}" for text in sorted(alike, key=str)[:1])
                return f"; the first unknown is {value!r:.60} ({place(row)}){hint}"
        return ""


def _folded(value: object) -> str:
    return unicodedata.normalize("NFKC", str(value)).strip().casefold()
