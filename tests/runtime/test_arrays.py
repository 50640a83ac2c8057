import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_array_equal
from scipy import sparse

from flatwood_runtime import Predictor, load
from tests.support.runtime_models import ABSENT, forest, rows


def unaligned(X):
    moved = np.zeros(X.nbytes + 1, np.uint8)[1:].view(X.dtype).reshape(X.shape)
    moved[:] = X
    assert not moved.flags.aligned
    return moved


def field_of_records(X):
    records = np.zeros(X.shape, [("value", "f8"), ("flag", "f4")])
    records["value"] = X
    return records["value"]


LAYOUTS = {
    "fortran": np.asfortranarray,
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "strided": lambda X: np.repeat(np.repeat(X, 2, 0), 3, 1)[::2, ::3],
    "unaligned": unaligned,
    "record field": field_of_records,
    "read-only": lambda X: np.broadcast_to(X, X.shape),
    "subclass": lambda X: X.view(np.recarray),
    "unmasked": np.ma.array,
    "lists": np.ndarray.tolist,
    "tuple of arrays": tuple,
    "memoryview": memoryview,
    "csr": sparse.csr_array,
    "csc": sparse.csc_matrix,
    "integer coo": lambda X: sparse.coo_array(X.astype(np.int8)),
    "dok": sparse.dok_array,
    **{t: lambda X, t=t: X.astype(t) for t in ("f2", "f4", "f8", "g", ">f4", ">f8", ">i4", "u1", "i8", "O")},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_librarys_answer(model, layout):
    X = LAYOUTS[layout](rows())
    assert_array_equal(model("forest").predict_proba(X), forest().predict_proba(rows()), strict=True)
    assert_array_equal(model("forest").predict(X), forest().predict(rows()), strict=True)


@settings(max_examples=60)
@given(
    X=arrays.arrays(
        arrays.floating_dtypes(sizes=(32, 64)), (5, 8), elements={"min_value": -9, "max_value": 9}
    ),
    part=arrays.basic_indices((5, 8), min_dims=2, allow_ellipsis=False),
)
def test_any_view_is_read_in_place(model, X, part):
    if X[part].shape[1] >= 3:
        assert_array_equal(model("unnamed").predict(X[part]), X[part][:, :3])


@pytest.mark.parametrize("empty", [np.empty((0, 4)), [], sparse.csr_array((0, 4))], ids=type)
def test_no_rows(model, empty):
    assert model("forest").predict_proba(empty).shape == (0, 3)
    assert model("forest").predict(empty).shape == (0,)
    assert model("summing").rank(empty, qid=[], k=2).shape == (0,)


def test_masked_values_are_missing(model):
    X = np.ma.array([[1, 2, 3]], mask=[[0, 1, 0]])
    assert model("unnamed").predict(X).tolist() == [[1, ABSENT, 3]]
    assert model("unnamed").predict(list(X)).tolist() == [[1, ABSENT, 3]]
    assert model("unnamed").predict_one(X[0]) == [1, ABSENT, 3]


def test_integers_are_rounded_once_as_the_source_does(model):
    # Through float64, this would round down to a tie and then to even.
    awkward = 2**60 + 2**36 + 1
    assert model("coded").predict([[awkward, 0, 0]])[0, 0] == 2**60 + 2**37
    assert model("coded").predict_one([2**24 + 1, 0, 0])[0] == 2**24
    assert model("unnamed").predict_one([2**24 + 1, 0, 0])[0] == 2**24 + 1


def test_absent_entries_follow_the_schema(model):
    X = sparse.csr_array(([5.0, 0.0], [0, 2], [0, 2]), (1, 3))
    assert model("coded").predict(X).tolist() == [[5, ABSENT, 0]]
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int64)
    assert model("unnamed").predict(X).tolist() == [[5, 0, 0]]
    with pytest.raises(ValueError, match="takes no sparse input"):
        model("labelled").predict(sparse.csr_array((1, 5)))


