# The fast path for plain dicts, which become sparse rows as in flatwood_runtime.records.

from cpython.dict cimport PyDict_GetItemWithError
from cpython.float cimport PyFloat_AsDouble
from cpython.tuple cimport PyTuple_GetItem
from libc.math cimport NAN


cdef enum:
    # Up to here, a row's entries are kept in order by insertion.
    MOST_PLAIN_KEYS = 256


cdef Py_ssize_t read_record(record, dict keys, double *values, int64_t *columns, Py_ssize_t room) except -2:
    """Write the entries in the order of their columns. Returns their number, or -1 for anything unusual."""
    if type(record) is not dict or len(record) > min(room, <Py_ssize_t>MOST_PLAIN_KEYS):
        return -1
    cdef Py_ssize_t count = 0, at
    cdef PyObject *found
    cdef int64_t column
    cdef double number
    for key, value in (<dict>record).items():
        if type(key) is not str:
            return -1
        found = PyDict_GetItemWithError(keys, key)
        if not found:
            continue
        kind = type(value)
        if kind is str:
            found, number = PyDict_GetItemWithError(<object>PyTuple_GetItem(<object>found, 1), value), 1
        elif kind is float or kind is int or kind is bool or value is None:
            found, number = PyTuple_GetItem(<object>found, 0), NAN if value is None else PyFloat_AsDouble(value)
        else:
            return -1
        column = <object>found if found else -1
        if column < 0:
            continue
        at = count
        while at and columns[at - 1] > column:
            columns[at], values[at] = columns[at - 1], values[at - 1]
            at -= 1
        if at and columns[at - 1] == column:
            return -1
        columns[at], values[at] = column, number
        count += 1
    return count


cdef object pack_plain_records(list records, dict keys):
    """See `Library.pack_records`."""
    cdef Py_ssize_t row, count, end = 0, room = 0, n_rows = len(records)
    for record in records:
        if type(record) is not dict:
            return None
        room += len(record)
    empty = builtins.__import__("numpy").empty
    values, columns, starts = empty(room, "f8"), empty(room, "i8"), empty(n_rows + 1, "i8")
    if len(records) != n_rows or not find_numpy():  # another thread has changed the list
        return None
    cdef double *numbers = <double *>fields_of(values).data
    cdef int64_t *places = <int64_t *>fields_of(columns).data
    cdef int64_t *ends = <int64_t *>fields_of(starts).data
    ends[0] = 0
    for row in range(n_rows):
        count = read_record(records[row], keys, numbers + end, places + end, room - end)
        if count < 0:
            return None
        end += count
        ends[row + 1] = end
    return values[:end], columns[:end], starts


cdef class RecordShortcut(RowShortcut):
    cdef dict keys

    def __init__(self, predictor, name):
        RowShortcut.__init__(self, predictor, name)
        self.keys = predictor._inputs.records.keys

    cdef object call(self, row):
        cdef flatwood_rows rows = no_rows
        cdef double values[MOST_PLAIN_KEYS]
        cdef int64_t columns[MOST_PLAIN_KEYS]
        cdef int64_t starts[2]
        starts[0], starts[1] = 0, read_record(row, self.keys, values, columns, MOST_PLAIN_KEYS)
        if starts[1] < 0:
            return None
        rows.values, rows.value_type, rows.index_type = values, FLATWOOD_FLOAT64, FLATWOOD_INT64
        rows.n_rows, rows.n_columns, rows.n_stored = 1, self.plan.array.n_inputs, starts[1]
        rows.row_starts, rows.column_indices = starts, columns
        return answer_row(&self.plan, &rows)
