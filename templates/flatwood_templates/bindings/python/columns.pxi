# Copies the commonest kinds of table column into float64, as flatwood_runtime.tables would, but faster.
# Each function says whether it did. What it leaves, Python converts, or refuses with the reason.

from cpython.dict cimport PyDict_GetItemWithError
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, NAN
from libc.stdint cimport int8_t, int16_t

cdef double REFUSED = -INFINITY

cdef enum:
    MEMO_BITS = 8


ctypedef struct Strided:
    const char *data
    Py_ssize_t stride
    int kind


cdef list fill_plain_columns(list sources, dict encoders, null, bint rounds_integers, values):
    """See `Library.fill_plain`."""
    if not find_numpy():
        return list(range(len(sources)))
    cdef Py_ssize_t column, count = fields_of(values).shape[1]
    cdef double *out
    cdef bint done
    cdef list left = []
    for column in range(len(sources)):
        PyErr_CheckSignals()
        source, encoder = sources[column], encoders.get(column)
        out = <double *>fields_of(values).data + column * count
        if type(source) is tuple:
            done = take_levels(source[0], strided(source[1], count), count, out)
        elif not is_array(source):
            done = read_arrow(source, column, encoder, null, rounds_integers, count, out)
        elif encoder is None:
            done = copy_numbers(strided(source, count), rounds_integers, count, out)
        else:
            done = encode_values(strided(source, count), encoder, count, out)
        if not done:
            left.append(column)
    return left


cdef Strided strided(array, Py_ssize_t count) except *:
    cdef int kind = element_type(array, 1)
    if kind == OTHER_TYPE or fields_of(array).shape[0] != count:
        return Strided(NULL, 0, OTHER_TYPE)
    return Strided(fields_of(array).data, fields_of(array).strides[0], kind)


cdef inline bint holds_integers(Strided source) noexcept:
    return INT32 <= source.kind <= INT16


cdef inline int64_t integer_at(Strided source, Py_ssize_t i) noexcept:
    cdef const char *item = source.data + i * source.stride
    if source.kind == INT64:
        return (<const int64_t *>item)[0]
    if source.kind == INT8:
        return (<const int8_t *>item)[0]
    return (<const int32_t *>item)[0] if source.kind == INT32 else (<const int16_t *>item)[0]


cdef bint copy_numbers(Strided source, bint rounds_integers, Py_ssize_t count, double *out) noexcept:
    cdef Py_ssize_t i
    if source.kind == FLOAT64:
        for i in range(count):
            out[i] = (<const double *>(source.data + i * source.stride))[0]
    elif source.kind == FLOAT32:
        for i in range(count):
            out[i] = (<const float *>(source.data + i * source.stride))[0]
    elif not holds_integers(source):
        return False
    elif rounds_integers:
        for i in range(count):
            out[i] = <float>integer_at(source, i)
    else:
        for i in range(count):
            out[i] = <double>integer_at(source, i)
    return True


cdef bint take_levels(table, Strided places, Py_ssize_t count, double *out) noexcept:
    """out = table[places], where the place -1 is the last."""
    if not holds_integers(places):
        return False
    cdef const double *codes = <const double *>fields_of(table).data
    cdef Py_ssize_t i, place, last = fields_of(table).shape[0] - 1
    for i in range(count):
        place = integer_at(places, i)
        if not -1 <= place < last:
            return False
        out[i] = codes[last if place < 0 else place]
        if out[i] == REFUSED:
            return False
    return True


cdef inline double code_of(encoder, value) except? -1:
    """encoder[value], which would call a method even for a value that the dict holds."""
    cdef PyObject *known = PyDict_GetItemWithError(encoder, value)
    return <object>known if known else encoder[value]


cdef bint encode_values(Strided source, encoder, Py_ssize_t count, double *out) except -1:
    """A column repeats few integers or objects, so each remembers the last row that held it."""
    cdef bint objects = source.kind == OBJECT
    if not objects and not holds_integers(source):
        return False
    cdef Py_ssize_t last_row[1 << MEMO_BITS]
    cdef Py_ssize_t i, place
    cdef uint64_t key
    for place in range(1 << MEMO_BITS):
        last_row[place] = 0
    for i in range(count):
        key = identity_at(source, i)
        place = key * 0x9E3779B97F4A7C15ULL >> (64 - MEMO_BITS)
        if i and identity_at(source, last_row[place]) == key:
            out[i] = out[last_row[place]]
            continue
        if objects and not key:
            return False
        value = <object><PyObject *>key if objects else <object><int64_t>key
        try:
            out[i] = code_of(encoder, value)
        except TypeError:
            return False
        if out[i] == REFUSED:
            return False
        last_row[place] = i
    return True


cdef inline uint64_t identity_at(Strided source, Py_ssize_t i) noexcept:
    if source.kind == OBJECT:
        return <uint64_t>(<PyObject **>(source.data + i * source.stride))[0]
    return <uint64_t>integer_at(source, i)
