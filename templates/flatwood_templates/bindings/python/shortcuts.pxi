# Fast paths for the commonest calls, which would otherwise spend longer in Python than in the model.
# A shortcut words no error of its own: whatever is unusual or refused goes to the Predictor.

from cpython.float cimport PyFloat_AsDouble, PyFloat_CheckExact
from cpython.list cimport PyList_GetItem
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.tuple cimport PyTuple_GetItem

cdef enum:
    # float32 holds every integer up to this, so no rounding rule applies.
    EXACT_INTEGERS = 1 << 24


cdef class Shortcut:
    """Stands in for one method of the Predictor."""

    cdef dict __dict__
    cdef object predictor, general, packed_plan
    cdef array_plan plan
    cdef bint takes_arrays

    def __init__(self, predictor, name):
        self.predictor, self.general = predictor, getattr(predictor, name)
        self.__name__, self.__doc__, self.__wrapped__ = name, self.general.__doc__, self.general
        self.packed_plan = predictor._plans[name.removesuffix("_one")]
        self.plan, self.takes_arrays = unpack_plan(self.packed_plan)[0], predictor._takes_arrays

    def __reduce__(self):
        return getattr, (self.predictor, self.__name__)

    def __repr__(self):
        return repr(self.general)


cdef class BatchShortcut(Shortcut):
    def __call__(self, X, *, n_jobs=1):
        if self.takes_arrays:
            result = score_array(self.packed_plan, X, n_jobs)
            if result is not None:
                return result
        return self.predictor._general_path(self.__name__, X, n_jobs)


cdef class RowShortcut(Shortcut):
    cdef list names, encoders, labels, integer_groups
    cdef object float64
    cdef frozenset ignored
    cdef Py_ssize_t n_inputs
    cdef bint ambiguous, has_ignored, takes_booleans

    def __init__(self, predictor, name):
        Shortcut.__init__(self, predictor, name)
        schema, labels = predictor._schema, self.packed_plan[1]
        encoders = predictor._inputs.arrays.encoders if schema.categories or schema.dates else {}
        self.n_inputs, self.labels = self.plan.n_inputs, None if labels is None else labels.tolist()
        self.names, self.float64 = schema.names and list(schema.names), builtins.__import__("numpy").float64
        self.encoders = [encoders.get(i) for i in range(self.n_inputs)] if encoders else None
        self.ignored, self.has_ignored = frozenset(schema.ignored), bool(schema.ignored)
        # Beside float32 values, booleans make a step compute in float32.
        self.takes_booleans = all([group.beside != "float32" for group in schema.steps.precision_groups])
        self.integer_groups = [list(g.columns) for g in schema.steps.precision_groups if g.test == "integer"]
        self.ambiguous = schema.tables.needs_names or any([encoder.ambiguous for encoder in encoders.values()])

    def __call__(self, row):
        cdef float_mode host = enter_standard_mode()
        try:
            return self.call(row)
        finally:
            leave_standard_mode(host)

    cdef object call(self, row):
        cdef flatwood_rows rows = no_rows
        if self.takes_arrays and view_array(&self.plan, row, 1, &rows):
            return self.answer(row, &rows)
        cdef double *values = <double *>PyMem_Malloc(self.n_inputs * 8)
        try:
            return self.answer(row, &rows) if values and self.read(row, values, &rows) else self.general(row)
        finally:
            PyMem_Free(values)

    cdef object answer(self, row, const flatwood_rows *rows):
        """`rows` points at the values of `row`."""
        cdef int32_t result_type = self.plan.result_types[rows.value_type != FLOAT32]
        cdef void *result = PyMem_Malloc(self.plan.width * 8)
        try:
            if not result or not run_plan(&self.plan, rows, result, result_type, 1):
                return self.general(row)
            if self.plan.is_flat:
                return self.value_at(result, result_type, 0)
            return [self.value_at(result, result_type, i) for i in range(self.plan.width)]
        finally:
            PyMem_Free(result)

    cdef bint read(self, row, double *values, flatwood_rows *rows) except -1:
        """Copy a dict, list or tuple of plain Python values into `values`, and point `rows` there."""
        cdef bint by_name = type(row) is dict and self.names is not None, is_list = type(row) is list
        if not by_name and (self.ambiguous or not (is_list or type(row) is tuple) or len(row) != self.n_inputs):
            return False
        cdef bint has_encoders = self.encoders is not None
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
            values[i] = self.number_for(<object>item, self.encoders[i] if has_encoders else None)
            if values[i] == REFUSED:
                return False
        if self.integer_groups and self.has_integer_group(row, by_name):
            return False
        rows.values, rows.value_type = values, FLOAT64
        rows.n_rows, rows.n_columns, rows.row_stride, rows.column_stride = 1, self.n_inputs, self.n_inputs, 1
        return True

    cdef bint has_integer_group(self, row, bint by_name) except -1:
        """Whether some step may compute in integers, and so otherwise than on the same values as floats."""
        for columns in self.integer_groups:
            for column in columns:
                if not isinstance(row.get(self.names[column]) if by_name else row[column], int):
                    break
            else:
                return True
        return False

    cdef double number_for(self, value, encoder) except? -1:
        """REFUSED stands for any value that is not plain, too."""
        kind = int if self.takes_booleans and type(value) is bool else type(value)
        if not (kind is float or kind is int or kind is str or value is None or kind is self.float64):
            # A date, which only the encoder of a column of dates takes.
            return encoder[value] if hasattr(kind, "toordinal") and hasattr(encoder, "of_dates") else REFUSED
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


cdef object with_shortcut(predictor, name):
    """The predictor's member of that name, or a shortcut to it where there is one."""
    member = getattr(predictor, name)
    if name == "shap_values" or name.removesuffix("_one") not in predictor._plans or not find_numpy():
        return member
    schema = predictor._schema
    if not name.endswith("_one"):
        return member if schema.text else BatchShortcut(predictor, name)
    if schema.text or schema.texts:
        return (TextShortcut if schema.text else TextColumnsShortcut)(predictor, name)
    return (RecordShortcut if schema.records else RowShortcut)(predictor, name)
