"""Prints columns with PyArrow, to the same text as Python's csv module and several times faster.

It takes only numbers, and texts that need neither quotes nor a guard against spreadsheets.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

NOT_PLAIN = r'^$|^[-+=@]|[\x00-\x1f",]'
# In this range both Python and PyArrow print a number without an exponent.
SMALLEST, LARGEST = 1e-4, 1e9


def plain_lines(columns: Iterable[Any], delimiter: str) -> str | None:
    """A line for each row of these arrays or lists, or None if a cell is not plain."""
    texts = list(map(_texts, columns))
    if any(each is None for each in texts):
        return None
    lines = pc.binary_join_element_wise(*texts, delimiter) if len(texts) > 1 else texts[0]
    lines = lines.combine_chunks() if isinstance(lines, pa.ChunkedArray) else lines
    text: str = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")[0].as_py()
    return text + "\n"


def _texts(column: Any) -> Any:
    if isinstance(column, list):  # of JSON's values, whose types may differ
        return None
    if isinstance(column, np.ndarray):
        if column.dtype.kind == "f":
            return _floats(column.astype(np.float64))
        if column.dtype.kind not in "biu":
            column = column.tolist()
            if set(map(type, column)) != {str}:
                return None
        try:
            column = pa.array(column)
        except UnicodeError:
            return None
    kind = column.type
    if column.null_count:
        return None
    if pa.types.is_floating(kind):
        return _texts(np.asarray(column))
    if pa.types.is_boolean(kind):
        return pc.if_else(column, "True", "False")
    is_text = pa.types.is_string(kind) or pa.types.is_large_string(kind)
    if is_text and pc.any(pc.match_substring_regex(column, NOT_PLAIN)).as_py():
        return None
    return column.cast(pa.string()) if is_text or pa.types.is_integer(kind) else None


@np.errstate(invalid="ignore")
def _floats(numbers: NDArray[np.float64]) -> Any:
    """Both print the fewest digits that read back to the same bits, but PyArrow leaves out a last ".0"."""
    texts, size = pa.array(numbers).cast(pa.string()), np.abs(numbers)
    if (is_whole := numbers == np.rint(numbers)).any():
        texts = pc.binary_join_element_wise(texts, pc.if_else(is_whole, ".0", ""), "")
    if (is_other := ~((size >= SMALLEST) & (size < LARGEST) | (size == 0))).any():
        texts = pc.replace_with_mask(texts, is_other, pa.array(list(map(repr, numbers[is_other].tolist()))))
    return texts
