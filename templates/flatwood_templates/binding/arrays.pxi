# NumPy arrays, read and made directly. The buffer protocol and np.empty would double a one-row call.

from cpython.object cimport PyObject
from cpython.pycapsule cimport PyCapsule_GetPointer
from cpython.ref cimport Py_INCREF


cdef extern from *:
    """
    /* How an ndarray starts in NumPy's ABI versions 1 and 2. Its headers would tie us to one of them. */
    typedef struct {
        PyObject_HEAD
        char *data;
        int ndim;
        Py_ssize_t *shape, *strides;
        PyObject *base, *dtype;
        int flags;
    } numpy_array;
    enum { NUMPY_ALIGNED = 0x100, NUMPY_ABI_VERSION = 0, NUMPY_NEW_FROM_DESCR = 94 };
    """
    ctypedef struct numpy_array:
        char *data
        int ndim
        Py_ssize_t *shape
        Py_ssize_t *strides
        PyObject *dtype
        int flags

    enum:
        NUMPY_ALIGNED, NUMPY_ABI_VERSION, NUMPY_NEW_FROM_DESCR


ctypedef unsigned (*abi_version_function)() noexcept
ctypedef object (*new_array_function)(object, object, int, Py_ssize_t *, void *, void *, int, void *)

# The first four are the flatwood_type numbers.
cdef enum:
    FLOAT32, FLOAT64, INT32, INT64, INT8, INT16, OBJECT, OTHER_TYPE

cdef new_array_function new_from_descr = NULL
cdef object ndarray = None
cdef tuple dtypes


cdef bint find_numpy() except -1:
    """Whether this NumPy has an ABI that we know. Nothing below may be used unless it does."""
    global new_from_descr, ndarray, dtypes
    if new_from_descr:
        return True
    numpy = builtins.__import__("numpy")
    capsule = getattr(getattr(numpy.empty, "__self__", None), "_ARRAY_API", None)
    if capsule is None:
        return False
    cdef void **api = <void **>PyCapsule_GetPointer(capsule, NULL)
    if (<abi_version_function>api[<int>NUMPY_ABI_VERSION])() >> 24 > 2:
        return False
    ndarray, dtypes = numpy.ndarray, tuple(map(numpy.dtype, ("f4", "f8", "i4", "i8", "i1", "i2", "O")))
    new_from_descr = <new_array_function>api[<int>NUMPY_NEW_FROM_DESCR]
    return True


cdef inline numpy_array *fields_of(array) noexcept:
    return <numpy_array *><PyObject *>array


cdef int element_type(array, int ndim) except -1:
    """OTHER_TYPE, unless this is a plain, aligned array with `ndim` dimensions and one of `dtypes`."""
    if type(array) is not ndarray:
        return OTHER_TYPE
    if fields_of(array).ndim != ndim or not fields_of(array).flags & NUMPY_ALIGNED:
        return OTHER_TYPE
    dtype = <object>fields_of(array).dtype
    cdef int kind
    for kind in range(OTHER_TYPE):
        if dtype is dtypes[kind]:
            return kind
    # An unpickled array has a dtype object of its own.
    return dtypes.index(dtype) if dtype in dtypes else OTHER_TYPE


cdef object new_array(dtype, int ndim, Py_ssize_t *shape):
    Py_INCREF(dtype)  # NumPy takes this reference over.
    return new_from_descr(ndarray, dtype, ndim, shape, NULL, NULL, 0, NULL)
