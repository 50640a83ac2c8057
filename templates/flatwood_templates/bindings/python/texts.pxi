# The fast paths for one row with texts. C reads a text that stands alone where Python keeps it.

from cpython.mem cimport PyMem_Free, PyMem_Malloc


cdef extern from "Python.h":
    const char *PyUnicode_AsUTF8AndSize(object text, Py_ssize_t *size) except NULL


cdef class TextShortcut(RowShortcut):
    cdef object call(self, row):
        cdef flatwood_rows rows = no_rows
        cdef Py_ssize_t size
        cdef int64_t offsets[2]
        if type(row) is not str:
            return None
        try:
            rows.values = PyUnicode_AsUTF8AndSize(row, &size)
        except UnicodeEncodeError:
            return None
        offsets[0], offsets[1] = 0, size
        rows.value_type, rows.index_type = FLATWOOD_TEXT, FLATWOOD_INT64
        rows.n_rows, rows.n_stored, rows.row_starts = 1, size, offsets
        return answer_row(&self.plan, &rows)


cdef class TextColumnsShortcut(RowShortcut):
    """For a row that has texts among its values."""

    cdef list columns

    def __init__(self, predictor, name):
        RowShortcut.__init__(self, predictor, name)
        self.columns = list(predictor._schema.texts)

    cdef object call(self, row):
        cdef flatwood_rows rows = no_rows
        cdef Py_ssize_t i, count = len(self.columns), width = self.plan.array.n_inputs
        cdef PyObject *text
        cdef bytes joined = b""
        cdef double *values = <double *>PyMem_Malloc((width + count + 1) * 8)
        cdef int64_t *starts = <int64_t *>(values + width)
        try:
            if not values or not read_row(&self.plan, row, values, &rows):
                return None
            starts[0] = 0
            for i in range(count):
                column = self.columns[i]
                text = item_of(&self.plan, row, column)
                if not text or type(<object>text) is not str:
                    return None
                joined += (<object>text).encode("utf-8", "surrogatepass")
                values[<Py_ssize_t>column], starts[i + 1] = i, len(joined)
            rows.texts, rows.text_starts, rows.n_stored = joined, starts, count
            return answer_row(&self.plan, &rows)
        finally:
            PyMem_Free(values)
