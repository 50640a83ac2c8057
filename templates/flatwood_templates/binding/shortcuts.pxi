# Short ways for the commonest calls, which would otherwise spend longer in Python than in the model.
# A shortcut never raises an error of its own: whatever is unusual or refused goes to the Predictor.

from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.object cimport PyObject
from cpython.pycapsule cimport PyCapsule_GetPointer
from cpython.ref cimport Py_INCREF
from libc.math cimport INFINITY, NAN
from libc.string cimport memcpy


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

    bint PyFloat_Check(object)


ctypedef unsigned (*abi_version_function)() noexcept
ctypedef object (*new_array_function)(object, object, int, Py_ssize_t *, void *, void *, int, void *)

cdef enum:
    # Below this many values and tree tests, taking the GIL back costs more than other threads gain.
    BRIEF_WORK = 2048
    # float32 holds every integer up to this, so no rounding rule applies.
    EXACT_INTEGERS = 1 << 24

cdef new_array_function new_from_descr = NULL
cdef object ndarray
cdef tuple dtypes  # by flatwood_type


cdef bint find_numpy() except -1:
    """Whether this NumPy has an ABI that we know."""
    global new_from_descr, ndarray, dtypes
    numpy = builtins.__import__("numpy")
    capsule = getattr(getattr(numpy.empty, "__self__", None), "_ARRAY_API", None)
    if capsule is None:
        return False
    cdef void **api = <void **>PyCapsule_GetPointer(capsule, NULL)
    if (<abi_version_function>api[<int>NUMPY_ABI_VERSION])() >> 24 > 2:
        return False
    ndarray, dtypes = numpy.ndarray, _import("flatwood_runtime.native").TYPES
    new_from_descr = <new_array_function>api[<int>NUMPY_NEW_FROM_DESCR]
    return True


cdef object new_array(dtype, int ndim, Py_ssize_t *shape):
    Py_INCREF(dtype)  # NumPy takes this reference over.
    return new_from_descr(ndarray, dtype, ndim, shape, NULL, NULL, 0, NULL)


cdef inline char *data_of(array) noexcept:
    return (<numpy_array *><PyObject *>array).data


cdef class Shortcut:
    """Stands in for one method of the Predictor."""

    cdef dict __dict__
    cdef object module, general, classes
    cdef int32_t output
    cdef int32_t result_types[2]  # by the rows' flatwood_type
    cdef Py_ssize_t n_inputs, width, work_per_row, label_size
    cdef bint flat, takes_arrays, labels_are_objects

    def __init__(self, module, predictor, name, answer):
        self.module, self.general = module, getattr(predictor, name)
        self.__name__, self.__doc__, self.__wrapped__ = name, self.general.__doc__, self.general
        self.output, self.width, self.flat = answer.number, answer.width, answer.flat
        self.result_types = [answer.type_for(-1), answer.type_for(0)]
        self.n_inputs, self.takes_arrays = predictor.n_features_in_, not predictor._inputs.encoded_columns
        self.work_per_row = self.n_inputs + 16 * predictor._description["build"].get("trees", 0)
        if answer.labels:
            self.classes = predictor.classes_
            self.label_size, self.labels_are_objects = self.classes.itemsize, self.classes.dtype.hasobject

    def __reduce__(self):
        return getattr, (self.module, self.__name__)

    def __repr__(self):
        return repr(self.general)

    cdef bint view(self, X, int ndim, flatwood_rows *rows) except -1:
        """Point `rows` at X, if it is an array that C can read as it stands."""
        if type(X) is not ndarray or not self.takes_arrays:
            return False
        cdef numpy_array *array = <numpy_array *><PyObject *>X
        if array.ndim != ndim or array.shape[ndim - 1] != self.n_inputs or not array.flags & NUMPY_ALIGNED:
            return False
        cdef object dtype = <object>array.dtype
        cdef bint narrow = dtype is dtypes[FLATWOOD_FLOAT32]
        if not narrow and dtype is not dtypes[FLATWOOD_FLOAT64]:
            narrow = dtype == dtypes[FLATWOOD_FLOAT32]  # An unpickled array has a dtype of its own.
            if not narrow and dtype != dtypes[FLATWOOD_FLOAT64]:
                return False
        rows.values, rows.value_type = array.data, FLATWOOD_FLOAT32 if narrow else FLATWOOD_FLOAT64
        rows.float32_groups = <uint64_t>-1 if narrow else 0
        rows.n_rows, rows.n_columns = array.shape[0] if ndim == 2 else 1, self.n_inputs
        rows.row_stride = array.strides[0] >> (3 - narrow)
        rows.column_stride = array.strides[ndim - 1] >> (3 - narrow)
        return rows.n_rows > 0

    cdef bint score(self, const flatwood_rows *rows, void *result, int32_t result_type) noexcept:
        if rows.n_rows * self.work_per_row < BRIEF_WORK:
            return not binding_score(self.output, rows, result, result_type, NULL, NULL)
        with nogil:
            return not binding_score(self.output, rows, result, result_type, NULL, NULL)


