# The fast path for one text, which C reads where Python keeps it.

cdef extern from "Python.h":
    const char *PyUnicode_AsUTF8AndSize(object text, Py_ssize_t *size) except NULL


cdef class TextShortcut(RowShortcut):
    cdef object call(self, row):
        cdef flatwood_rows rows = no_rows
        cdef Py_ssize_t size
        cdef int64_t offsets[2]
        if type(row) is not str:
            return self.general(row)
        try:
            rows.values = PyUnicode_AsUTF8AndSize(row, &size)
        except UnicodeEncodeError:
            return self.general(row)
        offsets[0], offsets[1] = 0, size
        rows.value_type, rows.index_type = FLATWOOD_TEXT, FLATWOOD_INT64
        rows.n_rows, rows.n_stored, rows.row_starts = 1, size, offsets
        return self.answer(row, &rows)
