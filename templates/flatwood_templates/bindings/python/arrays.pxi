# What arrays.h and score_array.h define.

from cpython.object cimport PyObject


cdef extern from "score_array.h":
    ctypedef struct numpy_array:
        char *data
        Py_ssize_t *shape
        Py_ssize_t *strides

    ctypedef struct array_plan:
        int64_t n_inputs, width, is_flat
        int64_t result_types[2]

    enum:
        FLOAT32, FLOAT64, INT32, INT64, INT8, INT16, OBJECT, OTHER_TYPE

    bint find_numpy()
    bint is_array(value)
    numpy_array *fields_of(array)
    int element_type(array, int ndim)
    const array_plan *unpack_plan(packed)
    bint view_array(const array_plan *plan, X, int ndim, flatwood_rows *rows)
    bint run_plan(const array_plan *plan, const flatwood_rows *rows, void *result, int32_t result_type,
                    int32_t n_threads)
    object score_array(packed, X, n_jobs)
