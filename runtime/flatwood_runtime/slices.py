"""Scores a long batch in slices, since Python handles Ctrl-C only between native calls.

A row's answer does not depend on its batch, so the bits are those of one call.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from typing import Any

from flatwood_runtime.native import Array, Fault, Library, Rows

# The estimated work of a first slice: some 30 ms, so that an estimate may be ten times too low.
_FIRST_CYCLES = 100_000_000
# Later slices go by the clock.
_SLICE_SECONDS = 0.1
_MOST_GROWTH = 16
# The widest kernels take this many rows for the price of one.
_BLOCK_ROWS = 512


class Slicer:
    """The `score` and `top_k` of a `Library`, for one output and batches of any length.

    first_rows, first_values: the most rows, and stored values, in a first slice.
    """

    def __init__(self, library: Library, description: Mapping[str, Any], output: str) -> None:
        build, outputs = description["build"], description["outputs"]
        estimate = build.get("shap_row_cycles" if output == "shap_values" else "row_cycles")
        # Files of format version 1 hold no estimates.
        row_cycles = (estimate or 100 * build["trees"]) + 20 * outputs[output]["width"]
        value_cycles = build.get("value_cycles", 4) + outputs["raw_scores"]["width"] // 8
        self._library = library
        self.first_rows: int = _FIRST_CYCLES // row_cycles + 1
        self.first_values: int = _FIRST_CYCLES // value_cycles + 1

    def library_for(self, rows: Rows) -> Library | Slicer:
        """The library itself if the rows fit in one slice."""
        is_short = rows.shape[0] <= self.first_rows and _size_of(rows) <= self.first_values
        return self._library if is_short else self

    def score(self, output: int, rows: Rows, result: Array, result_type: int, n_jobs: int) -> Fault | None:
        """See `Library.score`."""
        score = self._library.score
        return self._run(rows, lambda part, at: score(output, part, result[at], result_type, n_jobs))

    def top_k(
        self, output: int, rows: Rows, allowed: Array | None, positions: Array, scores: Array, n_jobs: int
    ) -> Fault | None:
        """See `Library.top_k`."""
        top_k = self._library.top_k
        return self._run(
            rows, lambda part, at: top_k(output, part, allowed, positions[at], scores[at], n_jobs)
        )

    def _run(self, rows: Rows, call: Callable[[Rows, slice], Fault | None]) -> Fault | None:
        start, scale = 0, 1.0
        while start < rows.shape[0]:
            at, began = slice(start, start + self._count(rows, start, scale)), time.perf_counter()
            if fault := call(_part(rows, at), at):
                status, row, column = fault
                return status, start + row, column
            seconds = max(time.perf_counter() - began, _SLICE_SECONDS / _MOST_GROWTH)
            start, scale = at.stop, max(1.0, scale * _SLICE_SECONDS / seconds)
        return None

    def _count(self, rows: Rows, start: int, scale: float) -> int:
        """How many rows, from `start`, hold `scale` times the work of a first slice."""
        count, n_values = int(scale * self.first_rows), int(scale * self.first_values)
        if rows.row_starts is None:
            count = min(count, n_values * rows.shape[0] // _size_of(rows))
        else:
            starts = rows.row_starts[start : start + count + 1]
            # In the array's own type, or NumPy would convert the array.
            last = starts.dtype.type(min(int(starts[0]) + n_values, len(rows.values)))
            count = int(starts.searchsorted(last, "right")) - 1
        left = rows.shape[0] - start
        return left if count >= left else count - count % _BLOCK_ROWS or max(count, 1)


def _size_of(rows: Rows) -> int:
    """How many values and bytes of text the rows hold."""
    return rows.values.size + (len(rows.texts[0]) if rows.texts else 0)


def _part(rows: Rows, at: slice) -> Rows:
    if rows.row_starts is None:
        return Rows(rows.values[at], rows.float32_groups, texts=rows.texts)
    starts = rows.row_starts[at.start : at.stop + 1]
    return Rows(
        rows.values, rows.float32_groups, (len(starts) - 1, rows.shape[1]), starts, rows.column_indices
    )
