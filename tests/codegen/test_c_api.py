"""Mistakes in a call come back as a status."""

import mmap
import re

import cffi
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from flatwood.codegen.header import public_header
from flatwood_runtime import load
from tests.support.deployed_models import numbers
from tests.support.runtime_models import import_file


@pytest.fixture(scope="module")
def api(release):
    ffi = cffi.FFI()
    ffi.cdef(re.sub(r"#ifdef __cplusplus\n.*\n|#.*", "", public_header("boosted")))
    return ffi, ffi.dlopen(str(release("explained").library))


def score(api, output="PREDICT", result_type="FLOAT64", **changes):
    """Scores three rows. Returns the status, the fault and the result."""
    ffi, library = api
    fields = {
        "values": numbers()[:3],
        "value_type": 1,
        "n_rows": 3,
        "n_columns": 4,
        "row_stride": 4,
        "column_stride": 1,
    }
    fields |= changes
    pointers = {
        name: ffi.from_buffer(array) for name, array in fields.items() if isinstance(array, np.ndarray)
    }
    rows = ffi.new(
        "flatwood_rows *", {name: value for name, value in (fields | pointers).items() if value is not None}
    )
    result, fault = np.zeros(3), ffi.new("flatwood_fault *")
    output, result_type = (getattr(library, f"FLATWOOD_{name}", 99) for name in (output, result_type))
    status = library.boosted_score(output, rows, ffi.from_buffer(result), result_type, ffi.NULL, fault)
    name = ffi.string(ffi.cast("flatwood_status", status)).removeprefix("FLATWOOD_")
    return name, (fault.row, fault.column), result


def csr(starts=(0, 1, 2, 3), columns=(3, 0, 1), **changes):
    indices = {"row_starts": np.array(starts, np.int32), "column_indices": np.array(columns, np.int32)}
    return {"values": np.ones(3), "index_type": 2, "n_stored": 3, **indices, **changes}


def test_dense_strided_and_sparse_rows(api, release):
    model, X = release("explained").model, numbers()
    assert_array_equal(score(api)[2], model.predict(X[:3]))
    assert_array_equal(score(api, values=X, row_stride=1, column_stride=8)[2], model.predict(X[:8:2, :3].T))
    assert_array_equal(score(api, **csr())[2], model.predict(np.eye(4)[[3, 0, 1]]))
    assert score(api, values=None, n_rows=0)[0] == "OK"


@pytest.mark.parametrize("strides", [(0, 0), (4, 0), (0, 1)])
def test_unset_strides_mean_contiguous_rows(api, release, strides):
    scores = score(api, row_stride=strides[0], column_stride=strides[1])[2]
    assert_array_equal(scores, release("explained").model.predict(numbers()[:3]))


@pytest.mark.parametrize("part", [np.s_[:1, :], np.s_[:3, :1], np.s_[:1, :1]])
def test_broadcast_rows(api, release, part):
    X = np.broadcast_to(numbers()[part], (3, 4))
    built, (down, across) = release("explained"), np.floor_divide(X.strides, 8).tolist()
    expected = built.model.predict(X)
    fields = {"row_stride": down, "column_stride": across, "index_type": api[1].FLATWOOD_BROADCAST}
    assert_array_equal(score(api, **fields)[2], expected)
    for predictor in load(built.library), import_file(built.library):
        assert_array_equal(predictor.predict(X), expected)
        # A precision group sends the rows the long way.
        assert_array_equal(predictor.score_encoded("predict", X, float32_groups=1), expected)


