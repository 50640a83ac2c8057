"""PyArrow's lines are those of the csv module, or there are none."""

import csv
import io

import numpy as np
import pyarrow as pa
import pytest

from flatwood.tools.answer_files import MANY_ROWS, answer_writer
from flatwood.tools.plain_lines import plain_lines

rng = np.random.default_rng(0)
EDGES = np.array([0.0, 1e-4, 1e-5, 0.1, 1, 1e9, 1e10, 1e15, 1e16, 1e22, 5e-324, np.inf, np.nan])
PLAIN = {
    "edges": np.concatenate([EDGES, -EDGES, np.nextafter(EDGES, 0), np.nextafter(EDGES, 1e300)]),
    "any bits": rng.integers(2**64, size=2000, dtype=np.uint64).view(np.float64),
    "each size": rng.normal(size=20_000) * 10.0 ** rng.integers(-6, 12, 20_000),
    "few digits": rng.integers(-5000, 5000, 2000) / 100,
    "float32": rng.normal(size=2000).astype(np.float32),
    "integers": np.array([0, -7, 2**63 - 1]),
    "booleans": np.array([True, False]),
    "labels": np.array(["sold", "Malmö", " a b "]),
    "objects": np.array(["a", "b"], object),
    "Arrow texts": pa.chunked_array([["a", "b"], ["c"]], pa.large_string()),
    "Arrow floats": pa.chunked_array([[0.1], [2]], pa.float32()),
}


@pytest.mark.parametrize("delimiter", ",\t")
@pytest.mark.parametrize("name", PLAIN)
def test_the_text_is_the_csv_module_s(name, delimiter):
    column, expected = PLAIN[name], io.StringIO()
    cells = column.tolist() if isinstance(column, np.ndarray) else column.to_pylist()
    csv.writer(expected, delimiter=delimiter, lineterminator="\n").writerows(enumerate(cells))
    assert plain_lines([np.arange(len(column)), column], delimiter) == expected.getvalue()


@pytest.mark.parametrize("cell", ["", "a,b", 'a"', "a\nb", "a\tb", "=1+1", "-1", "\ud800", None, 7])
def test_one_odd_cell_leaves_a_long_batch_to_the_csv_module(cell):
    column = np.array(["a"] * MANY_ROWS + [cell], object)
    assert plain_lines([column], ",") is None
    written, expected = io.StringIO(), io.StringIO()
    with answer_writer(written, "csv", [], print) as write:
        write({"label": column[:-1]})
        write({"label": column})
    csv.writer(expected, lineterminator="\n").writerows(zip(["label", *column[:-1], *column]))
    assert written.getvalue() == expected.getvalue()