cdef class BatchShortcut(Shortcut):
    def __call__(self, X, *, n_jobs=1):
        cdef flatwood_rows rows = no_rows
        if n_jobs != 1 or not self.view(X, 2, &rows):
            return self.general(X, n_jobs=n_jobs)
        cdef Py_ssize_t shape[2]
        shape[0], shape[1] = rows.n_rows, self.width
        cdef int32_t result_type = self.result_types[rows.value_type]
        result = new_array(dtypes[result_type], 2 - self.flat, shape)
        if not self.score(&rows, data_of(result), result_type):
            return self.general(X)
        if self.classes is None:
            return result
        labels = new_array(<object>(<numpy_array *><PyObject *>self.classes).dtype, 2 - self.flat, shape)
        self.copy_labels(<int64_t *>data_of(result), shape[0] * shape[1], data_of(labels))
        return labels

    cdef void copy_labels(self, const int64_t *positions, Py_ssize_t count, char *labels) noexcept:
        cdef Py_ssize_t i, size = self.label_size
        for i in range(count):
            memcpy(labels + i * size, data_of(self.classes) + positions[i] * size, size)
            if self.labels_are_objects:
                Py_INCREF(<object>(<PyObject **>labels)[i])


cdef class RowShortcut(Shortcut):
    cdef list names, encoders, labels
    cdef bint lists_hold_positions

    def __init__(self, module, predictor, name, answer):
        Shortcut.__init__(self, module, predictor, name, answer)
        inputs = predictor._inputs
        self.labels = self.classes.tolist() if answer.labels else None
        self.names = inputs.names
        self.encoders = [inputs.encoders.get(i) for i in range(self.n_inputs)] if inputs.encoders else None
        self.lists_hold_positions = inputs.encoders and not inputs.encoded_columns

    def __call__(self, row):
        cdef flatwood_rows rows = no_rows
        cdef bint is_array = self.view(row, 1, &rows)
        cdef int32_t result_type = self.result_types[rows.value_type if is_array else FLATWOOD_FLOAT64]
        cdef double *result = <double *>PyMem_Malloc((self.width + (not is_array) * self.n_inputs) * 8)
        try:
            if result and (is_array or self.read(row, result + self.width, &rows)):
                if self.score(&rows, result, result_type):
                    if self.flat:
                        return self.value_at(result, result_type, 0)
                    return [self.value_at(result, result_type, i) for i in range(self.width)]
        finally:
            PyMem_Free(result)
        return self.general(row)

    cdef bint read(self, row, double *values, flatwood_rows *rows) except -1:
        """Copy a dict, list or tuple of plain Python values into `values`, and point `rows` there."""
        cdef bint by_name = type(row) is dict and self.names is not None
        if not by_name and not ((type(row) is list or type(row) is tuple) and len(row) == self.n_inputs):
            return False
        cdef bint has_text = False
        cdef Py_ssize_t i
        for i in range(self.n_inputs):
            value = (<dict>row).get(self.names[i], row) if by_name else row[i]
            kind = type(value)
            if not (kind is float or kind is int or kind is str or value is None or PyFloat_Check(value)):
                return False
            encoder = None if self.encoders is None else self.encoders[i]
            if encoder is not None:
                values[i] = encoder[value]
                has_text |= kind is str
                if values[i] == -INFINITY:
                    return False
            elif kind is str or (kind is int and abs(value) > <int>EXACT_INTEGERS):
                return False
            else:
                values[i] = NAN if value is None else value
        rows.values, rows.value_type = values, FLATWOOD_FLOAT64
        rows.n_rows, rows.n_columns, rows.row_stride, rows.column_stride = 1, self.n_inputs, self.n_inputs, 1
        # A list without text is a numeric array, whose categories may be positions already.
        return by_name or has_text or not self.lists_hold_positions

    cdef object value_at(self, const void *result, int32_t result_type, Py_ssize_t i):
        if result_type == FLATWOOD_FLOAT64:
            return (<const double *>result)[i]
        if result_type == FLATWOOD_FLOAT32:
            return (<const float *>result)[i]
        if result_type == FLATWOOD_INT32:
            return (<const int32_t *>result)[i]
        cdef int64_t number = (<const int64_t *>result)[i]
        return number if self.labels is None else self.labels[number]


cdef object with_shortcut(module, predictor, name):
    """The predictor's member of that name, or a shortcut to it where there is one."""
    member = getattr(predictor, name)
    answer = predictor._answers.get(name.removesuffix("_one"))
    if answer is None or answer.split or (answer.labels and isinstance(predictor.classes_, list)):
        return member
    if not find_numpy():
        return member
    return (RowShortcut if name.endswith("_one") else BatchShortcut)(module, predictor, name, answer)
