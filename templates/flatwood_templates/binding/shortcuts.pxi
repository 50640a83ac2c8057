# Short ways for the commonest calls, which would otherwise spend longer in Python than in the model.
# A shortcut words no error of its own: whatever is unusual or refused goes to the Predictor.

from cpython.float cimport PyFloat_AsDouble, PyFloat_CheckExact
from cpython.list cimport PyList_GetItem
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.tuple cimport PyTuple_GetItem
from libc.string cimport memcpy

cdef enum:
    # Below this many values and tree tests, taking the GIL back costs more than other threads gain.
    BRIEF_WORK = 2048
    # float32 holds every integer up to this, so no rounding rule applies.
    EXACT_INTEGERS = 1 << 24


cdef class Shortcut:
    """Stands in for one method of the Predictor."""

    cdef dict __dict__
    cdef object module, predictor, answer, general, convert, classes
    cdef int32_t output
    cdef int32_t result_types[2]  # by the rows' flatwood_type
    cdef Py_ssize_t n_inputs, width, work_per_row, label_size
    cdef bint flat, takes_arrays, labels_are_objects

    def __init__(self, module, predictor, name, answer):
        self.module, self.predictor, self.answer = module, predictor, answer
        self.general, self.convert = getattr(predictor, name), predictor._inputs.convert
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
        cdef int kind = element_type(X, ndim)
        cdef numpy_array *array = fields_of(X)
        if kind > FLOAT64 or array.shape[ndim - 1] != self.n_inputs:
            return False
        cdef int size_bits = 2 if kind == FLOAT32 else 3
        rows.values, rows.value_type = array.data, kind
        rows.n_rows, rows.n_columns = array.shape[0] if ndim == 2 else 1, self.n_inputs
        rows.row_stride = array.strides[0] >> size_bits
        rows.column_stride = array.strides[ndim - 1] >> size_bits
        return True

    cdef bint score(self, const flatwood_rows *rows, void *result, int32_t result_type) noexcept:
        if rows.n_rows * self.work_per_row < BRIEF_WORK:
            return not binding_score(self.output, rows, result, result_type, NULL, NULL)
        with nogil:
            return not binding_score(self.output, rows, result, result_type, NULL, NULL)


cdef class BatchShortcut(Shortcut):
    def __call__(self, X, *, n_jobs=1):
        cdef flatwood_rows rows = no_rows
        cdef int32_t result_type
        if n_jobs != 1:
            return self.general(X, n_jobs=n_jobs)
        if self.takes_arrays and self.view(X, 2, &rows):
            result_type = self.result_types[rows.value_type]
        else:
            converted = self.convert(X)
            if not self.view(converted.values, 2, &rows):
                return self.predictor._answer(self.__name__, converted, 1)
            groups = rows.float32_groups = converted.float32_groups
            result_type = self.answer.type_for(groups) if groups else self.result_types[<int>FLOAT64]
        cdef Py_ssize_t shape[2]
        shape[0], shape[1] = rows.n_rows, self.width
        result = new_array(dtypes[result_type], 2 - self.flat, shape)
        if not self.score(&rows, fields_of(result).data, result_type):
            return self.general(X)
        if self.classes is None:
            return result
        labels = new_array(<object>fields_of(self.classes).dtype, 2 - self.flat, shape)
        self.copy_labels(<int64_t *>fields_of(result).data, shape[0] * shape[1], fields_of(labels).data)
        return labels

    cdef void copy_labels(self, const int64_t *positions, Py_ssize_t count, char *labels) noexcept:
        cdef Py_ssize_t i, size = self.label_size
        for i in range(count):
            memcpy(labels + i * size, fields_of(self.classes).data + positions[i] * size, size)
            if self.labels_are_objects:
                Py_INCREF(<object>(<PyObject **>labels)[i])