@pytest.mark.parametrize(
    ("field", "damaged"),
    [
        ("indices", [0, 9]),
        ("indices", [-1, 2]),
        ("indices", [0]),
        ("indptr", [0, 3]),
        ("indptr", [0]),
        ("indptr", [2, 0]),
    ],
)
def test_malformed_csr_is_refused(model, field, damaged):
    X = sparse.csr_array(([5.0, 1.0], [0, 2], [0, 2]), (1, 4))
    model("forest").predict(X)  # from now on, this class of matrix is tried on the fast path
    setattr(X, field, np.array(damaged))
    with pytest.raises(ValueError, match="malformed"):
        model("forest").predict(X)


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csr_array])
def test_later_csr_matrices_are_answered_and_refused_as_the_first(model, kind):
    predict, X = model("forest").predict, kind(rows())
    long_indices, strided = X.copy(), X.copy()
    long_indices.indices, long_indices.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    strided.data = X.data.repeat(2)[::2]
    for matrix in X, X, X.astype(np.float32), X.astype(int), long_indices, strided:
        assert_array_equal(predict(matrix), forest().predict(rows()))
    assert predict(X[:0]).shape == (0,)
    with pytest.raises(ValueError, match="got 3"):
        predict(X[:, :3])
    with pytest.raises(ValueError, match="row 1, column 2"):
        predict(kind([[1, 0, 0, 0], [0, 0, np.inf, 0]]))


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.zeros(3), "got shape .3,.; pass one row to predict_one"),
        (np.zeros((1, 1, 3)), "expected 2-D input"),
        (np.zeros((1, 2)), "expected at least 3 columns, got 2"),
        (np.zeros((1, 3), complex), "column 0 holds complex128"),
        (np.zeros((1, 3), "M8[s]"), "column 0 holds datetime64"),
        ([[1, 2, 3], [1, 2]], "expected 3 values in row 1"),
        ([[1, 2, 3], [1, "two", 3]], "row 1, column 1: expected a number, got 'two'"),
        ([[1, 2, 3], [1, 2, None]], "row 1, column 2: the value is missing"),
        (np.array([[1, 2, 3], [1, 2, np.inf]]), "row 1, column 2: the value is infinite"),
        ({"a": [1], "b": [2], "c": [3]}, "knows no column names"),
    ],
)
def test_errors_name_the_cause(model, X, message):
    with pytest.raises(ValueError, match=message):
        model("unnamed").predict(X)


@pytest.mark.parametrize("X", [None, "rows.csv", 3, iter([])], ids=type)
def test_other_objects_are_refused(model, X):
    with pytest.raises(TypeError, match="expected an array"):
        model("unnamed").predict(X)


def halved(X, kind):
    """Each entry stored as two halves, with the columns in falling order."""
    major = X if kind is sparse.csr_array else X.T
    count, width = major.shape
    indices = np.tile(np.arange(width)[::-1], 2 * count)
    return kind((np.tile(major[:, ::-1] / 2, 2).ravel(), indices, np.arange(count + 1) * 2 * width), X.shape)


@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csc_array])
def test_trees_refuse_an_entry_that_is_stored_twice(model, kind):
    X, expected = halved(rows(), kind), forest().predict_proba(rows())
    for call in model("forest").predict_proba, model("forest").top_k, model("forest").apply:
        with pytest.raises(ValueError, match=r"row 0, column \d: it is stored twice; call X.sum_duplicates"):
            call(X)
    # Every library lets SciPy add those of a COO matrix.
    assert_array_equal(model("forest").predict_proba(entries := X.tocoo()), expected)
    assert entries.nnz == X.nnz == 2 * rows().size
    X.sum_duplicates()
    assert_array_equal(model("forest").predict_proba(X), expected)


def test_columns_may_be_stored_in_any_order(model):
    X = sparse.csr_array((rows()[:, ::-1].ravel(), np.tile([3, 2, 1, 0], 60), np.arange(61) * 4))
    assert_array_equal(model("forest").predict_proba(X), forest().predict_proba(rows()))
    assert X.indices[:4].tolist() == [3, 2, 1, 0]


@pytest.mark.parametrize(("name", "keys"), [("forest", {}), ("summing", {"refuses_repeats": True})])
def test_repeats_are_found_for_a_stored_file_whose_code_does_not_find_them(compiled, name, keys):
    current = load(compiled(name))
    schema = current._description["input"] | keys
    stored = Predictor(current._library, current._description | {"format": 1, "input": schema})
    X = sparse.csr_array((np.ones(6), [3, 1, 2, 2, 0, 2], [0, 2, 3, 6]), shape=(3, 4))
    assert stored.encode(X[:2]).shape == (2, 4)
    assert current.encode(X).shape == (3, 4)
    with pytest.raises(ValueError, match="row 2, column 2: it is stored twice"):
        stored.encode(X)