@pytest.mark.parametrize("index_type", [np.int32, np.int64])
def test_a_sparse_row_is_refused_just_if_it_repeats_a_column(api, release, index_type):
    rng, starts = np.random.default_rng(0), np.array([0, 3, 3, 5], index_type)
    for _ in range(100):
        columns, values = rng.integers(0, 4, 5).astype(index_type), rng.normal(size=5)
        indices = {"row_starts": starts, "column_indices": columns, "index_type": 2 + starts.itemsize // 8}
        status, (row, column), scores = score(api, values=values, n_stored=5, **indices)
        X = sparse.csr_array((values, columns, starts), (3, 4))
        if len(set(columns[:3])) + len(set(columns[3:])) == 5:
            assert_array_equal(scores, release("explained").model.predict(X.toarray()))
        else:
            assert status == "REPEATED_COLUMN"
            assert (columns[starts[row] : starts[row + 1]] == column).sum() > 1


@pytest.mark.parametrize(
    ("changes", "status", "fault"),
    [
        ({"values": None}, "BAD_ARGUMENT", (-1, -1)),
        ({"n_rows": -1}, "BAD_ARGUMENT", (-1, -1)),
        ({"value_type": 2}, "BAD_ARGUMENT", (-1, -1)),
        ({"value_type": 4}, "BAD_ARGUMENT", (-1, -1)),
        ({"output": "PREDICT_PROBA"}, "BAD_ARGUMENT", (-1, -1)),
        ({"output": "SHAP_VALUES"}, "BAD_ARGUMENT", (-1, -1)),
        ({"output": "unknown"}, "BAD_ARGUMENT", (-1, -1)),
        ({"result_type": "TEXT"}, "BAD_ARGUMENT", (-1, -1)),
        ({"result_type": "INT64"}, "BAD_ARGUMENT", (-1, -1)),
        ({"row_stride": 1, "column_stride": 0}, "BAD_ARGUMENT", (-1, -1)),
        ({"row_stride": 0, "column_stride": 3}, "BAD_ARGUMENT", (-1, -1)),
        (csr(row_starts=None), "BAD_ARGUMENT", (-1, -1)),
        ({"n_columns": 3}, "WRONG_WIDTH", (-1, -1)),
        ({"values": np.where(np.arange(12) == 6, np.nan, 0)}, "MISSING_VALUE", (1, 2)),
        ({"values": np.where(np.arange(12) == 9, 1e300, 0)}, "VALUE_TOO_LARGE", (2, 1)),
        (csr(index_type=0), "BAD_ARGUMENT", (-1, -1)),
        (csr(column_indices=None), "BAD_ARGUMENT", (-1, -1)),
        (csr(columns=(0, 4, 1)), "BAD_SPARSE", (1, -1)),
        (csr(columns=(0, 1, -1)), "BAD_SPARSE", (2, -1)),
        (csr(starts=(0, 2, 1, 3)), "BAD_SPARSE", (1, -1)),
        (csr(starts=(0, 1, 2, 4)), "BAD_SPARSE", (2, -1)),
    ],
)
def test_each_mistake_has_its_status(api, changes, status, fault):
    assert score(api, **changes)[:2] == (status, fault)


def test_rows_may_end_where_they_did_before_text_columns(api, release):
    """A program that was compiled with such a header passes a shorter structure. Here, no page follows it."""
    (ffi, library), X, scores = api, numbers()[:3], np.zeros(3)
    system = cffi.FFI()
    system.cdef("int mprotect(void *, size_t, int);")
    pages = ffi.from_buffer(mmap.mmap(-1, 2 * mmap.PAGESIZE))
    assert not system.dlopen(None).mprotect(pages + mmap.PAGESIZE, mmap.PAGESIZE, 0)
    rows = ffi.cast("flatwood_rows *", pages + mmap.PAGESIZE - 80)
    rows.values, rows.value_type, rows.n_rows, rows.n_columns = ffi.from_buffer(X), 1, 3, 4
    assert not library.boosted_score(1, rows, ffi.from_buffer(scores), 1, ffi.NULL, ffi.NULL)
    assert_array_equal(scores, release("explained").model.predict(X))


def test_null_pointers(api):
    ffi, library = api
    assert (
        library.boosted_score(0, ffi.NULL, ffi.NULL, 1, ffi.NULL, ffi.NULL) == library.FLATWOOD_BAD_ARGUMENT
    )
    assert library.boosted_top_k(0, ffi.NULL, ffi.NULL, ffi.NULL, ffi.NULL) == library.FLATWOOD_BAD_ARGUMENT
    assert library.boosted_encode(0, ffi.NULL, 1, ffi.NULL) == library.FLATWOOD_BAD_ARGUMENT