cdef class RowShortcut(Shortcut):
    cdef list names, encoders, labels
    cdef object float64
    cdef frozenset ignored
    cdef bint ambiguous, rounds_objects, has_ignored, refuses_none, takes_booleans

    def __init__(self, module, predictor, name, answer):
        Shortcut.__init__(self, module, predictor, name, answer)
        inputs = predictor._inputs
        self.labels = self.classes.tolist() if answer.labels else None
        self.names, self.float64 = inputs.names, dtypes[FLOAT64].type
        self.encoders = [inputs.encoders.get(i) for i in range(self.n_inputs)] if inputs.encoders else None
        self.ignored, self.has_ignored = frozenset(inputs.ignored), bool(inputs.ignored)
        self.refuses_none = any(inputs.numeric_categories.values())
        # Beside float32 values, booleans make a step compute in float32.
        self.takes_booleans = all([beside != "float32" for _, beside in inputs.schema["precision_tests"]])
        self.ambiguous = any([encoder.ambiguous for encoder in inputs.encoders.values()])
        self.rounds_objects = self.takes_arrays and inputs.schema["integer_arrays"] == "float32"

    def __call__(self, row):
        cdef flatwood_rows rows = no_rows
        cdef bint is_array = self.takes_arrays and self.view(row, 1, &rows)
        cdef int32_t result_type = self.result_types[rows.value_type if is_array else <int>FLOAT64]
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
        cdef bint by_name = type(row) is dict and self.names is not None, is_list = type(row) is list
        if not by_name and (self.ambiguous or not (is_list or type(row) is tuple) or len(row) != self.n_inputs):
            return False
        cdef bint has_text = False, has_none = False, has_encoders = self.encoders is not None
        cdef PyObject *item
        cdef Py_ssize_t i
        for i in range(self.n_inputs):
            if self.has_ignored and i in self.ignored:
                values[i] = 0
                continue
            if by_name:
                item = PyDict_GetItemWithError(row, self.names[i])
            else:
                item = PyList_GetItem(row, i) if is_list else PyTuple_GetItem(row, i)
            if not item:
                return False
            if not has_encoders and PyFloat_CheckExact(<object>item):
                values[i] = PyFloat_AsDouble(<object>item)
                continue
            has_text |= type(<object>item) is str
            has_none |= <object>item is None
            values[i] = self.number_for(<object>item, self.encoders[i] if has_encoders else None)
            if values[i] == REFUSED:
                return False
        if has_none and self.refuses_none and not by_name:
            return False
        # None makes a list an array of objects, which is converted as `Inputs._round` does.
        if has_none and self.rounds_objects and not (by_name or has_text):
            for i in range(self.n_inputs):
                values[i] = <float>values[i]
        rows.values, rows.value_type = values, FLOAT64
        rows.n_rows, rows.n_columns, rows.row_stride, rows.column_stride = 1, self.n_inputs, self.n_inputs, 1
        return True

    cdef double number_for(self, value, encoder) except? -1:
        """REFUSED stands for any value that is not plain, too."""
        kind = int if self.takes_booleans and type(value) is bool else type(value)
        if not (kind is float or kind is int or kind is str or value is None or kind is self.float64):
            return REFUSED
        if encoder is not None:
            return code_of(encoder, value)
        if kind is str or (kind is int and abs(value) > <int>EXACT_INTEGERS):
            return REFUSED
        return NAN if value is None else value

    cdef object value_at(self, const void *result, int32_t result_type, Py_ssize_t i):
        if result_type == FLOAT64:
            return (<const double *>result)[i]
        if result_type == FLOAT32:
            return (<const float *>result)[i]
        if result_type == INT32:
            return (<const int32_t *>result)[i]
        cdef int64_t number = (<const int64_t *>result)[i]
        return number if self.labels is None else self.labels[number]


cdef object with_shortcut(module, predictor, name):
    """The predictor's member of that name, or a shortcut to it where there is one."""
    member = getattr(predictor, name)
    answer = predictor._answers.get(name.removesuffix("_one"))
    if answer is None or answer.split or (answer.labels and isinstance(predictor.classes_, list)):
        return member
    if len(answer.shape) > 1 or not find_numpy():
        return member
    if predictor._inputs.schema.get("text"):
        return TextShortcut(module, predictor, name, answer) if name.endswith("_one") else member
    return (RowShortcut if name.endswith("_one") else BatchShortcut)(module, predictor, name, answer)
